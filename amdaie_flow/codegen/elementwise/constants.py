"""Reads the constants of an epilogue's body."""

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, IntegerType
from xdsl.ir import Attribute, Operation, SSAValue

from amdaie_flow.codegen.elementwise import support
from amdaie_flow.codegen.llvm.types import nearest_bf16


def known_value(value: SSAValue) -> float | None:
    """Return the value of a constant, or of a cast of one. Integers are signed."""
    op = value.owner
    if isinstance(op, arith.ConstantOp) and isinstance(op.value, FloatAttr | IntegerAttr):
        return _as_type(op.value.value.data, value.type)
    if isinstance(op, Operation) and op.name in support.FOLDED_CASTS:
        known = known_value(op.operands[0])
        return None if known is None else _as_type(known, value.type)
    return None


def _as_type(value: float, type: Attribute) -> float:
    if isinstance(type, IntegerType):
        half = 1 << type.bitwidth - 1
        return (int(value) + half) % (2 * half) - half
    if str(type) == "bf16":
        return nearest_bf16(value)
    scalars = {"f16": np.float16, "f32": np.float32}
    with np.errstate(over="ignore"):
        return float(np.float64(value).astype(scalars.get(str(type), np.float64)))
