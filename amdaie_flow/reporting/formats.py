"""The files that `--report` writes. A new format is a function and a row in `_FORMATS`."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from amdaie_flow import files
from amdaie_passes.errors import Error

if TYPE_CHECKING:
    from amdaie_flow.runtime.program import Program
    from amdaie_flow.runtime.report import Report


def _as_json(program: Program, report: Report) -> str:
    return json.dumps(report, indent=2) + "\n"


def _as_html(program: Program, report: Report) -> str:
    from amdaie_flow.reporting.page.render import page  # Most commands do without its imports.
    from amdaie_flow.runtime.program import contents_of

    return page(contents_of(program), report)


_FORMATS: dict[str, Callable[[Program, Report], str]] = {".json": _as_json, ".html": _as_html}


def check_report_path(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise Error(f"cannot write {path}: a report's name ends in {' or '.join(_FORMATS)}")
    files.check_writable(path)


def write_report(path: Path, program: Program, report: Report) -> None:
    files.write(path, _FORMATS[path.suffix.lower()](program, report).encode())
