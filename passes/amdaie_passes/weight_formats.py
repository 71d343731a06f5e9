"""Packed weights lie in DDR and in the cores in one of these formats.

A packed matrix has a row of bytes for each few outputs. A row is a run of *blocks* along K, and a
block holds all that its weights need. So any tile of whole blocks can be sent as it is, and the
format does not depend on a kernel's plan.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar

SLAB_DEPTH, SLAB_COLUMNS = 32, 16
SLAB_BYTES = SLAB_DEPTH * SLAB_COLUMNS // 2
HEADER_BYTES = 2 * SLAB_COLUMNS
PARTIAL_BYTES = 2 * 4 * SLAB_COLUMNS
"""`amdaie.codes.dot` leaves two vectors of f32 for each slab."""


class Offset(IntEnum):
    NONE = 0
    ZERO_POINT = 1
    """A weight is (code - offset) * scale."""
    MINIMUM = 2
    """A weight is code * scale + offset."""


@dataclass(frozen=True)
class CodeFormat:
    """A block is some *slabs*, then a bf16 scale for each output, and then perhaps a bf16 offset.

    A slab is a row-major 32 x 16 matrix of nibbles, K by N, with the low nibble of a byte first.
    Codes of 8 bits take two: one for their low nibbles, and the next for their high ones.
    """

    bits: int
    depth: int
    """A block reaches this far along K."""
    is_signed: bool
    """Half the range is then added to each code, so all that is stored is unsigned."""
    offset: Offset

    columns: ClassVar[int] = SLAB_COLUMNS

    @property
    def planes(self) -> int:
        return self.bits // 4

    @property
    def slabs(self) -> int:
        return self.planes * self.depth // SLAB_DEPTH

    @property
    def bias(self) -> int:
        """Each stored code is this much more than its value."""
        return self.is_signed << self.bits - 1

    @property
    def block_bytes(self) -> int:
        return self.slabs * SLAB_BYTES + HEADER_BYTES * (1 + (self.offset != Offset.NONE))


@dataclass(frozen=True)
class BlockFloatFormat:
    """A block is four 8 x 8 matrices of bfp16 mantissas, N by K, and then their 32 exponents."""

    depth: ClassVar[int] = 32
    columns: ClassVar[int] = 8
    mantissa_bytes: ClassVar[int] = depth * columns
    block_bytes: ClassVar[int] = mantissa_bytes * 9 // 8


WeightFormat = CodeFormat | BlockFloatFormat
