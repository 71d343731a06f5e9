"""Reads the softmax that gives a matmul's operand, along the loops that the matmul sums.

The usual form is `terms / sum(terms)`, with `terms = exp(scores - max(scores))`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from iree.compiler.dialects.arith import CmpFPredicate

from amdaie_flow.frontend.reading.formula import Apply, Constant, Formula, Read
from amdaie_flow.frontend.reading.intervals import lowest_of
from amdaie_flow.frontend.reading.nest import moves_along
from amdaie_flow.frontend.reading.structured import Structured, ops_in
from amdaie_flow.frontend.reading.trace import Tracer
from amdaie_flow.frontend.recognize.attention.rows import RowReduction, Weights, uncast

EQUAL = (CmpFPredicate.OEQ, CmpFPredicate.UEQ)
MAXIMA = ("arith.maximumf", "arith.maxnumf")

_NORMALIZING = (
    *("arith.extf", "arith.truncf", "arith.divf", "arith.mulf"),
    *("arith.cmpf", "arith.select", "arith.constant"),
)


@dataclass(frozen=True)
class Quotient:
    """Holds the places of its steps in a formula."""

    terms: int
    row_sum: int
    share: int
    """This is the quotient itself."""
    guard: int | None = None
    """This is a test that puts zero in its place."""
    zero_when: bool = True

    @staticmethod
    def of(formula: Formula) -> Quotient | None:
        place = uncast(formula, len(formula.steps) - 1)
        match parts(formula, place):
            case ("arith.select", test, zero, share) if number(formula, zero) == 0:
                return _quotient(formula, share, test, zero_when=True)
            case ("arith.select", test, share, zero) if number(formula, zero) == 0:
                return _quotient(formula, share, test, zero_when=False)
        return _quotient(formula, place, None, zero_when=True)


def is_normalized(weights: Weights) -> bool:
    """Tells whether they are some tensor, divided by its own sum along the keys."""
    formula = weights.trace(Tracer(only_normalizes))
    if (quotient := Quotient.of(formula)) is None:
        return False
    terms, row_sum = formula.steps[quotient.terms], RowReduction.of(formula.steps[quotient.row_sum])
    if not isinstance(terms, Read) or row_sum is None or not row_sum.is_plain_sum:
        return False
    return weights.reduces_rows(row_sum, terms.view)


def terms_of(weights: Formula) -> int:
    """Gives the place of what the weights are before any division."""
    quotient = Quotient.of(weights)
    return uncast(weights, len(weights.steps) - 1) if quotient is None else quotient.terms


def exponent(weights: Formula, keys: list[int]) -> tuple[Formula, Formula | None] | None:
    """Gives the scores under the `exp`, and the shift that is taken from a whole row of them."""
    match parts(weights, terms_of(weights)):
        case ("math.exp", shifted):
            match parts(weights, shifted):
                case ("arith.subf", scores, shift) if not any(
                    moves_along(view, keys) for view in weights.part(shift).views
                ):
                    return weights.part(scores), weights.part(shift)
            return weights.part(shifted), None
    return None


def empty_row_shift(weights: Weights, shift: Formula | None) -> float | None:
    """Gives the shift of a row of minus infinity, or None if other rows' is not their maximum.

    Only the maximum always cancels. After any other shift the terms can overflow, or all be zero.
    """
    if shift is None:
        return None
    place, floor, replacement = _under_clamps(shift)
    row_max = RowReduction.of(shift.steps[place])
    if row_max is None or row_max.name not in MAXIMA or row_max.start is None:
        return None
    lowest = lowest_of(shift.steps[place].type)
    if not (row_max.start <= lowest and floor <= lowest):
        return None
    found = exponent(weights.reading(row_max.operand), weights.keys)
    if found is None or (rows := found[0].view) is None or not weights.reduces_rows(row_max, rows):
        return None
    return max(row_max.start, floor, replacement)


def _under_clamps(shift: Formula) -> tuple[int, float, float]:
    """Reads `max(x, floor)`, with `replacement` for minus infinity. The first is the place of x."""
    place, floor, replacement = len(shift.steps) - 1, -math.inf, -math.inf
    match parts(shift, place):
        case ("arith.select", test, constant, inner) if tested_for_hiding(shift, test) == inner:
            if (value := number(shift, constant)) is not None and math.isfinite(value):
                place, replacement = inner, value
    match parts(shift, place):
        case (name, *operands) if name in MAXIMA:
            for constant, inner in (operands, operands[::-1]):
                if (value := number(shift, constant)) is not None:
                    place, floor = inner, value
    return place, floor, replacement


def tested_for_hiding(formula: Formula, place: int) -> int | None:
    """Gives the step that the one at `place` tests for being minus infinity, if it does."""
    step = formula.steps[place]
    match parts(formula, place):
        case ("arith.cmpf", *operands) if isinstance(step, Apply) and step.predicate in EQUAL:
            for tested, constant in (operands, operands[::-1]):
                if number(formula, constant) == -math.inf:
                    return tested
    return None


def only_normalizes(op: Structured) -> bool:
    return all(each.name in _NORMALIZING for each in ops_in(op.body)[:-1])


def parts(formula: Formula, place: int) -> tuple[str, *tuple[int, ...]] | None:
    """Gives the name of a step, and the places of its operands."""
    if not isinstance(step := formula.steps[place], Apply):
        return None
    return step.name, *(uncast(formula, operand) for operand in step.operands)


def number(formula: Formula, place: int) -> float | None:
    return step.value if isinstance(step := formula.steps[place], Constant) else None


def _quotient(formula: Formula, place: int, guard: int | None, zero_when: bool) -> Quotient | None:
    match parts(formula, place):
        case ("arith.divf", terms, row_sum):
            return Quotient(terms, row_sum, place, guard, zero_when)
        case ("arith.mulf", left, right):
            for terms, inverse in ((left, right), (right, left)):
                match parts(formula, inverse):
                    case ("arith.divf", one, row_sum) if number(formula, one) == 1:
                        return Quotient(terms, row_sum, place, guard, zero_when)
    return None
