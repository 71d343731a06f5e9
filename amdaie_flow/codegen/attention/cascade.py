"""Merges partial results over the cascade.

For each block of rows it carries the row maxima, the row sums, and then the accumulator.
"""

from amdaie_flow.codegen.attention.exponential import Exponential
from amdaie_flow.codegen.attention.row_max import times
from amdaie_flow.codegen.attention.tiles import Partial, Strips
from amdaie_flow.codegen.elementwise.vector_math.floats import Floats
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes
from amdaie_flow.codegen.elementwise.vector_math.rows import larger
from amdaie_flow.codegen.llvm.loops import counted_loop
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS


def emit_send(partial: Partial) -> None:
    builder = partial.accumulator.builder
    with counted_loop(builder, partial.accumulator.row_blocks) as loop:
        here = partial.down(loop)
        _put(here.row_max)
        _put(here.row_sum)
        with counted_loop(builder, here.accumulator.count) as inner:
            _put(here.accumulator.across(inner))


def emit_merge(partial: Partial, scale: float) -> None:
    builder, lanes = partial.accumulator.builder, partial.accumulator.lanes
    with counted_loop(builder, partial.accumulator.row_blocks) as loop:
        here = partial.down(loop)
        row_max = Floats(here.row_max.load_bits()), _get(lanes)
        merged = larger(*row_max)
        here.row_max.store(merged)
        own, other = (Exponential(scale).of(each - merged) for each in row_max)

        def merge(strips: Strips) -> None:
            strips.store(times(_get(lanes), other, times(strips.load(), own)))

        merge(here.row_sum)
        with counted_loop(builder, here.accumulator.count) as inner:
            merge(here.accumulator.across(inner))


def _put(strips: Strips) -> None:
    for word in strips.load_bits().cut():
        strips.builder.intrinsic("mcd.write.vec", word, 1)


def _get(lanes: Lanes) -> Floats:
    words = range(lanes.count * 32 // VECTOR_BITS)
    return Floats(Ints.of(lanes, 32, [lanes.builder.intrinsic("scd.read.vec", 1) for _ in words]))
