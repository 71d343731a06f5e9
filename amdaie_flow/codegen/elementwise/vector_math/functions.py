"""Approximates elementary functions. npu2's `exp2` and `tanh` are too coarse to use."""

import math
from dataclasses import replace
from typing import NamedTuple

from amdaie_flow.codegen.elementwise.vector_math.arithmetic import (
    Precision,
    divide_ordinary,
    multiply_add,
    polynomial,
)
from amdaie_flow.codegen.elementwise.vector_math.comparison import clamp, maximum, minimum
from amdaie_flow.codegen.elementwise.vector_math.floats import (
    FRACTION_BITS,
    INFINITY,
    ROUNDER,
    SMALLEST_NORMAL,
    Floats,
    constant_parts,
    dot,
)
from amdaie_flow.codegen.elementwise.vector_math.rounding import from_ints

_LN_2 = math.log(2)
_STEP_ERROR = {Precision.COARSE: 2**-9, Precision.FINE: 2**-21}

# Minimax fits for the relative error of the function that each one serves.
# fmt: off
_EXPM1_EXCESS = {  # expm1(r) / r - 1, for |r| <= 0.352
    Precision.COARSE: (0, 0.50379827, 0.1670164),
    Precision.FINE: (0, 0.49999998, 0.16666536, 0.041667234, 0.0083675636, 0.001388233),
}
_LOG1P_EXCESS = {  # log1p(f) / f - 1, for 1 + f from sqrt(1/2) to sqrt(2)
    Precision.COARSE: (0, -0.5018384, 0.35079546, -0.22512002),
    Precision.FINE: (0, -0.50000323, 0.33334715, -0.24971226, 0.19906872, -0.17243249,
                     0.16180611, -0.10082442),
}
_LOG_ERFC_RATE = {  # log(erfc(x)) / x, for 0 <= x <= 4
    Precision.COARSE: (-1.1282213, -0.64035125, -0.091210941, 0.010455414),
    Precision.FINE: (-1.1283794, -0.63660372, -0.10294758, 0.019816576, -0.0010403316,
                     -0.00056034968, 0.00010827603),
}
LOG_ERFC_EXCESS = {  # log(erfc(x) / t) + x * x, in t = 2 / (2 + x), for 0 <= x <= 9.4
    Precision.COARSE: (-1.257335, 0.91148737, 0.69425629, -0.34816508),
    Precision.FINE: (-1.2651622, 0.99247368, 0.44271814, -0.24889421, 0.88025428, -1.8187404,
                     1.504188, -0.56775385, 0.080916411),
}
# fmt: on

# Bit patterns of an f32.
_ROOT_OF_HALF = 0x3F3504F3
_LARGEST_BF16 = 0x7F7F0000
_RSQRT_SEED = 0x5F375A86
"""Less half the bits of x, this is 1 / sqrt(x) within 3.5%."""


class _Exponential(NamedTuple):
    """The value is 2 ** doublings * (1 + excess), which keeps the digits of a value near 1."""

    shifted: Floats
    """This is `doublings + ROUNDER`."""
    doublings: Floats
    excess: Floats

    def scale(self, offset: int = 0) -> Floats:
        """Return 2 ** (doublings + offset) as a bf16: 0 at an exponent of -127."""
        like = self.doublings.like
        # The low half of the sum counts 128 for each doubling, which is a bf16's exponent field.
        terms = [(self.doublings, like(127)), (like(127 + offset), like(128))]
        return Floats(dot(terms, self.shifted).bits.resized(16))

    def value(self) -> Floats:
        half_scale = self.scale(-1)  # 2 ** 128 is no bf16, but values just under it are f32.
        half = multiply_add(half_scale, self.excess, half_scale, Precision.FINE)
        return half + half


def exp(x: Floats, precision: Precision) -> Floats:
    """Results under 2 ** -124 may be 0."""
    return _natural(clamp(x, -87.0, 89.0), precision, estimate_parts=2).value()


def exp2(x: Floats, precision: Precision) -> Floats:
    """Results under 2 ** -124 may be 0."""
    x = clamp(x, -126.0, 128.0)
    shifted = x + ROUNDER
    doublings = (shifted - ROUNDER).to_bf16()
    rest = multiply_add(_cancel(x, doublings), x.like(_LN_2), None, precision)
    return _Exponential(shifted, doublings, _expm1_near_zero(rest, precision)).value()


def tanh(x: Floats, precision: Precision) -> Floats:
    """Return (1 - u) / (1 + u), for u = exp(-2 |x|)."""
    size = minimum(abs(x), 10.0)
    exponent = dot([(size, x.like(-2.0))]).to_bf16() if size.is_bf16 else 0.0 - (size + size)
    u = _natural(exponent, precision)
    denominator = multiply_add(u.scale(), u.excess, u.scale() + 1.0, precision)
    quotient = divide_ordinary(_signed_complement(u, x, precision), denominator, precision)
    return replace(quotient, bound=2.0)


