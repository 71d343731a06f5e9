"""Builds correctly rounded f32 arithmetic from integer ops. A denormal counts as zero."""

import math
from dataclasses import replace

from amdaie_flow.codegen.elementwise.vector_math import arithmetic, products
from amdaie_flow.codegen.elementwise.vector_math.comparison import is_nan
from amdaie_flow.codegen.elementwise.vector_math.floats import (
    FRACTION_BITS,
    INFINITY,
    NAN,
    ONE,
    ROUNDING_SLACK,
    SAFELY_FINITE,
    SMALLEST_NORMAL,
    Floats,
)
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Mask
from amdaie_flow.codegen.elementwise.vector_math.rounding import bf16_to_ints

_LEADING_ONE = _EXPONENT_STEP = SMALLEST_NORMAL
_SIGN = 1 << 31
_SAFELY_NORMAL = 2.0**-125
_GUARD_BITS = 30
"""A sum keeps these below its larger term. A smaller term cannot change its rounding."""
_ESTIMATE_ERROR = 8
"""`arithmetic.divide_ordinary` errs by fewer last places than this."""


def add(left: Floats, right: Floats) -> Floats:
    if left.is_whole and right.is_whole and left.bound + right.bound < 2**24:
        return left + right  # Nothing is rounded.
    left, right = left.to_f32(), right.to_f32()
    swaps = left.magnitude.less(right.magnitude, signed=True)
    big, small = left.where(swaps, right), right.where(swaps, left)
    gap = (_exponent(big) - _exponent(small)).minimum(_GUARD_BITS * _EXPONENT_STEP, signed=True)
    scale = bf16_to_ints(Floats(ONE + _GUARD_BITS * _EXPONENT_STEP - gap).to_bf16())
    term = _significand(small).negated_where((big.bits + small.sign).less(0, signed=True))
    term = term.where(_is_zero(small), 0)
    total = products.sum_products([(_significand(big), term.like(2**_GUARD_BITS)), (term, scale)])

    exponent = _exponent(big) - _EXPONENT_STEP
    magnitude = _round_product(total, range(_GUARD_BITS - 1, _GUARD_BITS + 2), exponent)
    # After a deeper cancellation the sum is exact, and the float adder can normalise it.
    finest = total.shifted(_GUARD_BITS - 1)
    origin = big.like(2.0**FRACTION_BITS).to_f32()
    normal = (Floats(finest | origin.bits) - 2.0**FRACTION_BITS).bits - origin.bits + exponent
    magnitude = magnitude.where(finest.less(_LEADING_ONE, signed=True), normal)

    bits = _in_range(magnitude).where(finest.equals(0) | _is_zero(big), 0) | big.sign
    rough = left + right
    return replace(rough, bits=bits.where(_is_infinite_or_nan(big), rough.bits))


def multiply(left: Floats, right: Floats) -> Floats:
    left, right = left.to_f32(), right.to_f32()
    product = products.sum_products([(_significand(left), _significand(right))])
    exponent = _exponent(left) + (_exponent(right) - ONE)
    magnitude = _round_product(product, range(FRACTION_BITS, FRACTION_BITS + 2), exponent)
    vanishes = _is_zero(left) | _is_zero(right)
    explodes = _is_infinite_or_nan(left) | _is_infinite_or_nan(right)
    span = _least(left) * _least(right), left.bound * right.bound
    return _finish(left, right, magnitude, span, vanishes, explodes)


