"""Keeps the error function of JAX's exact GELU as one op through IREE's import.

The import would expand it into a polynomial of up to 60 ops, too long for a core's tail.
"""

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.reading.structured import (
    element_type,
    nested_ops,
    producer,
    shape_of,
    users,
)


def keep_error_functions(module: ir.Operation) -> None:
    for op in list(nested_ops(module)):
        is_wanted = op.name == "chlo.erf" or (op.name == "chlo.erfc" and _is_in_gelu(op))
        if is_wanted and element_type(op.result) in ("bf16", "f32"):
            module.context.get_dialect_descriptor("math")  # Loads it.
            with building.before(op):
                op.result.replace_all_uses_with(_through_erf(op))
            op.erase()


def _through_erf(op: ir.Operation) -> ir.Value:
    wide = building.tensor_type(shape_of(op.result), "f32")
    value = building.make("math.erf", wide, building.make("stablehlo.convert", wide, *op.operands))
    if op.name == "chlo.erfc":
        one = building.make("chlo.constant_like", wide, value, value=ir.FloatAttr.get_f32(1.0))
        value = building.make("stablehlo.subtract", wide, one, value)
    return building.make("stablehlo.convert", op.result.type, value)


def _is_in_gelu(erfc: ir.Operation) -> bool:
    """`1 - erf(x)` loses the tiny values of `erfc(x)`. Times `x`, they do not matter."""
    argument = _unscaled(erfc.operands[0])
    return all(
        user.name == "stablehlo.multiply" and argument in map(_unscaled, user.operands)
        for user in users(erfc.result)
    )


def _unscaled(value: ir.Value) -> ir.Value:
    while (op := producer(value)) and op.name in ("stablehlo.multiply", "stablehlo.negate"):
        if len(variables := [each for each in op.operands if not _is_constant(each)]) != 1:
            break
        (value,) = variables
    return value


def _is_constant(value: ir.Value) -> bool:
    while (op := producer(value)) and op.name.endswith(("broadcast_in_dim", ".convert")):
        value = op.operands[0]
    return op is not None and op.name == "stablehlo.constant"
