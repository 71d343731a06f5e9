"""Lowers integer arithmetic, constants and `affine.apply`. An index has 32 bits."""

from collections.abc import Callable, Sequence
from functools import partial

from xdsl.dialects import affine, arith
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, FloatAttr, IndexType, IntegerAttr
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineSymExpr,
)

from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.types import I32, Value, bits_of, constant, known_integer
from amdaie_flow.codegen.lowering.scope import Lowering, Scope, UnsupportedError, llvm_type

MAX_INDEX = 2**31 - 1


def constant_of(value: SSAValue) -> float | None:
    """Return the value of an `arith.constant` that is a scalar, or the same in every lane."""
    if not isinstance(value.owner, arith.ConstantOp):
        return None
    attribute = value.owner.value
    if isinstance(attribute, IntegerAttr | FloatAttr):
        return attribute.value.data
    if isinstance(attribute, DenseIntOrFPElementsAttr) and attribute.is_splat():
        return attribute.get_values()[0]
    return None


def lower_constant(value: SSAValue) -> Value:
    """Constants are lowered where they are used, since a loop's bound may be out of range."""
    number, type = constant_of(value), llvm_type(value.type)
    if number is None:
        raise UnsupportedError("a core has no vector constants whose lanes differ")
    return _index(int(number)) if isinstance(value.type, IndexType) else constant(type, number)


def lower_affine(
    builder: Builder, expression: AffineExpr, dims: Sequence[Value], symbols: Sequence[Value] = ()
) -> Value:
    if isinstance(expression, AffineDimExpr | AffineSymExpr):
        return (dims if isinstance(expression, AffineDimExpr) else symbols)[expression.position]
    if isinstance(expression, AffineConstantExpr):
        return _index(expression.value)
    assert isinstance(expression, AffineBinaryOpExpr)
    sides = (expression.lhs, expression.rhs)
    left, right = (lower_affine(builder, side, dims, symbols) for side in sides)
    return _AFFINE_OPERATIONS[expression.kind](builder, left, right)


def _index(number: int) -> Value:
    if not -MAX_INDEX - 1 <= number <= MAX_INDEX:
        raise UnsupportedError(f"{number} does not fit in an index, which has 32 bits on a core")
    return constant(I32, number)


def _plain(opcode: str, builder: Builder, left: Value, right: Value) -> Value:
    return builder.binary(opcode, left, right)


def _extreme(predicate: str, builder: Builder, left: Value, right: Value) -> Value:
    return builder.select(builder.compare(predicate, left, right), left, right)


def _exponent(divisor: Value) -> int | None:
    """Find a power of two's exponent. Division is a library call, so shifts are worth finding."""
    known = known_integer(divisor)
    return known.bit_length() - 1 if known and known > 0 and known.bit_count() == 1 else None


def _divide_unsigned(builder: Builder, left: Value, right: Value) -> Value:
    if (exponent := _exponent(right)) is not None:
        return builder.binary("lshr", left, exponent)
    return builder.binary("udiv", left, right)


def _remainder_unsigned(builder: Builder, left: Value, right: Value) -> Value:
    if (exponent := _exponent(right)) is not None:
        return builder.binary("and", left, 2**exponent - 1)
    return builder.binary("urem", left, right)


def _divide_rounding(step: int, builder: Builder, left: Value, right: Value) -> Value:
    """Round down (`step` -1) or up (1) by mending the quotient, which is rounded towards zero."""
    if step < 0 and (exponent := _exponent(right)) is not None:
        return builder.binary("ashr", left, exponent)
    quotient = builder.binary("sdiv", left, right)
    is_inexact = builder.compare("ne", builder.binary("mul", quotient, right), left)
    signs = builder.binary("xor", left, right)
    is_off = builder.binary(
        "and", is_inexact, builder.compare("slt" if step < 0 else "sge", signs, 0)
    )
    return builder.select(is_off, builder.binary("add", quotient, step), quotient)


