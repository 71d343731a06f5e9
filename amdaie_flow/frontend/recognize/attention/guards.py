"""Reads the test that puts zeros in the place of a softmax's row.

The kernel can give zeros for just the rows whose scores are all minus infinity. So a guard must
hold in those rows and no others, or in none.
"""

import math
from collections.abc import Callable

from iree.compiler.dialects.arith import CmpFPredicate

from amdaie_flow.frontend.reading.folding import constant_of, fold
from amdaie_flow.frontend.reading.formula import Apply, Formula, Read
from amdaie_flow.frontend.reading.intervals import Interval, lowest_of
from amdaie_flow.frontend.reading.structured import element_type
from amdaie_flow.frontend.reading.trace import Tracer, splat_value
from amdaie_flow.frontend.reading.view import View
from amdaie_flow.frontend.recognize.attention import softmax
from amdaie_flow.frontend.recognize.attention.rows import RowReduction, Weights
from amdaie_flow.frontend.recognize.attention.scores import in_f32, score_interval

_NEUTRAL = {"arith.andi": True, "arith.ori": False}
"""Each gives its neutral value exactly when every element has it."""

# What a comparison gives for equal numbers, for unequal ones, and for NaN.
_EQUALITIES = {
    CmpFPredicate.OEQ: (True, False, False),
    CmpFPredicate.UEQ: (True, False, True),
    CmpFPredicate.ONE: (False, True, False),
    CmpFPredicate.UNE: (False, True, True),
    CmpFPredicate.UNO: (False, False, True),
    CmpFPredicate.ORD: (True, True, False),
}

Reading = Callable[[View], Formula]
"""Gives the weights' formula, with the first matmul `Computed` and the view's tensor `Read`."""


def zeroes_empty_rows(
    weights: Weights, formula: Formula, reading: Reading, scale: float, empty_sum_is_nan: bool
) -> bool | None:
    """Tells whether empty rows give zeros. None means that the kernel cannot follow the guard.

    `formula` is the weights'. An empty row's sum is zero after a finite shift, and otherwise NaN.
    """
    quotient = softmax.Quotient.of(formula)
    if quotient is None or quotient.guard is None:
        return False
    step = formula.steps[quotient.guard]
    match softmax.parts(formula, quotient.guard):
        case ("arith.cmpf", left, right) if isinstance(step, Apply):
            outcomes = _EQUALITIES.get(step.predicate, (quotient.zero_when,) * 3)
            if_equal, if_unequal, if_nan = (each == quotient.zero_when for each in outcomes)
            if left == right == quotient.share:
                return None if if_equal else if_nan
            if left == quotient.row_sum and softmax.number(formula, right) == 0:
                return None if if_unequal else if_nan if empty_sum_is_nan else if_equal
    guard = formula.part(quotient.guard)
    reduction = RowReduction.of(guard.reads[0]) if len(guard.reads) == 1 else None
    if reduction is None or (found := _hidden_by(reduction, guard, quotient.zero_when)) is None:
        return None
    tested, hidden = found
    if tested is None:
        return False
    split = softmax.exponent(reading(tested), weights.keys)
    if split is None or (mask := _only_mask(split[0], tested, hidden, scale)) is None:
        return None
    return weights.reduces_rows(reduction, mask.view, tested) or None


def _hidden_by(
    reduction: RowReduction, guard: Formula, zero_when: bool
) -> tuple[View | None, float] | None:
    """Finds a tensor and a value, such that the guard holds where a whole row has that value.

    The tensor is None if it is a constant with another value.
    """
    flag = guard.steps.index(guard.reads[0])
    if reduction.name in softmax.MAXIMA and reduction.start == -math.inf:
        if (test := _hiding_test(guard)) is None or test[1] != flag:
            return None
        if not _follows(guard, test[0], same=zero_when):
            return None
        if reduction.operand is not None:
            return reduction.operand, -math.inf
        value = splat_value(reduction.op.operands[reduction.position])
        return (None, value) if value is not None and math.isfinite(value) else None
    neutral = _NEUTRAL.get(reduction.name)
    if neutral is None or element_type(reduction.result) != "i1" or reduction.start != neutral:
        return None
    if not _follows(guard, flag, same=neutral == zero_when):
        return None
    tracer = Tracer(lambda each: element_type(each.op.results[0]) == "i1")
    tests = tracer.operand(reduction.op, reduction.position)
    if (test := _hiding_test(tests)) is not None and _follows(tests, test[0], same=neutral):
        tested = tests.steps[test[1]]
        if isinstance(tested, Read):
            return tested.view, -math.inf
    return None if reduction.operand is None else (reduction.operand, neutral)


def _only_mask(scores: Formula, tested: View, hidden: float, scale: float) -> Read | None:
    """Gives the read of `tested`, if a score is minus infinity just where that has `hidden`."""
    reads = [read for read in scores.reads if read.view.root == tested.root]
    if len(reads) != 1:
        return None
    (read,) = reads

    def given(value: float) -> Formula:
        return in_f32(fold(scores, {scores.steps.index(read): constant_of(value, read.type)}))

    if read.type == "i1":
        seen = score_interval(given(not hidden), scale)
    else:
        finite = Interval(lowest_of(read.type), -lowest_of(read.type))
        seen = score_interval(in_f32(scores), scale, {read: finite})
    is_exact = seen.is_finite and score_interval(given(hidden), scale).high == -math.inf
    return read if is_exact else None


def _hiding_test(formula: Formula) -> tuple[int, int] | None:
    """Finds a step that compares another with minus infinity, and that other."""
    for place in range(len(formula.steps)):
        if (tested := softmax.tested_for_hiding(formula, place)) is not None:
            return place, tested
    return None


def _follows(formula: Formula, place: int, *, same: bool) -> bool:
    """Tells whether the formula is the boolean step at `place`, or else its opposite."""
    return all(
        fold(formula, {place: constant_of(value, "i1")}).steps
        == (constant_of(value == same, "i1"),)
        for value in (False, True)
    )