def divide(dividend: Floats, divisor: Floats) -> Floats:
    dividend, divisor = dividend.to_f32(), divisor.to_f32()
    top, bottom = _significand(dividend), _significand(divisor)
    # With the top doubled where it is less, the quotient has exactly 24 bits.
    doubling = top.like(0).where(top.less(bottom, signed=True), _EXPONENT_STEP)
    as_one = ONE - _LEADING_ONE
    estimate = arithmetic.divide_ordinary(
        Floats(top + as_one + doubling), Floats(bottom + as_one), arithmetic.Precision.FINE
    )
    quotient = estimate.bits - (as_one + _ESTIMATE_ERROR)
    # Twice the remainder, plus the divisor so that rounding down rounds to nearest. It is small,
    # so the bits that wrap away do not matter. No quotient is a tie.
    top = top.where(~doubling.equals(0), top + top)
    remainder = (top << FRACTION_BITS + 1) - products.multiply(quotient, bottom + bottom) + bottom
    for bit in reversed(range(_ESTIMATE_ERROR.bit_length())):
        step = bottom << bit + 1
        fits = ~remainder.less(step, signed=True)
        remainder = remainder.where(fits, remainder - step)
        quotient = quotient.where(fits, quotient + 2**bit)

    magnitude = _exponent(dividend) - (_exponent(divisor) - as_one) - doubling + quotient
    vanishes = _is_zero(dividend) | _is_infinite_or_nan(divisor)
    explodes = _is_infinite_or_nan(dividend) | _is_zero(divisor)
    span = 0.0, math.inf
    if (size := abs(divisor.known or 0)) > _SAFELY_NORMAL:
        span = _least(dividend) / size, dividend.bound / size
    return _finish(dividend, divisor, magnitude, span, vanishes, explodes)


def _exponent(x: Floats) -> Ints:
    """Return the exponent's field, in its place."""
    return x.bits & INFINITY


def _significand(x: Floats) -> Ints:
    return x.bits & _LEADING_ONE - 1 | _LEADING_ONE


def _is_zero(x: Floats) -> Mask:
    return _exponent(x).equals(0)


def _least(x: Floats) -> float:
    """No lane but a zero has a smaller magnitude."""
    return abs(x.known) if x.known is not None else 1.0 if x.is_whole else 0.0


def _is_infinite_or_nan(x: Floats) -> Mask:
    if x.is_surely_finite:
        return Mask(x.lanes, False)
    return ~_exponent(x).less(INFINITY, signed=True)


def _round_product(total: products.Products, shifts: range, exponent: Ints) -> Ints:
    """Return the magnitude's bits, by the first shift that leaves 24.

    `exponent` goes with `shifts[0]`.
    """
    significand = total.shifted(shifts[0])
    fraction = significand - _LEADING_ONE
    for steps, shift in enumerate(shifts[1:], start=1):
        is_long = significand.like(2 * _LEADING_ONE).less(significand, signed=True)
        significand = total.shifted(shift)
        fraction = fraction.where(is_long, significand + (steps * _EXPONENT_STEP - _LEADING_ONE))
    return exponent + fraction


def _in_range(magnitude: Ints) -> Ints:
    """Read unsigned, exponents from 255 to 383 have overflowed, and 0 and the rest underflowed."""
    underflows = ~magnitude.within(SMALLEST_NORMAL, 384 * _EXPONENT_STEP - 1)
    return magnitude.minimum(INFINITY, signed=False).where(underflows, 0)


def _finish(
    left: Floats,
    right: Floats,
    magnitude: Ints,
    span: tuple[float, float],
    vanishes: Mask,
    explodes: Mask,
) -> Floats:
    """Finish a product or quotient, whose exact magnitude lies in `span` unless zero or NaN."""
    least, most = span
    is_bounded = most < SAFELY_FINITE
    if not (is_bounded and least > _SAFELY_NORMAL):
        magnitude = _in_range(magnitude)
    magnitude = magnitude.where(vanishes, 0).where(explodes, INFINITY)
    magnitude = magnitude.where(is_nan(left) | is_nan(right) | vanishes & explodes, NAN)
    bits = magnitude | (left.bits + right.sign) & _SIGN
    if not is_bounded:
        return Floats(bits)
    may_be_nan = not (left.is_surely_finite and right.is_surely_finite)
    return Floats(bits, most * ROUNDING_SLACK, may_be_nan=may_be_nan)
