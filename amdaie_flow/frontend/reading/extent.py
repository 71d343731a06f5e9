"""Sizes and strides that may depend on run-time values."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from iree.compiler import ir
from iree.compiler.dialects.arith import CmpIPredicate

from amdaie_flow.frontend.reading.structured import Structured, is_tensor, producer, shape_of

DIVISIONS = ("arith.divsi", "arith.divui", "arith.floordivsi")
EXTREMES = ("arith.maxsi", "arith.maxui", "arith.minsi", "arith.minui")

_TYPICAL_SIZE = 1024
_FIRST_SIZE_OPERAND = {"tensor.empty": 0, "hal.tensor.import": 1}


class Symbol(NamedTuple):
    """An integer value, or one dimension of a tensor."""

    value: ir.Value
    dimension: int | None = None

    @property
    def is_size(self) -> bool:
        op = producer(self.value)
        return self.dimension is not None or (op is not None and op.name == "hal.buffer_view.dim")


@dataclass(frozen=True, eq=False)
class Extent:
    """A number times powers of symbols. Splitting a dimension can make a power negative."""

    coefficient: Fraction
    powers: tuple[tuple[Symbol, int], ...] = ()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Extent) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def _key(self) -> tuple[Fraction, frozenset[tuple[Symbol, int]]]:
        # `powers` keeps its order of arrival, so that the emitted code is reproducible.
        return self.coefficient, frozenset(self.powers)

    def __mul__(self, other: Extent) -> Extent:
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
        """Whether it does for all values of the symbols."""
        quotient = other / self
        return quotient.coefficient.denominator == 1 and all(p > 0 for _, p in quotient.powers)

    @property
    def static(self) -> int | None:
        return None if self.powers else int(self.coefficient)

    @property
    def estimate(self) -> Fraction:
        """Good enough to put strides in order."""
        return self.coefficient * Fraction(_TYPICAL_SIZE) ** sum(p for _, p in self.powers)


def constant(number: int) -> Extent:
    return Extent(Fraction(number))


ZERO, ONE = constant(0), constant(1)


def product(extents: Iterable[Extent]) -> Extent:
    return reduce(Extent.__mul__, extents, ONE)


def static_sum(terms: Iterable[Extent]) -> int | None:
    numbers = [term.static for term in terms]
    return None if None in numbers else sum(filter(None, numbers))


def extent_of(index: ir.Value) -> Extent:
    op = producer(index)
    return (op and computed_by(op)) or Extent(Fraction(1), ((Symbol(index), 1),))


def computed_by(op: ir.Operation) -> Extent | None:
    """Importers multiply sizes to collapse dimensions, and divide to get them back."""
    if op.name == "arith.constant":
        return constant(op.attributes["value"].value)
    if op.name == "tensor.dim":
        tensor, dimension = op.operands[0], extent_of(op.operands[1]).static
        return size_of(tensor, dimension) if dimension is not None and is_tensor(tensor) else None
    if op.name == "arith.select" and _are_wide_integers(op.results):
        return extent_of(op.operands[2]) if _tests_for_negative_size(op.operands[0]) else None
    if not _are_wide_integers((*op.operands, *op.results)):
        return None
    match op.name:
        case "arith.index_cast":
            return extent_of(op.operands[0])
        case "arith.muli":
            return _times(*map(extent_of, op.operands))
        case name if name in DIVISIONS:
            return _exactly_over(*map(extent_of, op.operands))
        case name if name in EXTREMES:
            left, right = map(extent_of, op.operands)
            return left if left == right else None
        case "affine.apply":
            mapping = op.attributes["map"].value
            names = [f"d{n}" for n in range(mapping.n_dims)]
            names += [f"s{n}" for n in range(mapping.n_symbols)]
            return _affine(mapping.results[0], dict(zip(names, op.operands, strict=True)))
    return None


def _tests_for_negative_size(condition: ir.Value) -> bool:
    """As importers do, in case it stands for a size to infer."""
    op = producer(condition)
    if op is None or op.name != "arith.cmpi" or not _are_wide_integers(op.operands):
        return False
    if op.attributes["predicate"].value != CmpIPredicate.slt:
        return False
    tested, limit = map(extent_of, op.operands)
    return limit == ZERO and tested.coefficient > 0 and all(s.is_size for s, _ in tested.powers)


def _are_wide_integers(values: Iterable[ir.Value]) -> bool:
    return all(str(value.type) in ("index", "i64") for value in values)


def _affine(expression: ir.AffineExpr, values: dict[str, ir.Value]) -> Extent | None:
    if isinstance(expression, ir.AffineConstantExpr):
        return constant(expression.value)
    if isinstance(expression, ir.AffineMulExpr | ir.AffineFloorDivExpr):
        left, right = _affine(expression.lhs, values), _affine(expression.rhs, values)
        combine = _times if isinstance(expression, ir.AffineMulExpr) else _exactly_over
        return left and right and combine(left, right)
    return extent_of(values[str(expression)]) if str(expression) in values else None


def _times(left: Extent, right: Extent) -> Extent | None:
    """No negative factors: they would make a symbol of a negative number part of a size."""
    return left * right if min(left.coefficient, right.coefficient) > 0 else None


def _exactly_over(left: Extent, right: Extent) -> Extent | None:
    return left / right if right.coefficient > 0 and right.divides(left) else None


def reshaped_sizes(op: ir.Operation) -> list[Extent] | None:
    """Of the result of an op that is given its shape."""
    if op.name == "tensor.expand_shape":
        return mixed_extents(op.attributes["static_output_shape"], list(op.operands)[1:])
    shape = producer(op.operands[1]) if op.name == "tensor.reshape" else None
    if shape is not None and shape.name == "tensor.from_elements":
        return [extent_of(size) for size in shape.operands]
    return None


def size_of(tensor: ir.Value, dimension: int) -> Extent:
    """In terms of the earliest values that tell it, which outlive the ops that we replace."""
    while (size := shape_of(tensor)[dimension]) is None:
        op = producer(tensor)
        if op is not None and op.name in _FIRST_SIZE_OPERAND:
            place = _FIRST_SIZE_OPERAND[op.name] + shape_of(tensor)[:dimension].count(None)
            return extent_of(op.operands[place])
        if op is not None and (sizes := reshaped_sizes(op)) is not None:
            return sizes[dimension]
        if op is not None and op.name == "tensor.collapse_shape":
            group = op.attributes["reassociation"][dimension]
            return product(size_of(op.operands[0], each.value) for each in group)
        if op is not None and op.name == "tensor.cast" and is_tensor(op.operands[0]):
            return size_of(op.operands[0], dimension)
        if (structured := Structured.of(op)) is None:
            return Extent(Fraction(1), ((Symbol(tensor, dimension), 1),))
        tensor = structured.operands[structured.input_count + tensor.result_number]
    return constant(size)


def sizes_of(value: ir.Value) -> list[Extent]:
    return [size_of(value, dimension) for dimension in range(len(shape_of(value)))]


def loop_sizes(op: Structured) -> list[Extent]:
    return [size_of(*op.bounds(loop)[0]) for loop in range(op.loop_count)]


def mixed_extents(static: Iterable[int], dynamic: Iterable[ir.Value]) -> list[Extent]:
    """From MLIR's way to list sizes: a marker in `static` stands for the next dynamic one."""
    values = iter(dynamic)
    marker = ir.ShapedType.get_dynamic_size()
    return [extent_of(next(values)) if number == marker else constant(number) for number in static]
