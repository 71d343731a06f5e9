"""Reducing each row of a block to one value, which every lane of the row gets."""

from collections.abc import Callable
from dataclasses import replace

from amdaie_flow.codegen.elementwise.vector_math.floats import Floats
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import LANE_COUNTS, Lanes


def reduce_rows(block: Floats, width: int, combine: Callable[[Floats, Floats], Floats]) -> Floats:
    """Halves the lanes until each row has one, so that later steps take fewer registers."""
    lanes, steps = block.lanes, width.bit_length() - 1
    for _ in range(steps):
        fewer = Lanes(lanes.builder, max(block.lanes.count // 2, LANE_COUNTS[0]))
        halves = block.bits.packed.deinterleave(32)
        block = combine(*(Floats(Ints.of(fewer, 32, half.values)) for half in halves))
    packed = block.bits.packed
    for step in reversed(range(steps)):
        in_use = replace(packed, bits=lanes.count * 16 >> step)
        packed = in_use.interleave(in_use, 32)
    return Floats(Ints(lanes, 32, packed))