def _divide_unsigned_up(builder: Builder, left: Value, right: Value) -> Value:
    is_inexact = builder.compare("ne", _remainder_unsigned(builder, left, right), 0)
    carry = builder.cast("zext", is_inexact, left.type)
    return builder.binary("add", _divide_unsigned(builder, left, right), carry)


def _modulo(builder: Builder, left: Value, right: Value) -> Value:
    whole = builder.binary("mul", _divide_rounding(-1, builder, left, right), right)
    return builder.binary("sub", left, whole)


_Operation = Callable[[Builder, Value, Value], Value]

_OPERATIONS: dict[type[Operation], _Operation] = {
    arith.AddiOp: partial(_plain, "add"),
    arith.SubiOp: partial(_plain, "sub"),
    arith.MuliOp: partial(_plain, "mul"),
    arith.AndIOp: partial(_plain, "and"),
    arith.OrIOp: partial(_plain, "or"),
    arith.XOrIOp: partial(_plain, "xor"),
    arith.ShLIOp: partial(_plain, "shl"),
    arith.ShRUIOp: partial(_plain, "lshr"),
    arith.ShRSIOp: partial(_plain, "ashr"),
    arith.DivSIOp: partial(_plain, "sdiv"),
    arith.RemSIOp: partial(_plain, "srem"),
    arith.DivUIOp: _divide_unsigned,
    arith.RemUIOp: _remainder_unsigned,
    arith.FloorDivSIOp: partial(_divide_rounding, -1),
    arith.CeilDivSIOp: partial(_divide_rounding, 1),
    arith.CeilDivUIOp: _divide_unsigned_up,
    arith.MinSIOp: partial(_extreme, "slt"),
    arith.MaxSIOp: partial(_extreme, "sgt"),
    arith.MinUIOp: partial(_extreme, "ult"),
    arith.MaxUIOp: partial(_extreme, "ugt"),
}
_AFFINE_OPERATIONS: dict[AffineBinaryOpKind, _Operation] = {
    AffineBinaryOpKind.Add: _OPERATIONS[arith.AddiOp],
    AffineBinaryOpKind.Mul: _OPERATIONS[arith.MuliOp],
    AffineBinaryOpKind.FloorDiv: _OPERATIONS[arith.FloorDivSIOp],
    AffineBinaryOpKind.CeilDiv: _OPERATIONS[arith.CeilDivSIOp],
    AffineBinaryOpKind.Mod: _modulo,
}


def _binary(scope: Scope, op: Operation) -> list[Value]:
    return [_OPERATIONS[type(op)](scope.builder, *map(scope.value, op.operands))]


def _compare(scope: Scope, op: arith.CmpiOp) -> list[Value]:
    predicate = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
    return [scope.builder.compare(predicate, scope.value(op.lhs), scope.value(op.rhs))]


def _resize(scope: Scope, op: Operation) -> list[Value]:
    value, type = scope.value(op.operands[0]), llvm_type(op.results[0].type)
    extend = "zext" if isinstance(op, arith.ExtUIOp) else "sext"
    opcode = "trunc" if bits_of(type) < bits_of(value.type) else extend
    return [scope.builder.cast(opcode, value, type)]


def _bitcast(scope: Scope, op: arith.BitcastOp) -> list[Value]:
    return [scope.builder.bitcast(scope.value(op.input), llvm_type(op.result.type))]


def _apply(scope: Scope, op: affine.ApplyOp) -> list[Value]:
    operands, map = [scope.value(operand) for operand in op.operands], op.map.data
    dims, symbols = operands[: map.num_dims], operands[map.num_dims :]
    return [lower_affine(scope.builder, map.results[0], dims, symbols)]


LOWERINGS: dict[type[Operation], Lowering] = {
    **dict.fromkeys(_OPERATIONS, _binary),
    **dict.fromkeys((arith.IndexCastOp, arith.ExtSIOp, arith.ExtUIOp, arith.TruncIOp), _resize),
    arith.ConstantOp: lambda scope, op: None,
    arith.CmpiOp: _compare,
    arith.BitcastOp: _bitcast,
    affine.ApplyOp: _apply,
}
