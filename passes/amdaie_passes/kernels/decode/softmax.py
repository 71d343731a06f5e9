"""The arithmetic of an attention over a cache, for one key head and the queries that share it.

A partial result is a *record* of f32: a vector of row maxima, and then for each row its P x V and
a vector that starts with its row sum. A maximum starts from the lowest finite number, so that a
row which sees nothing never subtracts infinities.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import inf, nan

import numpy as np
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import AnyFloat, FloatAttr, bf16, f32
from xdsl.dialects.linalg.ops import FillOp, YieldOp
from xdsl.ir import Attribute, Block, SSAValue
from xdsl.utils.hints import isa

from amdaie_passes.building import Number, Writer, memref_type, type_of
from amdaie_passes.dialects.amdaie import GemvAxpyOp, GemvSumOp, Level
from amdaie_passes.integers import round_up
from amdaie_passes.kernels.attention.core import score_mod_of
from amdaie_passes.kernels.attention.kernel import Attention
from amdaie_passes.kernels.decode.cascade import BURST_BYTES, VECTOR_BYTES, Link, steps_in
from amdaie_passes.kernels.decode.projection import dot
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.tile import LANES
from amdaie_passes.views import window

_LOWEST = float(np.finfo(np.float32).min)


@dataclass(frozen=True)
class SoftmaxLayout:
    """A reader's `inputs` hold the chain's queries, a round's mask, and a round's scores."""

    heads: int
    rows: int
    width: int
    keys: int
    """An object holds this many."""
    mask_rows: int
    mask_item: int
    result_item: int
    """An element of the mask, or of the result, has this many bytes."""
    room: int

    @property
    def head_bytes(self) -> int:
        return self.rows * self.width * bf16.size

    @property
    def result_bytes(self) -> int:
        return self.rows * self.width * self.result_item

    @property
    def record_bytes(self) -> int:
        return round_up(VECTOR_BYTES + self.rows * (self.width + LANES) * f32.size, BURST_BYTES)

    @property
    def objects(self) -> int:
        """A reader takes at most this many objects of K in a round."""
        each = self.keys * (self.rows * f32.size + self.mask_rows * self.mask_item)
        return (self.room - self.mask_offset - BURST_BYTES) // each

    @property
    def mask_offset(self) -> int:
        return round_up(self.heads * self.head_bytes, BURST_BYTES)

    @property
    def scores_offset(self) -> int:
        size = self.objects * self.keys * self.mask_rows * self.mask_item
        return self.mask_offset + round_up(size, BURST_BYTES)


@dataclass(frozen=True)
class Softmax:
    attention: Attention
    layout: SoftmaxLayout

    # A reader.

    def attend(
        self, link: Link, head: Polynomial, objects: Polynomial, first: Number, stop: Number
    ) -> None:
        """Leave in `outputs` the record of a run of objects. The other numbers count its keys."""
        core, layout, mask = link.core, self.layout, self.attention.mask
        keys, width = layout.keys, layout.width
        self.reset(link, link.outputs, 0)
        if mask:
            size = objects * (keys * layout.mask_rows * layout.mask_item)
            link.take(steps_in(core, size, BURST_BYTES) * BURST_BYTES, layout.mask_offset)

        def seen_in(number: SSAValue) -> list[SSAValue]:
            ends = (Polynomial.of(end) - Polynomial.of(number) * keys for end in (first, stop))
            return [core.index(core.maximum(core.minimum(end, keys), 0)) for end in ends]

        def scores(number: SSAValue, row: SSAValue, *shape: int) -> SSAValue:
            at = (Polynomial.of(number) * layout.rows + row) * (keys * f32.size)
            return link.view(link.inputs, f32, *shape, at=at + layout.scores_offset)

        with core.loop(0, objects, "object") as number:
            matrix, seen = link.read(bf16, width), seen_in(number)
            with core.loop(0, layout.rows, "row") as row:
                at = head * layout.head_bytes + Polynomial.of(row) * (width * bf16.size)
                partials = link.view(link.partials, f32, keys, self.attention.target.dot_lanes)
                core.call(
                    "gemv_dot", dot, matrix, link.view(link.inputs, bf16, width, at=at), partials
                )
                core.run(GemvSumOp, partials, scores(number, row, keys))
                tile = scores(number, row, 1, keys)
                if self.attention.modifies_scores:
                    masks = []
                    if mask:
                        index = objects * row * (layout.mask_rows > 1) + number
                        at = index * (keys * layout.mask_item) + layout.mask_offset
                        masks = [link.view(link.inputs, mask.type.element_type, 1, keys, at=at)]
                    core.map("score_mod", score_mod_of(self.attention), [tile, *masks], tile)
                core.call(
                    "hide", _overwrite_outside, scores(number, row, keys, 1), *seen, number=-inf
                )
                core.map("row_max", self._larger, [tile], self._row_max(link, row))
        with core.loop(0, objects, "object") as number:
            # What lies past the position may be NaN, which a probability of zero would not hide.
            matrix = link.read(bf16, width)
            core.call("clear", _overwrite_outside, matrix, *seen_in(number), number=0.0)
            with core.loop(0, layout.rows, "row") as row:
                at, probs = self._row_at(row), link.view(link.partials, bf16, 1, keys)
                inputs = [scores(number, row, 1, keys), self._row_max(link, row)]
                core.map("probs", self._probability, inputs, probs)
                row_sum = link.view(link.outputs, f32, 1, at=at + width * f32.size)
                core.map("row_sum", self._sum, [probs], row_sum)
                accumulator = link.view(link.outputs, f32, width, at=at)
                core.run(GemvAxpyOp, matrix, link.view(link.partials, bf16, keys), accumulator)

    def reset(self, link: Link, buffer: SSAValue, at: Number) -> None:
        link.core.fill(link.view(buffer, f32, self.layout.record_bytes // f32.size, at=at), 0.0)
        link.core.fill(link.view(buffer, f32, LANES, at=at), _LOWEST)

    def _row_max(self, link: Link, row: SSAValue) -> SSAValue:
        return link.view(link.outputs, f32, 1, at=Polynomial.of(row) * f32.size)

    def _row_at(self, row: SSAValue) -> Polynomial:
        return Polynomial.of(row) * ((self.layout.width + LANES) * f32.size) + VECTOR_BYTES

    # The vector core, whose `inputs` hold a record for each head.

    def merge(self, link: Link, head: Polynomial) -> None:
        """Merge the record in `outputs` into the head's."""
        core, at, columns = link.core, head * self.layout.record_bytes, self.layout.width + LANES
        maxima = [link.view(link.inputs, f32, LANES, at=at), link.view(link.outputs, f32, LANES)]
        for number, pair in enumerate((maxima, maxima[::-1])):
            scales = link.view(link.partials, f32, LANES, at=number * VECTOR_BYTES)
            core.map("rescale", self._rescale, pair, scales)
        core.map("larger", self._larger_of_two, maxima, maxima[0])
        with core.loop(0, self.layout.rows, "row") as row:
            ours = link.view(link.inputs, f32, 1, columns, at=at + self._row_at(row))
            theirs = link.view(link.outputs, f32, 1, columns, at=self._row_at(row))
            places = (Polynomial.of(row) * f32.size + n * VECTOR_BYTES for n in range(2))
            factors = [link.view(link.partials, f32, 1, at=place) for place in places]
            core.map("merge", self._weighted_sum, [ours, theirs, *factors], ours)

    def normalize(self, link: Link, head: Polynomial) -> None:
        core, layout, element = link.core, self.layout, self.attention.result.type.element_type
        with core.loop(0, layout.rows, "row") as row:
            at = head * layout.record_bytes + self._row_at(row)
            accumulator = link.view(link.inputs, f32, 1, layout.width, at=at)
            row_sum = link.view(link.inputs, f32, 1, at=at + layout.width * f32.size)
            at = (head * layout.rows + row) * (layout.width * layout.result_item)
            result = link.view(link.outputs, element, 1, layout.width, at=at)
            core.map("normalize", self._quotient, [accumulator, row_sum], result)

    # The bodies of the maps.

    def _exp(self, writer: Writer, score: SSAValue, row_max: SSAValue) -> SSAValue:
        power = writer.value(arith.SubfOp(score, row_max))
        if self.attention.softmax_scales:
            scale = writer.value(arith.ConstantOp(self.attention.op.scale))
            power = writer.value(arith.MulfOp(power, scale))
        return writer.value(math.ExpOp(power))

    @cached_property
    def _larger(self) -> Block:
        return _body(lambda w, score, old: w.value(arith.MaximumfOp(old, score)), f32, f32)

    @cached_property
    def _larger_of_two(self) -> Block:
        return _body(lambda w, a, b, _: w.value(arith.MaximumfOp(a, b)), f32, f32, f32)

    @cached_property
    def _probability(self) -> Block:
        def body(writer: Writer, score: SSAValue, row_max: SSAValue, _: SSAValue) -> SSAValue:
            return writer.value(arith.TruncFOp(self._exp(writer, score, row_max), bf16))

        return _body(body, f32, f32, bf16)

    @cached_property
    def _sum(self) -> Block:
        """The row sum counts the probabilities as rounded, so their errors largely cancel."""
        return _body(
            lambda w, p, old: w.value(arith.AddfOp(old, w.value(arith.ExtFOp(p, f32)))), bf16, f32
        )

    @cached_property
    def _rescale(self) -> Block:
        def body(writer: Writer, own: SSAValue, other: SSAValue, _: SSAValue) -> SSAValue:
            return self._exp(writer, own, writer.value(arith.MaximumfOp(own, other)))

        return _body(body, f32, f32, f32)

    @cached_property
    def _weighted_sum(self) -> Block:
        def body(writer: Writer, *values: SSAValue) -> SSAValue:
            ours, theirs = (writer.value(arith.MulfOp(values[n], values[n + 2])) for n in range(2))
            return writer.value(arith.AddfOp(ours, theirs))

        return _body(body, *[f32] * 5)

    @cached_property
    def _quotient(self) -> Block:
        element = self.attention.result.type.element_type

        def body(writer: Writer, total: SSAValue, row_sum: SSAValue, _: SSAValue) -> SSAValue:
            numbers = 0.0, nan if self.attention.op.nan_if_empty else 0.0
            zero, empty = (writer.value(arith.ConstantOp(FloatAttr(each, f32))) for each in numbers)
            is_empty = writer.value(arith.CmpfOp(row_sum, zero, "oeq"))
            quotient = writer.value(arith.DivfOp(total, row_sum))
            result = writer.value(arith.SelectOp(is_empty, empty, quotient))
            return result if element == f32 else writer.value(arith.TruncFOp(result, bf16))

        return _body(body, f32, f32, element)


def _body(compute: Callable[..., SSAValue], *types: Attribute) -> Block:
    block = Block(arg_types=types)
    writer = Writer(block)
    writer.add(YieldOp(compute(writer, *block.args)))
    return block


def _overwrite_outside(
    writer: Writer, matrix: SSAValue, first: SSAValue, stop: SSAValue, *, number: float
) -> None:
    """Fill the rows before `first`, and those from `stop` on."""
    memory = type_of(matrix)
    rows, width = memory.get_shape()
    assert isa(memory.element_type, AnyFloat)
    value = writer.value(arith.ConstantOp(FloatAttr(number, memory.element_type)))
    # One loop that wraps round takes less program than two.
    with writer.loop(stop, writer.minimum(first, stop) + rows) as step:
        is_past = writer.value(arith.CmpiOp(step, writer.index(rows), "sge"))
        row = writer.value(arith.SelectOp(is_past, writer.index(Polynomial.of(step) - rows), step))
        part = memref_type(memory.element_type, [width], Level.L1)
        writer.add(FillOp([value], [window(writer, matrix, part, Polynomial.of(row) * width)], []))
