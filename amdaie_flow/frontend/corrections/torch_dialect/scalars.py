"""Rounds the scalar operands of f32 ops to the nearest f32, as PyTorch does.

IREE rounds them towards zero, so that `x > 0.1` holds for 0.1, and `floor(2.5 * 1.6)` is 3.
Scalars that decide a shape, such as those of `arange`, are not touched.
"""

import re

from iree.compiler import ir

from amdaie_flow.frontend.corrections.torch_dialect.rules import decoded
from amdaie_flow.frontend.corrections.torch_dialect.tensor import Tensor, operand
from amdaie_flow.frontend.partition.building import before
from amdaie_flow.frontend.reading.structured import nested_ops

_ELEMENTWISE = re.compile(
    r"torch\.aten\.(.*Scalar|clamp|constant_pad_nd|full|hardtanh|new_full|scalar_tensor|threshold)"
)


def round_scalars(module: ir.Operation) -> None:
    for op in [op for op in nested_ops(module) if _ELEMENTWISE.match(op.name)]:
        types = {each.dtype for each in map(Tensor.of, (*op.operands, *op.results)) if each}
        if "f32" not in types or "f64" in types:
            continue
        for place, value in enumerate(op.operands):
            if isinstance(number := decoded(value), float):
                with before(op):
                    op.operands[place] = operand(ir.FloatAttr.get_f32(number).value)
