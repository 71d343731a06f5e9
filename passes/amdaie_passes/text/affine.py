"""Affine maps as MLIR prints them, with no more parentheses than they need."""

from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineExpr,
    AffineMap,
)


def map_text(affine_map: AffineMap) -> str:
    dimensions = ", ".join(f"d{i}" for i in range(affine_map.num_dims))
    symbols = ", ".join(f"s{i}" for i in range(affine_map.num_symbols))
    results = ", ".join(map(_sum, affine_map.results))
    return f"affine_map<({dimensions}){f'[{symbols}]' if symbols else ''} -> ({results})>"


def _sum(expr: AffineExpr) -> str:
    match expr:
        case AffineBinaryOpExpr(AffineBinaryOpKind.Add, lhs, rhs) if _is_negative(rhs):
            return f"{_sum(lhs)} - {_term(-rhs)}"
        case AffineBinaryOpExpr(AffineBinaryOpKind.Add, lhs, rhs):
            return f"{_sum(lhs)} + {_term(rhs)}"
        case AffineBinaryOpExpr(AffineBinaryOpKind.Mul, lhs, AffineConstantExpr(-1)):
            return f"-{_factor(lhs)}"
        case AffineBinaryOpExpr(kind, lhs, rhs):
            return f"{_factor(lhs)} {kind.get_token()} {_factor(rhs)}"
    return str(expr)


def _term(expr: AffineExpr) -> str:
    is_sum = isinstance(expr, AffineBinaryOpExpr) and expr.kind is AffineBinaryOpKind.Add
    return _factor(expr) if is_sum else _sum(expr)


def _factor(expr: AffineExpr) -> str:
    return f"({_sum(expr)})" if isinstance(expr, AffineBinaryOpExpr) else str(expr)


def _is_negative(expr: AffineExpr) -> bool:
    if isinstance(expr, AffineBinaryOpExpr) and expr.kind is AffineBinaryOpKind.Mul:
        expr = expr.rhs
    return isinstance(expr, AffineConstantExpr) and expr.value < 0
