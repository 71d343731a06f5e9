"""Draws docs/array.svg: the design of examples/linear_relu.mlir on npu1."""

from pathlib import Path

import amdaie_flow
from amdaie_flow.reporting.page.entries import Entries
from amdaie_flow.reporting.page.render import array_svg
from amdaie_flow.runtime.program import contents_of

_ROOT = Path(__file__).parents[1]

if __name__ == "__main__":
    program = amdaie_flow.compile(_ROOT / "examples" / "linear_relu.mlir", target="npu1")
    (design,) = Entries(contents_of(program), program.report["dispatches"]).designs
    (_ROOT / "docs" / "array.svg").write_text(array_svg(design), encoding="utf-8")
