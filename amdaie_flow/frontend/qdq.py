"""Turns a matmul of two dequantised operands, ONNX's QDQ form, into an i8 matmul.

    MatMul(DequantizeLinear(a, sa, za), DequantizeLinear(b, sb, zb))
    = MatMulInteger(a, b, za, zb) * (sa * sb)

That holds, to f32's rounding, if the operands are bytes dequantised to f32, no parameter varies
along the sum, the sum fits 32 bits, and the scales' product is a normal f32. Of scales that arrive
at run time the last is assumed. Any other matmul stays as written.
"""

import numpy as np
from iree.compiler import ir

from amdaie_flow.frontend.corrections.torch_dialect.quantized import (
    BYTES,
    Quantized,
    integer_matmul,
    read_dequantize,
    scaled,
)
from amdaie_flow.frontend.corrections.torch_dialect.rules import apply_rules, called
from amdaie_flow.frontend.corrections.torch_dialect.tensor import Tensor
from amdaie_flow.frontend.diagnostics import user_name
from amdaie_flow.frontend.reading.structured import producer

_MAX_DEPTH = (2**31 - 1) // 255**2
"""So many terms fit the accumulator, whatever the codes and zero points are."""
_SAFE_SCALES = (2.0**-60, 2.0**40)


def multiply_codes(module: ir.Operation) -> None:
    apply_rules(module, {"onnx.MatMul": _matmul, "onnx.Gemm": _gemm})


def _matmul(a: Tensor, b: Tensor) -> Tensor | None:
    return _on_codes(_quantized(a), _quantized(b))


def _gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor | None:
    if (a.rank, b.rank) != (2, 2):
        return None
    y = _on_codes(
        _quantized(a, [1, 0] if transA else None), _quantized(b, [1, 0] if transB else None)
    )
    y = y if y is None or alpha == 1 else y * alpha
    return y if y is None or c is None or not beta else y + (c if beta == 1 else c * beta)


def _quantized(tensor: Tensor, axes: list[int] | None = None) -> Quantized | None:
    """Gives the codes behind the tensor, through any transposes, and permuted by `axes`."""
    order = list(range(tensor.rank)) if axes is None else axes
    op = producer(tensor.value)
    while op is not None and user_name(op) == "onnx.Transpose":
        if (earlier := called(_permutation, op)) is None or len(earlier) != len(order):
            return None
        order, op = [earlier[axis] for axis in order], producer(op.operands[0])
    if op is None or user_name(op) != "onnx.DequantizeLinear" or tensor.dtype != "f32":
        return None
    found: Quantized | None = called(read_dequantize, op)
    if found is None or found.codes.dtype not in BYTES or found.codes.rank < 2:
        return None
    return found if order == sorted(order) else found.permute(order)


def _permutation(x: Tensor, *, perm: list[int] | None = None) -> list[int] | None:
    axes = list(range(x.rank))
    return axes[::-1] if perm is None else perm if sorted(perm) == axes else None


def _on_codes(a: Quantized | None, b: Quantized | None) -> Tensor | None:
    if a is None or b is None or a.varies_along(-1) or b.varies_along(-2):
        return None
    depth = a.codes.shape[-1] or b.codes.shape[-2]
    if depth is None or depth > _MAX_DEPTH or not (_is_safe(a) and _is_safe(b)):
        return None
    return scaled(integer_matmul(a, b), a.scale, b.scale)


def _is_safe(operand: Quantized) -> bool:
    if not isinstance(operand.scale, np.ndarray):
        return True
    size = np.abs(operand.scale)
    return bool(((size == 0) | (size >= _SAFE_SCALES[0]) & (size <= _SAFE_SCALES[1])).all())
