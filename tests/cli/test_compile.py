import errno
import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from rich.console import Console

import amdaie_flow
from amdaie_flow import compiler
from amdaie_flow.reporting.summary import print_placement

SMALL = ("--target", "npu1", "--array", "1x1")


def listing():
    return {path: path.read_bytes() for path in Path().iterdir()}


def test_compile_writes_a_module_and_says_what_went_where(amdaie):
    Path("model.mlir").rename("my modèl [red].mlir")
    status, out, err = amdaie("compile", "my modèl [red].mlir", *SMALL, "--report", "r.json")
    assert (status, err) == (0, "")
    report = json.loads(Path("r.json").read_text())
    assert report == amdaie_flow.load("my modèl [red].vmfb").report
    for row in report["dispatches"]:
        if row["kind"] == "matmul":
            assert row["name"] in out
            assert (row["reason"] or "NPU") in out
    assert "3 of 4 matmuls are on the NPU" in out


def test_standard_input_gives_the_same_bytes_as_a_file(amdaie):
    assert amdaie("compile", "model.mlir", *SMALL, "-o", "file.vmfb").status == 0
    main = "from amdaie_flow.cli.compile import main; main()"
    source = Path("model.mlir").read_bytes()
    piped = subprocess.run(
        [sys.executable, "-c", main, "-", *SMALL], input=source, capture_output=True, check=True
    )
    assert piped.stdout == Path("file.vmfb").read_bytes()
    assert b"on the NPU" in piped.stderr


def test_compile_to_prints_ir_and_passes_can_be_watched(amdaie):
    before = listing()
    watching = ("--mlir-print-ir-after-all", "--mlir-timing")
    status, out, err = amdaie("compile", "model.mlir", *SMALL, "--compile-to=distribute", *watching)
    assert status == 0
    assert "amdaie.core" in out
    assert "IR Dump After" in err and "Total" in err
    assert listing() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("missing.mlir", *SMALL), "missing.mlir"),
        ((".", *SMALL), "cannot read ."),
        (("broken.mlir", *SMALL, "--report=r.json"), "broken.mlir:1:"),
        (("model.mlir", "--target=npu3"), "unknown target 'npu3'"),
        (("model.mlir", *SMALL, "--precision=best"), "one of exact, fast"),
        (("model.mlir", *SMALL, "--compile-to=llvm"), "distribute"),
        (("model.mlir", *SMALL, "--compile-to=aie", "--artifacts=out"), "--artifacts needs a"),
        (("model.mlir", *SMALL, "--compile-to=aie", "--report=r.json"), "--report needs a"),
        (("model.mlir", *SMALL, "-o", "none/model.vmfb"), "cannot write none/model.vmfb"),
        (("model.mlir", *SMALL, "-o", "./model.mlir"), "also uses it"),
        (("model.mlir", *SMALL, "--report=r.txt"), "ends in .json"),
        (("model.mlir", *SMALL, "--iree-flag=--no-such-flag"), "--no-such-flag"),
    ],
)
def test_a_failed_compile_says_why_and_touches_nothing(amdaie, arguments, message):
    Path("broken.mlir").write_text("func.func @main(")
    before = listing()
    status, out, err = amdaie("compile", *arguments)
    assert (status, out) == (1, "")
    assert message in err
    assert len(err.splitlines()) <= 4 and "reproducer" not in err
    assert listing() == before


def test_a_fault_of_ours_says_so_and_leaves_a_reproducer(amdaie, monkeypatch, tmp_path):
    monkeypatch.setattr(compiler, "build", lambda *_: {}["planted"])
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    status, _, err = amdaie("compile", "model.mlir", *SMALL)
    (folder,) = tmp_path.glob("amdaie-reproducer-*")
    assert status == 1
    assert "a fault in amdaie-flow" in err and str(folder) in err and "Traceback" not in err
    assert "KeyError: 'planted'" in (folder / "failure.txt").read_text()
    assert (folder / "model.mlir").read_text() == Path("model.mlir").read_text()


def test_a_full_disk_is_no_fault_of_ours(amdaie, monkeypatch):
    def fill_the_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device", "scratch")

    monkeypatch.setattr(compiler, "build", fill_the_disk)
    outcome = amdaie("compile", "model.mlir", *SMALL)
    assert outcome == (1, "", "error: cannot write scratch: No space left on device\n")


def test_the_summary_keeps_names_as_text_and_does_not_round_to_all():
    row = {"kind": "matmul", "reason": "[b]why", "connections": None, "configuration": "0" * 16}
    rows = [
        row | {"name": "[red]x\x1b[2J:smile:", "placement": "npu", "macs": 10**9},
        row | {"name": "y", "placement": "cpu", "macs": 1},
        *(row | {"name": name, "placement": "cpu", "macs": 0} for name in "zab"),
        *[row | {"name": "layer", "placement": "npu", "macs": 64}] * 12,
    ]
    out = io.StringIO()
    report = {"target": "npu1", "configuration_changes": 0, "dispatches": rows}
    print_placement(report, Console(file=out))
    for words in (r"[red]x\x1b[2J:smile:", "[b]why", "z and 2 more", "99.9% of", "0 changes"):
        assert words in out.getvalue()
    assert [line[:15] for line in out.getvalue().splitlines() if "layer" in line] == [
        "layer, 12 times"
    ]


def test_artifacts_say_when_they_leave_the_instructions_out(amdaie):
    with pytest.warns(UserWarning, match="gets no insts.bin") as warned:
        assert amdaie("compile", "model.mlir", *SMALL, "--artifacts=out").status == 0
    without = [each.name for each in Path("out").iterdir() if not (each / "insts.bin").exists()]
    assert [str(each.message).split()[0] for each in warned] == [f"@{name}" for name in without]
    assert without == ["main_dispatch_0"]
