"""Moves a block of C between memory and an accumulator, which may be wider than C's type."""

from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.movement import join, split
from amdaie_flow.codegen.llvm.types import (
    BF16,
    F32,
    I32,
    I64,
    Type,
    Value,
    bits_of,
    bytes_of,
    vector,
    vector_of_bits,
)

_LANE_BITS = 32
_LANES_PER_CONVERSION = 32


def load_accumulator(builder: Builder, address: Address, element: Type, lanes: int) -> Value:
    if bits_of(element) == _LANE_BITS:
        return builder.load(_register_type(builder, element, lanes), address)
    part = vector(min(lanes, _LANES_PER_CONVERSION), element)
    starts = range(0, lanes * bytes_of(element), bytes_of(part))
    parts = (builder.load(part, address + start) for start in starts)
    if element == BF16:
        name = f"v{part.count}bf16.to.v{part.count}accfloat"
        return join(builder, [builder.intrinsic(name, each) for each in parts])
    name = f"acc32.v32.I{bits_of(part)}.ups"
    return join(builder, [builder.intrinsic(name, each, 0, 1) for each in parts])


def store_accumulator(builder: Builder, acc: Value, address: Address, element: Type) -> None:
    """Floats round to nearest and integers wrap, by the modes that a program sets at entry."""
    lanes = bits_of(acc.type) // _LANE_BITS
    acc = builder.bitcast(acc, _register_type(builder, element, lanes))
    if bits_of(element) == _LANE_BITS:
        builder.store(acc, address)
        return
    part = vector(min(lanes, _LANES_PER_CONVERSION), element)
    for index, wide in enumerate(split(builder, acc, part.count * _LANE_BITS)):
        if element == BF16:
            narrow = builder.intrinsic(f"v{part.count}accfloat.to.v{part.count}bf16", wide)
        else:
            narrow = builder.intrinsic(f"I{bits_of(part)}.v32.acc32.srs", wide, 0, 1)
        builder.store(narrow, address + index * bytes_of(part))


def _register_type(builder: Builder, element: Type, lanes: int) -> Type:
    """aie2 tells accumulators from other vectors by their i64 lanes."""
    if builder.target.isa == "aie2":
        return vector_of_bits(lanes * _LANE_BITS, I64)
    return vector(lanes, F32 if element in (BF16, F32) else I32)
