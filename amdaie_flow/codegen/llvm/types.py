"""Defines the types and constants of core IR. `llvmlite.ir` has all of them but bfloat."""

import re
from functools import cache
from typing import TypeAlias

import numpy as np
from llvmlite import ir

Type: TypeAlias = ir.Type
Value: TypeAlias = ir.Value


def nearest_bf16(value: float) -> float:
    return float(np.uint32(_bf16_bits(value) << 16).view(np.float32))


def _bf16_bits(value: float) -> int:
    """Ties go to even. ml_dtypes would do this, but takes as long to load as a small compile."""
    with np.errstate(over="ignore"):
        bits = int(np.float32(value).view(np.uint32))
    return bits >> 16 | 0x40 if np.isnan(value) else (bits + 0x7FFF + (bits >> 16 & 1)) >> 16


class _BFloatType(ir.Type):  # type: ignore[misc]
    null = "0xR0000"

    def _to_string(self) -> str:
        return "bfloat"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _BFloatType)

    def __hash__(self) -> int:
        return hash(_BFloatType)

    def format_constant(self, value: float) -> str:
        return f"0xR{_bf16_bits(value):04X}"


class Literal(ir.Constant):  # type: ignore[misc]
    """This constant is one word, such as `poison`, which llvmlite would spell lane by lane."""

    def __init__(self, type: Type, word: str) -> None:
        self.type, self.word = type, word
        self.constant = 0  # llvmlite checks the range of every lane of a shuffle's mask.

    def _get_reference(self) -> str:
        return self.word


I1, I8, I16, I32, I64 = (ir.IntType(width) for width in (1, 8, 16, 32, 64))
BF16 = _BFloatType()
F32 = ir.FloatType()
POINTER = ir.PointerType()
VOID = ir.VoidType()

_NAMED = {str(type): type for type in (I1, I8, I16, I32, I64, POINTER, VOID)}
_NAMED |= {"bf16": BF16, "f32": F32}


@cache
def vector(lanes: int, element: Type) -> Type:
    return ir.VectorType(element, lanes)


def type_named(name: str) -> Type:
    """Return the type written as in MLIR: `i32`, `bf16`, `16xf32`."""
    if match := re.fullmatch(r"(\d+)x(\w+)", name):
        return vector(int(match[1]), _NAMED[match[2]])
    return _NAMED[name]


def is_vector(type: Type) -> bool:
    return isinstance(type, ir.VectorType)


def lanes_of(type: Type) -> int:
    return int(type.count) if is_vector(type) else 1


def element_of(type: Type) -> Type:
    return type.element if is_vector(type) else type


def bits_of(type: Type) -> int:
    """Count the bits of a whole value. A pointer has 20 bits but takes 32."""
    if is_vector(type):
        return lanes_of(type) * bits_of(type.element)
    if isinstance(type, ir.IntType):
        return int(type.width)
    return 16 if type == BF16 else 32


def bytes_of(type: Type) -> int:
    return -(-bits_of(type) // 8)


def vector_of_bits(bits: int, element: Type) -> Type:
    return vector(bits // bits_of(element), element)


def constant(type: Type, value: float) -> Value:
    """Return a scalar, or a vector with `value` in every lane. Integers wrap."""
    if is_vector(type):
        if value == 0 and not np.signbit(value):
            return Literal(type, "zeroinitializer")
        return ir.Constant(type, [constant(type.element, value)] * type.count)
    if type == I1:
        return ir.Constant(type, bool(int(value) & 1))
    if isinstance(type, ir.IntType):
        half = 1 << type.width - 1
        value = (int(value) + half) % (2 * half) - half
    return ir.Constant(type, value)


def poison(type: Type) -> Value:
    return Literal(type, "poison")


def known_integer(value: Value) -> int | None:
    """Return the value of a scalar integer constant."""
    is_known = isinstance(value, ir.Constant) and isinstance(value.constant, int)
    return int(value.constant) if is_known else None
