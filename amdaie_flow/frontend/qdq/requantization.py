"""Takes a layer of a quantised convolutional network from codes to codes in fixed point.

Before a `QuantizeLinear`, each such layer is a sum of integers times constants, plus a constant.
Those become fractions of 2^32, or of 2^24 beside small integers. The sum is then exact in 64 bits,
and is rounded once, to even. The cores do that far faster than they can round as f32 does.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from iree.compiler import ir

from amdaie_flow.frontend.corrections.torch_dialect.constants import elements_of, literal
from amdaie_flow.frontend.corrections.torch_dialect.generic import mapped
from amdaie_flow.frontend.corrections.torch_dialect.quantized import (
    BYTES,
    RANGES,
    Quantized,
    read_dequantize,
    without_pads,
)
from amdaie_flow.frontend.corrections.torch_dialect.rules import Rule, called
from amdaie_flow.frontend.corrections.torch_dialect.tensor import Tensor
from amdaie_flow.frontend.diagnostics import user_name
from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.qdq import codes
from amdaie_flow.frontend.reading.structured import producer, users

_FINE_SHIFT, _COARSE_SHIFT, _CONSTANT_SHIFT = 32, 24, 20
_WORD = 2**31 - 1
_SMALL = 2**14
"""Integers up to this size lose under 2^-11 of a code to the coarse shift."""


class _Sum(NamedTuple):
    """It stands for the sum of each tensor times its factor, plus the constant."""

    tensors: list[Tensor]
    factors: list[np.ndarray]
    constant: np.ndarray
    bound: int = 255
    """The tensors' magnitudes add up to no more than this."""
    is_rectified: bool = False


def _quantize(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    result: Tensor,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    saturate: int = 1,
) -> Tensor | None:
    if block_size or result.dtype not in BYTES or x.dtype != "f32" or scale.rank > 1:
        return None
    y = Quantized.of(x, scale, zero_point, axis)
    step, zero = y.scale, y.zero_point
    if isinstance(step, Tensor) or isinstance(zero, Tensor) or max(step.size, zero.size) > 1:
        return None
    if not (step > 0).all() or not codes.is_safe(y) or (total := _sum_behind(x)) is None:
        return None
    factors, constant = [each / step for each in total.factors], total.constant / step
    total = total._replace(factors=factors, constant=constant)
    is_copy = len(factors) == 1 and (factors[0] == 1).all() and (constant == -zero).all()
    if is_copy and not total.is_rectified and total.tensors[0].dtype == result.dtype:
        return total.tensors[0]
    return _rounded(total, zero, result.dtype)


def _rounded(total: _Sum, zero_point: np.ndarray, dtype: str) -> Tensor | None:
    count, largest = len(total.tensors), max(np.abs(each).max(initial=0) for each in total.factors)
    shift = _FINE_SHIFT if count == 1 and largest < 0.5 else _COARSE_SHIFT
    words = [np.rint(np.ldexp(each, shift)) for each in total.factors]
    words += [np.rint(np.ldexp(total.constant, _CONSTANT_SHIFT)), zero_point]
    fits = all((np.abs(each) <= _WORD).all() for each in words)
    if not fits or (shift == _COARSE_SHIFT and total.bound > _SMALL):
        return None
    low, high = RANGES[dtype]

    def apply(name: str, left: ir.Value, right: ir.Value | int) -> ir.Value:
        right = building.number(right, str(left.type)) if isinstance(right, int) else right
        return building.make(f"arith.{name}", left.type, left, right)

    def body(*elements: ir.Value) -> ir.Value:
        *factors, constant, zero = elements[count:]
        value = apply("muli", building.cast(constant, "i64"), 1 << shift - _CONSTANT_SHIFT)
        for tensor, element, factor in zip(total.tensors, elements, factors, strict=False):
            wide = building.cast(element, "i64", signed=tensor.dtype != "ui8")
            value = apply("addi", value, apply("muli", wide, building.cast(factor, "i64")))
        is_odd = apply("andi", apply("shrsi", value, shift), 1)
        value = apply("addi", apply("addi", value, is_odd), (1 << shift - 1) - 1)
        value = apply("addi", building.cast(apply("shrsi", value, shift), "i32"), zero)
        value = apply("maxsi", value, zero if total.is_rectified else low)
        return building.cast(apply("minsi", value, high), "i8")

    return mapped([*total.tensors, *(literal(each.astype("i4")) for each in words)], dtype, body)


