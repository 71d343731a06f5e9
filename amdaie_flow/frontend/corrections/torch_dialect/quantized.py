"""ONNX's quantised ops, as its specification defines them.

IREE drops zero points, reads uint8 as signed, and refuses parameters for each row or filter.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from iree.compiler import ir

from amdaie_flow.frontend.corrections.torch_dialect import matmul
from amdaie_flow.frontend.corrections.torch_dialect.constants import elements_of, is_stored, literal
from amdaie_flow.frontend.corrections.torch_dialect.packed_weights import dequantize_blocks
from amdaie_flow.frontend.corrections.torch_dialect.rules import Rule, called
from amdaie_flow.frontend.corrections.torch_dialect.tensor import (
    InvalidOp,
    Shape,
    Tensor,
    create,
    shown,
)

Parameter = Tensor | np.ndarray
"""A scale or a zero point. A constant one is an array, so that it folds at compile time."""

BYTES = ("si8", "ui8")
RANGES = {"si8": (-128, 127), "ui8": (0, 255), "si16": (-32768, 32767)}


@dataclass(frozen=True)
class Quantized:
    """It stands for `(codes - zero_point) * scale`. The parameters have the codes' rank."""

    codes: Tensor
    scale: Parameter
    zero_point: Parameter

    @staticmethod
    def of(codes: Tensor, scale: Tensor | None, zero_point: Tensor | None, axis: int) -> Quantized:
        """A parameter that is a vector lies along `axis`."""
        ones = np.ones((1,) * codes.rank, np.float32)
        return Quantized(
            codes,
            ones if scale is None else _aligned(scale, "f32", codes, axis),
            0 * ones.astype("i4")
            if zero_point is None
            else _aligned(zero_point, "si32", codes, axis),
        )

    def varies_along(self, axis: int) -> bool:
        return self.scale.shape[axis] != 1 or self.zero_point.shape[axis] != 1

    def permute(self, axes: Sequence[int]) -> Quantized:
        scale, zero_point = (
            each.permute(axes) if isinstance(each, Tensor) else each.transpose(axes)
            for each in (self.scale, self.zero_point)
        )
        return Quantized(self.codes.permute(axes), scale, zero_point)

    def symmetric(self) -> Quantized:
        """Constant uint8 codes with a zero point of 128 become int8 codes with none."""
        is_middle = isinstance(self.zero_point, np.ndarray) and (self.zero_point == 128).all()
        if not is_middle or self.codes.dtype != "ui8" or not is_stored(self.codes):
            return self
        return Quantized(self.centred().to("si8"), self.scale, np.zeros_like(self.zero_point))

    def centred(self) -> Tensor:
        codes = self.codes.to("si32")
        return codes if _is_zero(self.zero_point) else codes - _tensor(self.zero_point)

    def values(self) -> Tensor:
        return self.centred().to("f32") * _tensor(self.scale)


def _aligned(tensor: Tensor, dtype: str, codes: Tensor, axis: int) -> Parameter:
    shape = (1,) * (codes.rank - tensor.rank) + tensor.shape
    if set(shape) <= {1}:
        shape = (1,) * codes.rank
    elif tensor.rank == 1:
        shape = tuple(shape[-1] if x == codes.axis(axis) else 1 for x in range(codes.rank))
    if len(shape) != codes.rank or any(
        size not in (1, whole) and None not in (size, whole)
        for size, whole in zip(shape, codes.shape, strict=True)
    ):
        shapes = f"{shown(tensor.shape)} does not fit a tensor of shape {shown(codes.shape)}"
        raise InvalidOp(f"a scale or zero point of shape {shapes}")
    if (elements := elements_of(tensor)) is not None:
        return elements.reshape([x or 0 for x in shape]).astype("f4" if dtype == "f32" else "i4")
    if set(shape) <= {1}:
        return tensor.to(dtype).reshape(*[1] * codes.rank)
    tensor = tensor.along(codes.axis(axis), codes.rank) if tensor.rank == 1 else tensor
    return tensor.with_rank(codes.rank).to(dtype)


def _tensor(parameter: Parameter) -> Tensor:
    return parameter if isinstance(parameter, Tensor) else literal(parameter)


def _is_zero(parameter: Parameter) -> bool:
    return isinstance(parameter, np.ndarray) and not parameter.any()


