"""Makes matmuls, convolutions and max pools in ONNX's QDQ form work on the codes.

    MatMul(DequantizeLinear(a, sa, za), DequantizeLinear(b, sb, zb))
    = MatMulInteger(a, b, za, zb) * (sa * sb)

That holds, to f32's rounding, if the operands are bytes dequantised to f32, no parameter varies
along the sum, the sum fits 32 bits, and the scales' product is a normal f32. Of scales that arrive
at run time the last is assumed. A maximum commutes exactly with a positive, constant scale.
Any other op stays as written.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from amdaie_flow.frontend.corrections.torch_dialect.quantized import (
    BYTES,
    RANGES,
    Parameter,
    Quantized,
    convolved,
    integer_matmul,
    is_by_filter,
    padded,
    pads_of,
    read_dequantize,
    scaled,
    without_pads,
)
from amdaie_flow.frontend.corrections.torch_dialect.rules import Rule, called
from amdaie_flow.frontend.corrections.torch_dialect.tensor import Tensor
from amdaie_flow.frontend.diagnostics import user_name
from amdaie_flow.frontend.reading.structured import producer

_MAX_DEPTH = (2**31 - 1) // 255**2
"""So many terms fit the accumulator, whatever the codes and zero points are."""
_SAFE_SCALES = (2.0**-60, 2.0**40)


class Product(NamedTuple):
    """It stands for `sums * left * right`, plus the bias along axis 1."""

    sums: Tensor
    left: Parameter
    right: Parameter
    bias: Tensor | None = None

    def values(self) -> Tensor:
        y = scaled(self.sums, self.left, self.right)
        return y if self.bias is None else y + self.bias.along(1, y.rank)


def _matmul(a: Tensor, b: Tensor) -> Tensor | None:
    product = _on_codes(codes_behind(a), codes_behind(b))
    return product.values() if product else None


def gemm(a: Tensor, b: Tensor, transposes_a: int, transposes_b: int) -> Product | None:
    if (a.rank, b.rank) != (2, 2):
        return None
    left, right = ([1, 0] if each else None for each in (transposes_a, transposes_b))
    return _on_codes(codes_behind(a, left), codes_behind(b, right))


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
    if (product := gemm(a, b, transA, transB)) is None:
        return None
    y = product.values() if alpha == 1 else product.values() * alpha
    return y if c is None or not beta else y + (c if beta == 1 else c * beta)


def conv(
    x: Tensor, w: Tensor, bias: Tensor | None = None, *, result: Tensor, **attributes: object
) -> Product | None:
    image, filters, depth = image_behind(x), codes_behind(w), math.prod(filter(None, w.shape[1:]))
    if image is None or filters is None or not is_by_filter(image, filters) or None in w.shape:
        return None
    if depth > _MAX_DEPTH or not (is_safe(image) and is_safe(filters)):
        return None
    by_channel = filters.permute([1, 0, *range(2, w.rank)]).scale
    sums = convolved(image, filters.symmetric(), result, attributes)
    return Product(sums, image.scale, by_channel, bias)


def max_pool(x: Tensor, *, result: Tensor, **attributes: object) -> Quantized | None:
    given: dict[str, Any] = attributes
    image, window = image_behind(x), given.get("kernel_shape", [])
    if image is None or len(window) != x.rank - 2 or len(result.value.owner.results) > 1:
        return None
    if not isinstance(image.scale, np.ndarray) or not (image.scale > 0).all():
        return None
    pads = pads_of(x, window, given)
    # A window of nothing but padding would give minus infinity, which no code stands for.
    is_plain = not given.get("ceil_mode") and set(given.get("dilations", [1])) == {1}
    sees_image = all(max(pad) < size for pad, size in zip(pads, window, strict=True))
    if not (is_plain and sees_image and is_safe(image)) or any(map(image.varies_along, (2, -1))):
        return None
    codes = padded(image.codes.to("si32"), pads, RANGES[image.codes.dtype][0])
    return replace(image, codes=without_pads("onnx.MaxPool", result, codes).to(image.codes.dtype))


def _in_floats(*_operands: object, result: Tensor, **_attributes: object) -> Tensor | None:
    op = result.value.owner
    found: Product | Quantized | None = called(
        conv if user_name(op) == "onnx.Conv" else max_pool, op
    )
    return found.values() if found else None


def image_behind(tensor: Tensor) -> Quantized | None:
    return codes_behind(tensor) if tensor.rank in (3, 4) and None not in tensor.shape[1:] else None


def codes_behind(tensor: Tensor, axes: list[int] | None = None) -> Quantized | None:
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


def _on_codes(a: Quantized | None, b: Quantized | None) -> Product | None:
    if a is None or b is None or a.varies_along(-1) or b.varies_along(-2):
        return None
    depth = a.codes.shape[-1] or b.codes.shape[-2]
    if depth is None or depth > _MAX_DEPTH or not (is_safe(a) and is_safe(b)):
        return None
    return Product(integer_matmul(a, b), a.scale, b.scale)


def is_safe(operand: Quantized) -> bool:
    if not isinstance(operand.scale, np.ndarray):
        return True
    size = np.abs(operand.scale)
    return bool(((size == 0) | (size >= _SAFE_SCALES[0]) & (size <= _SAFE_SCALES[1])).all())


RULES: dict[str, Rule] = {
    "onnx.Conv": _in_floats,
    "onnx.Gemm": _gemm,
    "onnx.MatMul": _matmul,
    "onnx.MaxPool": _in_floats,
}
