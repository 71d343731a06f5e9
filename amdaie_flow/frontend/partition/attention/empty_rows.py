"""Recognises PyTorch's safe softmax, which zeroes the rows whose scores are all minus infinity."""

import math

from amdaie_flow.frontend.partition.attention.softmax import (
    EQUAL,
    Quotient,
    Trace,
    exponent,
    reduces_rows,
    uncast,
)
from amdaie_flow.frontend.reading.folding import constant_of, fold
from amdaie_flow.frontend.reading.formula import Apply, Constant, Formula, Read
from amdaie_flow.frontend.reading.structured import Structured, element_type, ops_in, producer
from amdaie_flow.frontend.reading.trace import Tracer
from amdaie_flow.frontend.reading.view import View

_NEUTRAL = {"arith.andi": True, "arith.ori": False}


def guards_empty_rows(trace: Trace, keys: list[int]) -> bool:
    """Whether the quotient's guard, if it has one, holds in just those rows."""
    formula = trace(Tracer(lambda _: True))
    quotient = Quotient.of(formula)
    if quotient is None or quotient.guard is None:
        return True
    guard = formula.part(quotient.guard)
    if len(guard.reads) != 1 or (op := Structured.of(producer(guard.reads[0].view.root))) is None:
        return False
    if (neutral := _neutral_of(op)) is None:
        return False
    tests = Tracer(lambda each: element_type(each.op.results[0]) == "i1").operand(op, 0)
    if (found := _hidden_test(tests)) is None:
        return False
    test, tested = found
    flag = guard.steps.index(guard.reads[0])
    if not _follows(tests, test, neutral) or not _follows(guard, flag, neutral):
        return False
    tracer = Tracer(lambda _: True)
    tracer.known[tested.root] = Formula((Read(element_type(tested.root), View.whole(tested.root)),))
    scores = exponent(trace(tracer), keys)
    if scores is None or scores.view is None:
        return False
    return reduces_rows(trace, op, tested, scores.view, keys)


def _neutral_of(op: Structured) -> bool | None:
    """What an `all` or an `any` gives exactly when every element is that."""
    scalars = ops_in(op.body)[:-1]
    if len(op.operands) != 2 or not op.is_projected or len(scalars) != 1:
        return None
    neutral = _NEUTRAL.get(scalars[0].name)
    start = Tracer(lambda _: False).trace(op.operands[1]).steps[-1]
    joins = set(scalars[0].operands) == set(op.body.arguments) and op.yielded == [scalars[0].result]
    return (
        neutral if joins and isinstance(start, Constant) and bool(start.value) == neutral else None
    )


def _hidden_test(formula: Formula) -> tuple[int, View] | None:
    """The step that compares a tensor with minus infinity, and that tensor."""
    for place, step in enumerate(formula.steps):
        if isinstance(step, Apply) and step.name == "arith.cmpf" and step.predicate in EQUAL:
            match [formula.steps[uncast(formula, operand)] for operand in step.operands]:
                case [Read(view=view), Constant(value=value)] if value == -math.inf:
                    return place, view
    return None


def _follows(formula: Formula, place: int, same: bool) -> bool:
    """Whether the formula is the boolean step at `place`, or with `same` false its opposite."""
    return all(
        fold(formula, {place: constant_of(value, "i1")}).steps
        == (constant_of(value == same, "i1"),)
        for value in (False, True)
    )
