"""Holds 64-bit integer lanes as pairs of 32-bit ones, with the same methods as `Ints`."""

from dataclasses import dataclass

from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes, Mask
from amdaie_flow.codegen.elementwise.vector_math.products import multiply, sum_products


@dataclass(frozen=True)
class Longs:
    low: Ints
    high: Ints

    @staticmethod
    def constant(lanes: Lanes, value: int) -> "Longs":
        return Longs(Ints.constant(lanes, value), Ints.constant(lanes, value >> 32))

    @staticmethod
    def extend(low: Ints, *, signed: bool) -> "Longs":
        zero = low.like(0)
        return Longs(low, zero.where(low.less(0, signed=True), -1) if signed else zero)

    def __add__(self, other: "Longs") -> "Longs":
        low, high = self.low + other.low, self.high + other.high
        return Longs(low, high.where(low.less(other.low, signed=False), high + 1))

    def __sub__(self, other: "Longs") -> "Longs":
        high, borrows = self.high - other.high, self.low.less(other.low, signed=False)
        return Longs(self.low - other.low, high.where(borrows, high - 1))

    def __and__(self, other: "Longs") -> "Longs":
        return Longs(self.low & other.low, self.high & other.high)

    def __or__(self, other: "Longs") -> "Longs":
        return Longs(self.low | other.low, self.high | other.high)

    def __xor__(self, other: "Longs") -> "Longs":
        return Longs(self.low ^ other.low, self.high ^ other.high)

    def __mul__(self, other: "Longs") -> "Longs":
        product = wide_product(self.low, other.low)
        cross = multiply(self._excess(), other.low) + multiply(self.low, other._excess())
        return Longs(product.low, product.high + cross)

    def __lshift__(self, count: int) -> "Longs":
        if count == 0:
            return self
        if count >= 32:
            return Longs(self.low.like(0), self.low << count - 32)
        crossing = self.low.shift_right(32 - count, signed=False)
        return Longs(self.low << count, self.high << count | crossing)

    def shift_right(self, count: int, *, signed: bool) -> "Longs":
        if count == 0:
            return self
        if count >= 32:
            return Longs.extend(self.high.shift_right(count - 32, signed=signed), signed=signed)
        low = self.low.shift_right(count, signed=False) | self.high << 32 - count
        return Longs(low, self.high.shift_right(count, signed=signed))

    def less(self, other: "Longs", *, signed: bool) -> Mask:
        by_low = self.high.equals(other.high) & self.low.less(other.low, signed=False)
        return self.high.less(other.high, signed=signed) | by_low

    def equals(self, other: "Longs") -> Mask:
        return self.low.equals(other.low) & self.high.equals(other.high)

    def where(self, mask: Mask, replacement: "Longs") -> "Longs":
        return Longs(self.low.where(mask, replacement.low), self.high.where(mask, replacement.high))

    def maximum(self, other: "Longs", *, signed: bool) -> "Longs":
        return self.where(self.less(other, signed=signed), other)

    def minimum(self, other: "Longs", *, signed: bool) -> "Longs":
        return self.where(other.less(self, signed=signed), other)

    def _excess(self) -> Ints:
        """Return the high word that goes with a low word read as signed."""
        return self.high.where(self.low.less(0, signed=True), self.high + 1)


def wide_product(left: Ints, right: Ints) -> Longs:
    """Return the whole product of signed factors."""
    low = multiply(left, right)
    # The accumulator rounds as it shifts. Made odd, the product is no tie, so it rounds up
    # exactly when the top bit of the low word is set.
    to_odd = 1 - (low & 1)
    rounded = sum_products([(left, right), (to_odd, low.like(1))]).shifted(32)
    return Longs(low, rounded.where(low.less(0, signed=True), rounded - 1))
