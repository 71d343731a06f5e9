"""Keeps `erf` and `erfc`, as JAX's exact GELU has them, as one op through IREE's import.

The import would expand each into up to 60 ops, too many for an epilogue. The cores have both.
IREE's CPU code lacks `erfc`, so one that stays on the CPU is expanded after placement.
"""

from functools import reduce

from iree.compiler import ir
from iree.compiler.dialects import arith

from amdaie_flow.codegen.elementwise.vector_math.arithmetic import Precision
from amdaie_flow.codegen.elementwise.vector_math.functions import LOG_ERFC_EXCESS
from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.reading.structured import element_type, nested_ops, shape_of

_KEPT = {"chlo.erf": "math.erf", "chlo.erfc": "math.erfc"}
_VANISHING = 10.5
"""Past this, `erfc` is zero in f32."""


def keep_error_functions(module: ir.Operation) -> None:
    for op in list(nested_ops(module)):
        if op.name in _KEPT and element_type(op.result) in ("bf16", "f32"):
            module.context.get_dialect_descriptor("math")  # Loads it.
            with building.before(op):
                wide = building.tensor_type(shape_of(op.result), "f32")
                value = building.make("stablehlo.convert", wide, *op.operands)
                value = building.make(_KEPT[op.name], wide, value)
                value = building.make("stablehlo.convert", op.result.type, value)
            op.result.replace_all_uses_with(value)
            op.erase()


def expand_erfc(module: ir.Operation) -> None:
    """Writes each scalar `math.erfc` out by the formula that the cores use."""
    for op in list(nested_ops(module)):
        if op.name == "math.erfc" and str(op.result.type) in ("f16", "bf16", "f32"):
            with building.before(op):
                value = _erfc(building.cast(op.operands[0], "f32"))
                op.result.replace_all_uses_with(building.cast(value, str(op.result.type)))
            op.erase()


def _erfc(x: ir.Value) -> ir.Value:
    def number(value: float) -> ir.Value:
        return arith.constant(x.type, value)

    two = number(2.0)
    size = arith.minimumf(building.make("math.absf", "f32", x), number(_VANISHING))
    t = arith.divf(two, arith.addf(two, size))
    coefficients = map(number, reversed(LOG_ERFC_EXCESS[Precision.FINE]))
    excess = reduce(lambda total, term: arith.addf(arith.mulf(total, t), term), coefficients)
    power = building.make("math.exp", "f32", arith.subf(excess, arith.mulf(size, size)))
    upper = arith.mulf(t, power)
    is_negative = arith.cmpf(arith.CmpFPredicate.OLT, x, number(0.0))
    return arith.select(is_negative, arith.subf(two, upper), upper)