def scaled(
    sums: Tensor, left: Parameter, right: Parameter, divisor: Parameter | None = None
) -> Tensor:
    """Multiplies by `left * right / divisor` in f32, without a table of all the combinations."""
    if (
        isinstance(left, np.ndarray)
        and isinstance(right, np.ndarray)
        and 1 in (left.size, right.size)
    ):
        with np.errstate(all="ignore"):
            factor = left * right
            if isinstance(divisor, np.ndarray):
                factor, divisor = factor / divisor, None
        multiplier = literal(factor)
    else:
        multiplier = _tensor(left) * _tensor(right)
    return sums.to("f32") * (multiplier if divisor is None else multiplier / _tensor(divisor))


def saturated(values: Tensor, zero_point: Parameter, dtype: str) -> Tensor:
    """Ties round to even before the zero point is added."""
    values = values.to("f32").aten("round")
    values = values if _is_zero(zero_point) else values + _tensor(zero_point)
    return values.aten("clamp", *RANGES[dtype]).to("si32").to(dtype)


def integer_matmul(a: Quantized, b: Quantized) -> Tensor:
    """The bytes are multiplied as they are, and the zero points come off afterwards:

        sum((a - za) * (b - zb)) = sum(a * b) - za * (sum(b) - K * zb) - zb * sum(a)

    That holds in wrapping arithmetic, if neither zero point varies along the sum.
    """
    b = b.symmetric()
    sums = matmul.contracted(a.codes, b.codes, "si32")
    if not _is_zero(a.zero_point):
        columns, depth = b.codes.to("si32").sum([-2]), b.codes.size(b.codes.rank - 2)
        if not _is_zero(b.zero_point):
            columns -= _tensor(b.zero_point) * depth
        sums -= columns * _tensor(a.zero_point)
    if not _is_zero(b.zero_point):
        sums -= a.codes.to("si32").sum([-1]) * _tensor(b.zero_point)
    return sums


def _check_bytes(*tensors: Tensor | None) -> None:
    for each in tensors:
        if each is not None and each.dtype not in BYTES:
            raise InvalidOp(f"only int8 and uint8 are supported, not {each.dtype}")


def _matrices(
    a: Tensor,
    a_scale: Tensor | None,
    a_zero_point: Tensor | None,
    b: Tensor,
    b_scale: Tensor | None,
    b_zero_point: Tensor | None,
) -> tuple[Quantized, Quantized]:
    _check_bytes(a, b, a_zero_point, b_zero_point)
    a, b = matmul.as_matrices(a, b)
    left = Quantized.of(a, a_scale, a_zero_point, axis=-2)
    right = Quantized.of(b, b_scale, b_zero_point, axis=-1)
    if left.varies_along(-1) or right.varies_along(-2):
        raise InvalidOp("scales and zero points may vary only by row of A and by column of B")
    return left, right


def _matmul_integer(
    a: Tensor, b: Tensor, a_zero_point: Tensor | None = None, b_zero_point: Tensor | None = None
) -> Tensor:
    sums = integer_matmul(*_matrices(a, None, a_zero_point, b, None, b_zero_point))
    return matmul.without_added_axes(sums, a, b)


def _requantized(
    sums: Tensor, left: Parameter, right: Parameter, scale: Tensor, zero_point: Tensor, axis: int
) -> Tensor:
    _check_bytes(zero_point)
    y = Quantized.of(sums, scale, zero_point, axis)
    return saturated(scaled(sums, left, right, y.scale), y.zero_point, zero_point.dtype)


def _qlinear_matmul(
    a: Tensor,
    a_scale: Tensor,
    a_zero_point: Tensor | None,
    b: Tensor,
    b_scale: Tensor,
    b_zero_point: Tensor | None,
    y_scale: Tensor,
    y_zero_point: Tensor,
) -> Tensor:
    left, right = _matrices(a, a_scale, a_zero_point, b, b_scale, b_zero_point)
    sums = integer_matmul(left, right)
    y = _requantized(sums, left.scale, right.scale, y_scale, y_zero_point, axis=-1)
    return matmul.without_added_axes(y, a, b)


def pads_of(x: Tensor, windows: Shape, attributes: dict[str, Any]) -> list[tuple[int, int]]:
    """Gives the padding before and after each spatial axis."""
    count, mode = x.rank - 2, attributes.get("auto_pad", "NOTSET")
    if not mode.startswith("SAME"):
        pads = attributes.get("pads", [0] * 2 * count)
        return list(zip(pads[:count], pads[count:], strict=False))
    strides, dilations = (attributes.get(name, [1] * count) for name in ("strides", "dilations"))
    pads = []
    for size, window, stride, step in zip(x.shape[2:], windows, strides, dilations, strict=False):
        if window is None or (size is None and stride > 1):
            raise InvalidOp("its auto_pad depends on a dynamic size; export it with explicit pads")
        total = max(0, (window - 1) * step - ((size or 1) - 1) % stride)
        before = total // 2 if mode == "SAME_UPPER" else total - total // 2
        pads.append((before, total - before))
    return pads


