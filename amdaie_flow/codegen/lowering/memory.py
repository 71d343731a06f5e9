"""Lowers views of memrefs, and loads and stores of scalars and vectors."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from xdsl.dialects import memref, vector
from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, IntegerType, MemRefType
from xdsl.ir import Operation, SSAValue

from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS, splat
from amdaie_flow.codegen.llvm.types import (
    I32,
    Value,
    bits_of,
    bytes_of,
    constant,
    is_vector,
    known_integer,
)
from amdaie_flow.codegen.lowering.scope import Lowering, MemRef, Scope, UnsupportedError, llvm_type


def element_address(builder: Builder, view: MemRef, indices: Sequence[Value]) -> Address:
    address = view.address
    for index, size, stride in zip(indices, view.sizes, view.strides, strict=True):
        if (known := known_integer(index)) is not None and not 0 <= known < size:
            raise UnsupportedError(f"index {known} is outside a dimension of size {size}")
        address = builder.indexed(address, index, stride * bytes_of(view.element))
    return address


def _address(scope: Scope, view: SSAValue, indices: Sequence[SSAValue]) -> Address:
    return element_address(scope.builder, scope.memref(view), [*map(scope.value, indices)])


def _mixed(
    scope: Scope, static: DenseArrayBase[IntegerType], dynamic: Sequence[SSAValue]
) -> Iterator[Value]:
    rest = iter(dynamic)
    for item in static.get_values():
        yield scope.value(next(rest)) if item == DYNAMIC_INDEX else constant(I32, item)


def _view_as(op: Operation, source: MemRef, address: Address, origin: Address | None) -> MemRef:
    return replace(MemRef.of_type(op.results[0].type, address, source.storage), origin=origin)


def _alloca(scope: Scope, op: memref.AllocaOp) -> list[MemRef]:
    layout = MemRef.of_type(op.memref.type, Address(None, 1), frozenset({op}))
    if not layout.is_contiguous or layout.origin != layout.address:
        raise UnsupportedError("a memref on the stack must be contiguous")
    widest = scope.builder.target.vector_alignment
    alignment = widest if layout.size_bytes >= 16 else 4
    return [layout.at(scope.builder.on_stack(layout.size_bytes, alignment))]


def _load(scope: Scope, op: memref.LoadOp) -> list[Value]:
    # The instruction stream writes run-time parameters into buffers, unseen by the compiler.
    view = scope.memref(op.memref)
    is_private = all(isinstance(each, memref.AllocaOp) for each in view.storage)
    address = _address(scope, op.memref, op.indices)
    return [scope.builder.load(view.element, address, volatile=not is_private)]


def _store(scope: Scope, op: memref.StoreOp) -> None:
    scope.builder.store(scope.value(op.value), _address(scope, op.memref, op.indices))


def _check_extent(source: MemRef, address: Address, size: int) -> None:
    """Where the place of `size` bytes at `address` is known, they must lie in `source`."""
    start = address.displacement - source.address.displacement
    if address.base is source.address.base and not 0 <= start <= source.extent_bytes - size:
        raise UnsupportedError(f"this reaches past the end of its {source.extent_bytes} bytes")


def _vector_address(
    scope: Scope, value: SSAValue, view: SSAValue, indices: Sequence[SSAValue]
) -> Address:
    if scope.memref(view).strides[-1:] != (1,):
        raise UnsupportedError("a vector's elements must be next to each other in memory")
    address = _address(scope, view, indices)
    _check_extent(scope.memref(view), address, bytes_of(llvm_type(value.type)))
    return address


def _vector_load(scope: Scope, op: vector.LoadOp) -> list[Value]:
    address = _vector_address(scope, op.result, op.base, op.indices)
    return [scope.builder.load(llvm_type(op.result.type), address)]


def _vector_store(scope: Scope, op: vector.StoreOp) -> None:
    scope.builder.store(
        scope.value(op.vector), _vector_address(scope, op.vector, op.base, op.indices)
    )


def _broadcast(scope: Scope, op: vector.BroadcastOp) -> list[Value]:
    scalar = scope.value(op.source)
    if is_vector(scalar.type) or bits_of(llvm_type(op.vector.type)) != VECTOR_BITS:
        raise UnsupportedError(f"a core broadcasts only a scalar, to {VECTOR_BITS} bits")
    return [splat(scope.builder, scalar)]


def _subview(scope: Scope, op: memref.SubviewOp) -> list[MemRef]:
    source = scope.memref(op.source)
    offsets = [*_mixed(scope, op.static_offsets, op.offsets)]
    view = _view_as(op, source, element_address(scope.builder, source, offsets), source.origin)
    _check_extent(source, view.address, view.extent_bytes)
    return [view]


def _reinterpret(scope: Scope, op: memref.ReinterpretCastOp) -> list[MemRef]:
    source = scope.memref(op.source)
    if source.origin is None:
        raise UnsupportedError("the offset of the source is not known here; use memref.subview")
    (offset,) = _mixed(scope, op.static_offsets, op.offsets)
    address = scope.builder.indexed(source.origin, offset, bytes_of(source.element))
    view = _view_as(op, source, address, source.origin)
    if op.source.owner in source.storage:  # A part of a buffer may be cast to more of it.
        _check_extent(source, address, view.extent_bytes)
    return [view]


def _view(scope: Scope, op: memref.ViewOp) -> list[MemRef]:
    source, shift = scope.memref(op.source), scope.value(op.byte_shift)
    address = scope.builder.indexed(source.address, shift, 1)
    view = _view_as(op, source, address, address)
    _check_extent(source, address, view.extent_bytes)
    return [view]


def _reshape(scope: Scope, op: Operation) -> list[MemRef]:
    source = scope.memref(op.operands[0])
    return [_view_as(op, source, source.address, source.origin)]


def _cast(scope: Scope, op: Operation) -> list[MemRef]:
    """The layout stays known, even where the new type forgets it."""
    if not isinstance(op.results[0].type, MemRefType):
        raise UnsupportedError("a core has no unranked memrefs")
    return [scope.memref(op.operands[0])]


LOWERINGS: dict[type[Operation], Lowering] = {
    memref.AllocaOp: _alloca,
    memref.AllocaScopeOp: lambda scope, op: scope.lower(op.scope.block),
    memref.CastOp: _cast,
    memref.CollapseShapeOp: _reshape,
    memref.ExpandShapeOp: _reshape,
    memref.LoadOp: _load,
    memref.MemorySpaceCastOp: _cast,
    memref.ReinterpretCastOp: _reinterpret,
    memref.StoreOp: _store,
    memref.SubviewOp: _subview,
    memref.ViewOp: _view,
    vector.BroadcastOp: _broadcast,
    vector.LoadOp: _vector_load,
    vector.StoreOp: _vector_store,
}
