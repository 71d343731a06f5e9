"""Starts an empty partial result, and ends one by dividing it by its row sums."""

import math
import operator

from amdaie_flow.codegen.attention.row_max import NO_MAX, times
from amdaie_flow.codegen.attention.tiles import Partial, Strips
from amdaie_flow.codegen.elementwise.vector_math.arithmetic import Precision, divide_ordinary
from amdaie_flow.codegen.elementwise.vector_math.floats import Floats
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes
from amdaie_flow.codegen.elementwise.vector_math.rows import all_reduce_rows
from amdaie_flow.codegen.llvm.loops import counted_loop, grid_loop
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS

_LOOP_STORES = 8
"""A loop takes more code than this many stores."""


def emit_reset(partial: Partial) -> None:
    builder, size = partial.accumulator.builder, VECTOR_BITS // 8
    for strips, value in zip(partial, (0.0, NO_MAX, 0.0), strict=True):
        filler = Floats.constant(Lanes(builder, size // 4), value).to_f32().bits.packed
        stores = strips.count * strips.strip_bytes // size
        unrolled = stores if stores <= _LOOP_STORES else 1
        with counted_loop(builder, stores // unrolled) as loop:
            start = loop.walk(strips.address, unrolled * size)
            for number in range(unrolled):
                filler.store(start + number * size)


def emit_invert(row_sum: Strips, *, nan_if_empty: bool) -> None:
    """A row sum is zero or at least 1, which is what the row maximum adds to it."""
    with counted_loop(row_sum.builder, row_sum.row_blocks) as loop:
        here = row_sum.down(loop)
        total = here.load()
        if not total.lanes.is_aie2:
            total = all_reduce_rows(total, row_sum.width, operator.add)
        inverse = divide_ordinary(total.like(1.0), total, Precision.COARSE)
        here.store(inverse.where(total.bits.equals(0), math.nan if nan_if_empty else 0.0))


def emit_normalize(accumulator: Strips, scales: Strips, output: Strips) -> None:
    with grid_loop(accumulator.builder, accumulator.count, accumulator.row_blocks) as grid:
        block, scale = accumulator.over(grid, 1).load(), scales.over(grid, 0).load()
        output.over(grid, 1).store(times(block, scale))
