"""Turns one tile's scores into unnormalised probabilities, and adds those to the row sums.

They are first made with the row maxima of earlier tiles. Only if one comes out too large are the
maxima raised, the accumulator rescaled and the probabilities made again.
"""

import math

from amdaie_flow.codegen.attention.exponential import Exponential
from amdaie_flow.codegen.attention.row_max import NO_MAX, raise_row_max
from amdaie_flow.codegen.attention.tiles import Partial, Strips, side_by_side
from amdaie_flow.codegen.elementwise.vector_math.floats import Floats, dot
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes
from amdaie_flow.codegen.elementwise.vector_math.packed import unweave, weave
from amdaie_flow.codegen.llvm.loops import counted_loop, grid_loop, only_if
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS
from amdaie_flow.codegen.llvm.types import BF16, I1, I32, Value, constant
from amdaie_flow.codegen.matmul.native import MACS

_MOST_DOUBLINGS = 16
"""A probability may reach 2 ** this. More would rescale less often, but `fast` would suffer."""
_BLOCKS_PER_TRIP = 2


def emit_step(scores: Strips, probs: Strips, partial: Partial, exponential: Exponential) -> None:
    builder = scores.builder
    is_first, before = _has_no_max(partial.row_max), builder.block
    attempt, done = builder.new_block("attempt"), builder.new_block("weighed")
    builder.jump(attempt)
    builder.enter(attempt)
    raises = builder.phi(attempt, I1)
    with only_if(builder, raises):
        raise_row_max(scores, partial, exponential.scale)
    is_too_large = _exponentiate(scores, probs, partial.row_max, exponential)
    raises.add_incoming(is_first, before)
    raises.add_incoming(constant(I1, 1), builder.block)
    builder.branch(builder.select(raises, constant(I1, 0), is_too_large), attempt, done)
    builder.enter(done)
    _add_to_row_sum(probs, partial.row_sum)


def _has_no_max(row_max: Strips) -> Value:
    """Look at the last row only, which spares the first tile an attempt that would fail."""
    last = row_max.builder.load(I32, row_max.address + (row_max.strip_bytes - 4))
    no_max = Floats.constant(row_max.lanes, NO_MAX).bits.known()
    return row_max.builder.compare("eq", last, no_max)


def _exponentiate(
    scores: Strips, probs: Strips, row_max: Strips, exponential: Exponential
) -> Value:
    """Write the probabilities, and return whether one is too large."""
    builder, strips_per_block = scores.builder, probs.width // scores.width
    blocks = math.gcd(probs.count, _BLOCKS_PER_TRIP)
    register = Lanes(builder, VECTOR_BITS // 16)
    with grid_loop(builder, probs.count // blocks, scores.row_blocks) as grid:
        source = scores.over(grid, blocks * strips_per_block)
        destination = probs.over(grid, blocks)
        maximum = row_max.over(grid, 0).load()
        highest = carried = Ints.constant(register, 0, 16).carried_by(grid.loop)
        for block in range(blocks):
            strips = range(block * strips_per_block, (block + 1) * strips_per_block)
            excess = side_by_side([source.strip(index).load() - maximum for index in strips])
            powers = exponential.of(excess).bits.packed
            runs = unweave(powers, len(strips), powers.bits // len(strips))
            weave(runs, scores.width * 16).store(destination.strip(block).address)
            for part in excess.to_bf16().bits.cut():
                highest = highest.picked_by("vmax.ltbf16", Ints.of(register, 16, [part]))
        carried.update(grid.loop, highest)
    limit = Floats.constant(register, exponential.argument_for(_MOST_DOUBLINGS)).to_bf16()
    # Neither is negative, so they compare as their bits do.
    return limit.bits.less(highest, signed=True).any()


def _add_to_row_sum(probs: Strips, row_sum: Strips) -> None:
    """The probabilities count as they were rounded, as they do in the accumulator."""
    builder = probs.builder
    with counted_loop(builder, probs.row_blocks) as loop:
        probs, row_sum = probs.down(loop), row_sum.down(loop)
        total = row_sum.load()
        for index in range(probs.count):
            total = _plus_rows(total, probs.strip(index).load())
        row_sum.store(total)


def _plus_rows(total: Floats, block: Floats) -> Floats:
    lanes, ones = total.lanes, block.like(1.0)
    if not lanes.is_aie2:
        return dot([(block, ones)], total)
    mac = MACS["aie2", BF16]
    operands = (*block.bits.cut(), *ones.bits.cut(), *total.bits.cut())
    return Floats(Ints.of(lanes, 32, [lanes.builder.intrinsic(mac.intrinsic, *operands, mac.conf)]))
