"""Tells whether a reduction runs along the rows of an attention's scores."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from iree.compiler import ir

from amdaie_flow.frontend.reading.contraction import result_view
from amdaie_flow.frontend.reading.formula import Apply, Computed, Formula, Read, Step
from amdaie_flow.frontend.reading.nest import loop_nest, moves_along
from amdaie_flow.frontend.reading.ranges import TINY_FLOATS
from amdaie_flow.frontend.reading.reduction import Reduction
from amdaie_flow.frontend.reading.structured import Structured, element_type, ops_in
from amdaie_flow.frontend.reading.trace import Tracer
from amdaie_flow.frontend.reading.view import View

_FLOAT_CASTS = ("arith.extf", "arith.truncf")


@dataclass(frozen=True)
class RowReduction(Reduction):
    """Describes a reduction whose terms are the elements of one operand."""

    position: int
    """This is the operand's place among the op's."""
    operand: View | None
    """This is the tensor behind any casts, over the op's loops."""

    @staticmethod
    def of(read: Step) -> RowReduction | None:
        """Gives the reduction whose result a step reads."""
        if not isinstance(read, Read) or (found := Reduction.giving(read.view.root)) is None:
            return None
        if (position := found.op.widened_operand(found.term)) is None:
            return None
        return RowReduction(
            **vars(found), position=position, operand=uncast_view(found.op, position)
        )

    @property
    def is_plain_sum(self) -> bool:
        return (self.name, self.start) == ("arith.addf", 0)


@dataclass(frozen=True)
class Weights:
    """Holds the operand of a matmul that may be a softmax. Its formulas have the matmul's loops."""

    op: Structured
    position: int

    @property
    def keys(self) -> list[int]:
        return self.op.reduction_loops

    def trace(self, tracer: Tracer) -> Formula:
        return tracer.operand(self.op, self.position)

    def reading(self, view: View | None, known: Mapping[ir.Value, Formula] = {}) -> Formula:
        """Gives their formula with the view's tensor as a `Read`, however it was computed."""
        tracer = Tracer(lambda _: True, positions=True)
        tracer.known.update(known)
        if view is not None:
            tracer.known[view.root] = Formula.reading(view.root)
        return self.trace(tracer)

    def reduces_rows(
        self, reduction: RowReduction, rows: View, reduced: View | None = None
    ) -> bool:
        """Tells whether each weight gets the result for all of its own row of `rows`.

        `reduced` is the tensor that the reduction's operand was computed from, if not that operand.
        """
        if (reduced := reduced or reduction.operand) is None:
            return False
        # In the place of each result, the start of its row.
        tracer, op = Tracer(lambda _: True, positions=True), reduction.op
        row_start = Computed(element_type(reduction.result), (result_view(op, reduced),))
        tracer.known[reduction.result] = Formula((row_start,))
        starts = [step.views[0] for step in self.trace(tracer).steps if isinstance(step, Computed)]
        if len(starts) != 1 or (starts[0].root, starts[0].offset) != (rows.root, rows.offset):
            return False
        others = [loop for loop in range(len(rows.dimensions)) if loop not in self.keys]
        nest = loop_nest([view.select(others) for view in (rows, starts[0])])
        along = loop_nest([rows.select(self.keys)])
        return (
            nest is not None
            and all(first.stride == second.stride for first, second in nest)
            and not moves_along(starts[0], self.keys)
            and along == loop_nest([reduced.select(op.reduction_loops)])
        )


def uncast(formula: Formula, place: int) -> int:
    """Skips casts of floats. A rounding to fewer than 16 bits is meant to show, so it stays."""
    while isinstance(step := formula.steps[place], Apply) and step.name in _FLOAT_CASTS:
        if step.type.startswith(TINY_FLOATS):
            break
        place = step.operands[0]
    return place


def uncast_view(op: Structured, operand: int) -> View | None:
    """Gives the tensor that the operand is, but for its type."""
    formula = Tracer(_only_casts).operand(op, operand)
    step = formula.steps[uncast(formula, len(formula.steps) - 1)]
    return step.view if isinstance(step, Read) else None


def _only_casts(op: Structured) -> bool:
    return all(each.name in _FLOAT_CASTS for each in ops_in(op.body)[:-1])
