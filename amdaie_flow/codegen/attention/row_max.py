"""Raises each row's running maximum, and rescales what has been accumulated so far."""

import numpy as np

from amdaie_flow.codegen.attention.exponential import Exponential
from amdaie_flow.codegen.attention.tiles import Partial, Strips
from amdaie_flow.codegen.elementwise.vector_math.arithmetic import Precision, multiply_add
from amdaie_flow.codegen.elementwise.vector_math.floats import Floats
from amdaie_flow.codegen.elementwise.vector_math.rows import RunningMax, all_reduce_rows, larger
from amdaie_flow.codegen.llvm.loops import counted_loop, only_if

NO_MAX = float(np.finfo(np.float32).min)
"""This is finite, so that a score of minus infinity less it is minus infinity, and not NaN."""


def raise_row_max(scores: Strips, partial: Partial, scale: float) -> None:
    """A NaN may be passed over, since its exponential makes the row NaN anyway."""
    builder = scores.builder
    with counted_loop(builder, scores.row_blocks) as loop:
        here = partial.down(loop)
        greatest = _greatest(scores.down(loop), here.row_max)
        old, new = here.row_max.load(), all_reduce_rows(greatest, scores.width, larger)
        here.row_max.store(new)
        row_sum = here.row_sum.load()
        with only_if(builder, (~row_sum.bits.equals(0)).any()):
            factor = Exponential(scale).of(old - new)
            here.row_sum.store(times(row_sum, factor))
            with counted_loop(builder, here.accumulator.count) as inner:
                accumulator = here.accumulator.across(inner)
                accumulator.store(times(accumulator.load(), factor))


def times(block: Floats, factor: Floats, start: Floats | None = None) -> Floats:
    """Return `block * factor + start`, to 16 bits."""
    return multiply_add(block, factor, start, Precision.COARSE)


def _greatest(scores: Strips, start: Strips) -> Floats:
    """Return each lane's maximum over the first block of `start` and of every strip."""
    first = Floats(start.load_bits())
    with counted_loop(scores.builder, scores.count) as loop:
        running = RunningMax(loop, first)
        running.take(Floats(scores.across(loop).load_bits()))
    return running.result()
