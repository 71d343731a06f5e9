"""Draw each target's roofline as SVG, with a mark for each run on its default machine."""

from collections.abc import Iterator, Sequence
from html import escape
from math import log10
from typing import NamedTuple

from amdaie_passes.target import TARGETS, Target
from amdaie_passes.target.timing import timing_of
from tools.benchmark.running import Run

_COLOURS = {
    "ours": "#0072b2",
    "peer": "#d55e00",
    "layers": "#009e73",
    "one row": "#cc79a7",
    "attention": "#e69f00",
}
_CEILINGS = ("bf16", "bfp16", "i8")
_INTENSITIES = (0.5, 2000)
"""Operations for each byte of DDR traffic."""
_RATES = (0.01, 100)
_WIDTH, _HEIGHT, _MARGIN = 400, 340, 50


class Point(NamedTuple):
    series: str
    label: str
    run: Run


def draw(points: Sequence[Point]) -> str:
    step = _WIDTH + 2 * _MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" font-family="sans-serif" font-size="12"'
        f' viewBox="0 0 {len(TARGETS) * step} {_HEIGHT + 3 * _MARGIN}">',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for index, target in enumerate(TARGETS):
        marks = (_mark(point) for point in points if point.run.timing == timing_of(target))
        lines.append(f'<g transform="translate({index * step + _MARGIN} {_MARGIN})">')
        lines += [*_axes(target), *_roofs(target), *marks, "</g>"]
    lines += _legend(list(dict.fromkeys(point.series for point in points)))
    return "\n".join([*lines, "</svg>\n"])


def _axes(target: Target) -> Iterator[str]:
    title = f"{target.name} at {target.clock_hz / 1e9:g} GHz: modelled tera-operations a second"
    yield _text(_WIDTH / 2, -12, title, "middle")
    yield _text(_WIDTH / 2, _HEIGHT + 34, "operations for each byte of DDR traffic", "middle")
    for intensity in (1, 10, 100, 1000):
        yield f'<path d="M{_x(intensity)} 0V{_HEIGHT}" stroke="#ddd"/>'
        yield _text(_x(intensity), _HEIGHT + 16, str(intensity), "middle")
    for rate in (0.01, 0.1, 1, 10, 100):
        yield f'<path d="M0 {_y(rate)}H{_WIDTH}" stroke="#ddd"/>'
        yield _text(-6, _y(rate) + 4, str(rate), "end")


def _roofs(target: Target) -> Iterator[str]:
    slope, least = timing_of(target).ddr_bytes_per_second / 1e12, _INTENSITIES[0]
    for kind in (kind for kind in _CEILINGS if kind in target.mac_shapes):
        macs = target.mac_shapes[kind].macs_per_cycle * target.core_rows * target.columns
        peak = 2 * macs * target.clock_hz / 1e12
        path = f"M{_x(least)} {_y(least * slope)}L{_x(peak / slope)} {_y(peak)}H{_WIDTH}"
        yield f'<path d="{path}" fill="none" stroke="#333"/>'
        yield _text(_WIDTH + 4, _y(peak) + 4, kind)


def _mark(point: Point) -> str:
    run, colour = point.run, _COLOURS[point.series]
    x, y = _x(2 * run.macs / run.ddr_bytes), _y(run.derated_tera_ops)
    return (
        f'<path d="M{x} {y}V{_y(run.ideal_tera_ops)}m-2 0h4" fill="none" stroke="{colour}"/>'
        f'<circle cx="{x}" cy="{y}" r="3" fill="{colour}">'
        f"<title>{escape(point.label)}: {run.rates}</title></circle>"
    )


def _legend(names: Sequence[str]) -> Iterator[str]:
    y, pitch = _HEIGHT + 2.4 * _MARGIN, 90
    for index, name in enumerate(names):
        yield f'<circle cx="{_MARGIN + index * pitch}" cy="{y - 4}" r="4" fill="{_COLOURS[name]}"/>'
        yield _text(_MARGIN + index * pitch + 10, y, name)
    note = "A dot is the derated rate. Its tail ends at the ideal one."
    yield _text(_MARGIN + len(names) * pitch + 10, y, note)


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}">{escape(text)}</text>'


def _x(intensity: float) -> float:
    return round(_WIDTH * _share(intensity, *_INTENSITIES), 1)


def _y(rate: float) -> float:
    return round(_HEIGHT * (1 - _share(rate, *_RATES)), 1)


def _share(value: float, least: float, most: float) -> float:
    return log10(value / least) / log10(most / least)
