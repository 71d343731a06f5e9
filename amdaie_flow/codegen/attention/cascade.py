"""Merges partial results over the cascade.

For each block of rows it carries the row maxima, the row sums, and then the accumulator.
"""

from amdaie_flow.codegen.attention.exponential import Exponential
from amdaie_flow.codegen.attention.row_max import times
from amdaie_flow.codegen.attention.tiles import Partial, Strips, in_own_function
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
    with (
        in_own_function(*partial, partial.accumulator) as (accumulator, *statistics, merged),
        counted_loop(accumulator.builder, accumulator.row_blocks) as loop,
    ):
        here, lanes = Partial(accumulator, *statistics).down(loop), accumulator.lanes
        row_max = Floats(here.row_max.load_bits()), _get(lanes)
        here.row_max.store(greater := larger(*row_max))
        own, other = (Exponential(scale).of(each - greater) for each in row_max)

        def merge(old: Strips, new: Strips) -> None:
            new.store(times(_get(lanes), other, times(old.load(), own)))

        merge(here.row_sum, here.row_sum)
        rows = here.accumulator, merged.down(loop)
        with counted_loop(accumulator.builder, accumulator.count) as inner:
            merge(*(each.across(inner) for each in rows))


def _put(strips: Strips) -> None:
    for word in strips.load_bits().cut():
        strips.builder.intrinsic("mcd.write.vec", word, 1)


def _get(lanes: Lanes) -> Floats:
    words = range(lanes.count * 32 // VECTOR_BITS)
    return Floats(Ints.of(lanes, 32, [lanes.builder.intrinsic("scd.read.vec", 1) for _ in words]))
