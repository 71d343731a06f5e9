"""The float accumulator's arithmetic: IEEE f32 for speed, or the hardware's own rule."""

import math
from collections.abc import Sequence
from functools import reduce
from operator import add, mul

from amdaie_flow.emulator.core.models.lanes import Lanes
from amdaie_flow.emulator.core.models.rounding import shift_right

EXPONENT = 0x7F80_0000
MAGNITUDE = 0x7FFF_FFFF
SIGN = ~MAGNITUDE
_QUIET = 0x40

Term = Sequence[Lanes]
"""The product of one or two f32 values; two have at most 12 significant bits each."""


def widen(bf16: Lanes) -> Lanes:
    return (bf16.to("i32", signed=False) << 16).view("float")


def to_bf16(value: Lanes) -> Lanes:
    """By the rounding mode, which sees the sign and magnitude as one signed number."""
    bits = value.view("i32")
    magnitude = bits & MAGNITUDE
    rounded = shift_right((bits < 0).choose(-magnitude, magnitude), 16)
    rounded = (bits < 0).choose(-rounded | 0x8000, rounded)
    return (magnitude > EXPONENT).choose((bits >> 16) | _QUIET, rounded).to("i16")


def total(terms: Sequence[Term]) -> Lanes:
    """Sums the terms in each lane. A denormal result becomes zero."""
    hardware = terms[0][0].body.hardware_floats
    bits = (_aligned_sum(terms) if hardware else ieee_sum(terms)).view("i32")
    return (bits & EXPONENT).eq(0).choose(bits & SIGN, bits).view("float")


def ieee_sum(terms: Sequence[Term]) -> Lanes:
    result = reduce(mul, terms[0])
    for first, *second in terms[1:]:
        result = first.apply("fmuladd", *second, result) if second else result + first
    return result


def _aligned_sum(terms: Sequence[Term]) -> Lanes:
    """Each term is rounded to 23 bits below the largest exponent. f64 holds the rest exactly."""
    values = [reduce(mul, (factor.to("double") for factor in term)) for term in terms]
    scales = [reduce(mul, map(_power_of_two, term)) for term in terms]
    largest = reduce(lambda a, b: (a > b).choose(a, b), scales)
    rounder = largest * (1.5 * 2.0 ** (52 - 23))
    aligned = reduce(add, (value + rounder - rounder for value in values))
    plain = reduce(add, values)
    return (plain.apply("fabs") < math.inf).choose(aligned, plain).to("float")


def _power_of_two(value: Lanes) -> Lanes:
    """That of the exponent field; denormals have the least, and zero has none."""
    field = (value.view("i32") & EXPONENT).apply("smax", 1 << 23)
    return value.ne(0).choose(field.view("float"), 0).to("double")
