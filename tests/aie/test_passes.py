"""The passes together, on a design that is proved safe and so gets no warning."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xdsl.dialects.builtin import MemRefType, ModuleOp, i8

from amdaie_flow.binary import pdi, txn
from amdaie_flow.emulator import Emulator
from amdaie_passes.aie.assign_buffer_addresses import AssignBufferAddresses
from amdaie_passes.aie.translate import configuration, instructions
from amdaie_passes.dialects.aie import BufferOp, CoreOp, DeviceOp
from amdaie_passes.target import Tile, target_named
from amdaie_passes.text import context, to_text
from tests.aie.designs import device_of, lowered, sequence_of

pytestmark = pytest.mark.filterwarnings("error::amdaie_passes.aie.verify_hazards.UnprovedWarning")

RELAY = Path(__file__).with_name("relay.mlir").read_text()


@pytest.mark.parametrize("target", ["npu1", "npu2"])
def test_an_unrouted_design_runs_twice(target):
    module = lowered(RELAY.replace("npu1", target))
    npu = Emulator(target)
    npu.configure(pdi.encode(configuration(device_of(module))))
    stream = txn.encode(instructions(sequence_of(module)), target_named(target))
    for seed in range(2):
        a = np.random.default_rng(seed).integers(-999, 999, (2, 4, 8), dtype=np.int16)
        x = np.ones((5, 22), dtype=np.int16)
        npu.execute(stream, [a, x])
        np.testing.assert_array_equal(x, np.pad(np.hstack(a), ((1, 0), (2, 4))))


def test_a_lowered_design_passes_through_unchanged():
    once = to_text(lowered(RELAY))
    assert to_text(lowered(once)) == once


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.sets(st.integers(17, 1023), max_size=10), st.integers(0, 63))
def test_buffers_that_fill_the_memory_are_placed(cuts, short_by):
    edges = [64 * cut for cut in (16, *sorted(cuts), 1024)]
    device = DeviceOp(target_named("npu1"))
    tile = device.tile_at(Tile(0, 2))
    buffers = [
        BufferOp(tile, MemRefType(i8, [end - start - short_by]), f"at{start}")
        for start, end in pairwise(edges)
    ]
    device.body.block.add_ops([*buffers, CoreOp(tile, [])])
    AssignBufferAddresses().apply(context(), ModuleOp([device]))
    free = 1024
    for start, size in sorted((each.address.value.data, each.size_bytes) for each in buffers):
        assert start == free
        free += size + short_by
    assert free == 65536
