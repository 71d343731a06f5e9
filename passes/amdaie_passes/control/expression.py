"""Control code computes with integer expressions over run-time sizes and loop variables."""

import operator
from collections.abc import Callable, Mapping, Set

from amdaie_passes.control.tracing import larger, smaller
from amdaie_passes.errors import Error
from amdaie_passes.integers import ceil_div

Expression = int | str | tuple[str, "Expression", "Expression"]
"""A literal, the name of a variable, or an operator with its two operands."""

_OPERATORS: Mapping[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "floordiv": operator.floordiv,
    "ceildiv": ceil_div,
    "mod": operator.mod,
    "min": smaller,
    "max": larger,
}


def combine(name: str, left: Expression, right: Expression) -> Expression:
    """An operator applied to two expressions, worked out as far as literals allow."""
    if isinstance(left, int) and isinstance(right, int):
        return evaluate((name, left, right), {})
    if name == "*" and 0 in (left, right):
        return 0
    if (neutral := {"+": 0, "*": 1}.get(name)) in (left, right):
        return right if left == neutral else left
    return name, left, right


def evaluate(expression: Expression, variables: Mapping[str, int]) -> int:
    if isinstance(expression, int):
        return expression
    if isinstance(expression, str):
        return variables[expression]
    name, left, right = expression
    try:
        return _OPERATORS[name](evaluate(left, variables), evaluate(right, variables))
    except ZeroDivisionError:
        raise Error("the control code divides by zero") from None


def mentions(expression: Expression, variables: Set[str]) -> bool:
    if isinstance(expression, tuple):
        return mentions(expression[1], variables) or mentions(expression[2], variables)
    return expression in variables


def is_affine(expression: Expression, variables: Set[str]) -> bool:
    """Tells whether each step of one of `variables` changes the value by the same amount."""
    if not isinstance(expression, tuple):
        return True
    name, left, right = expression
    most = {"+": 2, "-": 2, "*": 1}.get(name, 0)
    dependent = [side for side in (left, right) if mentions(side, variables)]
    return len(dependent) <= most and all(is_affine(side, variables) for side in dependent)
