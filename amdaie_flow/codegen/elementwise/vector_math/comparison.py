"""Compares floats. The hardware compares only bf16, so most of this works on their bits."""

from dataclasses import replace

from amdaie_flow.codegen.elementwise.vector_math.floats import INFINITY, Floats, same_width
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Mask


def is_nan(x: Floats) -> Mask:
    if not x.may_be_nan:
        return Mask(x.lanes, False)
    if x.is_bf16:
        return ~x.bits.mask_from("vgebf16", x.bits)
    return _infinity(x).less(x.magnitude, signed=False)


def is_finite(x: Floats) -> Mask:
    return x.magnitude.less(_infinity(x), signed=False)


def less(left: Floats, right: Floats) -> Mask:
    """The result is undefined where either is NaN. The two zeros are equal."""
    left, right = same_width(left, right)
    # Against a constant, the bits compare as they are: signed ones upward from +0, and unsigned
    # ones downward from -0.
    if (value := left.known) is not None:
        if value >= 0:
            return left.magnitude.less(right.bits, signed=True)
        return right.bits.less(left.bits, signed=False)
    if (value := right.known) is not None:
        if value > 0:
            return left.bits.less(right.bits, signed=True)
        return (right.bits | right.sign_bit).less(left.bits, signed=False)
    return _rank(left).less(_rank(right), signed=True)


def equal(left: Floats, right: Floats) -> Mask:
    """The result is undefined where either is NaN."""
    left, right = same_width(left, right)
    return _rank(left).equals(_rank(right))


def maximum(left: Floats, right: Floats | float) -> Floats:
    """The result is NaN where either is."""
    right = left.like(right)
    return _pick(left, right, less(left, right), "vmax.ltbf16")


def minimum(left: Floats, right: Floats | float) -> Floats:
    """The result is NaN where either is."""
    right = left.like(right)
    return _pick(left, right, less(right, left), "vmin.gebf16")


def clamp(x: Floats, low: float, high: float) -> Floats:
    if x.bound <= min(-low, high):
        return x
    return replace(minimum(maximum(x, low), high), bound=max(-low, high))


def _pick(left: Floats, right: Floats, prefers_right: Mask, bf16_intrinsic: str) -> Floats:
    if left.is_bf16 and right.is_bf16:  # The instruction keeps a NaN only from the left.
        bits = left.bits.picked_by(bf16_intrinsic, right.bits)
        left = replace(left, bits=bits)
        return left.where(is_nan(right), right)
    return left.where(prefers_right & ~is_nan(left) | is_nan(right), right)


def _infinity(x: Floats) -> Ints:
    return x.bits.like(INFINITY >> 32 - x.bits.width)


def _rank(x: Floats) -> Ints:
    """Return signed integers in the same order as the floats."""
    return x.magnitude.negated_where(x.is_negative)
