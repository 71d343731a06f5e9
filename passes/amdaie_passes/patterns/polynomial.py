"""Index values as polynomials over SSA values, so that passes can compare and shift them."""

from collections.abc import Iterable
from functools import reduce
from operator import mul

from xdsl.builder import Builder
from xdsl.dialects import affine, arith
from xdsl.dialects.builtin import AffineMapAttr, IntegerAttr
from xdsl.ir import SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSymExpr,
)

Index = int | SSAValue
"""An op holds an index as a literal or as an operand."""

_Term = tuple[int, tuple[SSAValue, ...]]


class Polynomial:
    """Each term of this sum is an integer times values that cannot be seen through."""

    __slots__ = ("_terms",)

    def __init__(self, terms: Iterable[_Term]) -> None:
        # Terms keep the order in which they came, so that the IR made from them is reproducible.
        merged: dict[tuple[int, ...], _Term] = {}
        for factor, values in terms:
            key = tuple(sorted(map(id, values)))
            earlier, values = merged.get(key, (0, values))
            merged[key] = (earlier + factor, values)
        self._terms = {key: term for key, term in merged.items() if term[0]}

    @staticmethod
    def of(index: "Index | Polynomial") -> "Polynomial":
        """Look through constants, sums, products and `affine.apply`."""
        if isinstance(index, Polynomial):
            return index
        if isinstance(index, int):
            return Polynomial([(index, ())])
        match op := index.owner:
            case arith.ConstantOp(value=IntegerAttr() as constant):
                return Polynomial.of(constant.value.data)
            case arith.AddiOp():
                return Polynomial.of(op.lhs) + op.rhs
            case arith.SubiOp():
                return Polynomial.of(op.lhs) - op.rhs
            case arith.MuliOp():
                return Polynomial.of(op.lhs) * op.rhs
            case affine.ApplyOp() if (expanded := _expand(op.map.data.results[0], op)) is not None:
                return expanded
        return Polynomial([(1, (index,))])

    @property
    def constant(self) -> int | None:
        """Return the value, if it depends on nothing."""
        if any(self._terms.keys()):
            return None
        return sum(factor for factor, _ in self._terms.values())

    @property
    def terms(self) -> list[_Term]:
        return list(self._terms.values())

    @property
    def values(self) -> list[SSAValue]:
        return [value for _, values in self._terms.values() for value in values]

    def __add__(self, other: "Index | Polynomial") -> "Polynomial":
        return Polynomial([*self._terms.values(), *Polynomial.of(other)._terms.values()])

    def __sub__(self, other: "Index | Polynomial") -> "Polynomial":
        return self + Polynomial.of(other) * -1

    def __mul__(self, other: "Index | Polynomial") -> "Polynomial":
        return Polynomial(
            (factor * other_factor, values + other_values)
            for other_factor, other_values in Polynomial.of(other)._terms.values()
            for factor, values in self._terms.values()
        )

    def __floordiv__(self, divisor: int) -> "Polynomial":
        """Term by term, so exact only where `self % divisor == 0`."""
        return Polynomial((factor // divisor, values) for factor, values in self._terms.values())

    def __mod__(self, divisor: int) -> "Polynomial":
        """Term by term: zero where the value is a multiple of `divisor` whatever it depends on."""
        return Polynomial((factor % divisor, values) for factor, values in self._terms.values())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, int | Polynomial) and not (self - other)._terms

    def __hash__(self) -> int:
        if (constant := self.constant) is not None:
            return hash(constant)
        return hash(frozenset((key, factor) for key, (factor, _) in self._terms.items()))

    def __repr__(self) -> str:
        return f"Polynomial({list(self._terms.values())})"

    def materialize(self, builder: Builder) -> Index:
        """Return a literal, or the result of ops inserted by `builder`."""
        if (constant := self.constant) is not None:
            return constant
        operands: list[SSAValue] = []
        total = AffineExpr.constant(0)
        for factor, values in sorted(self._terms.values(), key=lambda term: not term[1]):
            if not values:
                total += factor
                continue
            total += AffineExpr.dimension(len(operands)) * factor
            operands.append(reduce(lambda a, b: builder.insert(arith.MuliOp(a, b)).result, values))
        if total == AffineExpr.dimension(0):
            return operands[0]
        affine_map = AffineMapAttr(AffineMap(len(operands), 0, (total,)))
        return builder.insert(affine.ApplyOp(operands, affine_map)).result


def constant_of(value: SSAValue) -> int | None:
    """Return `Polynomial.of(value).constant`, much more quickly for a plain constant."""
    if isinstance(op := value.owner, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
        return op.value.value.data
    return Polynomial.of(value).constant


def product(factors: Iterable["Index | Polynomial"]) -> Polynomial:
    return reduce(mul, map(Polynomial.of, factors), Polynomial.of(1))


def _expand(expression: AffineExpr, op: affine.ApplyOp) -> Polynomial | None:
    match expression:
        case AffineConstantExpr():
            return Polynomial.of(expression.value)
        case AffineDimExpr():
            return Polynomial.of(op.mapOperands[expression.position])
        case AffineSymExpr():
            return Polynomial.of(op.mapOperands[op.map.data.num_dims + expression.position])
        case AffineBinaryOpExpr(kind=AffineBinaryOpKind.Add | AffineBinaryOpKind.Mul):
            left, right = _expand(expression.lhs, op), _expand(expression.rhs, op)
            if left is not None and right is not None:
                return left + right if expression.kind == AffineBinaryOpKind.Add else left * right
    return None
