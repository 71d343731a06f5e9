"""Hides the scores that lie outside a causal or sliding window, or past the last key."""

import math
from dataclasses import replace
from typing import NamedTuple

from amdaie_flow.codegen.attention.tiles import Strips
from amdaie_flow.codegen.elementwise.vector_math.floats import Floats
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes, Mask
from amdaie_flow.codegen.elementwise.vector_math.packed import Packed
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.loops import counted_loop, only_if
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS, splat
from amdaie_flow.codegen.llvm.outlining import outlined
from amdaie_flow.codegen.llvm.types import I32, Value, constant

_LANES = VECTOR_BITS // 32


class Band(NamedTuple):
    """Query `i` sees column `j` if `lowest <= j - i <= highest` and `j < keys`."""

    lowest: Value
    highest: Value
    keys: Value


def hide_unseen(scores: Strips, band: Band, rows_per_query: int = 1) -> None:
    """Set unseen scores to minus infinity. A tile that is wholly seen costs three compares."""
    builder, columns = scores.builder, scores.count * scores.width
    cuts_low = builder.compare("sgt", band.lowest, 1 - scores.rows)
    cuts_high = builder.compare("slt", band.highest, columns - 1)
    is_short = builder.compare("slt", band.keys, columns)
    with only_if(
        builder, builder.binary("or", builder.binary("or", cuts_low, cuts_high), is_short)
    ):
        # Within the tile's own bounds, no difference overflows.
        lowest = builder.select(cuts_low, band.lowest, 1 - scores.rows)
        highest = builder.select(cuts_high, band.highest, columns - 1)
        diagonals = builder.binary("add", builder.binary("sub", highest, lowest), 1)
        diagonals = builder.select(builder.compare("slt", highest, lowest), 0, diagonals)
        keys = band.keys
        if rows_per_query > 1:
            # The band stays straight if a column counts as many times as a query has rows.
            keys = builder.select(is_short, keys, columns)
            keys = builder.select(builder.compare("slt", keys, 0), 0, keys)
            lowest, diagonals, keys = (
                builder.binary("mul", each, rows_per_query) for each in (lowest, diagonals, keys)
            )
            lowest = builder.binary("sub", lowest, rows_per_query - 1)
        with outlined(builder, [scores.address] * 2, [lowest, diagonals, keys]) as inner:
            old, new = (replace(scores, builder=inner.builder, address=a) for a in inner.addresses)
            bounds = (_splat(inner.builder, each) for each in inner.scalars)
            _hide(old, new, rows_per_query, *bounds)


def _hide(
    scores: Strips, result: Strips, column_step: int, lowest: Ints, diagonals: Ints, keys: Ints
) -> None:
    builder, lanes, width = scores.builder, lowest.lanes, scores.width
    first_columns = _table(lanes, [lane % width * column_step for lane in range(_LANES)])
    first_rows = _table(lanes, [lane // width for lane in range(_LANES)])
    hidden = Floats.constant(lanes, -math.inf).to_f32().bits
    with counted_loop(builder, scores.count) as across:
        columns = first_columns.carried_by(across)
        columns.update(across, columns + width * column_step)
        seen_diagonals = diagonals.like(0).where(columns.less(keys, signed=True), diagonals)
        first = columns - first_rows - lowest
        strips = [each.across(across).address for each in (scores, result)]
        with counted_loop(builder, scores.rows * width // _LANES) as down:
            diagonal = first.carried_by(down)
            old, new = (down.walk(strip, VECTOR_BITS // 8) for strip in strips)
            diagonal.update(down, diagonal - _LANES // width)
            bits = Ints(lanes, 32, Packed.load(builder, old, VECTOR_BITS))
            hidden.where(diagonal.less(seen_diagonals, signed=False), bits).packed.store(new)


def _splat(builder: Builder, scalar: Value) -> Ints:
    return Ints.of(Lanes(builder, _LANES), 32, [splat(builder, scalar)])


def _table(lanes: Lanes, values: list[int]) -> Ints:
    """Emit a select for each distinct value. Peano would build a constant lane by lane."""
    table = Ints.constant(lanes, 0)
    for value in sorted(set(values) - {0}):
        word = sum(1 << lane for lane, each in enumerate(values) if each == value)
        table = table.where(Mask(lanes, (constant(I32, word),), _LANES), value)
    return table
