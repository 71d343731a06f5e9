"""mlir-aie's own translator accepts the `aie.mlir` of `--artifacts`, and makes our `insts.bin`."""

import shutil
import subprocess
from pathlib import Path

import pytest

import amdaie_flow

CORPUS = Path(__file__).parents[2] / "e2e" / "corpus"

pytestmark = pytest.mark.skipif(
    shutil.which("aie-translate") is None, reason="mlir-aie's aie-translate is not on PATH"
)


@pytest.mark.parametrize("target", ["npu1", "npu2"])
@pytest.mark.parametrize("program", ["matmul_add_i32", "linear_relu_bf16", "matmul_i8"])
def test_their_instructions_are_ours(program, target, tmp_path):
    amdaie_flow.compile(CORPUS / f"{program}.mlir", target=target, artifacts=tmp_path / "artifacts")
    (folder,) = (tmp_path / "artifacts").iterdir()
    theirs = tmp_path / "insts.bin"
    command = ["aie-translate", "--aie-npu-to-binary", folder / "aie.mlir", "-o", theirs]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[:2000]
    assert theirs.read_bytes() == (folder / "insts.bin").read_bytes()
