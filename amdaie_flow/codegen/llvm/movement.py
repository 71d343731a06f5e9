"""Moves data between vectors. aie2 does it with intrinsics, aie2p with generic shuffles.

Results keep the element type of their operands. On aie2, i64 lanes mean an accumulator.
"""

from collections.abc import Sequence

from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.op_table import NotInTableError
from amdaie_flow.codegen.llvm.types import (
    I32,
    I64,
    Value,
    bits_of,
    element_of,
    lanes_of,
    poison,
    type_named,
    vector_of_bits,
)

VECTOR_BITS = 512

# vshuffle's modes, by the matrix that each transposes: (item bits, rows, columns). A matrix of
# 1024 bits takes two: this one for the low half of the result, and the next for the high half.
# fmt: off
_AIE2_MODES = {
    (8, 64, 2): 0, (16, 32, 2): 2, (32, 16, 2): 4, (64, 8, 2): 6, (128, 4, 2): 8, (256, 2, 2): 10,
    (128, 2, 4): 12, (64, 2, 8): 14, (32, 2, 16): 16, (16, 2, 32): 18, (8, 2, 64): 20,
    (16, 16, 4): 24, (16, 4, 16): 26, (16, 8, 4): 28, (16, 4, 8): 29, (32, 8, 4): 30,
    (32, 4, 8): 32, (32, 4, 4): 34, (8, 8, 8): 35, (8, 16, 4): 36, (8, 4, 16): 37, (16, 4, 4): 39,
    (16, 4, 2): 40, (16, 2, 4): 41, (16, 8, 2): 42, (16, 2, 8): 43, (16, 16, 2): 44,
    (16, 2, 16): 45, (8, 8, 4): 46, (8, 4, 8): 47,
}
_MODES = {
    "aie2": _AIE2_MODES,
    "aie2p": _AIE2_MODES | {
        (32, 8, 2): 48, (32, 2, 8): 49, (64, 4, 2): 50, (64, 2, 4): 51, (16, 8, 8): 52,
    },
}
# fmt: on


def split(builder: Builder, value: Value, bits: int) -> list[Value]:
    """Return the parts of `bits` each, lowest first. It costs nothing."""
    whole = bits_of(value.type)
    if whole == bits:
        return [value]
    if _has_generic_shuffles(builder):
        lanes = bits // bits_of(element_of(value.type))
        starts = range(0, lanes_of(value.type), lanes)
        return [builder.shuffle(value, None, range(start, start + lanes)) for start in starts]
    name = _aie2_name("ext", value, whole // 2, whole)
    halves = (_like(builder, builder.intrinsic(name, value, index), value) for index in (0, 1))
    return [part for half in halves for part in split(builder, half, bits)]


def join(builder: Builder, parts: Sequence[Value]) -> Value:
    """Undo `split`."""
    if len(parts) == 1:
        return parts[0]
    middle = len(parts) // 2
    low, high = join(builder, parts[:middle]), join(builder, parts[middle:])
    if _has_generic_shuffles(builder):
        return builder.shuffle(low, high, range(2 * lanes_of(low.type)))
    name = _aie2_name("concat", low, 2 * bits_of(low.type), bits_of(low.type))
    return _like(builder, builder.intrinsic(name, low, high), low)


def widen(builder: Builder, value: Value, bits: int = VECTOR_BITS) -> Value:
    """Return a longer vector that starts with `value`. The rest is undefined."""
    short = bits_of(value.type)
    if short == bits:
        return value
    if _has_generic_shuffles(builder):
        lanes = lanes_of(value.type)
        return builder.shuffle(value, None, [*range(lanes), *[None] * (bits // short - 1) * lanes])
    position = [] if short == 128 else [0]
    return _like(builder, builder.intrinsic(f"set.I{bits}.I{short}", value, *position), value)


def splat(builder: Builder, scalar: Value) -> Value:
    """Return a whole vector of a scalar known only at run time.

    For others, see `types.constant`.
    """
    type = vector_of_bits(VECTOR_BITS, scalar.type)
    if _has_generic_shuffles(builder):
        return builder.shuffle(builder.insert(poison(type), scalar, 0), None, [0] * lanes_of(type))
    bits = bits_of(scalar.type)
    word = builder.cast("zext", builder.bitcast(scalar, type_named(f"i{bits}")), I32)
    return builder.bitcast(builder.intrinsic(f"vbroadcast{bits}.I512", word), type)


def transpose(
    builder: Builder, vectors: Sequence[Value], item_bits: int, rows: int, columns: int
) -> list[Value]:
    """Transpose the row-major matrix that two whole vectors hold, or each matrix in one."""
    mode = _MODES[builder.target.isa].get((item_bits, rows, columns))
    if mode is None or len(vectors) != -(-item_bits * rows * columns // VECTOR_BITS):
        raise NotInTableError(f"vshuffle cannot transpose {rows}x{columns} of {item_bits} bits")
    first, second = (*vectors, poison(vectors[0].type))[:2]
    return [
        _like(builder, builder.intrinsic("vshuffle", first, second, mode + half), first)
        for half in range(len(vectors))
    ]


def unpack_nibbles(builder: Builder, packed: Value) -> Value:
    """Give each of 64 nibbles a byte, the low one first."""
    name = "unpack.I512.I8.I4" if _has_generic_shuffles(builder) else "unpack.I8.I4"
    return builder.intrinsic(name, packed, 0)


def _has_generic_shuffles(builder: Builder) -> bool:
    return builder.target.isa == "aie2p"


def _aie2_name(verb: str, operand: Value, result_bits: int, operand_bits: int) -> str:
    if element_of(operand.type) == I64:
        return f"{verb}.{result_bits}.{operand_bits}.acc"
    return f"{verb}.I{result_bits}.I{operand_bits}"


def _like(builder: Builder, value: Value, model: Value) -> Value:
    return builder.bitcast(value, vector_of_bits(bits_of(value.type), element_of(model.type)))
