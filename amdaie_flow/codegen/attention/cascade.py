"""Merging partial results over the cascade.

For each block of rows it carries the peaks, the totals, and then the sums, strip by strip.
"""

from amdaie_flow.codegen.attention.exponential import Exponential
from amdaie_flow.codegen.attention.peaks import larger, times
from amdaie_flow.codegen.attention.tiles import Partial, Strips
from amdaie_flow.codegen.elementwise.vector_math.floats import Floats
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes
from amdaie_flow.codegen.llvm.loops import counted_loop
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS


def emit_send(partial: Partial) -> None:
    builder = partial.sums.builder
    with counted_loop(builder, partial.sums.row_blocks) as loop:
        here = partial.down(loop)
        _put(here.peaks)
        _put(here.totals)
        with counted_loop(builder, here.sums.count) as inner:
            _put(here.sums.across(inner))


def emit_merge(partial: Partial, scale: float) -> None:
    builder, lanes = partial.sums.builder, partial.sums.lanes
    with counted_loop(builder, partial.sums.row_blocks) as loop:
        here = partial.down(loop)
        peaks = Floats(here.peaks.load_bits()), _get(lanes)
        peak = larger(*peaks)
        here.peaks.store(peak)
        own, other = (Exponential(scale).of(each - peak) for each in peaks)

        def merge(strips: Strips) -> None:
            strips.store(times(_get(lanes), other, times(strips.load(), own)))

        merge(here.totals)
        with counted_loop(builder, here.sums.count) as inner:
            merge(here.sums.across(inner))


def _put(strips: Strips) -> None:
    for word in strips.load_bits().cut():
        strips.builder.intrinsic("mcd.write.vec", word, 1)


def _get(lanes: Lanes) -> Floats:
    words = range(lanes.count * 32 // VECTOR_BITS)
    return Floats(Ints.of(lanes, 32, [lanes.builder.intrinsic("scd.read.vec", 1) for _ in words]))
