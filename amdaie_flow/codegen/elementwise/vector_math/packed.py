"""Holds runs of bits in vector registers, and rearranges them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from amdaie_flow.codegen.llvm import movement
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS
from amdaie_flow.codegen.llvm.op_table import least_alignment
from amdaie_flow.codegen.llvm.types import (
    I32,
    I64,
    Value,
    bits_of,
    element_of,
    type_named,
    vector_of_bits,
)

LEAST_BITS = 128
"""No load or store is shorter. Only a shuffle can join or split at this size."""


@dataclass(frozen=True)
class Packed:
    """`values` have one size, and hold `bits` bits. A lone value may be longer than that.

    The values stay as they were made, and each user cuts them to the size that it needs.
    """

    builder: Builder
    values: tuple[Value, ...]
    bits: int

    @staticmethod
    def load(builder: Builder, address: Address, bits: int) -> "Packed":
        size = min(bits, VECTOR_BITS)
        type = vector_of_bits(size, I32)
        values = (builder.load(type, address + start // 8) for start in range(0, bits, size))
        return Packed(builder, tuple(values), bits)

    def store(self, address: Address) -> None:
        size = min(self.bits, VECTOR_BITS)
        for index, value in enumerate(self.cut(size)):
            self.builder.store(value, address + index * size // 8)

    def store_first(self, address: Address, count: int, item_bits: int) -> None:
        """Store `count` items, and touch no byte past them."""
        bits = count * item_bits
        is_aligned = address.alignment >= least_alignment(bits // 8)
        if bits >= LEAST_BITS and bits.bit_count() == 1 and is_aligned:
            replace(self, bits=bits).store(address)
            return
        type = vector_of_bits(VECTOR_BITS, type_named(f"i{item_bits}"))
        registers = [self.builder.bitcast(each, type) for each in self.cut(VECTOR_BITS)]
        for index in range(count):
            register, lane = divmod(index, type.count)
            item = self.builder.extract(registers[register], lane)
            self.builder.store(item, address + index * item_bits // 8)

    def cut(self, size: int) -> list[Value]:
        """Return vectors of `size` bits. What lies past the end of the run is undefined."""
        builder, held = self.builder, bits_of(self.values[0].type)
        if held == size:
            return list(self.values)
        element = element_of(self.values[0].type)
        element = I32 if element == I64 else element
        values = [builder.bitcast(each, vector_of_bits(held, element)) for each in self.values]
        if held < size:
            groups = (values[at : at + size // held] for at in range(0, len(values), size // held))
            return [movement.widen(builder, movement.join(builder, each), size) for each in groups]
        if size == LEAST_BITS and builder.target.isa == "aie2":
            return [builder.intrinsic("extract.I128.I512", *self.cut(VECTOR_BITS))]
        parts = [part for value in values for part in movement.split(builder, value, size)]
        return parts[: -(-self.bits // size)]

    def interleave(self, other: "Packed", item_bits: int) -> "Packed":
        """Return an item of this run, then one of the other, and so on."""
        if item_bits == self.bits > LEAST_BITS:
            size = min(self.bits, VECTOR_BITS)
            return Packed(self.builder, (*self.cut(size), *other.cut(size)), 2 * self.bits)
        values = [
            value
            for pair in zip(self.cut(VECTOR_BITS), other.cut(VECTOR_BITS), strict=True)
            for value in movement.transpose(
                self.builder, pair, item_bits, 2, VECTOR_BITS // item_bits
            )
        ]
        return Packed(
            self.builder, tuple(values[: -(-2 * self.bits // VECTOR_BITS)]), 2 * self.bits
        )

    def deinterleave(self, item_bits: int) -> tuple["Packed", "Packed"]:
        """Return the even items and the odd items."""
        if item_bits == self.bits // 2 > LEAST_BITS:
            values = self.cut(min(item_bits, VECTOR_BITS))
            even, odd = values[: len(values) // 2], values[len(values) // 2 :]
        else:
            whole = self.cut(VECTOR_BITS)
            pairs = zip(whole[::2], whole[1::2] or whole, strict=True)
            rows = VECTOR_BITS // item_bits
            halves = [movement.transpose(self.builder, pair, item_bits, rows, 2) for pair in pairs]
            even, odd = [half[0] for half in halves], [half[1] for half in halves]
        half_bits = self.bits // 2
        return (
            Packed(self.builder, tuple(even), half_bits),
            Packed(self.builder, tuple(odd), half_bits),
        )


def weave(runs: Sequence[Packed], item_bits: int) -> Packed:
    """Return an item of each run in turn. With items as long as the runs, this joins them."""
    if len(runs) == 1:
        return runs[0]
    middle = len(runs) // 2
    low, high = weave(runs[:middle], item_bits), weave(runs[middle:], item_bits)
    return low.interleave(high, middle * item_bits)


def unweave(run: Packed, count: int, item_bits: int) -> list[Packed]:
    """Return the `count` runs that `weave` would make `run` of."""
    if count == 1:
        return [run]
    halves = run.deinterleave(count // 2 * item_bits)
    return [part for half in halves for part in unweave(half, count // 2, item_bits)]
