"""Maps an epilogue's integer ops to vector math. Types narrower than i32 use 32-bit lanes."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from amdaie_flow.codegen.elementwise.vector_math import products
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes, Mask
from amdaie_flow.codegen.elementwise.vector_math.longs import Longs, wide_product

_ANY_WORD = range(-(2**31), 2**31)


@dataclass(frozen=True)
class Integer:
    """The value has `width` bits. Those above are cleaned only for an op that would see them."""

    width: int
    words: Any
    """These are `Longs` for 64 bits, else `Ints`. They have the same methods."""
    span: range | None = None
    """The words, read as signed, lie in this range, if one is known."""

    @staticmethod
    def constant(lanes: Lanes, value: int, width: int) -> "Integer":
        value = (value + 2 ** (width - 1)) % 2**width - 2 ** (width - 1)
        words = Longs.constant(lanes, value) if width == 64 else Ints.constant(lanes, value)
        return Integer(width, words, range(value, value + 1))

    @staticmethod
    def from_mask(mask: Mask) -> "Integer":
        return Integer(1, Ints.constant(mask.lanes, 0).where(mask, 1), range(2))

    @property
    def low(self) -> Ints:
        low: Ints = self.words.low if self.width == 64 else self.words
        return low

    def like(self, value: int) -> "Integer":
        return Integer.constant(self.low.lanes, value, self.width)

    def has_bit(self, bit: int) -> Mask:
        return ~(self.low & 1 << bit).equals(0)

    def lies_in(self, values: range) -> bool:
        return self.span is not None and self.span[0] in values and self.span[-1] in values

    def extended(self, *, signed: bool) -> "Integer":
        """Set the words' upper bits as sign or zero extension does."""
        bias = 2 ** (self.width - 1) if signed else 0
        values = range(-bias, 2**self.width - bias)
        if self.width >= 32 or self.lies_in(values):
            return self
        return Integer(self.width, (self.words + bias & 2**self.width - 1) - bias, values)

    def bound(self, *, signed: bool) -> int:
        """No lane has a greater magnitude."""
        span = self.extended(signed=signed).span
        if span is None or (span[0] < 0 and not signed):
            return 1 << self.width - signed
        return max(-span[0], span[-1])

    def where(self, mask: Mask, replacement: "Integer") -> "Integer":
        words = self.words.where(mask, replacement.words)
        return Integer(self.width, words, _hull(self, replacement))


def resize(x: Integer, width: int, *, signed: bool) -> Integer:
    if width < x.width:
        return Integer(width, x.low, x.span if x.lies_in(_ANY_WORD) else None)
    x = x.extended(signed=signed)
    if width < 64:
        return Integer(width, x.words, x.span)
    span = x.span if x.width < 32 else _ANY_WORD if signed else range(2**32)
    return Integer(width, Longs.extend(x.words, signed=signed), span)


def compare(predicate: str, left: Integer, right: Integer) -> Mask:
    signed = predicate[0] == "s"  # Equality takes zero extension, which loads already have.
    a, b = left.extended(signed=signed).words, right.extended(signed=signed).words
    relation = predicate[-2:]
    if relation in ("eq", "ne"):
        mask = a.equals(b)
    else:
        mask = a.less(b, signed=signed) if relation in ("lt", "ge") else b.less(a, signed=signed)
    assert isinstance(mask, Mask)
    return ~mask if relation in ("ne", "ge", "le") else mask


def _hull(left: Integer, right: Integer) -> range | None:
    if left.span is None or right.span is None:
        return None
    return range(min(left.span.start, right.span.start), max(left.span.stop, right.span.stop))


def _wrapping(combine: Callable[[Any, Any], Any], left: Integer, right: Integer) -> Integer:
    return Integer(left.width, combine(left.words, right.words))


def _multiply(left: Integer, right: Integer) -> Integer:
    if left.width < 64:
        return _wrapping(products.multiply, left, right)
    if left.lies_in(_ANY_WORD) and right.lies_in(_ANY_WORD):
        return Integer(64, wide_product(left.low, right.low))
    return _wrapping(operator.mul, left, right)


def _extreme(left: Integer, right: Integer, *, is_maximum: bool, signed: bool) -> Integer:
    left, right = left.extended(signed=signed), right.extended(signed=signed)
    pick = left.words.maximum if is_maximum else left.words.minimum
    return Integer(left.width, pick(right.words, signed=signed), _hull(left, right))


def _absolute(x: Integer) -> Integer:
    words, zero = x.extended(signed=True).words, x.like(0).words
    return Integer(x.width, words.maximum(zero - words, signed=True))


def _shift(words: Any, count: Integer, by: Callable[[Any, int], Any]) -> Integer:
    """The cores shift all lanes alike, so a count that varies is applied a bit at a time."""
    if (known := count.low.known()) is not None:
        return Integer(count.width, by(words, known % count.width))
    for bit in range(count.width.bit_length() - 1):
        words = words.where(count.has_bit(bit), by(words, 2**bit))
    return Integer(count.width, words)


def _shift_left(x: Integer, count: Integer) -> Integer:
    return _shift(x.words, count, operator.lshift)


def _shift_right(x: Integer, count: Integer, *, signed: bool) -> Integer:
    words = x.extended(signed=signed).words
    return _shift(words, count, lambda words, by: words.shift_right(by, signed=signed))


def _rounded_dot(*operands: Integer) -> Integer:
    *factors, shift = (each.low for each in operands)
    total = products.sum_products([*zip(factors[::2], factors[1::2], strict=True)])
    return Integer(32, total.shifted(shift.known() or 0))


ARITHMETIC: dict[str, Callable[..., Integer]] = {
    "arith.addi": partial(_wrapping, operator.add),
    "arith.subi": partial(_wrapping, operator.sub),
    "arith.muli": _multiply,
    "arith.andi": partial(_wrapping, operator.and_),
    "arith.ori": partial(_wrapping, operator.or_),
    "arith.xori": partial(_wrapping, operator.xor),
    "arith.shli": _shift_left,
    "arith.shrsi": partial(_shift_right, signed=True),
    "arith.shrui": partial(_shift_right, signed=False),
    "arith.maxsi": partial(_extreme, is_maximum=True, signed=True),
    "arith.maxui": partial(_extreme, is_maximum=True, signed=False),
    "arith.minsi": partial(_extreme, is_maximum=False, signed=True),
    "arith.minui": partial(_extreme, is_maximum=False, signed=False),
    "math.absi": _absolute,
    "amdaie.rounded_dot": _rounded_dot,
}
"""These ops have one type for their operands and their result."""

LOGIC: dict[str, Callable[[Mask, Mask], Mask]] = {
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": lambda left, right: (left | right) & ~(left & right),
}
"""These forms are cheaper for i1."""