def erf(x: Floats, precision: Precision) -> Floats:
    """Return 1 - erfc |x|, from the logarithm of erfc, which is nearly a parabola."""
    size = minimum(abs(x), 4.0)
    rate = polynomial(size, _LOG_ERFC_RATE[precision], 1.0, _STEP_ERROR[precision] / 2)
    erfc = _natural(multiply_add(size, rate, None, precision), precision)
    return replace(_signed_complement(erfc, x, precision), bound=2.0)


def erfc(x: Floats, precision: Precision) -> Floats:
    """It keeps the tiny values that 1 - erf(x) would lose. Results under 2 ** -124 may be 0."""
    size = minimum(abs(x), 9.4)
    t = divide_ordinary(x.like(2.0), size + 2.0, precision)
    excess = polynomial(t, LOG_ERFC_EXCESS[precision], 1.0, _STEP_ERROR[precision] / 2)
    exponent = maximum(multiply_add(-size, size, excess, precision), -87.0)
    upper = multiply_add(t, _natural(exponent, precision, 2).value(), None, precision)
    return replace(upper.where(x.is_negative, 2.0 - upper), bound=3.0)


def log(x: Floats, precision: Precision) -> Floats:
    x = x.to_f32()
    exponent = x.bits - _ROOT_OF_HALF & -SMALLEST_NORMAL
    fraction = _cancel(Floats(x.bits - exponent), x.like(1.0))
    excess = polynomial(fraction, _LOG1P_EXCESS[precision], 0.42, _STEP_ERROR[precision] / 2)
    doublings = from_ints(exponent.shift_right(FRACTION_BITS, signed=True), 128, signed=True)
    result = multiply_add(fraction, excess, fraction, precision)
    result = multiply_add(doublings.to_bf16(), x.like(_LN_2), result, precision)
    return _on_positive(x, result, at_zero=-math.inf, at_infinity=math.inf)


def rsqrt(x: Floats, precision: Precision) -> Floats:
    x = x.to_f32()
    return _on_positive(x, _rsqrt(_splittable(x), precision), at_zero=math.inf, at_infinity=0.0)


def sqrt(x: Floats, precision: Precision) -> Floats:
    x = x.to_f32()
    finite = _splittable(x)
    root = multiply_add(finite, _rsqrt(finite, precision), None, precision)
    return _on_positive(x, root, at_zero=0.0, at_infinity=math.inf)


def _natural(x: Floats, precision: Precision, estimate_parts: int = 1) -> _Exponential:
    """Return e ** x, for -87 <= x <= 89.

    Estimating the doublings from one part of x costs accuracy only where |x| is large.
    """
    shifted = multiply_add(x, x.like(1 / _LN_2), None, estimate_parts) + ROUNDER
    doublings = (shifted - ROUNDER).to_bf16()
    first, *others = (
        (doublings, x.like(part)) for part in constant_parts(-_LN_2, 2 * precision - 2)
    )
    # The large terms cancel first, so that they round nothing off the small ones.
    rest = dot(others, dot([first], x))
    return _Exponential(shifted, doublings, _expm1_near_zero(rest, precision))


def _cancel(x: Floats, near: Floats) -> Floats:
    """Subtract a bf16 near x exactly. In one step, a larger exponent would cost x its last bit."""
    return dot([(near, x.like(-0.5))] * 2, x)


def _expm1_near_zero(x: Floats, precision: Precision) -> Floats:
    error = _STEP_ERROR[precision] / 0.35
    excess = polynomial(x, _EXPM1_EXCESS[precision], 0.35, error)
    result = multiply_add(x, excess, x, 1 if precision is Precision.COARSE else precision)
    return replace(result, most_parts=precision)


def _signed_complement(u: _Exponential, sign_of: Floats, precision: Precision) -> Floats:
    """Return 1 - u, with the sign of `sign_of`."""
    sign = sign_of.to_bf16().sign
    one, scale = Floats(sign | sign_of.like(1.0).bits), Floats(sign | u.scale().bits)
    products = [(scale, part) for part in reversed(u.excess.parts(precision))]
    return dot(products, one - scale, subtract=True)


def _rsqrt(x: Floats, precision: Precision) -> Floats:
    """Use Newton's method. Each step doubles the good bits, so it needs one more part."""
    root = Floats(_RSQRT_SEED - x.bits.shift_right(1, signed=False))
    for parts in range(1, precision + 1):
        root = root if parts == Precision.FINE else root.to_bf16()
        square = multiply_add(multiply_add(x, root, None, parts), root, None, parts)
        half_root = dot([(root.to_bf16(), x.like(0.5))])
        root = multiply_add(1.0 - square, half_root, root, 1)
    return root


def _splittable(x: Floats) -> Floats:
    """The largest f32 values would round to an infinite first part."""
    return replace(x, bits=x.bits.minimum(_LARGEST_BF16 + 0x7FFF, signed=False))


def _on_positive(x: Floats, result: Floats, *, at_zero: float, at_infinity: float) -> Floats:
    """Return `result` where the f32 `x` is normal and positive. A denormal counts as zero."""
    result = result.where(~x.bits.less(INFINITY, signed=False), math.nan)
    result = result.where(x.bits.equals(INFINITY), at_infinity)
    return result.where((x.bits & INFINITY).equals(0), at_zero)
