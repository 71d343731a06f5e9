"""Reads a quantised cache's codes, as a mask of lanes for each of their bits.

A patch is 32 codes from each of four rows. It fills four vectors, each with eight columns of all
four rows, which is how a strip of bf16 lies in memory.
"""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes, Mask
from amdaie_flow.codegen.elementwise.vector_math.packed import Packed, weave
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS, split, transpose, unpack_nibbles
from amdaie_flow.codegen.llvm.types import I32, Value, poison, vector_of_bits

PATCH_ROWS, PATCH_COLUMNS = 4, 32

Bits: TypeAlias = list[Mask]
"""The codes in one vector have a mask for each bit, lowest first."""

_HALF_BITS = VECTOR_BITS // 2


def four_bit_patch(lanes: Lanes, rows: Sequence[Address]) -> Iterator[Bits]:
    builder = lanes.builder
    words = weave([Packed.load(builder, row, 4 * PATCH_COLUMNS) for row in rows], 32)
    for half in words.cut(_HALF_BITS):
        for codes in _nibbles(builder, half):
            yield _low_bits(lanes, codes, 4)


def three_bit_patch(
    lanes: Lanes, lows: Sequence[Address], highs: Sequence[Address]
) -> Iterator[Bits]:
    """A row is aligned only to 8 bytes, so its words come through scalar registers."""
    builder = lanes.builder
    low_words = _gathered(builder, [row + offset for offset in (0, 4) for row in lows])
    (in_strips,) = transpose(builder, [low_words], 16, PATCH_ROWS, 2)
    # A strip's byte from each of the rows makes one word, which is a mask as it stands.
    (high_words,) = transpose(builder, [_gathered(builder, highs)], 8, 16, 4)
    vectors = (
        codes
        for pairs in _nibbles(builder, split(builder, in_strips, _HALF_BITS)[0])
        for codes in _apart(lanes, pairs)
    )
    for strip, codes in enumerate(vectors):
        high = Mask(lanes, (builder.extract(high_words, 4 * strip),))
        yield [*_low_bits(lanes, codes, 2), high]


def _gathered(builder: Builder, addresses: Sequence[Address]) -> Value:
    words = poison(vector_of_bits(VECTOR_BITS, I32))
    for lane, address in enumerate(addresses):
        words = builder.insert(words, builder.load(I32, address), lane)
    return words


def _nibbles(builder: Builder, packed: Value) -> list[Value]:
    """Put each of 64 nibbles in a byte of its own, 32 to a value."""
    return Packed(builder, (unpack_nibbles(builder, packed),), VECTOR_BITS).cut(_HALF_BITS)


def _apart(lanes: Lanes, pairs: Value) -> list[Value]:
    """Turn bytes with two codes of two bits into bytes that have one in their lowest bits."""
    plain, raised = _shifted(lanes, pairs, 6, [6, 0])
    return (plain | raised).cut(_HALF_BITS)


def _low_bits(lanes: Lanes, codes: Value, count: int) -> Bits:
    """Each goes to the sign in the store slot, since the selects keep the move slot busy."""
    return [each.less(0, signed=True) for each in _shifted(lanes, codes, 15, range(count))]


def _shifted(lanes: Lanes, bytes_: Value, left: int, rights: Sequence[int]) -> list[Ints]:
    """Widen the bytes to 16-bit lanes, and shift them left and then right by each amount."""
    builder = lanes.builder
    wide = builder.intrinsic("acc32.v32.I256.ups", bytes_, left, 0)
    narrow = (builder.intrinsic("I512.v32.acc32.srs", wide, right, 1) for right in rights)
    return [Ints.of(lanes, 16, [each]) for each in narrow]
