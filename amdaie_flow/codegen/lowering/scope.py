"""Tracks what each MLIR value has become in the function that is being built."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from xdsl.dialects.builtin import IndexType, MemRefType, VectorType, bf16, f32, i1, i8, i16, i32
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.traits import IsTerminator

from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.op_table import NotInTableError
from amdaie_flow.codegen.llvm.types import I32, Type, Value, bytes_of, type_named, vector
from amdaie_passes.diagnostics import OpError

ANYWHERE = frozenset[object]({"anywhere"})
"""A memref with this storage may share memory with any other."""

_SCALAR_TYPES: dict[Attribute, Type] = {
    type: type_named(str(type)) for type in (i1, i8, i16, i32, bf16, f32)
}


class UnsupportedError(Exception):
    """The op being lowered is at fault. `Scope.lower` makes an OpError of this."""


@dataclass(frozen=True)
class MemRef:
    """Sizes and strides are static, and count elements."""

    address: Address
    element: Type
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    storage: frozenset[object]
    """It may lie in these buffers and stack slots."""
    origin: Address | None = None
    """Offset 0 is here, if that is known."""

    @staticmethod
    def of_type(type: Attribute, address: Address, storage: frozenset[object]) -> "MemRef":
        if not isinstance(type, MemRefType) or not type.has_static_shape():
            raise UnsupportedError(f"a core needs memrefs of static shape, not {type}")
        strides, offset = type.get_strides(), type.get_offset()
        if strides is None or None in strides:
            raise UnsupportedError(f"a core needs memrefs with static strides, not {type}")
        element = llvm_type(type.element_type)
        origin = None if offset is None else address + -offset * bytes_of(element)
        known = tuple(stride or 0 for stride in strides)
        return MemRef(address, element, tuple(type.get_shape()), known, storage, origin)

    def at(self, address: Address) -> "MemRef":
        """Return the same view of other memory."""
        starts_at_origin = self.origin == self.address
        return replace(self, address=address, origin=address if starts_at_origin else None)

    @property
    def size_bytes(self) -> int:
        return math.prod(self.sizes) * bytes_of(self.element)

    @property
    def extent_bytes(self) -> int:
        """Count the bytes from its first element to the end of its last."""
        last = sum(
            (size - 1) * stride for size, stride in zip(self.sizes, self.strides, strict=True)
        )
        return (last + 1) * bytes_of(self.element) if self.size_bytes else 0

    @property
    def is_contiguous(self) -> bool:
        return all(
            size == 1 or stride == math.prod(self.sizes[axis + 1 :])
            for axis, (size, stride) in enumerate(zip(self.sizes, self.strides, strict=True))
        )


Lowered: TypeAlias = Value | MemRef
Lowering: TypeAlias = Callable[["Scope", Any], Sequence[Lowered] | None]
"""A lowering emits one op, and returns its results."""


class Scope:
    def __init__(
        self,
        builder: Builder,
        lowerings: Mapping[type[Operation], Lowering],
        outside: Callable[[SSAValue], Lowered],
    ) -> None:
        """`outside` gives the values that the function uses but does not define."""
        self.builder = builder
        self._lowerings = lowerings
        self._outside = outside
        self._values: dict[SSAValue, Lowered] = {}

    def __getitem__(self, value: SSAValue) -> Lowered:
        if value not in self._values:
            self._values[value] = self._outside(value)
        return self._values[value]

    def value(self, value: SSAValue) -> Value:
        lowered = self[value]
        if isinstance(lowered, MemRef):
            raise UnsupportedError("expected a scalar or a vector, not a memref")
        return lowered

    def memref(self, value: SSAValue) -> MemRef:
        lowered = self[value]
        if not isinstance(lowered, MemRef):
            raise UnsupportedError(f"expected a memref, not {value.type}")
        return lowered

    def lower(self, block: Block, arguments: Sequence[Lowered] = ()) -> list[Lowered]:
        """Emit a block's ops, and return the operands of its terminator."""
        self._values.update(zip(block.args, arguments, strict=True))
        for op in block.ops:
            try:
                if type(op) not in self._lowerings:
                    if op.has_trait(IsTerminator) and not op.successors:
                        return [self[operand] for operand in op.operands]
                    raise UnsupportedError(f"a core cannot run {op.name}")
                results = self._lowerings[type(op)](self, op)
            except UnsupportedError as error:
                raise OpError(op, str(error)) from None
            except NotInTableError as error:
                raise OpError(op, f"cannot compile {op.name} for a core: {error}") from None
            if results:
                self._values.update(zip(op.results, results, strict=True))
        return []


def llvm_type(type: Attribute) -> Type:
    if isinstance(type, IndexType):
        return I32
    if isinstance(type, VectorType) and type.get_num_dims() == 1:
        return vector(type.element_count(), llvm_type(type.element_type))
    if type not in _SCALAR_TYPES:
        raise UnsupportedError(f"a core has no values of type {type}")
    return _SCALAR_TYPES[type]
