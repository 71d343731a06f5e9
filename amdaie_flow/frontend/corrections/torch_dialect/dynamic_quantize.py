"""ONNX's `DynamicQuantizeLinear`, in two passes over its input.

IREE takes three, and divides by zero for an input of zeros.
"""

import numpy as np
from iree.compiler import ir
from iree.compiler.dialects import arith

from amdaie_flow.frontend.corrections.torch_dialect.constants import literal
from amdaie_flow.frontend.corrections.torch_dialect.generic import builtin, generic
from amdaie_flow.frontend.corrections.torch_dialect.quantized import saturated
from amdaie_flow.frontend.corrections.torch_dialect.rules import Rule
from amdaie_flow.frontend.corrections.torch_dialect.tensor import Tensor, create
from amdaie_flow.frontend.partition import building

_LARGEST = 255.0


def _dynamic_quantize(x: Tensor) -> tuple[Tensor, ...] | None:
    if x.dtype != "f32":
        return None
    scale, zero_point = _parameters(_reaches(x))
    return saturated(x / scale, zero_point, "ui8"), scale, zero_point


def _reaches(x: Tensor) -> Tensor:
    """Gives how far the elements reach above zero, and how far below."""

    def body(element: ir.Value, sign: ir.Value, so_far: ir.Value) -> ir.Value:
        return arith.maximumf(so_far, arith.mulf(element, sign))

    signs = literal(np.array([1, -1], np.float32))
    return generic([x, signs], [range(1, x.rank + 1), [0]], (2,), "f32", body)


def _parameters(reaches: Tensor) -> list[Tensor]:
    def body(above: ir.Value, below: ir.Value, *_: ir.Value) -> list[ir.Value]:
        zero, one, largest = (arith.constant(above.type, x) for x in (0.0, 1.0, _LARGEST))
        width = arith.addf(above, below)
        is_empty = arith.cmpf(arith.CmpFPredicate.OEQ, width, zero)
        scale = arith.select(is_empty, one, arith.divf(width, largest))
        point = building.make(
            "math.roundeven", "f32", arith.minimumf(arith.divf(below, scale), largest)
        )
        return [scale, building.make("arith.fptoui", "i8", point)]

    inputs = [builtin(reaches.slice(0, place, place + 1).reshape()) for place in (0, 1)]
    outputs = [building.empty([], each) for each in ("f32", "i8")]
    op = building.structured(inputs, outputs, [ir.AffineMap.get_empty()] * 4, body)
    return [
        create("torch_c.from_builtin_tensor", (), dtype, result)
        for dtype, result in zip(("f32", "ui8"), op.results, strict=True)
    ]


RULES: dict[str, Rule] = {"onnx.DynamicQuantizeLinear": _dynamic_quantize}
