"""Writing structured IR without the boilerplate of constants, blocks and terminators."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from xdsl.builder import Builder
from xdsl.dialects import affine, arith, scf
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    NoneAttr,
    i32,
)
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.rewriter import InsertPoint, Rewriter

from amdaie_passes.dialects.amdaie import Level
from amdaie_passes.patterns.polynomial import Index, Polynomial
from amdaie_passes.patterns.strided import Pattern

_Op = TypeVar("_Op", bound=Operation)

Number = Index | Polynomial

FOREVER = 2**63 - 1
"""The trip count that mlir-aie gives to a loop that never ends."""


class _Constants:
    """The index constants at the top of a block, one for each value."""

    def __init__(self, home: Block, stop: Operation | None) -> None:
        self._home = home
        self._values: dict[int, SSAValue] = {}
        self._last: Operation | None = None
        for op in home.ops:
            if not isinstance(op, arith.ConstantOp) or op is stop:
                break
            self._last = op
            if isinstance(op.value, IntegerAttr) and op.result.type == IndexType():
                self._values.setdefault(op.value.value.data, op.result)

    def __getitem__(self, value: int) -> SSAValue:
        if value not in self._values:
            at = InsertPoint.after(self._last) if self._last else InsertPoint.at_start(self._home)
            self._last = constant = arith.ConstantOp(IntegerAttr(value, IndexType()))
            constant.result.name_hint = "forever" if value == FOREVER else f"c{abs(value)}"
            Rewriter.insert_op(constant, at)
            self._values[value] = constant.result
        return self._values[value]


class Writer:
    """Inserts ops in order. Index constants go to the top of `home`, or where its own go."""

    builder: Builder
    _constants: _Constants

    def __init__(self, home: "Block | Writer", at: InsertPoint | None = None) -> None:
        if isinstance(home, Writer):
            self.builder = Builder(at or home.builder.insertion_point)
            self._constants = home._constants
        else:
            self.builder = Builder(at or InsertPoint.at_end(home))
            self._constants = _Constants(home, at.insert_before if at else None)

    def add(self, op: _Op) -> _Op:
        return self.builder.insert(op)

    def value(self, op: Operation, name: str | None = None) -> SSAValue:
        (result,) = self.add(op).results
        result.name_hint = name
        return result

    def index(self, index: Number) -> SSAValue:
        if isinstance(index, Polynomial):
            index = index.materialize(self.builder)
        return index if isinstance(index, SSAValue) else self._constants[index]

    def minimum(self, left: Number, right: Number, name: str | None = None) -> Polynomial:
        if (excess := (Polynomial.of(left) - right).constant) is not None:
            return Polynomial.of(right if excess > 0 else left)
        return Polynomial.of(self.value(arith.MinSIOp(self.index(left), self.index(right)), name))

    def maximum(self, left: Number, right: Number, name: str | None = None) -> Polynomial:
        if (excess := (Polynomial.of(left) - right).constant) is not None:
            return Polynomial.of(left if excess > 0 else right)
        return Polynomial.of(self.value(arith.MaxSIOp(self.index(left), self.index(right)), name))

    def floor_div(self, number: Number, divisor: int, name: str | None = None) -> Polynomial:
        number = Polynomial.of(number)
        if number.constant is not None or divisor == 1:
            return number // divisor
        division = arith.FloorDivSIOp(self.index(number), self.index(divisor))
        return Polynomial.of(self.value(division, name))

    def apply(self, formula: Callable[..., AffineExpr], number: Number, name: str) -> Polynomial:
        """Apply an affine formula of one variable, which may divide and take remainders."""
        mapping = AffineMapAttr(AffineMap(1, 0, (formula(AffineExpr.dimension(0)),)))
        return Polynomial.of(self.value(affine.ApplyOp([self.index(number)], mapping), name))

    @contextmanager
    def at(self, point: InsertPoint) -> Iterator[None]:
        outside, self.builder.insertion_point = self.builder.insertion_point, point
        try:
            yield
        finally:
            self.builder.insertion_point = outside

    @contextmanager
    def loop(self, start: Number, stop: Number, name: str | None = None) -> Iterator[SSAValue]:
        body = Block([end := scf.YieldOp()], arg_types=[IndexType()])
        body.args[0].name_hint = name
        self.add(scf.ForOp(self.index(start), self.index(stop), self.index(1), [], body))
        with self.at(InsertPoint.before(end)):
            yield body.args[0]

    @contextmanager
    def repeat(self, count: Index, name: str | None = None) -> Iterator[Index]:
        """Loop from zero, unless the loop is known to run just once."""
        if count == 1:
            yield 0
            return
        with self.loop(0, count, name) as step:
            yield step

    @contextmanager
    def when(self, condition: SSAValue | None) -> Iterator[None]:
        """Write under an `scf.if`, if there is a condition."""
        if condition is None:
            yield
            return
        self.add(scf.IfOp(condition, [], [Block([end := scf.YieldOp()])]))
        with self.at(InsertPoint.before(end)):
            yield


def memref_type(element: Attribute, shape: Sequence[int], level: Level) -> MemRefType:
    space = NoneAttr() if level is Level.L3 else IntegerAttr(int(level), i32)
    return MemRefType(element, [*map(int, shape)], memory_space=space)


def type_of(memref: SSAValue) -> MemRefType:
    assert isinstance(memref.type, MemRefType)
    return memref.type


def static_layout(memref: MemRefType) -> Pattern[int] | None:
    """Return None where anything about the layout is known only at run time."""
    sizes, offset = memref.get_shape(), memref.get_offset()
    strides = [stride for stride in memref.get_strides() or () if stride is not None]
    if DYNAMIC_INDEX in sizes or offset is None or len(strides) < len(sizes):
        return None
    return Pattern.strided(offset, sizes, strides)
