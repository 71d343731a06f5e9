"""Lowers a core's buffers, locks and cascade."""

import math

from xdsl.ir import Operation, SSAValue

from amdaie_flow.binary.core_program import ENTRY
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.movement import VECTOR_BITS
from amdaie_flow.codegen.llvm.types import I32, Type, Value, bits_of, constant, is_vector
from amdaie_flow.codegen.lowering.scope import (
    Lowered,
    Lowering,
    MemRef,
    Scope,
    UnsupportedError,
    llvm_type,
)
from amdaie_passes.dialects.aie.attributes import LockAction
from amdaie_passes.dialects.aie.core import GetCascadeOp, PutCascadeOp
from amdaie_passes.dialects.aie.device import BufferOp, LockOp, UseLockOp
from amdaie_passes.target import Tile
from amdaie_passes.target.registers import core_window


class Surroundings:
    """This lowers the buffers and locks that one core uses, as it sees them."""

    def __init__(self, builder: Builder, tile: Tile) -> None:
        self._builder = builder
        self._tile = tile
        self.symbols: dict[str, int] = {}
        """They are named in order of use, so that cores with one program have one text."""
        self.buffer_bytes: dict[str, int] = {}

    def lower(self, value: SSAValue) -> Lowered:
        op = value.owner
        if not isinstance(op, BufferOp | LockOp):
            raise UnsupportedError("from outside its body, a core can use only buffers and locks")
        window = core_window(self._tile, op.position)
        if window is None:
            raise UnsupportedError(
                f"core {self._tile} cannot reach an {op.name} of tile {op.position}"
            )
        if isinstance(op, LockOp):
            if op.lock_id is None:
                raise UnsupportedError("the lock has no id yet")
            return constant(I32, window.lock_base + op.lock_id.value.data)
        if op.address is None:
            raise UnsupportedError("the buffer has no address yet")
        name = f"buffer{len(self.symbols)}"
        self.symbols[name] = window.memory_base + op.address.value.data
        self.buffer_bytes[name] = op.size_bytes
        alignment = math.gcd(self.symbols[name], self._builder.target.vector_alignment)
        address = self._builder.external(name, op.size_bytes, alignment)
        return MemRef.of_type(value.type, address, frozenset({op}))


def _use_lock(scope: Scope, op: UseLockOp) -> None:
    if scope.builder.function.name != ENTRY:  # `noalias` would let accesses cross the lock.
        raise UnsupportedError("only the body of a core can use locks, not a function")
    if not 0 <= op.amount <= (most := scope.builder.target.max_lock_value):
        raise UnsupportedError(f"a lock counts from 0 to {most}, not to {op.amount}")
    name = "release" if op.action.data is LockAction.RELEASE else "acquire"
    scope.builder.intrinsic(name, scope.value(op.lock), op.signed_amount)


def _cascade_type(value: SSAValue) -> Type:
    type = llvm_type(value.type)
    if not is_vector(type) or bits_of(type) != VECTOR_BITS:
        raise UnsupportedError(f"the cascade carries vectors of {VECTOR_BITS} bits")
    return type


def _get_cascade(scope: Scope, op: GetCascadeOp) -> list[Value]:
    type = _cascade_type(op.result)
    return [scope.builder.bitcast(scope.builder.intrinsic("scd.read.vec", 1), type)]


def _put_cascade(scope: Scope, op: PutCascadeOp) -> None:
    _cascade_type(op.value)
    scope.builder.intrinsic("mcd.write.vec", scope.value(op.value), 1)


LOWERINGS: dict[type[Operation], Lowering] = {
    GetCascadeOp: _get_cascade,
    PutCascadeOp: _put_cascade,
    UseLockOp: _use_lock,
}
