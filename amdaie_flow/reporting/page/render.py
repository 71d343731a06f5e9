"""Fills the templates in. Jinja escapes every value, so a name from a model stays text."""

from functools import cache

import jinja2

from amdaie_flow.reporting.page import picture, roofline
from amdaie_flow.reporting.page.design import Design
from amdaie_flow.reporting.page.entries import Entries
from amdaie_flow.reporting.summary import npu_share, printable
from amdaie_flow.reporting.times import Times, bottleneck, host_seconds, milliseconds, why_split
from amdaie_flow.runtime.report import Report
from amdaie_flow.runtime.stored import Contents
from amdaie_passes.target import TileKind


def page(contents: Contents, report: Report) -> str:
    entries = Entries(contents, report["dispatches"], report["machine"])
    places = [entry.place for entry in entries.all if entry.place]
    template = _environment().get_template("page.html")
    return template.render(
        report=report,
        target=contents.executable.target,
        functions=[signature.name for signature in contents.signatures],
        share=npu_share(report["dispatches"]),
        times=Times.of(report),
        host_seconds=report["device"] and host_seconds(report),
        remarks=list(filter(None, [bottleneck(report), why_split(report)])),
        entries=entries.all,
        pictures=[picture.Picture(design) for design in entries.designs],
        axes=roofline.Axes(places) if places else None,
    )


def array_svg(design: Design) -> str:
    """The picture of one design, as a file of its own."""
    return _environment().get_template("array.svg").render(picture=picture.Picture(design))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals |= {"layout": picture, "chart": roofline, "TileKind": TileKind}
    environment.filters |= {"number": _number, "size": _size, "kib": _kib, "printable": printable}
    environment.filters |= {"milliseconds": milliseconds}
    return environment


def _number(value: float) -> str:
    return f"{value:,.0f}" if isinstance(value, int) or value >= 100 else f"{value:.3g}"


def _kib(count: int) -> int:
    return -(-count // 1024)


def _size(count: int) -> str:
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if count >= scale:
            return f"{_number(count / scale)} {unit}"
    return f"{count} B"
