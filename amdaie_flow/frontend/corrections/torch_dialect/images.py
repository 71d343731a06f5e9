"""Spells out the ops round a convolution in forms that the cores can take.

IREE's batch norm asserts on each element, and its adaptive pool gathers.
"""

from amdaie_flow.frontend.corrections.torch_dialect.rules import Rule
from amdaie_flow.frontend.corrections.torch_dialect.tensor import Tensor


def _batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    training: bool,
    _momentum: object,
    epsilon: float,
    _cudnn: object = None,
) -> Tensor | None:
    """As in PyTorch's own kernel, the statistics become a factor and a term for each channel."""
    if training or x.rank < 2:
        return None
    factor = (variance + epsilon).aten("rsqrt")
    factor = factor if weight is None else factor * weight
    term = (mean * factor).aten("neg") if bias is None else bias - mean * factor
    return x * factor.along(1, x.rank) + term.along(1, x.rank)


def _onnx_batch_norm(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
) -> Tensor | None:
    return _batch_norm(x, weight, bias, mean, variance, bool(training_mode), momentum, epsilon)


def _adaptive_average(x: Tensor, sizes: list[int], *, result: Tensor) -> Tensor | None:
    """Windows that divide the image evenly are those of a plain pool."""
    if set(sizes) == {1}:
        return x.mean(range(-len(sizes), 0))
    pairs = list(zip(x.shape[-len(sizes) :], sizes, strict=True))
    if len(sizes) != 2 or not all(whole and size and whole % size == 0 for whole, size in pairs):
        return None
    window = [(whole or 0) // size for whole, size in pairs]
    return x.aten("avg_pool2d", window, window, [0, 0], False, True, None, shape=result.shape)


_POOLS = ("adaptive_avg_pool1d", "adaptive_avg_pool2d", "_adaptive_avg_pool2d")
RULES: dict[str, Rule] = {
    "onnx.BatchNormalization": _onnx_batch_norm,
    "torch.aten.batch_norm": _batch_norm,
    **{f"torch.aten.{name}": _adaptive_average for name in _POOLS},
}
