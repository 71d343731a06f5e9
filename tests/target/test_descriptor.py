from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from amdaie_flow import Error
from amdaie_passes.target import TileKind, target_named
from amdaie_passes.target.descriptor import BufferDescriptor, LockUse, Packet, Padding

SHIM, MEMORY, CORE = TileKind.SHIM, TileKind.MEMORY, TileKind.CORE

BUSY = BufferDescriptor(
    length=0x40,
    address=0x100,
    strides=(2, 3, 4),
    wraps=(5, 6),
    iterations=8,
    iteration_stride=10,
    acquire=LockUse(1, -1),
    release=LockUse(2, 1),
    next_bd=3,
    packet=Packet(4, 1),
    burst_bytes=256,
)


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        (SHIM, (0x40, 0x100, 0x40210000, 0x500001, 0x80600002, 0x2000003, 0x700009, 0x1E045FE1)),
        (MEMORY, (0x92000040, 0x380040, 0xA0001, 0xC0002, 3, 0, 0xE0009, 0x8102FF01)),
        (CORE, (0x100040, 0x40210000, 0x4001, 0xC0A003, 0xE009, 0x1E045FE1)),
    ],
)
def test_words_follow_the_register_map(kind, words):
    assert BUSY.encode(kind) == words


@pytest.mark.parametrize("kind", TileKind)
@settings(derandomize=True, deadline=None, database=None)
@given(words=st.lists(st.integers(0, 2**32 - 1), min_size=8, max_size=8))
def test_any_descriptor_survives_a_round_trip(kind, words):
    descriptor = BufferDescriptor.decode(words, kind)
    assert BufferDescriptor.decode(descriptor.encode(kind), kind) == descriptor


@pytest.mark.parametrize("kind", TileKind)
def test_fields_end_where_the_target_says(kind):
    dma = target_named("npu1").tiles[kind].dma
    for change, most in [
        (lambda n: {"length": n}, dma.max_length),
        (lambda n: {"strides": (n,) * dma.dimensions}, dma.max_stride),
        (lambda n: {"wraps": (n,) * (dma.dimensions - 1)}, dma.max_size),
        (lambda n: {"iterations": n}, dma.max_iterations),
        (lambda n: {"acquire": LockUse(0, -n)}, 64),
        (lambda n: {"release": LockUse(0, n)}, 63),
    ]:
        read = BufferDescriptor.decode(replace(BUSY, **change(most)).encode(kind), kind)
        assert read == replace(read, **change(most))
        with pytest.raises(Error, match="the hardware takes"):
            replace(BUSY, **change(most + 1)).encode(kind)


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        (SHIM, {"strides": (0,)}, "D0 stride of a shim tile's BD is 0"),
        (SHIM, {"address": 2}, "not a multiple of 4"),
        (SHIM, {"address": 1 << 48}, "high address"),
        (SHIM, {"strides": (1, 1, 1, 2)}, "has no D3 stride"),
        (CORE, {"padding": (Padding(1, 0),)}, "has no D0 padding before"),
        (CORE, {"address": 1 << 16}, "word address"),
        (MEMORY, {"strides": (1,) * 5}, "too many dimensions"),
        (MEMORY, {"padding": (Padding(0, 0), Padding(0, 32))}, "D1 padding after"),
    ],
)
def test_what_a_tile_cannot_say_is_refused(kind, change, message):
    with pytest.raises(Error, match=message):
        replace(BUSY, **change).encode(kind)
