"""Tells whether the factor of a product is a softmax along the loops that the product sums."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from amdaie_flow.frontend.reading.contraction import Sum, result_view
from amdaie_flow.frontend.reading.extent import ONE, ZERO
from amdaie_flow.frontend.reading.formula import Apply, Computed, Constant, Formula, Read
from amdaie_flow.frontend.reading.nest import loop_nest
from amdaie_flow.frontend.reading.structured import Structured, element_type, ops_in, producer
from amdaie_flow.frontend.reading.trace import Tracer
from amdaie_flow.frontend.reading.view import View

EQUAL = (1, 8)
"""The ordered and the unordered predicate of `arith.cmpf`."""

_FLOAT_CASTS = ("arith.extf", "arith.truncf")
_NORMALIZING = (*_FLOAT_CASTS, "arith.divf", "arith.mulf", "arith.cmpf", "arith.select")
_UNORDERED = (13, 14)
"""Predicates that hold for a number and itself only if it is NaN."""

Trace = Callable[[Tracer], Formula]
"""Gives the factor's formula, over the loops of the product."""


@dataclass(frozen=True)
class Quotient:
    """The places of a numerator and a denominator in a formula."""

    terms: int
    total: int
    zero_if_empty: bool = False
    guard: int | None = None
    """A test that zeroes the quotient, if it takes more than this formula to see what it tests."""

    @staticmethod
    def of(formula: Formula) -> Quotient | None:
        return _quotient(formula, uncast(formula, len(formula.steps) - 1))


def is_normalized(trace: Trace, keys: list[int]) -> bool:
    """Whether the factor is some tensor, divided by its own sum along `keys`."""
    formula = trace(Tracer(only_normalizes))
    if (quotient := Quotient.of(formula)) is None:
        return False
    terms, totals = formula.steps[quotient.terms], formula.steps[quotient.total]
    if not isinstance(terms, Read) or not isinstance(totals, Read):
        return False
    if (total := Sum.of(producer(totals.view.root))) is None:
        return False
    added = summed_view(total)
    return added is not None and reduces_rows(trace, total.op, added, terms.view, keys)


def reduces_rows(trace: Trace, op: Structured, reduced: View, rows: View, keys: list[int]) -> bool:
    """Whether each result of `op`, which reduces `reduced`, comes to the row that it is from."""
    # In the place of each result, the start of its row.
    tracer = Tracer(lambda _: True)
    tracer.known[op.op.result] = Formula(
        (Computed(element_type(op.op.result), (result_view(op, reduced),)),)
    )
    starts = [step.views[0] for step in trace(tracer).steps if isinstance(step, Computed)]
    if len(starts) != 1 or (starts[0].root, starts[0].offset) != (rows.root, rows.offset):
        return False
    others = [loop for loop in range(len(rows.dimensions)) if loop not in keys]
    nest = loop_nest([view.select(others) for view in (rows, starts[0])])
    return (
        nest is not None
        and all(first.stride == second.stride for first, second in nest)
        and not moves_along(starts[0], keys)
        and loop_nest([rows.select(keys)]) == loop_nest([reduced.select(op.reduction_loops)])
    )


def terms_of(weights: Formula) -> int:
    """The place of what they are before any division."""
    quotient = Quotient.of(weights)
    return uncast(weights, len(weights.steps) - 1) if quotient is None else quotient.terms


def exponent(formula: Formula, keys: list[int]) -> Formula | None:
    """The scores under the weights' `exp`, without the shift that the division cancels."""
    match _parts(formula, terms_of(formula)):
        case ("math.exp", shifted):
            match _parts(formula, shifted):
                case ("arith.subf", scores, shift) if not any(
                    moves_along(view, keys) for view in formula.part(shift).views
                ):
                    return formula.part(scores)
            return formula.part(shifted)
    return None


def moves_along(view: View, dimensions: list[int]) -> bool:
    runs = (run for dimension in dimensions for run in view.dimensions[dimension])
    return any(run.stride != ZERO and run.size != ONE for run in runs)


def only_normalizes(op: Structured) -> bool:
    return all(each.name in (*_NORMALIZING, "arith.constant") for each in ops_in(op.body)[:-1])


def summed_view(total: Sum) -> View | None:
    """The tensor that it sums from zero, if it does no more."""
    operand = total.widened_operand(total.term)
    return None if operand is None or not total.starts_at_zero else read_view(total.op, operand)


def read_view(op: Structured, operand: int) -> View | None:
    """The tensor that the operand is, but for its type."""
    if not op.is_projected:
        return None
    formula = Tracer(only_normalizes).operand(op, operand)
    step = formula.steps[uncast(formula, len(formula.steps) - 1)]
    return step.view if isinstance(step, Read) else None


def _quotient(formula: Formula, place: int) -> Quotient | None:
    match _parts(formula, place):
        case ("arith.divf", terms, total):
            return Quotient(terms, total)
        case ("arith.mulf", left, right):
            for terms, inverse in ((left, right), (right, left)):
                match _parts(formula, inverse):
                    case ("arith.divf", one, total) if _is_number(formula, one, 1):
                        return Quotient(terms, total)
        case ("arith.select", test, zero, share) if _is_number(formula, zero, 0):
            quotient = _quotient(formula, share)
            if quotient is not None and quotient.guard is None:
                guard = None if _finds_empty_rows(formula, test, share, quotient) else test
                return Quotient(quotient.terms, quotient.total, zero_if_empty=True, guard=guard)
    return None


def _finds_empty_rows(formula: Formula, test: int, share: int, quotient: Quotient) -> bool:
    step = formula.steps[test]
    match _parts(formula, test):
        case ("arith.cmpf", left, right) if isinstance(step, Apply):
            if step.predicate in EQUAL:
                return left == quotient.total and _is_number(formula, right, 0)
            return step.predicate in _UNORDERED and left == right == share
    return False


def _parts(formula: Formula, place: int) -> tuple[str, *tuple[int, ...]] | None:
    """The name of a step, and the places of its operands."""
    if not isinstance(step := formula.steps[place], Apply):
        return None
    return step.name, *(uncast(formula, operand) for operand in step.operands)


def uncast(formula: Formula, place: int) -> int:
    while isinstance(step := formula.steps[place], Apply) and step.name in _FLOAT_CASTS:
        place = step.operands[0]
    return place


def _is_number(formula: Formula, place: int, number: float) -> bool:
    return isinstance(step := formula.steps[place], Constant) and step.value == number
