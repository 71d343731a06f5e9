"""The four-way table load, which is modelled only where all sources agree on its result."""

import numpy as np
import pytest

from amdaie_flow.emulator.fault import HardwareFault
from tests.emulator.core.harness import OWN_MEMORY, STACK_BYTES, run_core

CODES = np.array([5, 0, 7, 2, 3, 3, 1, 6])


def gathered(target, isa, half, table):
    ir = f"""
@table = external global [512 x i8]
@lanes = external global [32 x i8]
declare <8 x i32> @llvm.{isa}.load.4x16.{half}(<8 x i32>)
define void @main() {{
  %addresses = load <8 x i32>, ptr @lanes, align 32
  %entries = call <8 x i32> @llvm.{isa}.load.4x16.{half}(<8 x i32> %addresses)
  store <8 x i32> %entries, ptr @lanes, align 32
  ret void
}}"""
    lanes = (OWN_MEMORY + STACK_BYTES + 64 * CODES).astype(np.int32)
    run_core(target, ir, {"table": table, "lanes": lanes})
    return lanes.view(np.int16).reshape(4, 4)


@pytest.mark.parametrize(
    ("target", "isa", "half", "codes"),
    [("npu1", "aie2", "lo", CODES[:4]), ("npu2", "aie2p", "hi", CODES[4:])],
)
def test_four_addresses_give_four_entries(target, isa, half, codes):
    table = np.arange(100, 108, dtype=np.int16).repeat(32)
    entries = gathered(target, isa, half, table)
    np.testing.assert_array_equal(entries[:, 0], 100 + codes)
    assert (entries[:, 1:] == -1).all()


def test_an_entry_that_does_not_fill_its_block_is_a_fault():
    with pytest.raises(HardwareFault, match="do not repeat one entry"):
        gathered("npu1", "aie2", "lo", np.arange(256, dtype=np.int16))
