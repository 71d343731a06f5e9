"""`--report FILE.html` on both commands. tests/reporting has the page's own tests."""

import html
from pathlib import Path

NAME = "<b>é</b>"


def test_compiling(amdaie):
    source = Path("model.mlir").read_text().partition("// Three")[0]
    Path("model.mlir").write_text(source.replace("@main", f'@"{NAME}"'), encoding="utf-8")
    flags = ("--target=npu1", "--array=1x1", "--report=r.html")
    assert amdaie("compile", "model.mlir", *flags).status == 0
    page = Path("r.html").read_text(encoding="utf-8")
    assert f"<h1>@{html.escape(NAME)} on npu1</h1>" in page and NAME not in page
    assert "Circuit from MM2S channel 0 of tile (0, 0)" in page


def test_running(amdaie):
    flags = ("--input=1x8xi8", "--input=8x32xi8", "--device=emulator", "--report=r.html")
    assert amdaie("run", "model.vmfb", *flags).status == 0
    assert "The model gives" in Path("r.html").read_text(encoding="utf-8")
