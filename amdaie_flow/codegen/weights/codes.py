"""Turns a block's nibbles into bf16 values, with no arithmetic.

A nibble under the byte 0x43 is the bf16 128 + nibble. Under 0x45 it is 16 times that, which suits
the high nibble of a byte. So a code's *raised* value is the sum of its planes, and callers take
the excess off again, in f32.
"""

from amdaie_flow.codegen.elementwise.vector_math.floats import Floats
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes
from amdaie_flow.codegen.elementwise.vector_math.packed import Packed
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS, splat, transpose, unpack_nibbles
from amdaie_flow.codegen.llvm.types import (
    I8,
    I32,
    Type,
    Value,
    constant,
    known_integer,
    vector,
    vector_of_bits,
)
from amdaie_passes.weight_formats import HEADER_BYTES, SLAB_BYTES, SLAB_COLUMNS, CodeFormat

ROWS_PER_LOAD = 4
LOAD_BYTES = ROWS_PER_LOAD * SLAB_COLUMNS // 2

_HIGH_BYTES = (0x43434343, 0x45454545)
_EXCESSES = (128, 2048)


def load_nibbles(builder: Builder, address: Address) -> Value:
    """Return four rows of a slab, with a byte for each nibble."""
    return unpack_nibbles(builder, builder.load(vector(LOAD_BYTES, I8), address))


def high_bytes(builder: Builder, plane: Value, lane: Type = I32) -> Value:
    if (known := known_integer(plane)) is not None:
        return constant(vector_of_bits(VECTOR_BITS, I32), _HIGH_BYTES[known])
    word = builder.select(builder.compare("eq", plane, 0), *_HIGH_BYTES)
    return splat(builder, builder.cast("trunc", word, lane))


def raised(builder: Builder, nibbles: Value, high_bytes: Value) -> list[Value]:
    """Return two vectors of bf16."""
    return transpose(builder, [nibbles, high_bytes], 8, 2, VECTOR_BITS // 8)


def excess(format: CodeFormat) -> int:
    """A raised code is this much more than its value. It is a bf16."""
    return sum(_EXCESSES[: format.planes]) + format.bias


def header(builder: Builder, format: CodeFormat, block: Address, number: int) -> Floats:
    """Return a block's scales, or with `number` 1 its offsets."""
    start = block + format.slabs * SLAB_BYTES + number * HEADER_BYTES
    lanes = Lanes(builder, SLAB_COLUMNS)
    return Floats(Ints(lanes, 16, Packed.load(builder, start, 8 * HEADER_BYTES)))
