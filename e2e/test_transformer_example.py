"""The PyTorch example runs as a user would run it."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parent.parent / "examples" / "transformer_layer.py"


@pytest.mark.slow
@pytest.mark.skipif(
    not (find_spec("torch") and find_spec("iree.turbine")), reason="needs torch and iree-turbine"
)
def test_the_layer_agrees_with_pytorch_and_its_products_are_on_the_npu():
    run = subprocess.run([sys.executable, EXAMPLE], capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    kinds = [line.split()[1] for line in run.stdout.splitlines() if line.startswith("npu")]
    assert "".join(kind[0] for kind in kinds) == "rmamrmrm"
    assert "cpu" not in run.stdout
