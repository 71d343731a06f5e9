"""Turns one tile's scores into unnormalised probabilities, and adds those to the row sums.

They are first made with the row maxima of earlier tiles. Only if one comes out too large are the
maxima raised, the accumulator rescaled and the probabilities made again.
"""

import math
from dataclasses import replace

from amdaie_flow.codegen.attention.exponential import Exponential, power_of_two
from amdaie_flow.codegen.attention.row_max import NO_MAX, raise_row_max
from amdaie_flow.codegen.attention.tiles import Partial, Strips, in_own_function, side_by_side
from amdaie_flow.codegen.elementwise.vector_math.floats import Floats, dot
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes
from amdaie_flow.codegen.elementwise.vector_math.packed import Packed, unweave, weave
from amdaie_flow.codegen.llvm.loops import counted_loop, grid_loop, only_if
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS
from amdaie_flow.codegen.llvm.outlining import outlined
from amdaie_flow.codegen.llvm.types import BF16, I1, I32, Value, constant
from amdaie_flow.codegen.matmul.native import MACS

_MOST_DOUBLINGS = 16
"""A probability may reach 2 ** this. More would rescale less often, but `fast` would suffer."""
_SCORES_PER_TRIP = 64
_BLOCK_ROWS = 4
"""With aie2p's eight, the constants of a trip would not leave enough registers."""


def emit_step(scores: Strips, probs: Strips, partial: Partial, exponential: Exponential) -> None:
    builder = scores.builder
    is_first, before = _has_no_max(partial.row_max), builder.block
    attempt, done = builder.new_block("attempt"), builder.new_block("weighed")
    builder.jump(attempt)
    builder.enter(attempt)
    raises = builder.phi(attempt, I1)
    with only_if(builder, raises):
        raise_row_max(scores, partial, exponential.scale)
    is_too_large = _begin_exponentials(scores, probs, partial.row_max, exponential)
    raises.add_incoming(is_first, before)
    raises.add_incoming(constant(I1, 1), builder.block)
    builder.branch(builder.select(raises, constant(I1, 0), is_too_large), attempt, done)
    builder.enter(done)
    if not exponential.is_one_step(scores.lanes):
        _finish_exponentials(probs)
    _add_to_row_sum(probs, partial.row_sum)


def _has_no_max(row_max: Strips) -> Value:
    """Look at the last row only, which spares the first tile an attempt that would fail."""
    last = row_max.builder.load(I32, row_max.address + (row_max.strip_bytes - 4))
    no_max = Floats.constant(row_max.lanes, NO_MAX).bits.known()
    return row_max.builder.compare("eq", last, no_max)


def _begin_exponentials(
    scores: Strips, probs: Strips, row_max: Strips, exponential: Exponential
) -> Value:
    """Fill `probs`, and return whether a probability would be too large."""
    tiles = scores, probs, row_max
    scores, probs, row_max = (replace(tile, block_rows=_BLOCK_ROWS) for tile in tiles)
    builder, strips_per_block = scores.builder, probs.width // scores.width
    blocks = math.gcd(probs.count, _SCORES_PER_TRIP // probs.lanes.count)
    register = Lanes(builder, VECTOR_BITS // 16)
    with grid_loop(builder, probs.count // blocks, scores.row_blocks, keeps_order=True) as grid:
        source = scores.over(grid, blocks * strips_per_block)
        destination = probs.over(grid, blocks)
        maximum = row_max.over(grid, 0).load()
        highest = carried = Ints.constant(register, 0, 16).carried_by(grid.loop)
        for block in range(blocks):
            strips = range(block * strips_per_block, (block + 1) * strips_per_block)
            excess = side_by_side([source.strip(index).load() - maximum for index in strips])
            powers = exponential.begin(excess).packed
            runs = unweave(powers, len(strips), powers.bits // len(strips))
            weave(runs, scores.width * 16).store(destination.strip(block).address)
            for part in excess.to_bf16().bits.cut():
                highest = highest.picked_by("vmax.ltbf16", Ints.of(register, 16, [part]))
        carried.update(grid.loop, highest)
    limit = Floats.constant(register, exponential.argument_for(_MOST_DOUBLINGS)).to_bf16()
    # Neither is negative, so they compare as their bits do.
    return limit.bits.less(highest, signed=True).any()


def _finish_exponentials(probs: Strips) -> None:
    """This is a loop of its own, since Peano would not pipeline the whole chain."""
    size = probs.count * probs.strip_bytes
    trip_bytes = math.gcd(size, 2 * _SCORES_PER_TRIP)
    with (
        outlined(probs.builder, [probs.address] * 2) as (builder, pointers, _),
        counted_loop(builder, size // trip_bytes, keeps_order=True) as loop,
    ):
        old, new = (loop.walk(pointer, trip_bytes) for pointer in pointers)
        lanes = Lanes(builder, trip_bytes // 2)
        logarithms = Ints(lanes, 16, Packed.load(builder, old, 8 * trip_bytes))
        power_of_two(logarithms).bits.packed.store(new)


def _add_to_row_sum(probs: Strips, row_sum: Strips) -> None:
    """The probabilities count as they were rounded, as they do in the accumulator."""
    with (
        in_own_function(probs, row_sum, row_sum) as tiles,
        counted_loop(tiles[0].builder, probs.row_blocks) as loop,
    ):
        probs, old, new = (tile.down(loop) for tile in tiles)
        total = old.load()
        for index in range(probs.count):
            total = _plus_rows(total, probs.strip(index).load())
        new.store(total)


def _plus_rows(total: Floats, block: Floats) -> Floats:
    lanes, ones = total.lanes, block.like(1.0)
    if not lanes.is_aie2:
        return dot([(block, ones)], total)
    mac = MACS["aie2", BF16]
    operands = (*block.bits.cut(), *ones.bits.cut(), *total.bits.cut())
    return Floats(Ints.of(lanes, 32, [lanes.builder.intrinsic(mac.intrinsic, *operands, mac.conf)]))
