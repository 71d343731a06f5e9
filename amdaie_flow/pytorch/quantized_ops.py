"""Spells out PyTorch's own quantised ops, so that the front end sees their codes and scales."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def _dequantize(
    codes: Tensor,
    scale: Tensor | float,
    zero_point: Tensor | float | None,
    *_range_and_type: object,
    out_dtype: torch.dtype | None = None,
) -> Tensor:
    centred = codes.float() if zero_point is None else codes.float() - zero_point
    return (centred * scale).to(out_dtype or torch.float32)


def _dequantize_channels(
    codes: Tensor, scales: Tensor, zero_points: Tensor | None, axis: int, *_: object, **named: Any
) -> Tensor:
    shape = [-1 if each == axis % codes.dim() else 1 for each in range(codes.dim())]
    points = None if zero_points is None else zero_points.float().view(shape)
    return _dequantize(codes, scales.float().view(shape), points, **named)


def _dequantize_groups(
    codes: Tensor,
    scales: Tensor,
    zero_points: Tensor | None,
    _low: int,
    _high: int,
    _dtype: torch.dtype,
    group_size: int = 128,
    output_dtype: torch.dtype = torch.float32,
) -> Tensor:
    """PyTorch subtracts these zero points in their own type, where the difference may wrap."""
    groups = codes.reshape(-1, min(group_size, codes.shape[-1]))
    groups = groups if zero_points is None else groups - zero_points.reshape(-1, 1)
    weights = _dequantize(groups, scales.reshape(-1, 1), None, out_dtype=output_dtype)
    return weights.view(codes.shape)


def _quantize(
    x: Tensor, scale: float, zero_point: int, low: int, high: int, dtype: torch.dtype
) -> Tensor:
    return ((x.float() * (1 / scale)).round() + zero_point).clamp(low, high).to(dtype)


def _int8_linear(x: Tensor, codes: Tensor, scales: Tensor) -> Tensor:
    return torch.nn.functional.linear(x, codes.to(x.dtype)) * scales


_RULES: dict[tuple[str, str], Callable[..., Any]] = {
    ("aten", "_weight_int8pack_mm"): _int8_linear,
    ("quantized_decomposed", "dequantize_per_channel"): _dequantize_channels,
    ("quantized_decomposed", "dequantize_per_channel_group"): _dequantize_groups,
    ("quantized_decomposed", "dequantize_per_tensor"): _dequantize,
    ("quantized_decomposed", "quantize_per_tensor"): _quantize,
}


def quantized_decompositions() -> dict[Any, Callable[..., Any]]:
    """Most of these ops exist only once a quantiser has been imported."""
    return {
        op.default: rule
        for (library, name), rule in _RULES.items()
        if (op := getattr(getattr(torch.ops, library), name, None)) is not None
    }
