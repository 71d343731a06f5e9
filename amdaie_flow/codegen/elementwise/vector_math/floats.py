"""Holds float lanes, and does what the hardware can with them: add f32, and multiply bf16.

Its sums are not IEEE's. Each term is first rounded to the last place of the largest one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes, Mask
from amdaie_flow.codegen.llvm import movement
from amdaie_flow.codegen.llvm.types import Value, nearest_bf16

# Bit patterns of an f32.
FRACTION_BITS = 23
SMALLEST_NORMAL = 1 << FRACTION_BITS
ONE = 127 << FRACTION_BITS
INFINITY = 255 << FRACTION_BITS
NAN = 0x7FC00000

ROUNDER = 1.5 * 2**23
"""Its last place is 1, so adding it rounds anything under 2 ** 22 to a whole number."""

SAFELY_FINITE = 1e38
"""A bound under this rules out infinities, even after rounding to bf16."""
ROUNDING_SLACK = 1 + 2**-12
"""The errors of one op can multiply a bound by this."""

# Configuration words.
LANE_WISE_FLOATS = 60
_AIE2_FLOAT_ADD = 28


@dataclass(frozen=True)
class Floats:
    """The lanes are bf16 if the bits are 16 wide, else f32. The other fields save work."""

    bits: Ints
    bound: float = math.inf
    """No lane has a greater magnitude, though one may be NaN."""
    is_whole: bool = False
    """No lane has a fraction."""
    may_be_nan: bool = True
    most_parts: int = 3
    """This many bf16 values can hold a lane exactly."""

    @staticmethod
    def constant(lanes: Lanes, value: float) -> "Floats":
        """Return the nearest f32, held as bf16 if that loses nothing."""
        with np.errstate(over="ignore"):
            single = np.float32(value)
        word = int(single.view(np.uint32))
        bits = Ints(lanes, 32, word) if word & 0xFFFF else Ints(lanes, 16, word >> 16)
        if math.isnan(value):
            return Floats(bits)
        return Floats(bits, abs(float(single)), single.is_integer(), may_be_nan=False)

    @property
    def lanes(self) -> Lanes:
        return self.bits.lanes

    @property
    def is_bf16(self) -> bool:
        return self.bits.width == 16

    @property
    def known(self) -> float | None:
        """Return the value, if it is a constant."""
        if (word := self.bits.known()) is None:
            return None
        return float(np.uint32(word << 32 - self.bits.width).view(np.float32))

    @property
    def is_surely_finite(self) -> bool:
        return self.bound < SAFELY_FINITE and not self.may_be_nan

    @property
    def sign_bit(self) -> int:
        return 1 << self.bits.width - 1

    @property
    def magnitude(self) -> Ints:
        return self.bits & self.sign_bit - 1

    @property
    def sign(self) -> Ints:
        return self.bits & self.sign_bit

    @property
    def is_negative(self) -> Mask:
        return self.bits.less(0, signed=True)

    def like(self, value: "Floats | float") -> "Floats":
        return value if isinstance(value, Floats) else Floats.constant(self.lanes, value)

    def to_f32(self) -> "Floats":
        if not self.is_bf16:
            return self
        if (word := self.bits.known()) is not None:
            return replace(self, bits=Ints(self.lanes, 32, word << 16))
        return replace(self, bits=self._converted("v{0}bf16.to.v{0}accfloat", 32), most_parts=1)

    def to_bf16(self) -> "Floats":
        """Round to nearest even."""
        if self.is_bf16:
            return self
        if (value := self.known) is not None:
            return self.like(nearest_bf16(value))
        bits = self._converted("v{0}accfloat.to.v{0}bf16", 16)
        return replace(self, bits=bits, bound=self.bound * (1 + 2**-8))

    def parts(self, count: int) -> list["Floats"]:
        """Split into at most `count` bf16 values, largest first, each good for 8 more bits.

        The later parts of an infinity are NaN.
        """
        if (value := self.known) is not None:
            return [self.like(part) for part in constant_parts(value, count)]
        head = self.to_bf16()
        if count == 1 or self.is_bf16 or self.most_parts == 1:
            return [head]
        rest = replace(self - head, most_parts=self.most_parts - 1)
        return [head, *rest.parts(count - 1)]

    def where(self, mask: Mask, replacement: "Floats | float") -> "Floats":
        """Return these lanes, with `replacement` where the mask is set."""
        own, other = same_width(self, self.like(replacement))
        bits = own.bits.where(mask, other.bits)
        return own._merged(other, bits, max(own.bound, other.bound))

    def __neg__(self) -> "Floats":
        return replace(self, bits=self.bits + self.sign_bit)

    def __abs__(self) -> "Floats":
        return replace(self, bits=self.magnitude)

    def __add__(self, other: "Floats | float") -> "Floats":
        other = self.like(other)
        first, second = (self, other) if other.is_bf16 else (other, self)
        return first._sum(second, subtract=False)

    def __sub__(self, other: "Floats | float") -> "Floats":
        return self._sum(self.like(other), subtract=True)

    def __rsub__(self, other: float) -> "Floats":
        return self.like(other) - self

    def _sum(self, other: "Floats", *, subtract: bool) -> "Floats":
        lanes = self.lanes
        if other.is_bf16:  # A product by one saves converting it.
            bits = dot([(other, self.like(-1.0 if subtract else 1.0))], self).bits
        else:
            name, size, conf = float_adder(lanes, "sub" if subtract else "add")
            pairs = zip(self.to_f32().bits.cut(size), other.bits.cut(size), strict=True)
            whole = Ints.of(lanes, 32, (lanes.builder.intrinsic(name, *two, conf) for two in pairs))
            bits = Ints.of(lanes, 32, whole.cut(lanes.native_floats * 32))
        total = self._merged(other, bits, (self.bound + other.bound) * ROUNDING_SLACK)
        return total if total.bound < SAFELY_FINITE else Floats(bits, is_whole=total.is_whole)

    def _merged(self, other: "Floats", bits: Ints, bound: float) -> "Floats":
        is_whole = self.is_whole and other.is_whole
        return Floats(bits, bound, is_whole, self.may_be_nan or other.may_be_nan)

    def _converted(self, intrinsic: str, width: int) -> Ints:
        group = min(self.lanes.native_floats, 32)
        name, values = intrinsic.format(group), self.bits.cut(group * self.bits.width)
        converted = (self.lanes.builder.intrinsic(name, value) for value in values)
        return Ints.of(self.lanes, width, converted)


Product = tuple[Floats, Floats]


def dot(
    products: Sequence[Product], start: Floats | None = None, *, subtract: bool = False
) -> Floats:
    """Return `start` plus or minus each product of two bf16 values, in order."""
    lanes = products[0][0].lanes
    if start is not None and start.is_bf16 and not subtract:
        products, start = [(start, start.like(1.0)), *products], None
    if start is None and subtract:
        start = Floats.constant(lanes, 0.0)
    sums = None if start is None else start.to_f32().bits.cut(lanes.native_floats * 32)
    per_instruction = 2 if lanes.is_aie2 else 1
    for at in range(0, len(products), per_instruction):
        lefts, rights = zip(*products[at : at + per_instruction], strict=True)
        verb = "mul" if sums is None else "msc" if subtract else "mac"
        rows = zip(_operand(lefts), _operand(rights), *([sums] if sums else []), strict=True)
        name = _multiplier(lanes, verb)
        sums = [lanes.builder.intrinsic(name, *row, LANE_WISE_FLOATS) for row in rows]
    assert sums is not None
    return Floats(Ints.of(lanes, 32, sums))


def float_adder(lanes: Lanes, verb: str) -> tuple[str, int, int]:
    """Return the intrinsic that adds or subtracts, the bits of an operand, and its conf word."""
    if lanes.is_aie2:
        return f"{verb}.accfloat", 512, _AIE2_FLOAT_ADD
    return f"ACC2048.accfloat.{verb}.conf", 2048, LANE_WISE_FLOATS


def same_width(left: Floats, right: Floats) -> tuple[Floats, Floats]:
    return (left, right) if left.is_bf16 == right.is_bf16 else (left.to_f32(), right.to_f32())


def constant_parts(value: float, count: int) -> list[float]:
    """Return at most `count` bf16 values that add up to about `value`.

    They all have its sign, so that an infinity times their sum is that infinity.
    """
    if count == 1 or not math.isfinite(value):
        return [nearest_bf16(value)]
    fraction, exponent = math.frexp(value)
    head = math.ldexp(math.trunc(fraction * 2**8), exponent - 8)
    return [head] if head == value else [head, *constant_parts(value - head, count - 1)]


def _multiplier(lanes: Lanes, verb: str) -> str:
    if lanes.is_aie2:
        return f"bf.{verb}16.conf"
    size = max(512, lanes.count * 16)
    return f"I{size}.I{size}.ACC{lanes.count * 32}.bf.{verb}.conf"


def _operand(factors: Sequence[Floats]) -> list[Value]:
    """Return one side of a multiplying instruction.

    On aie2, a lane sums a product from each half.
    """
    first, lanes = factors[0].bits, factors[0].lanes
    assert all(factor.is_bf16 for factor in factors)
    if not lanes.is_aie2:
        return first.cut(max(512, lanes.count * 16))
    second = factors[1].bits if len(factors) == 2 else first.like(0)
    pairs = zip(first.cut(256), second.cut(256), strict=True)
    return [movement.join(lanes.builder, pair) for pair in pairs]
