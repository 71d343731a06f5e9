"""Rounds floats to whole numbers, and converts between floats and integers.

All of it is exact, under IEEE's rule for sums and under the hardware's.
"""

from collections.abc import Callable
from dataclasses import replace

from amdaie_flow.codegen.elementwise.vector_math.comparison import less
from amdaie_flow.codegen.elementwise.vector_math.floats import ROUNDER, ROUNDING_SLACK, Floats
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Mask

_SMALL = 2**22
"""`ROUNDER` works up to this magnitude."""
_ALL_WHOLE = 2.0**23


def round_even(x: Floats) -> Floats:
    if x.is_whole:
        return x
    if x.bound < _SMALL:
        return replace(x + ROUNDER - ROUNDER, bound=x.bound + 1, is_whole=True)
    return _with_magnitude(x, _nearest(abs(x)))


def round_away(x: Floats) -> Floats:
    """Halves go away from zero."""
    return _round(x, lambda fraction: ~less(fraction, x.like(0.5)))


def floor(x: Floats) -> Floats:
    return _round(x, lambda fraction: x.is_negative & less(x.like(0.0), fraction))


def ceil(x: Floats) -> Floats:
    return _round(x, lambda fraction: ~x.is_negative & less(x.like(0.0), fraction))


def truncate(x: Floats) -> Floats:
    return _round(x, lambda _: Mask(x.lanes, False))


def to_ints(x: Floats, bound: float) -> Ints:
    """Round toward zero, to signed lanes. A magnitude past `bound` gives an undefined lane."""
    whole = truncate(replace(x, bound=min(x.bound, bound + 1))).to_f32()
    if whole.bound < _SMALL:
        return (whole + ROUNDER).bits - _f32_bits(x.like(ROUNDER))
    total = whole.bits.like(0)
    for _ in range(3):
        # Cutting, unlike rounding, keeps a part within the exponent and the range of the whole.
        head = Floats(whole.bits.halves()[1])
        total, whole = bf16_to_ints(head) + total, whole - head
    return total


def bf16_to_ints(x: Floats) -> Ints:
    """Convert, rounding down."""
    values = (x.lanes.builder.intrinsic("v16bf16.to.v16i32", each, 0) for each in x.bits.cut(256))
    return Ints.of(x.lanes, 32, values)


def from_ints(x: Ints, bound: int, *, signed: bool) -> Floats:
    """Round to nearest even. No lane's magnitude is past `bound`."""
    if bound < _SMALL:
        return Floats(_counted(x, ROUNDER).bits, bound, is_whole=True, may_be_nan=False)
    is_negative = x.less(0, signed=True) if signed else Mask(x.lanes, False)
    size = x.negated_where(is_negative)
    # Both halves convert exactly, and their sum has the exponent of the high one, so the
    # hardware's rounding of the low one is the only rounding.
    high = _counted(size.shift_right(16, signed=False), ROUNDER * 2**16)
    total = high + _counted(size & 0xFFFF, ROUNDER)
    bits = total.bits | x & total.sign_bit if signed else total.bits
    return Floats(bits, bound * ROUNDING_SLACK, is_whole=True, may_be_nan=False)


def _counted(count: Ints, origin: float) -> Floats:
    """Return `count` times the last place of `origin`."""
    return Floats(count + _f32_bits(Floats.constant(count.lanes, origin))) - origin


def _f32_bits(x: Floats) -> Ints:
    return x.to_f32().bits


def _nearest(size: Floats) -> Floats:
    return size + _ALL_WHOLE - _ALL_WHOLE


def _round(x: Floats, goes_outward: Callable[[Floats], Mask]) -> Floats:
    """`goes_outward` decides from the fraction of the magnitude."""
    if x.is_whole:
        return x
    size = abs(x)
    nearest = _nearest(size)
    overshoots = _f32_bits(size).less(nearest.bits, signed=True)
    inward = nearest.where(overshoots, nearest - 1.0)
    return _with_magnitude(x, inward.where(goes_outward(size - inward), inward + 1.0))


def _with_magnitude(x: Floats, rounded: Floats) -> Floats:
    """Lanes that are too large to have a fraction, or are NaN, stay as they were."""
    x = x.to_f32()
    bits = rounded.bits | x.sign
    if x.bound >= _ALL_WHOLE:
        bits = x.bits.where(x.magnitude.less(_f32_bits(x.like(_ALL_WHOLE)), signed=True), bits)
    return Floats(bits, x.bound + 1, is_whole=True, may_be_nan=x.may_be_nan)