def _sum_behind(x: Tensor) -> _Sum | None:
    """A value with other users is left alone, or it would be computed twice."""
    op = producer(x.value)
    if op is None or user_name(op) not in _LAYERS or len(users(x.value)) > 1:
        return None
    found: _Sum | None = called(_LAYERS[user_name(op)], op)
    return found


def _of_codes(x: Quantized | None) -> _Sum | None:
    if x is None or isinstance(x.scale, Tensor) or isinstance(x.zero_point, Tensor):
        return None
    scale = x.scale.astype(float)
    return _Sum([x.codes], [scale], -x.zero_point * scale)


def _of_product(product: codes.Product | None) -> _Sum | None:
    if product is None or isinstance(product.left, Tensor) or isinstance(product.right, Tensor):
        return None
    bias = np.zeros(()) if product.bias is None else _constant(product.bias)
    if bias is None or (bias.size > 1 and bias.shape != product.sums.shape[1:2]):
        return None
    bias = bias.reshape(-1, *[1] * (product.sums.rank - 2))
    return _Sum([product.sums], [product.left.astype(float) * product.right], bias, _WORD)


def _constant(x: Tensor) -> np.ndarray | None:
    op = producer(x.value)
    if op is None or user_name(op) != "onnx.DequantizeLinear":
        return None if (elements := elements_of(x)) is None else elements.astype(float)
    total = _of_codes(called(read_dequantize, op))
    if total is None or (elements := elements_of(total.tensors[0])) is None:
        return None
    values: np.ndarray = elements * total.factors[0] + total.constant
    return values


def _conv(*_operands: object, result: Tensor, **_attributes: object) -> _Sum | None:
    return _of_product(called(codes.conv, result.value.owner))


def _classifier(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> _Sum | None:
    product = codes.gemm(a, b, transA, transB) if alpha == beta == 1 else None
    return _of_product(product and product._replace(bias=c))


def _max_pool(*_operands: object, result: Tensor, **_attributes: object) -> _Sum | None:
    return _of_codes(called(codes.max_pool, result.value.owner))


def _global_average_pool(x: Tensor) -> _Sum | None:
    total = _of_codes(image := codes.image_behind(x))
    if image is None or total is None or any(map(image.varies_along, (2, -1))):
        return None
    pixels = math.prod(filter(None, x.shape[2:]))
    sums = image.codes.to("si32").sum(range(2, x.rank))
    is_safe = 255 * pixels <= _WORD and 0 not in x.shape
    return (
        _Sum([sums], [total.factors[0] / pixels], total.constant, 255 * pixels) if is_safe else None
    )


def _flatten(x: Tensor, *, result: Tensor, axis: int = 1) -> _Sum | None:
    total = _of_codes(codes.codes_behind(x))
    if total is None or total.constant.size > 1:
        return None
    flat = without_pads("onnx.Flatten", result, *total.tensors)
    return _Sum([flat], [total.factors[0].reshape(())], total.constant.reshape(()))


def _add(a: Tensor, b: Tensor) -> _Sum | None:
    x, y = (_of_codes(codes.image_behind(each)) for each in (a, b))
    if x is None or y is None or a.shape != b.shape:
        return None
    return _Sum(x.tensors + y.tensors, x.factors + y.factors, x.constant + y.constant, 2 * 255)


def _relu(x: Tensor) -> _Sum | None:
    total = _of_codes(codes.image_behind(x)) or _sum_behind(x)
    return total and total._replace(is_rectified=True)


_LAYERS: dict[str, Callable[..., _Sum | None]] = {
    "onnx.Add": _add,
    "onnx.Conv": _conv,
    "onnx.Flatten": _flatten,
    "onnx.Gemm": _classifier,
    "onnx.GlobalAveragePool": _global_average_pool,
    "onnx.MaxPool": _max_pool,
    "onnx.Relu": _relu,
}

RULES: dict[str, Rule] = {"onnx.QuantizeLinear": _quantize}