def padded(image: Tensor, pads: Sequence[tuple[int, int]], fill: int) -> Tensor:
    """IREE's convolutions and pools fail on integers where they have to pad them unevenly."""
    if not any(map(any, pads)):
        return image
    sizes = zip(image.shape[2:], pads, strict=True)
    shape = (*image.shape[:2], *(None if size is None else size + sum(pad) for size, pad in sizes))
    widths = [width for pad in reversed(pads) for width in pad]
    return image.aten("constant_pad_nd", widths, fill, shape=shape)


def without_pads(onnx_name: str, result: Tensor, *operands: Tensor) -> Tensor:
    """Makes an op on integers, with the other attributes of the op that gives `result`."""
    op = result.value.owner
    attributes = {name: op.attributes[name] for name in op.attributes if "pad" not in name}
    attributes["name"] = ir.StringAttr.get(onnx_name)
    return create("torch.operator", result.shape, operands[0].dtype, *operands, **attributes)


def is_by_filter(x: Quantized, w: Quantized) -> bool:
    axes = range(x.codes.rank)
    return not any(map(x.varies_along, axes)) and not any(map(w.varies_along, axes[1:]))


def convolved(x: Quantized, w: Quantized, result: Tensor, given: dict[str, Any]) -> Tensor:
    """The zero points come off first, so that the padding is a real zero."""
    if not is_by_filter(x, w):
        raise InvalidOp("scales and zero points may vary only by filter")
    image = padded(x.centred(), pads_of(x.codes, w.codes.shape[2:], given), 0)
    return without_pads("onnx.Conv", result, image, w.centred())


def _conv_integer(
    x: Tensor,
    w: Tensor,
    x_zero_point: Tensor | None = None,
    w_zero_point: Tensor | None = None,
    *,
    result: Tensor,
    **attributes: object,
) -> Tensor:
    _check_bytes(x, w, x_zero_point, w_zero_point)
    image, filters = Quantized.of(x, None, x_zero_point, 1), Quantized.of(w, None, w_zero_point, 0)
    return convolved(image, filters, result, attributes)


def _qlinear_conv(
    x: Tensor,
    x_scale: Tensor,
    x_zero_point: Tensor | None,
    w: Tensor,
    w_scale: Tensor,
    w_zero_point: Tensor | None,
    y_scale: Tensor,
    y_zero_point: Tensor,
    bias: Tensor | None = None,
    *,
    result: Tensor,
    **attributes: object,
) -> Tensor:
    _check_bytes(x, w, x_zero_point, w_zero_point)
    image = Quantized.of(x, x_scale, x_zero_point, axis=1)
    filters = Quantized.of(w, w_scale, w_zero_point, axis=0)
    sums = convolved(image, filters, result, attributes)
    sums = sums if bias is None else sums + bias.along(1, sums.rank)
    by_channel = Quantized.of(sums, w_scale, None, axis=1).scale
    return _requantized(sums, image.scale, by_channel, y_scale, y_zero_point, axis=1)


def read_dequantize(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Quantized | None:
    """It gives None for blocks, and for the other element types."""
    if block_size or x.dtype not in (*RANGES, "si32") or scale.rank > 1:
        return None
    return Quantized.of(x, scale, zero_point, axis)


def _dequantize(*_operands: object, result: Tensor, **_attributes: object) -> Tensor | None:
    y: Quantized | None = called(read_dequantize, result.value.owner)
    if y is not None:
        return y.values()
    blocks: Tensor | None = called(dequantize_blocks, result.value.owner)
    return blocks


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
    if block_size or result.dtype not in RANGES or scale.rank > 1:
        return None
    y = Quantized.of(x, scale, zero_point, axis)
    # The quotient has the scale's precision.
    quotient = (x.to("f32") / _tensor(y.scale)).to(scale.dtype)
    return saturated(quotient, y.zero_point, result.dtype)


RULES: dict[str, Rule] = {
    "onnx.ConvInteger": _conv_integer,
    "onnx.DequantizeLinear": _dequantize,
    "onnx.MatMulInteger": _matmul_integer,
    "onnx.QLinearConv": _qlinear_conv,
    "onnx.QLinearMatMul": _qlinear_matmul,
    "onnx.QuantizeLinear": _quantize,
}
