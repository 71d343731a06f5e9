"""Bounds what a formula of floats comes to, when the cores compute it in f32."""

import itertools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from amdaie_flow.frontend.reading.formula import Apply, Constant, Formula

_FORMATS = {"f16": (11, 16), "bf16": (8, 128), "f32": (24, 128)}
"""Each has its significant bits, and the power of two at which it overflows."""

# Each is monotonic in each operand, so its extremes lie at the corners.
_MONOTONIC: dict[str, Callable[..., float]] = {
    "arith.addf": operator.add,
    "arith.subf": operator.sub,
    "arith.mulf": operator.mul,
    "arith.divf": operator.truediv,
    "arith.negf": operator.neg,
    "arith.maximumf": max,
    "arith.minimumf": min,
    "arith.extf": float,
    "math.tanh": math.tanh,
}


class Interval(NamedTuple):
    """Holds every value but NaN."""

    low: float = -math.inf
    high: float = math.inf

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)


def lowest_of(type_name: str) -> float:
    """Gives the lowest finite value of a float type."""
    bits, exponent = _FORMATS.get(type_name, (53, 1024))
    return math.ldexp(2.0**-bits - 1, exponent)


def interval_of(formula: Formula, given: Mapping[int, Interval]) -> Interval:
    """`given` has the intervals of some steps. Any other tensor may hold anything."""
    found: list[Interval] = []
    for place, step in enumerate(formula.steps):
        interval = given.get(place, Interval())
        if isinstance(step, Constant) and not math.isnan(step.value):
            interval = Interval(step.value, step.value)
        elif isinstance(step, Apply) and step.type == "f32":
            interval = _applied(step.name, [found[each] for each in step.operands])
        found.append(interval)
    return found[-1]


def _applied(name: str, operands: Sequence[Interval]) -> Interval:
    if name == "arith.select":
        corners = [*operands[1], *operands[2]]
    elif name not in _MONOTONIC or (name == "arith.divf" and operands[1].low <= 0):
        return Interval()
    else:
        corners = [_MONOTONIC[name](*corner) for corner in itertools.product(*operands)]
    if any(map(math.isnan, corners)):
        return Interval()
    with np.errstate(over="ignore"):
        return Interval(float(np.float32(min(corners))), float(np.float32(max(corners))))
