"""Before the first key and after the last: an empty partial result, and the division by totals."""

import math
import operator

from amdaie_flow.codegen.attention.peaks import NO_PEAK, times
from amdaie_flow.codegen.attention.rows import reduce_rows
from amdaie_flow.codegen.attention.tiles import Partial, Strips
from amdaie_flow.codegen.elementwise.vector_math.arithmetic import Precision, divide_ordinary
from amdaie_flow.codegen.elementwise.vector_math.floats import Floats
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes
from amdaie_flow.codegen.llvm.loops import counted_loop, grid_loop
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS


def emit_reset(partial: Partial) -> None:
    builder, size = partial.sums.builder, VECTOR_BITS // 8
    for strips, value in zip(partial, (0.0, NO_PEAK, 0.0), strict=True):
        filler = Floats.constant(Lanes(builder, size // 4), value).to_f32().bits.packed
        with counted_loop(builder, strips.count * strips.strip_bytes // size) as loop:
            filler.store(loop.walk(strips.address, size))


def emit_invert(totals: Strips, *, nan_if_empty: bool) -> None:
    """A total is zero or at least 1, which is the weight of the peak."""
    with counted_loop(totals.builder, totals.row_blocks) as loop:
        here = totals.down(loop)
        total = here.load()
        if not total.lanes.is_aie2:
            total = reduce_rows(total, totals.width, operator.add)
        inverse = divide_ordinary(total.like(1.0), total, Precision.COARSE)
        here.store(inverse.where(total.bits.equals(0), math.nan if nan_if_empty else 0.0))


def emit_normalize(sums: Strips, factors: Strips, output: Strips) -> None:
    with grid_loop(sums.builder, sums.count, sums.row_blocks) as grid:
        block, factor = sums.over(grid, 1).load(), factors.over(grid, 0).load()
        output.over(grid, 1).store(times(block, factor))
