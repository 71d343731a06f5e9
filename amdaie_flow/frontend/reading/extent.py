"""Describes sizes and strides that may depend on run-time values."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property, reduce
from typing import NamedTuple

from iree.compiler import ir
from iree.compiler.dialects.arith import CmpIPredicate

from amdaie_flow.frontend.reading.structured import (
    Structured,
    is_tensor,
    ops_in,
    producer,
    shape_of,
)

DIVISIONS = ("arith.divsi", "arith.divui", "arith.floordivsi")
EXTREMES = ("arith.maxsi", "arith.maxui", "arith.minsi", "arith.minui")

_TYPICAL_SIZE = 1024
_MAX_DEGREE = 16
_FIRST_SIZE_OPERAND = {"tensor.empty": 0, "hal.tensor.import": 1}


class Symbol(NamedTuple):
    """Holds an integer value, or one dimension of a tensor."""

    value: ir.Value
    dimension: int | None = None

    @property
    def is_size(self) -> bool:
        op = producer(self.value)
        return self.dimension is not None or (op is not None and op.name == "hal.buffer_view.dim")


@dataclass(frozen=True, eq=False)
class Extent:
    """Holds a number times powers of symbols. Splitting a dimension can make a power negative."""

    coefficient: Fraction
    powers: tuple[tuple[Symbol, int], ...] = ()

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Extent) and self._key == other._key)

    def __hash__(self) -> int:
        return hash(self._key)

    @cached_property
    def _key(self) -> tuple[tuple[int, int], frozenset[tuple[Symbol, int]]]:
        # `powers` keeps its order of arrival, so that the emitted code is reproducible.
        return self.coefficient.as_integer_ratio(), frozenset(self.powers)

    def __mul__(self, other: Extent) -> Extent:
        if ONE in (self, other):
            return other if self == ONE else self
        if not (coefficient := self.coefficient * other.coefficient):
            return ZERO
        powers = dict(self.powers)
        for symbol, power in other.powers:
            powers[symbol] = powers.get(symbol, 0) + power
        return Extent(coefficient, tuple(item for item in powers.items() if item[1]))

    def __truediv__(self, other: Extent) -> Extent:
        powers = tuple((symbol, -power) for symbol, power in other.powers)
        return self * Extent(1 / other.coefficient, powers)

    def divides(self, other: Extent) -> bool:
        """Tells whether it does for all values of the symbols."""
        quotient = other / self
        return quotient.coefficient.denominator == 1 and all(p > 0 for _, p in quotient.powers)

    @property
    def static(self) -> int | None:
        return None if self.powers else int(self.coefficient)

    @property
    def is_size(self) -> bool:
        """Tells whether it comes from the sizes of tensors alone, and so is never negative."""
        return self.coefficient > 0 and all(symbol.is_size for symbol, _ in self.powers)

    @property
    def estimate(self) -> Fraction:
        """This is good enough to put strides in order."""
        return self.coefficient * Fraction(_TYPICAL_SIZE) ** sum(p for _, p in self.powers)


@cache
def constant(number: int) -> Extent:
    return Extent(Fraction(number))


ZERO, ONE = constant(0), constant(1)


def product(extents: Iterable[Extent]) -> Extent:
    return reduce(Extent.__mul__, extents, ONE)


def static_sum(terms: Iterable[Extent]) -> int | None:
    numbers = [term.static for term in terms]
    return None if None in numbers else sum(filter(None, numbers))


def extent_of(index: ir.Value) -> Extent:
    return _Solver().solve(Symbol(index))


def size_of(tensor: ir.Value, dimension: int) -> Extent:
    """Gives it in terms of the earliest values that tell it, which outlive the ops we replace."""
    size = shape_of(tensor)[dimension]
    return _Solver().solve(Symbol(tensor, dimension)) if size is None else constant(size)


def computed_by(op: ir.Operation) -> Extent | None:
    """Gives what an op on integers comes to, if that is more than its own result."""
    extent = extent_of(op.result)
    return None if extent == _opaque(Symbol(op.result)) else extent


def reshaped_sizes(op: ir.Operation) -> list[Extent] | None:
    """Gives the sizes of the result of an op that is told its shape."""
    shape = _given_shape(op)
    return None if shape is None else list(map(_extent, shape))


class _Unsolved(Exception):
    def __init__(self, symbol: Symbol) -> None:
        self.symbol = symbol


class _Solver:
    """Works each symbol out once, on a stack of its own, since a chain of ops has any length."""

    def __init__(self) -> None:
        self._known: dict[Symbol, Extent] = {}

    def solve(self, symbol: Symbol) -> Extent:
        pending = [symbol]
        while pending:
            value, dimension = last = pending[-1]
            try:
                found = self._integer(value) if dimension is None else self._size(value, dimension)
            except _Unsolved as unsolved:
                pending.append(unsolved.symbol)
            else:
                self._known[pending.pop()] = found or _opaque(last)
        return self._known[symbol]

    def _of(self, value: ir.Value, dimension: int | None = None) -> Extent:
        if (symbol := Symbol(value, dimension)) not in self._known:
            raise _Unsolved(symbol)
        return self._known[symbol]

    def _size(self, tensor: ir.Value, dimension: int) -> Extent | None:
        if (size := shape_of(tensor)[dimension]) is not None:
            return constant(size)
        if (op := producer(tensor)) is None:
            return None
        if op.name in _FIRST_SIZE_OPERAND:
            place = _FIRST_SIZE_OPERAND[op.name] + shape_of(tensor)[:dimension].count(None)
            return self._of(op.operands[place])
        if (shape := _given_shape(op)) is not None:
            given = shape[dimension]
            return constant(given) if isinstance(given, int) else self._of(given)
        if op.name == "tensor.collapse_shape":
            group = op.attributes["reassociation"][dimension]
            return product(self._of(op.operands[0], each.value) for each in group)
        if op.name == "tensor.cast" and is_tensor(op.operands[0]):
            return self._of(op.operands[0], dimension)
        if op.name == "tensor.insert_slice":
            return self._of(op.operands[1], dimension)
        if op.name == "tensor.concat" and op.attributes["dim"].value != dimension:
            return self._of(op.operands[0], dimension)
        if op.name == "scf.if":
            ends = (ops_in(region.blocks[0])[-1] for region in op.regions)
            first, second = (
                self._of(end.operands[tensor.result_number], dimension) for end in ends
            )
            return first if first == second else None
        if (structured := Structured.of(op)) is None:
            return None
        return self._of(op.operands[structured.input_count + tensor.result_number], dimension)

    def _integer(self, value: ir.Value) -> Extent | None:
        """Importers multiply sizes to collapse dimensions, and divide to get them back."""
        if (op := producer(value)) is None:
            return None
        if op.name == "arith.constant":
            return constant(op.attributes["value"].value)
        if op.name == "tensor.dim":
            tensor, axis = op.operands[0], self._of(op.operands[1]).static
            return self._of(tensor, axis) if axis is not None and is_tensor(tensor) else None
        if op.name == "arith.select" and _are_wide_integers(op.results):
            return self._of(op.operands[2]) if self._tests_for_negative(op.operands[0]) else None
        if not _are_wide_integers((*op.operands, *op.results)):
            return None
        match op.name:
            case "arith.index_cast":
                return self._of(op.operands[0])
            case "arith.muli":
                return _times(*map(self._of, op.operands))
            case name if name in DIVISIONS:
                return _exactly_over(*map(self._of, op.operands))
            case name if name in EXTREMES:
                left, right = map(self._of, op.operands)
                return left if left == right else None
            case "affine.apply":
                mapping, extents = op.attributes["map"].value, list(map(self._of, op.operands))
                return _affine(mapping.results[0], extents, mapping.n_dims)
        return None

    def _tests_for_negative(self, condition: ir.Value) -> bool:
        """Importers test a size so, in case it stands for one to infer."""
        op = producer(condition)
        if op is None or op.name != "arith.cmpi" or not _are_wide_integers(op.operands):
            return False
        if op.attributes["predicate"].value != CmpIPredicate.slt:
            return False
        tested, limit = map(self._of, op.operands)
        return limit == ZERO and tested.is_size


def _opaque(symbol: Symbol) -> Extent:
    return Extent(Fraction(1), ((symbol, 1),))


def _are_wide_integers(values: Iterable[ir.Value]) -> bool:
    return all(str(value.type) in ("index", "i64") for value in values)


def _affine(expression: ir.AffineExpr, operands: Sequence[Extent], dims: int) -> Extent | None:
    if isinstance(expression, ir.AffineConstantExpr):
        return constant(expression.value)
    if isinstance(expression, ir.AffineDimExpr):
        return operands[int(expression.position)]
    if isinstance(expression, ir.AffineSymbolExpr):
        return operands[dims + int(expression.position)]
    if isinstance(expression, ir.AffineMulExpr | ir.AffineFloorDivExpr):
        left, right = (_affine(side, operands, dims) for side in (expression.lhs, expression.rhs))
        combine = _times if isinstance(expression, ir.AffineMulExpr) else _exactly_over
        return left and right and combine(left, right)
    return None


def _times(left: Extent, right: Extent) -> Extent | None:
    """A negative factor would make a symbol of a negative number part of a size."""
    result = left * right
    is_small = result.coefficient < 2**63 and sum(p for _, p in result.powers) <= _MAX_DEGREE
    return result if is_small and min(left.coefficient, right.coefficient) > 0 else None


def _exactly_over(left: Extent, right: Extent) -> Extent | None:
    return left / right if right.coefficient > 0 and right.divides(left) else None


def _given_shape(op: ir.Operation) -> list[int | ir.Value] | None:
    if op.name == "tensor.expand_shape":
        return _mixed(op.attributes["static_output_shape"], list(op.operands)[1:])
    shape = producer(op.operands[1]) if op.name == "tensor.reshape" else None
    return list(shape.operands) if shape and shape.name == "tensor.from_elements" else None


def sizes_of(value: ir.Value) -> list[Extent]:
    shape = shape_of(value)
    return [size_of(value, n) if size is None else constant(size) for n, size in enumerate(shape)]


def loop_sizes(op: Structured) -> list[Extent]:
    static = op.static_sizes
    return [
        constant(static[loop]) if loop in static else size_of(*op.bounds(loop)[0])
        for loop in range(op.loop_count)
    ]


def mixed_extents(static: Iterable[int], dynamic: Iterable[ir.Value]) -> list[Extent]:
    return list(map(_extent, _mixed(static, dynamic)))


def _mixed(static: Iterable[int], dynamic: Iterable[ir.Value]) -> list[int | ir.Value]:
    """In MLIR's lists of sizes, a marker in `static` stands for the next dynamic one."""
    values, marker = iter(dynamic), ir.ShapedType.get_dynamic_size()
    return [next(values) if number == marker else number for number in static]


def _extent(size: int | ir.Value) -> Extent:
    return constant(size) if isinstance(size, int) else extent_of(size)
