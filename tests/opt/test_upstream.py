"""iree-amd-aie's own pass tests, run unmodified from where they lie."""

import os
import re
import shlex
import subprocess
import sysconfig
from pathlib import Path

import pytest

from amdaie_passes.aie.lower_to_aie import LowerToAie
from amdaie_passes.dialects import aie, amdaie
from amdaie_passes.editing import ops_in
from amdaie_passes.runner import run_passes
from amdaie_passes.text import parse, to_text
from tests.shared import SHARED, needs_shared

pytestmark = needs_shared

UPSTREAM = SHARED / "upstream-lit"
SCRIPTS = Path(sysconfig.get_path("scripts"))
TOOLS = {
    "iree-opt": str(SCRIPTS / "amdaie-opt"),
    "FileCheck": os.environ.get("FILECHECK", str(SCRIPTS / "filecheck")),
}


@pytest.mark.parametrize(
    "name",
    [
        "access_to_acquire_release",
        "flatten_logical_objectfifo",
        "split_logicalobjfifos",
        "split_logicalobjfifos_for_connection_reuse",
    ],
)
def test_run_line(name):
    file = UPSTREAM / f"{name}.mlir"
    (run_line,) = re.findall(r"// RUN: (.*)", file.read_text())
    substitutions = {**TOOLS, "%s": str(file)}
    piped = ""
    for command in run_line.split("|"):
        words = [substitutions.get(word, word) for word in shlex.split(command)]
        result = subprocess.run(words, input=piped, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        piped = result.stdout


def test_every_input_of_lower_to_aie_parses_and_prints_stably():
    parts = (UPSTREAM / "lower_to_aie.mlir").read_text().split("// -----")
    assert len(parts) > 1
    for part in parts:
        text = to_text(parse(part))
        assert to_text(parse(text)) == text


def test_every_design_of_lower_to_aie_lowers():
    _without_a_target, *designs = (UPSTREAM / "lower_to_aie.mlir").read_text().split("// -----")
    for design in designs:
        module = parse(design)
        connections = len(ops_in(module, amdaie.ConnectionOp))
        run_passes(module, [LowerToAie()])
        assert not [op for op in module.walk() if op.dialect_name() == "amdaie"]
        sources = {(flow.source_tile, flow.source_channel) for flow in ops_in(module, aie.FlowOp)}
        assert len(sources) == connections
