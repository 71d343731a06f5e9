"""Lowers `tl.matmul` onto the cores' MACs, which take bf16, i8 and i32."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import bf16, f32, i8, i32
from xdsl.ir import Attribute

from amdaie_passes.dialects import tl
from amdaie_passes.kernels.language import terms
from amdaie_passes.kernels.language.steps import Frame, Matmul, Span
from amdaie_passes.kernels.language.terms import Apply, Read, Slot, Term
from amdaie_passes.kernels.language.writing import StepWriter, oriented
from amdaie_passes.target import Target
from amdaie_passes.target.matmul_costs import kernel_cycles
from amdaie_passes.tile import MicroKernel

_ROWS, _COLUMNS = -2, -1
_BF16_PARTS = 3
"""This many bf16 add up to any f32."""


class PreparedMatmul(NamedTuple):
    """It is the sum of the products of these pairs, which lie in the core's memory."""

    pairs: Sequence[tuple[Read, Read]]
    kind: str


class MatmulWriter:
    def __init__(self, writer: StepWriter, target: Target, is_fast: bool) -> None:
        self._writer, self._target, self._is_fast = writer, target, is_fast
        self.zero_padded: set[tuple[Slot, tl.Axis]] = set()
        """The MACs take these loaded tiles as they are, so the host pads that axis with zeros."""

    def is_thin(self, op: tl.MatmulOp) -> bool:
        return any(len(self._writer.axes.frame(tl.shape_of(x))) < 2 for x in op.operands)

    def as_reduction(self, op: tl.MatmulOp, lhs: Term, rhs: Term) -> Term:
        """With a vector for an operand, it is an elementwise product and a sum."""
        writer, wide = self._writer, tl.element_of(op.result)
        (rows, depth), columns = tl.shape_of(op.lhs)[-2:], tl.shape_of(op.rhs)[-1]
        shape, along = (rows, columns), 0
        if writer.axes.frame((depth,)) and writer.axes.frame((rows,)):
            shape, along, rhs = (rows, depth), _COLUMNS, terms.moved(rhs, {_ROWS: _COLUMNS})
        elif writer.axes.frame((depth,)):
            shape, along, lhs = (depth, columns), _ROWS, terms.moved(lhs, {_COLUMNS: _ROWS})
        product = terms.apply("multiply", wide, *(terms.converted(x, wide) for x in (lhs, rhs)))
        return writer.reduce("add", product, writer.axes.frame(shape), along)

    def prepare(self, op: tl.MatmulOp, lhs: Term, rhs: Term) -> PreparedMatmul:
        lhs, rhs = _narrowest(lhs), _narrowest(rhs)
        elements = {lhs.element, rhs.element}
        element = i8 if elements == {i8} else i32 if i32 in elements else bf16
        may_round = self._is_fast and elements == {bf16} and "bfp16" in self._target.mac_shapes
        kind = "bfp16" if may_round else str(element)
        mac = self._target.mac_shapes[kind]
        frames = (self._writer.axes.frame(tl.shape_of(each)) for each in op.operands)
        left, right = (
            self._parts(term, frame, frame[depth], element, (mac.k, block))
            for term, frame, depth, block in zip(
                (lhs, rhs), frames, (1, 0), (mac.m, mac.n), strict=True
            )
        )
        # The product of two small parts would be lost in the sum anyway.
        pairs = [(a, b) for n, a in enumerate(left) for b in right[: _BF16_PARTS - n]]
        return PreparedMatmul(pairs[::-1], kind)

    def add(self, matmul: PreparedMatmul, target: Slot, *, from_zero: bool) -> None:
        mac, cycles = (
            self._target.mac_shapes[matmul.kind],
            kernel_cycles(self._target, matmul.kind),
        )
        target.width = mac.n
        for number, (lhs, rhs) in enumerate(matmul.pairs):
            k_contiguous = lhs.places[1] == _COLUMNS, rhs.places[1] == _ROWS
            form = MicroKernel(mac, k_contiguous, uses_block_float=matmul.kind == "bfp16")
            is_first = from_zero and number == 0
            self._writer.add(Matmul(target, lhs.slot, rhs.slot, form, cycles, is_first))

    def can_add(self, matmul: PreparedMatmul, target: Slot) -> bool:
        is_operand = any(target is each.slot for pair in matmul.pairs for each in pair)
        return not is_operand and target.takes_width(self._target.mac_shapes[matmul.kind].n)

    def _parts(
        self, term: Term, frame: Frame, depth: Span, element: Attribute, widths: tuple[int, int]
    ) -> list[Read]:
        """`widths` are those of strips that follow each other along K, and across it."""
        writer, loaded = self._writer, terms.unconverted(term)
        assert depth.axis is not None
        if (
            isinstance(loaded, Read)
            and loaded.slot in writer.loads
            and depth.place in loaded.places
        ):
            self.zero_padded.add((loaded.slot, depth.axis))
        else:
            term = writer.masked(term, depth, 0)
        width = widths[oriented(term, frame)[1] != depth]
        if term.element != f32 or self._is_fast:
            return [writer.hold(terms.converted(term, element), frame, width)]
        rest: Term = writer.hold(term, frame)
        parts = []
        for _ in range(_BF16_PARTS):
            parts.append(writer.hold(terms.converted(rest, bf16), frame, width))
            rest = terms.apply("subtract", f32, rest, terms.converted(parts[-1], f32))
        return parts


def _narrowest(term: Term) -> Term:
    """Widening an operand gains nothing, since the MACs sum in 32 bits."""
    if isinstance(term, Apply) and term.function == "convert":
        (source,) = term.operands
        if source.element in (bf16, i8):
            return source
        if term.element == f32 and _narrowest(source).element == i8:
            return terms.converted(term, bf16)
    return term
