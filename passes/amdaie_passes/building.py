"""Writing structured IR without the boilerplate of constants, blocks and terminators."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from xdsl.builder import Builder
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    IndexType,
    IntegerAttr,
    MemRefType,
    NoneAttr,
    i32,
)
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from amdaie_passes.control.layout import Layout
from amdaie_passes.dialects.amdaie import Level
from amdaie_passes.patterns.polynomial import Index, Polynomial

_Op = TypeVar("_Op", bound=Operation)

FOREVER = 2**63 - 1
"""The trip count that mlir-aie gives to a loop that never ends."""


class Writer:
    """Inserts ops in order. Index constants go to the top of `home`, one for each value."""

    def __init__(self, home: Block, at: InsertPoint | None = None) -> None:
        self.builder = Builder(at or InsertPoint.at_end(home))
        self._home = home
        self._constants: dict[int, SSAValue] = {}
        self._last_constant: Operation | None = None
        for op in home.ops:
            if not isinstance(op, arith.ConstantOp) or (at and op is at.insert_before):
                break
            self._last_constant = op
            if isinstance(op.value, IntegerAttr) and op.result.type == IndexType():
                self._constants.setdefault(op.value.value.data, op.result)

    def add(self, op: _Op) -> _Op:
        return self.builder.insert(op)

    def value(self, op: Operation, name: str | None = None) -> SSAValue:
        (result,) = self.add(op).results
        result.name_hint = name
        return result

    def index(self, index: Index | Polynomial) -> SSAValue:
        if isinstance(index, Polynomial):
            index = index.materialize(self.builder)
        if isinstance(index, SSAValue):
            return index
        if index not in self._constants:
            last = self._last_constant
            at = InsertPoint.after(last) if last else InsertPoint.at_start(self._home)
            constant = arith.ConstantOp(IntegerAttr(index, IndexType()))
            constant.result.name_hint = "forever" if index == FOREVER else f"c{abs(index)}"
            self._last_constant = self.builder.insert(constant, at)
            self._constants[index] = constant.result
        return self._constants[index]

    @contextmanager
    def at(self, point: InsertPoint) -> Iterator[None]:
        outside, self.builder.insertion_point = self.builder.insertion_point, point
        try:
            yield
        finally:
            self.builder.insertion_point = outside

    @contextmanager
    def loop(self, start: Index, stop: Index, name: str | None = None) -> Iterator[SSAValue]:
        body = Block([end := scf.YieldOp()], arg_types=[IndexType()])
        body.args[0].name_hint = name
        self.add(scf.ForOp(self.index(start), self.index(stop), self.index(1), [], body))
        with self.at(InsertPoint.before(end)):
            yield body.args[0]

    @contextmanager
    def repeat(self, count: Index, name: str | None = None) -> Iterator[Index]:
        """A loop from zero, unless it is known to run just once."""
        if count == 1:
            yield 0
            return
        with self.loop(0, count, name) as step:
            yield step


def memref_type(element: Attribute, shape: Sequence[int], level: Level) -> MemRefType:
    space = NoneAttr() if level is Level.L3 else IntegerAttr(int(level), i32)
    return MemRefType(element, shape, memory_space=space)


def type_of(memref: SSAValue) -> MemRefType:
    assert isinstance(memref.type, MemRefType)
    return memref.type


def static_layout(memref: MemRefType) -> Layout | None:
    """None where anything about it is known only at run time."""
    sizes, offset = memref.get_shape(), memref.get_offset()
    strides = [stride for stride in memref.get_strides() or () if stride is not None]
    if DYNAMIC_INDEX in sizes or offset is None or len(strides) < len(sizes):
        return None
    return Layout(offset, sizes, tuple(strides))
