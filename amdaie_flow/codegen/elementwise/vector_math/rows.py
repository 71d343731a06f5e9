"""Reduces the rows of a tile to f32 sums or maxima, and broadcasts values along rows.

A reduction has two steps. `RunningSum` and `RunningMax` combine a tile's blocks lane by lane in a
loop. `reduce_rows` then combines the lanes of each row, once.
"""

from collections.abc import Callable
from dataclasses import replace

from amdaie_flow.codegen.elementwise.vector_math.floats import Floats
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import LANE_COUNTS, Lanes
from amdaie_flow.codegen.elementwise.vector_math.packed import Packed
from amdaie_flow.codegen.llvm.loops import Loop

Combine = Callable[[Floats, Floats], Floats]


class RunningSum:
    """This adds one block in each trip of a loop."""

    def __init__(self, loop: Loop, start: Floats) -> None:
        self._loop, self._sum = loop, Floats(start.bits.carried_by(loop))

    def take(self, block: Floats) -> None:
        carried, self._sum = self._sum, self._sum + block
        carried.bits.update(self._loop, self._sum.bits)

    def result(self) -> Floats:
        return self._sum


class RunningMax:
    """This is `larger` over the trips of a loop, with one op between a trip and the next."""

    def __init__(self, loop: Loop, start: Floats) -> None:
        self._loop = loop
        self._most, self._least = start.bits.carried_by(loop), start.bits.carried_by(loop)

    def take(self, block: Floats) -> None:
        most, least = self._most, self._least
        self._most = most.maximum(block.bits, signed=True)
        self._least = least.minimum(block.bits, signed=True)
        most.update(self._loop, self._most)
        least.update(self._loop, self._least)

    def result(self) -> Floats:
        return _larger_of(self._most, self._least)


def larger(left: Floats, right: Floats) -> Floats:
    """Compare f32 lanes. A NaN wins if its sign bit is clear, and loses if that is set."""
    return _larger_of(
        left.bits.maximum(right.bits, signed=True), left.bits.minimum(right.bits, signed=True)
    )


def reduce_rows(block: Floats, width: int, combine: Combine) -> Floats:
    """Combine each run of `width` lanes. The results fill the first lanes."""
    for _ in range(width.bit_length() - 1):
        fewer = Lanes(block.lanes.builder, max(block.lanes.count // 2, LANE_COUNTS[0]))
        halves = block.bits.packed.deinterleave(32)
        block = combine(*(Floats(Ints.of(fewer, 32, half.values)) for half in halves))
    return block


def broadcast_rows(values: Packed, rows: int, item_bits: int, width: int) -> Packed:
    """Repeat each of the first `rows` items `width` times."""
    values = replace(values, bits=rows * item_bits)
    for _ in range(width.bit_length() - 1):
        values = values.interleave(values, item_bits)
    return values


def all_reduce_rows(block: Floats, width: int, combine: Combine) -> Floats:
    """Give every lane the reduction of its row."""
    values = reduce_rows(block, width, combine).bits.packed
    spread = broadcast_rows(values, block.lanes.count // width, 32, width)
    return Floats(Ints(block.lanes, 32, spread))


def _larger_of(most: Ints, least: Ints) -> Floats:
    """Choose between the extremes of the bits, whose order is reversed among negative floats."""
    return Floats(most.where(most.less(0, signed=True), least))
