"""Works out the parts of a formula that its constants decide."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from iree.compiler import ir

from amdaie_flow.frontend.reading.formula import Apply, Constant, Formula, Step, Steps
from amdaie_flow.frontend.reading.ranges import Range
from amdaie_flow.frontend.reading.structured import integer_width

_VALUES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("arith.addf", "arith.addi"), operator.add),
    **dict.fromkeys(("arith.subf", "arith.subi"), operator.sub),
    **dict.fromkeys(("arith.mulf", "arith.muli"), operator.mul),
    **dict.fromkeys(("arith.index_cast", "arith.extsi", "arith.trunci"), int),
    **dict.fromkeys(("math.powf", "math.fpowi"), math.pow),
    "arith.divf": operator.truediv,
    "arith.negf": operator.neg,
    "math.sqrt": math.sqrt,
    "math.rsqrt": lambda x: 1 / math.sqrt(x),
    "math.log": lambda x: math.log(x) if x else -math.inf,
}
_TRUTHS: dict[str, Callable[..., Any]] = {
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
    **dict.fromkeys(("arith.extui", "arith.uitofp"), int),
}
"""These are ops on booleans, which do not count as signed numbers."""
_ORDERS = (operator.gt, operator.ge, operator.lt, operator.le)
_FLOAT_TESTS = (operator.eq, *_ORDERS, operator.ne)
_TESTS = {
    "arith.cmpi": dict(enumerate((operator.eq, operator.ne, *_ORDERS[2:], *_ORDERS[:2]))),
    "arith.cmpf": dict(enumerate(_FLOAT_TESTS, 1)) | dict(enumerate(_FLOAT_TESTS, 8)),
}
_NEUTRAL = {"arith.addf": 0, "arith.addi": 0, "arith.mulf": 1, "arith.muli": 1, "arith.ori": 0}


def constant_of(value: float, type_name: str) -> Constant:
    if type_name == "i1":
        return Constant.of(ir.BoolAttr.get(bool(value)))
    if type_name.startswith("i"):
        return Constant.of(ir.IntegerAttr.get(ir.Type.parse(type_name), int(value)))
    return Constant.of(ir.FloatAttr.get(ir.Type.parse(type_name), float(value)))


def comparison_of(step: Step) -> Callable[[Any, Any], bool] | None:
    """Gives the test of a comparison of signed integers, or of floats that are not NaN."""
    if not isinstance(step, Apply) or step.predicate is None:
        return None
    return _TESTS.get(step.name, {}).get(step.predicate)


def fold(formula: Formula, given: Mapping[int, Constant] | None = None) -> Formula:
    """`given` has the values of some steps. Nothing is taken to be NaN or plus infinity."""
    steps, places = Steps(), list[int]()
    for place, step in enumerate(formula.steps):
        step = (given or {}).get(place, step)
        if isinstance(step, Apply):
            step = replace(step, operands=tuple(places[each] for each in step.operands))
            places.append(_simplified(step, steps))
        else:
            places.append(steps.add(step))
    return steps.formula(places[-1])


def _simplified(step: Apply, steps: Steps) -> int:
    operands = [steps.all[place] for place in step.operands]
    constants = [each for each in operands if isinstance(each, Constant)]
    if step.name == "arith.select":
        return _selection(step, steps)
    if len(constants) == len(operands) and (value := _value(step, constants)) is not None:
        return steps.add(value)
    if len(operands) != 2 or len(constants) != 1:
        return steps.add(step)
    is_second = operands[1] is constants[0]
    other, place = step.operands if is_second else reversed(step.operands)
    number = constants[0].value
    if step.name == "arith.subf" and is_second:
        negated = steps.add(constant_of(-number, step.type))
        return _simplified(Apply(step.type, "arith.addf", (other, negated)), steps)
    if step.type == "i1" and step.name in ("arith.andi", "arith.ori"):
        return other if bool(number) == (step.name == "arith.andi") else place
    if step.name == "arith.addf" and number == -math.inf:
        return place
    return other if _NEUTRAL.get(step.name) == number else steps.add(step)


def _selection(step: Apply, steps: Steps) -> int:
    condition, first, second = step.operands
    test = steps.all[condition]
    if isinstance(test, Constant):
        return first if test.value else second
    if first == second:
        return first
    if isinstance(test, Apply) and test.name == "arith.xori":
        other = steps.all[test.operands[1]]
        if isinstance(other, Constant) and other.value:
            return _selection(replace(step, operands=(test.operands[0], second, first)), steps)
    return steps.add(step)


def _value(step: Apply, operands: Sequence[Constant]) -> Constant | None:
    is_boolean = operands[0].type == "i1"
    function = (_TRUTHS if is_boolean else _VALUES).get(step.name)
    if not is_boolean or comparison_of(step) in (operator.eq, operator.ne):
        function = function or comparison_of(step)
    values = [bool(each.value) if is_boolean else each.value for each in operands]
    if function is None or any(map(math.isnan, values)):
        return None
    try:
        value = function(*values)
    except (ArithmeticError, ValueError):
        return None
    width = 64 if step.type == "index" else integer_width(step.type)
    if width is not None and not Range(value, value).fits(width, signed=width > 1):
        return None
    return constant_of(value, step.type)
