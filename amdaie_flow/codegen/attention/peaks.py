"""Raising each row's peak to its greatest score, and rescaling what has been summed so far."""

import numpy as np

from amdaie_flow.codegen.attention.exponential import Exponential
from amdaie_flow.codegen.attention.rows import reduce_rows
from amdaie_flow.codegen.attention.tiles import Partial, Strips
from amdaie_flow.codegen.elementwise.vector_math.arithmetic import Precision, multiply_add
from amdaie_flow.codegen.elementwise.vector_math.floats import Floats
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.llvm.loops import counted_loop, only_if

NO_PEAK = float(np.finfo(np.float32).min)
"""Finite, so that a score of minus infinity lies infinitely far below it, and not NaN."""


def raise_peaks(scores: Strips, partial: Partial, scale: float) -> None:
    builder = scores.builder
    with counted_loop(builder, scores.row_blocks) as loop:
        here = partial.down(loop)
        greatest = _greatest(scores.down(loop), here.peaks)
        old, new = here.peaks.load(), reduce_rows(greatest, scores.width, larger)
        here.peaks.store(new)
        totals = here.totals.load()
        with only_if(builder, (~totals.bits.equals(0)).any()):
            factor = Exponential(scale).of(old - new)
            here.totals.store(times(totals, factor))
            with counted_loop(builder, here.sums.count) as inner:
                sums = here.sums.across(inner)
                sums.store(times(sums.load(), factor))


def larger(left: Floats, right: Floats) -> Floats:
    """Either may win against a NaN, whose weight makes the row NaN anyway."""
    return _larger_of(
        left.bits.maximum(right.bits, signed=True), left.bits.minimum(right.bits, signed=True)
    )


def times(block: Floats, factor: Floats, start: Floats | None = None) -> Floats:
    """`block * factor + start`, to 16 bits."""
    return multiply_add(block, factor, start, Precision.COARSE)


def _larger_of(most: Ints, least: Ints) -> Floats:
    """From the extremes of the bits as integers, whose order is reversed among negative floats."""
    return Floats(most.where(most.less(0, signed=True), least))


def _greatest(scores: Strips, start: Strips) -> Floats:
    """In each lane, over the first block of `start` and of every strip."""
    first = start.load_bits()
    with counted_loop(scores.builder, scores.count) as loop:
        most_yet, least_yet = first.carried_by(loop), first.carried_by(loop)
        bits = scores.across(loop).load_bits()
        most, least = most_yet.maximum(bits, signed=True), least_yet.minimum(bits, signed=True)
        most_yet.update(loop, most)
        least_yet.update(loop, least)
    return _larger_of(most, least)
