"""Fills and copies whole memrefs, a vector at a time where their layout allows."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from amdaie_flow.codegen.elementwise.vector_math.packed import LEAST_BITS, Packed
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.loops import counted_loop
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS, splat
from amdaie_flow.codegen.llvm.op_table import least_alignment
from amdaie_flow.codegen.llvm.types import (
    I32,
    Type,
    Value,
    bits_of,
    bytes_of,
    is_vector,
    vector_of_bits,
)
from amdaie_flow.codegen.lowering.scope import MemRef, UnsupportedError
from amdaie_passes.integers import largest_divisor

_MOST_UNROLLED = 8


def fill(builder: Builder, view: MemRef, scalar: Value) -> None:
    if scalar.type != view.element:
        raise UnsupportedError("the value of a fill must have the memref's element type")
    if view.size_bytes == 0:
        return
    type = _access_type([view])
    value = scalar
    if is_vector(type):
        lanes = Packed(builder, (splat(builder, scalar),), VECTOR_BITS)
        value = builder.bitcast(lanes.cut(bits_of(type))[0], type)
    with _each_access(builder, [view], bytes_of(type)) as (address,):
        builder.store(value, address)


def copy(builder: Builder, source: MemRef, destination: MemRef) -> None:
    if (source.element, source.sizes) != (destination.element, destination.sizes):
        raise UnsupportedError("the two sides of a copy must have the same shape and element type")
    if source.size_bytes == 0:
        return
    type = _access_type([source, destination])
    if not is_vector(type) and _allows([source, destination], I32):
        type = I32
    size, (_, run) = bytes_of(type), _runs([source, destination])
    # A trip of one vector would wait for its register, which a load holds for seven cycles.
    count = largest_divisor(run // size, _MOST_UNROLLED) if is_vector(type) else 1
    with _each_access(builder, [source, destination], count * size) as (read, write):
        for offset in range(0, count * size, size):
            builder.store(builder.load(type, read + offset), write + offset)


def _runs(views: Sequence[MemRef]) -> tuple[int, int]:
    """Merge the contiguous axes. Return how many others are left, and the run's bytes."""
    sizes, outer, run = views[0].sizes, len(views[0].sizes), 1
    while outer and (sizes[outer - 1] == 1 or all(v.strides[outer - 1] == run for v in views)):
        outer -= 1
        run *= sizes[outer]
    return outer, run * bytes_of(views[0].element)


def _access_type(views: Sequence[MemRef]) -> Type:
    vectors = [vector_of_bits(bits, views[0].element) for bits in (VECTOR_BITS, VECTOR_BITS // 2)]
    vectors.append(vector_of_bits(LEAST_BITS, I32))
    return next((type for type in vectors if _allows(views, type)), views[0].element)


def _allows(views: Sequence[MemRef], type: Type) -> bool:
    """Tell whether the views are made of whole, aligned values of `type`."""
    size, (outer, run) = bytes_of(views[0].element), _runs(views)
    strides = (stride * size for view in views for stride in view.strides[:outer])
    alignment = math.gcd(*(view.address.alignment for view in views), *strides)
    return run % bytes_of(type) == 0 and alignment >= least_alignment(bytes_of(type))


@contextmanager
def _each_access(builder: Builder, views: Sequence[MemRef], size: int) -> Iterator[list[Address]]:
    outer, run = _runs(views)
    addresses = [view.address for view in views]
    with ExitStack() as loops:
        for axis in range(outer):
            loop = loops.enter_context(counted_loop(builder, views[0].sizes[axis]))
            strides = (view.strides[axis] * bytes_of(view.element) for view in views)
            addresses = [*map(loop.walk, addresses, strides)]
        loop = loops.enter_context(counted_loop(builder, run // size))
        yield [loop.walk(address, size) for address in addresses]
