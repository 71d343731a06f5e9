"""Builds products, quotients and polynomials of f32 values from products of their bf16 parts."""

import math
from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum

from amdaie_flow.codegen.elementwise.vector_math.comparison import is_finite
from amdaie_flow.codegen.elementwise.vector_math.floats import (
    ROUNDING_SLACK,
    SAFELY_FINITE,
    Floats,
    Product,
    dot,
)

# Bit patterns of a bf16.
_SMALLEST_NORMAL, _LARGEST_DIVISOR, _INFINITY = 0x0080, 0x7E00, 0x7F80
_RECIPROCAL_SEED = 0x7EF3
"""Less the bits of x, this is 1 / x within 5%."""


class Precision(IntEnum):
    """This many bf16 parts of each operand count."""

    COARSE = 2
    """bf16 results need 15 bits from arithmetic, and about 10 from functions."""
    FINE = 3
    """f32 results need about 20 bits."""


def multiply_add(left: Floats, right: Floats, start: Floats | None, parts: int) -> Floats:
    """Return `left * right + start` for finite factors. An infinite one may give NaN."""
    return dot(_products(left, right, parts), start)


def multiply(left: Floats, right: Floats | float, precision: Precision) -> Floats:
    right = left.like(right)
    *minor, major = _products(left, right, precision)
    bound = left.bound * right.bound * ROUNDING_SLACK
    scales_bf16 = any(a.is_bf16 and b.known is not None for a, b in ((left, right), (right, left)))
    if minor and not scales_bf16 and not max(bound, left.bound, right.bound) < SAFELY_FINITE:
        # Where the major product is infinite the minor ones are NaN, and must not count.
        minor = _terms(_if_finite(dot(minor).parts(precision - 1)))
    return replace(
        dot([*minor, major]),
        bound=bound if bound < SAFELY_FINITE else math.inf,
        most_parts=3 if minor else 2,
    )


def divide(dividend: Floats, divisor: Floats, precision: Precision) -> Floats:
    """A divisor past 2 ** 125 counts as infinite, and a denormal one as zero."""
    if (value := divisor.known) is not None and 2**-125 < abs(value) < 2**125:
        return multiply(dividend, 1 / value, precision)
    head = divisor.to_bf16()
    magnitude = head.magnitude
    is_tiny = magnitude.less(_SMALLEST_NORMAL, signed=False)
    is_huge = magnitude.within(_LARGEST_DIVISOR + 1, _INFINITY)
    extreme = Floats(head.sign.where(is_tiny, head.sign | _INFINITY))
    reciprocal = _reciprocal(head).where(is_tiny | is_huge, extreme)
    (first, *rest), last = _long_division(dividend, divisor, reciprocal, precision)
    corrections = _if_finite([*rest, dot([last]).to_bf16()])
    return dot(_terms([*reversed(corrections), first]))


def divide_ordinary(dividend: Floats, divisor: Floats, precision: Precision) -> Floats:
    """Divide cheaply, where the operands are far from overflow and the divisor far from zero."""
    digits, last = _long_division(dividend, divisor, _reciprocal(divisor.to_bf16()), precision)
    return dot([last, *_terms(digits[::-1])])


def power(x: Floats, exponent: int, precision: Precision) -> Floats:
    if exponent < 0:
        return divide(x.like(1.0), power(x, -exponent, precision), precision)
    if exponent < 2:
        return x if exponent else x.like(1.0)
    root = power(x, exponent // 2, precision)
    square = multiply(root, root, precision)
    return multiply(square, x, precision) if exponent % 2 else square


def polynomial(x: Floats, coefficients: Sequence[float], radius: float, error: float) -> Floats:
    """Evaluate by Horner's rule. The constant term comes first.

    Each step uses as few parts as keep its share of the error under `error` out to `radius`.
    """
    total = x.like(coefficients[-1])
    for degree in range(len(coefficients) - 1, 0, -1):
        size = abs(coefficients[degree]) * radius**degree
        parts = min(max(math.ceil(math.log2(size / error) / 8), 1), Precision.FINE)
        constant = coefficients[degree - 1]
        total = multiply_add(x, total, x.like(constant) if constant else None, parts)
    return total


def _products(left: Floats, right: Floats, parts: int) -> list[Product]:
    """Return the partial products that matter to a product of `parts` parts, smallest first."""
    lefts, rights = left.parts(parts), right.parts(parts)
    return [
        (lefts[i], rights[order - i])
        for order in reversed(range(parts))
        for i in range(len(lefts))
        if 0 <= order - i < len(rights)
    ]


def _terms(values: Sequence[Floats]) -> list[Product]:
    return [(value, value.like(1.0)) for value in values]


def _if_finite(corrections: Sequence[Floats]) -> list[Floats]:
    """Return zeros in the lanes where the first correction is not finite."""
    is_usable = is_finite(corrections[0])
    return [each.like(0.0).where(is_usable, each) for each in corrections]


def _reciprocal(x: Floats) -> Floats:
    """Invert a bf16, to about 7 bits."""
    seed = Floats(_RECIPROCAL_SEED - x.bits)
    # Newton's step always falls short. The excess over 1 centres its error, and makes the
    # reciprocal of a power of two exact.
    shortfall = dot([(x, seed)], x.like(1.0013), subtract=True).to_bf16()
    return dot([(seed, shortfall)], seed).to_bf16()


def _long_division(
    dividend: Floats, divisor: Floats, reciprocal: Floats, precision: Precision
) -> tuple[list[Floats], Product]:
    """Return bf16 digits of nearly 7 bits that add up to the quotient. The last is a product."""
    digits = []
    for place in range(1 if precision is Precision.COARSE else 3):
        is_one = dividend.known == 1
        digits.append(reciprocal if is_one else dot([(dividend.to_bf16(), reciprocal)]).to_bf16())
        parts = divisor.parts(min(precision, Precision.FINE - place))
        dividend = dot([(digits[-1], part) for part in parts], dividend, subtract=True)
    return digits, (dividend.to_bf16(), reciprocal)
