"""Maps the float ops of an epilogue's body to vector math."""

import operator
from collections.abc import Callable
from dataclasses import replace

from amdaie_flow.codegen.elementwise.vector_math import arithmetic, functions, ieee, rounding
from amdaie_flow.codegen.elementwise.vector_math.arithmetic import Precision
from amdaie_flow.codegen.elementwise.vector_math.comparison import (
    equal,
    is_nan,
    less,
    maximum,
    minimum,
)
from amdaie_flow.codegen.elementwise.vector_math.floats import Floats, same_width
from amdaie_flow.codegen.elementwise.vector_math.lanes import Mask


def compare(predicate: str, left: Floats, right: Floats) -> Mask:
    if predicate in ("false", "true"):
        return Mask(left.lanes, predicate == "true")
    unordered = is_nan(left) | is_nan(right)
    if predicate in ("ord", "uno"):
        return unordered if predicate == "uno" else ~unordered
    relation = predicate[1:]
    if relation in ("eq", "ne"):
        mask = equal(left, right)
    else:
        mask = less(left, right) if relation in ("lt", "ge") else less(right, left)
    mask = ~mask if relation in ("ne", "ge", "le") else mask
    return mask | unordered if predicate[0] == "u" else mask & ~unordered


def power(x: Floats, exponent: float, precision: Precision) -> Floats:
    if abs(exponent) == 0.5:
        return (functions.sqrt if exponent > 0 else functions.rsqrt)(x, precision)
    return arithmetic.power(x, int(exponent), precision)


def _ignoring_nan(pick: Callable[[Floats, Floats], Floats]) -> Callable[[Floats, Floats], Floats]:
    return lambda left, right: pick(
        left.where(is_nan(left), right), right.where(is_nan(right), left)
    )


def _copy_sign(size: Floats, sign: Floats) -> Floats:
    size, sign = same_width(size, sign)
    return replace(size, bits=size.magnitude | sign.sign)


EXACT: dict[str, Callable[..., Floats]] = {
    "arith.negf": operator.neg,
    "math.absf": operator.abs,
    "math.copysign": _copy_sign,
    "arith.maximumf": maximum,
    "arith.minimumf": minimum,
    "arith.maxnumf": _ignoring_nan(maximum),
    "arith.minnumf": _ignoring_nan(minimum),
    "math.roundeven": rounding.round_even,
    "math.round": rounding.round_away,
    "math.floor": rounding.floor,
    "math.ceil": rounding.ceil,
    "math.trunc": rounding.truncate,
}

CORRECTLY_ROUNDED: dict[str, Callable[..., Floats]] = {
    "arith.addf": ieee.add,
    "arith.subf": lambda left, right: ieee.add(left, -right),
    "arith.mulf": ieee.multiply,
    "arith.divf": ieee.divide,
}
"""These slow forms serve where an integer result depends on the op."""

APPROXIMATE: dict[str, Callable[..., Floats]] = {
    "arith.addf": lambda left, right, _: left + right,
    "arith.subf": lambda left, right, _: left - right,
    "arith.mulf": arithmetic.multiply,
    "arith.divf": arithmetic.divide,
    "math.fma": lambda a, b, addend, precision: arithmetic.multiply(a, b, precision) + addend,
    "math.exp": functions.exp,
    "math.exp2": functions.exp2,
    "math.tanh": functions.tanh,
    "math.erf": functions.erf,
    "math.erfc": functions.erfc,
    "math.log": functions.log,
    "math.sqrt": functions.sqrt,
    "math.rsqrt": functions.rsqrt,
}
"""These take a `Precision` after their operands."""
