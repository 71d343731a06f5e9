"""Scalar and vector types."""

import re
from functools import cache
from typing import NamedTuple

from amdaie_passes.errors import Error

_NAMED_BITS = {"bfloat": 16, "float": 32, "double": 64, "ptr": 32}


class Type(NamedTuple):
    lanes: int
    """1 for a scalar."""
    element: str

    @property
    def lane_bits(self) -> int:
        return _NAMED_BITS.get(self.element) or int(self.element[1:])

    @property
    def bits(self) -> int:
        return self.lanes * self.lane_bits

    def __str__(self) -> str:
        return self.element if self.lanes == 1 else f"<{self.lanes} x {self.element}>"


@cache
def type_of(text: str) -> Type:
    match = re.fullmatch(r"(?:<(\d+) x )?(i\d+|bfloat|float|double|ptr)>?", text)
    if not match:
        raise Error(f"the type {text} is not supported here")
    return Type(int(match[1] or 1), match[2])


def size_of(text: str) -> int:
    """In bytes, in a core's memory."""
    if array := re.fullmatch(r"\[(\d+) x (.*)\]", text):
        return int(array[1]) * size_of(array[2])
    return 1 << ((type_of(text).bits - 1) // 8).bit_length()


def bits_of(text: str) -> int:
    """Counts the bits of a value in registers, which may be a struct."""
    return sum(type_of(member).bits for member in text.strip("{ }").split(", "))


def on_host(text: str) -> str:
    """Pointers stay core addresses, and bfloats become bits, which the host never rounds."""
    return re.sub(r"(?<![\w.%@])(?:ptr|bfloat|0xR)", lambda match: _ON_HOST[match[0]], text)


_ON_HOST = {"ptr": "i32", "bfloat": "i16", "0xR": "u0x"}
