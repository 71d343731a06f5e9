"""Decompositions of the ATen ops that IREE lacks, and that PyTorch cannot take apart itself.

Each has its op's schema. One that gives `NotImplemented` leaves the op as it is.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten


def _wide(x: Tensor) -> Tensor:
    return x if x.dtype is torch.float64 else x.float()


def _running_extreme(wins: Callable[[Tensor, Tensor], Tensor], x: Tensor, dim: int) -> Any:
    """Each step doubles the reach. A NaN wins, and so does the later of two equal values."""
    if not x.dim() or not isinstance(size := x.shape[dim], int):
        return NotImplemented
    x = x.movedim(dim, -1)
    positions = torch.arange(size)
    indices = positions.expand(x.shape)
    for step in range((size - 1).bit_length()):
        earlier = (positions - 2**step).clamp(min=0)
        stays = wins(x, x[..., earlier]) | x.isnan()
        x, indices = (each.where(stays, each[..., earlier]) for each in (x, indices))
    return x.movedim(-1, dim).clone(), indices.movedim(-1, dim).clone()


def _kthvalue(x: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, ...]:
    picked = (each.narrow(dim, k - 1, 1) for each in x.sort(dim))
    return tuple((each if keepdim else each.squeeze(dim)).clone() for each in picked)


def _median(x: Tensor, dim: int, keepdim: bool = False) -> tuple[Tensor, ...]:
    """The median of a row with a NaN is its first NaN."""
    values, indices = _kthvalue(x, (x.shape[dim] + 1) // 2, dim, keepdim)
    if not x.is_floating_point():
        return values, indices
    has_nan, first = x.isnan().int().max(dim, keepdim)
    return values.where(has_nan == 0, math.nan), indices.where(has_nan == 0, first)


def _searchsorted(
    ordered: Tensor,
    x: Tensor,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """It counts the elements that come first, for which their order does not matter."""
    ordered, x = ordered if ordered.dim() == 1 else ordered.unsqueeze(-2), x.unsqueeze(-1)
    is_later = ordered > x if right or side == "right" else ordered >= x
    return (~is_later).sum(-1).to(torch.int32 if out_int32 else torch.int64)


def _distances(a: Tensor, b: Tensor, p: float, _compute_mode: int | None = None) -> Tensor:
    return torch.linalg.vector_norm(a.unsqueeze(-2) - b.unsqueeze(-3), p, -1)


def _pair_distances(x: Tensor, p: float = 2) -> Tensor:
    first, second = torch.triu_indices(x.shape[0], x.shape[0], 1)
    return torch.linalg.vector_norm(x[first] - x[second], p, -1)


def _hypot(a: Tensor, b: Tensor) -> Tensor:
    """The squares themselves could overflow."""
    x, y = _wide(a).abs(), _wide(b).abs()
    large, small = x.maximum(y), x.minimum(y)
    length = (large * (1 + (small / large) ** 2).sqrt()).where(large != 0, 0)
    return length.masked_fill(x.isinf() | y.isinf(), math.inf).to(torch.result_type(a, b))


def _embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    _scale_grad_by_freq: bool,
    mode: int,
    _sparse: bool,
    per_sample_weights: Tensor | None,
    include_last_offset: bool,
    padding_idx: int | None,
) -> Any:
    """Only the first result has a meaning in inference. Modes 0 and 1 are sum and mean."""
    if mode not in (0, 1):
        return NotImplemented
    count = offsets.shape[0] - include_last_offset
    bags = _searchsorted(offsets, torch.arange(indices.shape[0]), right=True) - 1
    counts = (bags < count) & (indices != (-1 if padding_idx is None else padding_idx))
    rows, bags = _wide(weight[indices]), bags.clamp(max=count - 1)
    rows = rows if per_sample_weights is None else rows * per_sample_weights[:, None]
    sums = rows.new_zeros(count, weight.shape[1]).index_add(0, bags, rows.where(counts[:, None], 0))
    if mode == 1:
        sums /= (
            rows.new_zeros(count).index_add(0, bags, counts.to(rows.dtype)).clamp(min=1)[:, None]
        )
    return sums.to(weight.dtype), *(offsets.new_zeros(0) for _ in range(3))


def _adaptive_avg_pool3d(x: Tensor, size: Sequence[int]) -> Tensor:
    """It pools each plane, and then along the depth."""
    planes = aten._adaptive_avg_pool2d(_wide(x).flatten(0, -4), size[1:])
    y = aten._adaptive_avg_pool2d(planes.flatten(2)[None], [size[0], size[1] * size[2]])
    return y.reshape(*x.shape[:-3], *size).to(x.dtype)


def _adaptive_max_pool2d(x: Tensor, size: Sequence[int]) -> Any:
    """IREE takes only windows of one size. Here the shorter ones repeat their last element."""
    height, width = x.shape[-2:]
    if not isinstance(height * width, int) or not (height % size[0] or width % size[1]):
        return NotImplemented

    def windows(old: int, new: int) -> Tensor:
        steps = torch.arange(new)[:, None] * old
        return (steps // new + torch.arange(old // new + 2)).minimum((steps + old - 1) // new)

    rows, columns = windows(height, size[0]), windows(width, size[1])
    places = (rows[:, None, :, None] * width + columns[:, None]).flatten(-2)
    values, winners = (candidates := x.flatten(-2)[..., places]).max(-1)
    return values, places.expand_as(candidates).gather(-1, winners[..., None])[..., 0]


def _diagonal_scatter(x: Tensor, source: Tensor, *which: int) -> Tensor:
    places = torch.arange(x.numel()).view(x.shape).diagonal(*which)
    return x.flatten().index_put((places.flatten(),), source.flatten()).view(x.shape)


def _triangle(distance: Tensor) -> Tensor:
    return (1 - distance).clamp(min=0)


def _cubic(distance: Tensor) -> Tensor:
    near = (1.5 * distance - 2.5) * distance**2 + 1
    far = ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
    return near.where(distance < 1, far).where(distance < 2, 0)


def _antialiased(
    window: Callable[[Tensor], Tensor],
    x: Tensor,
    output_size: Sequence[int],
    align_corners: bool,
    *scales: float | None,
) -> Any:
    """Each axis is resampled by a matrix, whose filter widens as the image shrinks."""
    if not x.is_floating_point():
        return NotImplemented
    y = _wide(x)
    for new, scale in zip(output_size, (*scales, None, None), strict=False):
        old = y.shape[-2]
        step = 1 / scale if scale else old / new
        step = ((old - 1) / (new - 1) if new > 1 else 0) if align_corners else step
        distances = torch.arange(old)[:, None] + 0.5 - step * (torch.arange(new) + 0.5)
        weights = window(distances.abs() / torch.sym_max(step, 1)).to(y.dtype)
        y = y.mT @ (weights / weights.sum(0))
    return y.to(x.dtype).contiguous()


def _fourier(x: Tensor, axes: Sequence[int], normalization: int, forward: bool) -> Tensor:
    """Multiplies each axis by its DFT matrix. `x` has real and imaginary parts on a last axis."""
    for axis in axes:
        size = x.shape[axis]
        turns = torch.arange(size)[:, None] * torch.arange(size) % size
        angles = turns.to(x.dtype) * ((-2 if forward else 2) * math.pi / size)
        cos, sin = (each / size ** (normalization / 2) for each in (angles.cos(), angles.sin()))
        real, imaginary = (each.movedim(axis, -1) for each in x.unbind(-1))
        parts = real @ cos - imaginary @ sin, real @ sin + imaginary @ cos
        x = torch.stack([each.movedim(-1, axis) for each in parts], -1)
    return x


def _complex(real: Tensor, imaginary: Tensor) -> Tensor:
    return torch.view_as_complex(torch.stack(torch.broadcast_tensors(real, imaginary), -1))


def _complex_fft(x: Tensor, dim: Sequence[int], normalization: int, forward: bool) -> Tensor:
    return torch.view_as_complex(_fourier(torch.view_as_real(x), dim, normalization, forward))


def _real_fft(x: Tensor, dim: Sequence[int], normalization: int, onesided: bool) -> Tensor:
    y = _fourier(torch.stack([x, torch.zeros_like(x)], -1), dim, normalization, forward=True)
    y = y.narrow(dim[-1], 0, x.shape[dim[-1]] // 2 + 1) if onesided else y
    return torch.view_as_complex(y.contiguous())


def _inverse_real_fft(x: Tensor, dim: Sequence[int], normalization: int, size: int) -> Tensor:
    """A frequency whose mirror image is not stored counts twice."""
    x = _fourier(torch.view_as_real(x), dim[:-1], normalization, forward=False)
    x, frequencies = x.movedim(dim[-1], -2), torch.arange(size // 2 + 1)[:, None]
    x = x[..., : size // 2 + 1, :] * (1 + (2 * frequencies % size != 0))
    x = aten.constant_pad_nd(x, [0, 0, 0, size - x.shape[-2]])
    y = _fourier(x, [x.dim() - 2], normalization, forward=False)
    return y[..., 0].movedim(-1, dim[-1]).contiguous()


def _to_complex(x: Tensor, *, dtype: torch.dtype | None = None, **_options: object) -> Any:
    if x.is_complex() or dtype is None or not dtype.is_complex:
        return NotImplemented
    return _complex(real := x.to(dtype.to_real()), torch.zeros_like(real))


def _magnitude(x: Tensor) -> Any:
    return _hypot(x.real, x.imag) if x.is_complex() else NotImplemented


def _angle(x: Tensor) -> Any:
    return torch.atan2(x.imag, x.real) if x.is_complex() else NotImplemented


def _rrelu(
    x: Tensor,
    noise: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    generator: None = None,
) -> Any:
    return NotImplemented if training else (aten.leaky_relu(x, (lower + upper) / 2), noise.clone())


DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    aten._adaptive_avg_pool3d.default: _adaptive_avg_pool3d,
    aten._cdist_forward.default: _distances,
    aten._conj.default: lambda x: _complex(x.real, -x.imag),
    aten._fft_c2c.default: _complex_fft,
    aten._fft_c2r.default: _inverse_real_fft,
    aten._fft_r2c.default: _real_fft,
    aten._pdist_forward.default: _pair_distances,
    aten._to_copy.default: _to_complex,
    aten._upsample_bicubic2d_aa.default: partial(_antialiased, _cubic),
    aten._upsample_bilinear2d_aa.default: partial(_antialiased, _triangle),
    aten.abs.default: _magnitude,
    aten.adaptive_max_pool2d.default: _adaptive_max_pool2d,
    aten.angle.default: _angle,
    aten.complex.default: _complex,
    aten.cummax.default: partial(_running_extreme, torch.ge),
    aten.cummin.default: partial(_running_extreme, torch.le),
    aten.diagonal_scatter.default: _diagonal_scatter,
    aten.embedding_bag.padding_idx: _embedding_bag,
    aten.empty_permuted.default: lambda size, _layout, **options: torch.zeros(size, **options),
    aten.hypot.default: _hypot,
    aten.kthvalue.default: _kthvalue,
    aten.median.default: lambda x: _median(x.flatten(), 0)[0],
    aten.median.dim: _median,
    aten.rrelu_with_noise_functional.default: _rrelu,
    aten.searchsorted.Tensor: _searchsorted,
}
