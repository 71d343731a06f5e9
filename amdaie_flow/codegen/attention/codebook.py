"""Looks codes up in a codebook with the cores' four-way table load, as aie_api's lookup does.

Each entry fills an aligned block of the table, so it does not matter which part a load reads.
"""

from collections.abc import Sequence

from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes, Mask
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.loops import counted_loop
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS, join, splat, split, transpose
from amdaie_flow.codegen.llvm.types import I16, I32, Value, constant

_ADDRESSES = VECTOR_BITS // 32
_SECOND_PORT = 0xCCCC
"""These lanes of a vector of addresses are read through the second port."""


def entry_shift(builder: Builder) -> int:
    """A code, shifted left by this, is the offset of its entry."""
    return builder.target.vector_alignment.bit_length() - 1


def table_bytes(builder: Builder, bits: int) -> int:
    return 1 << entry_shift(builder) + bits


class Codebook:
    """With two `tables` in different banks, each port has its own and no load stalls."""

    def __init__(
        self, builder: Builder, entries: Address, bits: int, tables: Sequence[Address]
    ) -> None:
        self._builder, lanes = builder, Lanes(builder, _ADDRESSES)
        size = 1 << entry_shift(builder)
        with counted_loop(builder, 1 << bits) as loop:
            whole = splat(builder, builder.load(I16, loop.walk(entries, 2)))
            entry, *_ = split(builder, whole, 8 * size)
            for table in tables:
                builder.store(entry, loop.walk(table, size))
        starts = [Ints.of(lanes, 32, [splat(builder, builder.address_bits(t))]) for t in tables]
        second = Mask(lanes, (constant(I32, _SECOND_PORT),), _ADDRESSES)
        self._starts = starts[0].where(second, starts[1]) if starts[1:] else starts[0]

    def at(self, offsets: Ints) -> Ints:
        """Return the entries at 32 offsets."""
        builder, starts = self._builder, self._starts
        halves = [self._gathered(Ints.of(starts.lanes, 32, [v]) + starts) for v in offsets.cut()]
        return Ints.of(offsets.lanes, 16, transpose(builder, halves, VECTOR_BITS // 2, 2, 2)[:1])

    def _gathered(self, addresses: Ints) -> Value:
        """The low half of the result has the 16 entries."""
        builder, (vector,) = self._builder, addresses.cut()
        loaded = [
            join(builder, [builder.intrinsic(f"load.4x16.{half}", eight) for half in ("lo", "hi")])
            for eight in split(builder, vector, VECTOR_BITS // 2)
        ]
        return transpose(builder, loaded, 16, _ADDRESSES, 4)[0]
