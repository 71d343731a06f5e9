"""One tile of keys: its scores become weights, which are added to the rows' totals.

The weights are first made with the peaks of earlier tiles. Only if one comes out too large are the
peaks raised, the sums rescaled and the weights made again. So most tiles need no row maximum.
"""

import math

from amdaie_flow.codegen.attention.exponential import Exponential
from amdaie_flow.codegen.attention.peaks import NO_PEAK, raise_peaks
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
"""Of a weight. More would need fewer rescalings, but `fast` loses accuracy far from the peak."""
_BLOCKS_PER_TRIP = 2


def emit_step(scores: Strips, weights: Strips, partial: Partial, exponential: Exponential) -> None:
    builder = scores.builder
    is_first, before = _has_no_peak(partial.peaks), builder.block
    attempt, done = builder.new_block("attempt"), builder.new_block("weighed")
    builder.jump(attempt)
    builder.enter(attempt)
    raises = builder.phi(attempt, I1)
    with only_if(builder, raises):
        raise_peaks(scores, partial, exponential.scale)
    is_too_large = _weigh(scores, weights, partial.peaks, exponential)
    raises.add_incoming(is_first, before)
    raises.add_incoming(constant(I1, 1), builder.block)
    builder.branch(builder.select(raises, constant(I1, 0), is_too_large), attempt, done)
    builder.enter(done)
    _add_to_totals(weights, partial.totals)


def _has_no_peak(peaks: Strips) -> Value:
    """Of the last row. It only spares the first tile an attempt that would fail."""
    last = peaks.builder.load(I32, peaks.address + (peaks.strip_bytes - 4))
    no_peak = Floats.constant(peaks.lanes, NO_PEAK).bits.known()
    return peaks.builder.compare("eq", last, no_peak)


def _weigh(scores: Strips, weights: Strips, peaks: Strips, exponential: Exponential) -> Value:
    """Whether a weight is too large."""
    builder, strips_per_block = scores.builder, weights.width // scores.width
    blocks = math.gcd(weights.count, _BLOCKS_PER_TRIP)
    register = Lanes(builder, VECTOR_BITS // 16)
    with grid_loop(builder, weights.count // blocks, scores.row_blocks) as grid:
        source = scores.over(grid, blocks * strips_per_block)
        destination = weights.over(grid, blocks)
        peak = peaks.over(grid, 0).load()
        highest = carried = Ints.constant(register, 0, 16).carried_by(grid.loop)
        for block in range(blocks):
            strips = range(block * strips_per_block, (block + 1) * strips_per_block)
            excess = side_by_side([source.strip(index).load() - peak for index in strips])
            powers = exponential.of(excess).bits.packed
            runs = unweave(powers, len(strips), powers.bits // len(strips))
            weave(runs, scores.width * 16).store(destination.strip(block).address)
            for part in excess.to_bf16().bits.cut():
                highest = highest.picked_by("vmax.ltbf16", Ints.of(register, 16, [part]))
        carried.update(grid.loop, highest)
    limit = Floats.constant(register, exponential.argument_for(_MOST_DOUBLINGS)).to_bf16()
    # Neither is negative, so they compare as their bits do.
    return limit.bits.less(highest, signed=True).any()


def _add_to_totals(weights: Strips, totals: Strips) -> None:
    """The weights count as they were rounded, as they do in the sums."""
    builder = weights.builder
    with counted_loop(builder, weights.row_blocks) as loop:
        weights, totals = weights.down(loop), totals.down(loop)
        total = totals.load()
        for index in range(weights.count):
            total = _plus_rows(total, weights.strip(index).load())
        totals.store(total)


def _plus_rows(total: Floats, block: Floats) -> Floats:
    lanes, ones = total.lanes, block.like(1.0)
    if not lanes.is_aie2:
        return dot([(block, ones)], total)
    mac = MACS["aie2", BF16]
    operands = (*block.bits.cut(), *ones.bits.cut(), *total.bits.cut())
    return Floats(Ints.of(lanes, 32, [lanes.builder.intrinsic(mac.intrinsic, *operands, mac.conf)]))
