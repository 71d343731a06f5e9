"""Reads a quantised cache's codes, as the offsets of their entries in a codebook's table.

A patch is some codes from each of four rows. It fills vectors with a *run* of columns from each row
in turn, which is how a strip of bf16 lies in memory. Runs of 3-bit codes have eight columns.
"""

from collections.abc import Iterator, Sequence

from amdaie_flow.codegen.attention.codebook import entry_shift
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes, Mask
from amdaie_flow.codegen.elementwise.vector_math.packed import Packed, weave
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS, split, transpose, unpack_nibbles
from amdaie_flow.codegen.llvm.types import I16, I32, Type, Value, poison, vector_of_bits

PATCH_ROWS = 4
PATCH_COLUMNS = {4: 32, 3: 16}
"""For codes of these bits, a wider patch would make a trip too long for Peano to pipeline."""

_HALF_BITS = VECTOR_BITS // 2


def four_bit_patch(lanes: Lanes, run: int, rows: Sequence[Address]) -> Iterator[Ints]:
    builder, shift = lanes.builder, entry_shift(lanes.builder)
    words = weave([Packed.load(builder, row, 4 * PATCH_COLUMNS[4]) for row in rows], 4 * run)
    for half in words.cut(_HALF_BITS):
        for codes in _nibbles(builder, half):
            yield Ints.of(lanes, 32, [builder.intrinsic("acc32.v32.I256.ups", codes, shift, 0)])


def three_bit_patch(
    lanes: Lanes, lows: Sequence[Address], highs: Sequence[Address]
) -> Iterator[Ints]:
    """A row is aligned only to 8 bytes, so its words come through scalar registers."""
    builder, shift = lanes.builder, entry_shift(lanes.builder)
    low_words = _vector_of(builder, I32, lows)
    (in_strips,) = transpose(builder, [low_words], 16, PATCH_ROWS, 2)
    # A strip's byte from each of the rows makes one word, which is a mask as it stands.
    (high_words,) = transpose(builder, [_vector_of(builder, I16, highs)], 8, 16, 4)
    pairs, _ = _nibbles(builder, split(builder, in_strips, _HALF_BITS)[0])
    for strip, codes in enumerate(_apart(lanes, pairs)):
        high = Mask(lanes, (builder.extract(high_words, 4 * strip),))
        low = _shifted(lanes, codes, 0, [0])[0] & 3
        (whole,) = low.where(high, low | 4).cut()
        yield Ints.of(lanes, 32, [builder.intrinsic("acc32.v32.I512.ups", whole, shift, 0)])


def _vector_of(builder: Builder, item: Type, addresses: Sequence[Address]) -> Value:
    words = poison(vector_of_bits(VECTOR_BITS, I32))
    for lane, address in enumerate(addresses):
        words = builder.insert(words, builder.cast("zext", builder.load(item, address), I32), lane)
    return words


def _nibbles(builder: Builder, packed: Value) -> list[Value]:
    """Put each of 64 nibbles in a byte of its own, 32 to a value."""
    return Packed(builder, (unpack_nibbles(builder, packed),), VECTOR_BITS).cut(_HALF_BITS)


def _apart(lanes: Lanes, pairs: Value) -> list[Value]:
    """Turn bytes with two codes of two bits into bytes that have one in their lowest bits."""
    plain, raised = _shifted(lanes, pairs, 6, [6, 0])
    return (plain | raised).cut(_HALF_BITS)


def _shifted(lanes: Lanes, bytes_: Value, left: int, rights: Sequence[int]) -> list[Ints]:
    """Widen the bytes to 16-bit lanes, and shift them left and then right by each amount."""
    builder = lanes.builder
    wide = builder.intrinsic("acc32.v32.I256.ups", bytes_, left, 0)
    narrow = (builder.intrinsic("I512.v32.acc32.srs", wide, right, 1) for right in rights)
    return [Ints.of(lanes, 16, [each]) for each in narrow]
