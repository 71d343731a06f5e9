"""Holds integer lanes. They wrap, and an op that cares says whether they are signed."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes, Mask
from amdaie_flow.codegen.elementwise.vector_math.packed import Packed
from amdaie_flow.codegen.llvm.loops import Loop
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS
from amdaie_flow.codegen.llvm.types import I16, I32, Value, constant, vector_of_bits


@dataclass(frozen=True)
class Ints:
    """The lanes have 32 or 16 bits, or 8 on their way from or to memory.

    Shifts, `maximum` and `minimum` need 32 bits.
    """

    lanes: Lanes
    width: int
    source: Packed | int
    """A constant is held unsigned."""

    @staticmethod
    def constant(lanes: Lanes, value: int, width: int = 32) -> "Ints":
        return Ints(lanes, width, value % 2**width)

    @staticmethod
    def of(lanes: Lanes, width: int, values: Iterable[Value]) -> "Ints":
        return Ints(lanes, width, Packed(lanes.builder, tuple(values), lanes.count * width))

    def like(self, value: "Ints | int") -> "Ints":
        return Ints.constant(self.lanes, value, self.width) if isinstance(value, int) else value

    def known(self, *, signed: bool = False) -> int | None:
        """Return the value, if it is a constant."""
        if not isinstance(self.source, int):
            return None
        return self.source - (self.source >> self.width - 1 << self.width if signed else 0)

    @property
    def packed(self) -> Packed:
        if isinstance(self.source, Packed):
            return self.source
        return Packed(self.lanes.builder, tuple(self.cut()), self.lanes.count * self.width)

    def cut(self, size: int = VECTOR_BITS) -> list[Value]:
        """Return LLVM vectors of `size` bits."""
        if isinstance(self.source, Packed):
            return self.source.cut(size)
        word = self.source * (0xFFFFFFFF // (2**self.width - 1))
        splat = constant(vector_of_bits(size, I32), word)
        return [splat] * -(-self.lanes.count * self.width // size)

    def carried_by(self, loop: Loop) -> "Ints":
        """Return these lanes in the first trip, and then what `update` last gave them."""
        with loop.before():
            initial = self.cut()
        return self._of(map(loop.carry, initial))

    def update(self, loop: Loop, value: "Ints") -> None:
        for carried, new in zip(self.cut(), value.cut(), strict=True):
            loop.update(carried, self.lanes.builder.bitcast(new, carried.type))

    def halves(self) -> tuple["Ints", "Ints"]:
        """Return the low and the high half of each lane."""
        width = self.width // 2
        if isinstance(self.source, int):
            high, low = divmod(self.source, 2**width)
            return Ints(self.lanes, width, low), Ints(self.lanes, width, high)
        even, odd = self.source.deinterleave(width)
        return Ints(self.lanes, width, even), Ints(self.lanes, width, odd)

    def resized(self, width: int) -> "Ints":
        """Truncate, or extend with zeros."""
        if width == self.width:
            return self
        if isinstance(self.source, int):
            return Ints.constant(self.lanes, self.source, width)
        if width < self.width:
            return self.halves()[0].resized(width)
        wide = self.source.interleave(self.like(0).packed, self.width)
        return Ints(self.lanes, 2 * self.width, wide).resized(width)

    def __add__(self, other: "Ints | int") -> "Ints":
        return self._binary("add", operator.add, other, neutral=0)

    def __sub__(self, other: "Ints | int") -> "Ints":
        return self._binary("sub", operator.sub, other, neutral=0)

    def __rsub__(self, other: int) -> "Ints":
        return self.like(other) - self

    def __and__(self, other: "Ints | int") -> "Ints":
        return self._binary("and", operator.and_, other, neutral=2**self.width - 1)

    def __or__(self, other: "Ints | int") -> "Ints":
        return self._binary("or", operator.or_, other, neutral=0)

    def __xor__(self, other: "Ints | int") -> "Ints":
        return (self | other) - (self & other)  # aie2 has no xor.

    def __lshift__(self, count: int) -> "Ints":
        if isinstance(self.source, int):
            return self.like(self.source << count)
        return self._through_accumulator(count, 0, signed=True)

    def shift_right(self, count: int, *, signed: bool) -> "Ints":
        if (value := self.known(signed=signed)) is not None:
            return self.like(value >> count)
        # With the lost bits cleared, the accumulator's rounding has nothing to do.
        return (self & -1 << count)._through_accumulator(0, count, signed=signed)

    def less(self, other: "Ints | int", *, signed: bool) -> Mask:
        other = self.like(other)
        left, right = self.known(signed=signed), other.known(signed=signed)
        if left is not None and right is not None:
            return Mask(self.lanes, left < right)
        return self.mask_from(f"vlt{self.width}", other, int(signed))

    def within(self, low: int, high: int) -> Mask:
        """Find the lanes where `low <= self <= high`."""
        return (self - low).less(high - low + 1, signed=False)

    def equals(self, other: "Ints | int") -> Mask:
        difference = self - other
        if isinstance(difference.source, int):
            return Mask(self.lanes, difference.source == 0)
        return difference.mask_from(f"veqz{self.width}")

    def where(self, mask: Mask, replacement: "Ints | int") -> "Ints":
        """Return these lanes, with `replacement` where the mask is set."""
        if isinstance(mask.source, bool):
            return self.like(replacement) if mask.source else self
        return self._masked("vsel", self.like(replacement), mask)

    def negated_where(self, mask: Mask) -> "Ints":
        if isinstance(mask.source, bool):
            return 0 - self if mask.source else self
        return self.like(0)._masked("vaddsub", self, mask)

    def maximum(self, other: "Ints | int", *, signed: bool) -> "Ints":
        return self.picked_by("vmax.lt32", self.like(other), int(signed))

    def minimum(self, other: "Ints | int", *, signed: bool) -> "Ints":
        return self.picked_by("vmin.ge32", self.like(other), int(signed))

    def mask_from(self, intrinsic: str, *arguments: "Ints | int") -> Mask:
        """Return the result of a comparing intrinsic."""
        words = self._each_register(intrinsic, *arguments)
        return Mask(self.lanes, tuple(words), VECTOR_BITS // self.width)

    def picked_by(self, intrinsic: str, *arguments: "Ints | int") -> "Ints":
        """Return the value of an intrinsic that gives a value and a mask."""
        results = self._each_register(intrinsic, *arguments)
        return self._of(self.lanes.builder.member(result, 0) for result in results)

    def _of(self, values: Iterable[Value]) -> "Ints":
        return Ints.of(self.lanes, self.width, values)

    def _each_register(self, intrinsic: str, *arguments: "Ints | int") -> list[Value]:
        """Here a Python int is a scalar operand."""
        own = self.cut()
        columns = [
            each.cut() if isinstance(each, Ints) else [each] * len(own) for each in arguments
        ]
        rows = zip(own, *columns, strict=True)
        return [self.lanes.builder.intrinsic(intrinsic, *row) for row in rows]

    def _binary(
        self, opcode: str, fold: Callable[[int, int], int], other: "Ints | int", *, neutral: int
    ) -> "Ints":
        other = self.like(other)
        if other.known() == neutral:
            return self
        if isinstance(self.source, int) and isinstance(other.source, int):
            return self.like(fold(self.source, other.source))
        builder = self.lanes.builder
        type = vector_of_bits(VECTOR_BITS, I32 if self.width == 32 else I16)
        return self._of(
            builder.binary(opcode, builder.bitcast(left, type), builder.bitcast(right, type))
            for left, right in zip(self.cut(), other.cut(), strict=True)
        )

    def _masked(self, intrinsic: str, other: "Ints", mask: Mask) -> "Ints":
        rows = zip(self.cut(), other.cut(), mask.words(VECTOR_BITS // self.width), strict=True)
        return self._of(
            self.lanes.builder.intrinsic(f"{intrinsic}{self.width}", *row) for row in rows
        )

    def _through_accumulator(self, up: int, down: int, *, signed: bool) -> "Ints":
        if up == down:
            return self
        return self._of(
            self.lanes.builder.intrinsic("I512.v16.acc64.srs", wide, down, int(signed))
            for wide in self._each_register("acc64.v16.I512.ups", up, int(signed))
        )
