"""The DMA-only designs built by AMD's tools run, from AMD's bytes, to their expected results."""

import json

import numpy as np
import pytest

from amdaie_flow.emulator import Emulator, HardwareFault
from tests.shared import SHARED, needs_shared

pytestmark = needs_shared

VECTORS = SHARED / "vendor-vectors"
CASES = json.loads((VECTORS / "cases.json").read_text()) if VECTORS.is_dir() else []
DMA_ONLY = [case for case in CASES if not case["needs_cores"]]


def configured(case, seed=0):
    npu = Emulator(case["device"], seed=seed)
    npu.configure((VECTORS / case["dir"] / "design.pdi").read_bytes())
    return npu


def run_and_check(npu, case):
    folder = VECTORS / case["dir"]
    data = np.load(folder / "data.npz")
    buffers = {argument["name"]: data[argument["name"]] for argument in case["args"]}
    npu.execute((folder / "insts.bin").read_bytes(), list(buffers.values()))
    for name, buffer in buffers.items():
        expected = data[f"expected_{name}" if name in case["expected"] else name]
        np.testing.assert_array_equal(buffer, expected, err_msg=name)


@pytest.mark.parametrize("case", DMA_ONLY, ids=lambda case: case["dir"])
def test_gives_the_expected_result(case):
    for seed in range(5):
        npu = configured(case, seed)
        for _ in range(2 if case["can_rerun"] else 1):
            run_and_check(npu, case)


@pytest.mark.parametrize(
    "case", [case for case in DMA_ONLY if not case["can_rerun"]], ids=lambda case: case["dir"]
)
def test_finite_repeats_run_out(case):
    npu = configured(case)
    run_and_check(npu, case)
    with pytest.raises(HardwareFault, match="hangs"):
        run_and_check(npu, case)
