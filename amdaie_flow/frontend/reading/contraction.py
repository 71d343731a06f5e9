"""Recognises reductions, and sums of products, by their maps and bodies."""

from __future__ import annotations

from dataclasses import dataclass

from iree.compiler import ir

from amdaie_flow.frontend.reading.extent import ONE
from amdaie_flow.frontend.reading.formula import WIDENING
from amdaie_flow.frontend.reading.structured import Structured, producer
from amdaie_flow.frontend.reading.trace import splat_value
from amdaie_flow.frontend.reading.view import View


def result_view(op: Structured, view: View) -> View:
    """Turns a view over a reduction's loops into one over the dimensions of its result."""
    # A dimension that no loop indexes has size 1; it takes a loop from past the end.
    padded = view.over_loops(tuple(range(op.loop_count)), [*view.sizes, ONE])
    return padded.select([op.loop_count if x is None else x for x in op.loops_of_operand(-1)])


@dataclass(frozen=True)
class Sum:
    """Holds a linalg op that adds `term` to its one output in every iteration."""

    op: Structured
    term: ir.Value

    @staticmethod
    def of(candidate: ir.Operation | None) -> Sum | None:
        op = Structured.of(candidate)
        if op is None or len(op.op.results) != 1 or not op.reduction_loops:
            return None
        if op.loops[-1] is None or len(op.body.arguments) != len(op.operands):
            return None
        total, addition = list(op.body.arguments)[-1], producer(op.yielded[0])
        if addition is None or addition.name not in ("arith.addf", "arith.addi"):
            return None
        if len(list(total.uses)) != 1 or total not in list(addition.operands):
            return None
        return Sum(op, next(term for term in addition.operands if term != total))

    @property
    def starts_at_zero(self) -> bool:
        """An undefined start may as well be zero."""
        source = producer(start := self.op.operands[-1])
        return (source is not None and source.name == "tensor.empty") or splat_value(start) == 0

    @property
    def multiplication(self) -> ir.Operation | None:
        """Gives the product that the term is, perhaps widened, if its operands share no input."""
        op = producer(self.term)
        while op is not None and op.name in WIDENING:
            op = producer(op.operands[0])
        if op is None or op.name not in ("arith.mulf", "arith.muli"):
            return None
        left, right = (set(self.op.operands_behind(factor)) for factor in op.operands)
        return op if left and right and left.isdisjoint(right) else None
