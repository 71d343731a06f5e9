"""Spells out the ordinary PyTorch ops that IREE lacks, or imports only in some of their forms."""

import math
from functools import partial, reduce

from iree.compiler import ir

from amdaie_flow.frontend.corrections.torch_dialect.generic import mapped
from amdaie_flow.frontend.corrections.torch_dialect.matmul import matmul
from amdaie_flow.frontend.corrections.torch_dialect.rules import Rule
from amdaie_flow.frontend.corrections.torch_dialect.tensor import (
    Tensor,
    concatenated,
    create,
    operand,
)
from amdaie_flow.frontend.partition.building import make


def _wide(x: Tensor) -> Tensor:
    """PyTorch computes with narrower types, and with integers, in f32."""
    return x if x.dtype == "f64" else x.to("f32")


def _instance_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor | None,
    variance: Tensor | None,
    uses_own_statistics: bool,
    _momentum: object,
    epsilon: float,
    _cudnn: object,
) -> Tensor | None:
    x, axes = _wide(x), range(2, x.rank)
    if uses_own_statistics and axes:
        x -= x.mean(axes)
        variance = (x * x).mean(axes)
    elif mean is not None and variance is not None and axes:
        x, variance = x - mean.along(1, x.rank), variance.along(1, x.rank).to(x.dtype)
    else:
        return None
    x *= (variance + epsilon).aten("rsqrt")
    x = x if weight is None else x * weight.along(1, x.rank)
    return x if bias is None else x + bias.along(1, x.rank)


def _logsumexp(x: Tensor, axes: list[int], keeps_axes: bool) -> Tensor:
    """An infinite maximum is not subtracted, which would give NaN."""
    x = _wide(x)
    if not x.rank:
        return x
    axes = sorted({x.axis(axis) for axis in axes or range(x.rank)}, reverse=True)
    largest = x.reduce("amax", axes)
    largest = largest.replaced_where(largest.aten("abs").binary("eq", math.inf, dtype="i1"), 0.0)
    result = (x - largest).aten("exp").sum(axes).aten("log") + largest
    return result if keeps_axes else reduce(Tensor.squeeze, axes, result)


def _diff(
    x: Tensor, order: int, axis: int, first: Tensor | None, last: Tensor | None, *, result: Tensor
) -> Tensor:
    parts = [each.to(result.dtype) for each in (first, x, last) if each is not None]
    x = concatenated(parts, axis) if order else x
    for _ in range(order):
        later, earlier = x.slice(axis, 1, None), x.slice(axis, None, -1)
        x = later.aten("logical_xor", earlier) if x.dtype == "i1" else later - earlier
    return x


def _pad(x: Tensor, widths: list[int], mode: str, _value: object) -> Tensor | None:
    if mode != "circular" or min(widths, default=0) < 0:
        return None
    for place, (before, after) in enumerate(zip(widths[::2], widths[1::2], strict=False)):
        axis = x.axis(-1 - place)
        if x.shape[axis] is None:
            return None
        head = [x.slice(axis, -before, None)] if before else []
        x = concatenated([*head, x, *([x.slice(axis, None, after)] if after else [])], axis)
    return x


def _constant_pad(x: Tensor, widths: list[int], value: object, *, result: Tensor) -> Tensor | None:
    """A negative width crops."""
    if min(widths, default=0) >= 0:
        return None
    for place, (before, after) in enumerate(zip(widths[::2], widths[1::2], strict=False)):
        x = x.slice(x.axis(-1 - place), max(-before, 0), after if after < 0 else None)
    return x.aten("constant_pad_nd", [max(each, 0) for each in widths], value, shape=result.shape)


def _scatter_reduce(x: Tensor, axis: int, *rest: object) -> Tensor | None:
    """IREE crashes on an axis that counts from the end."""
    return x.aten("scatter_reduce.two", x.axis(axis), *rest) if axis < 0 else None


def _arange(start: int, stop: int, step: int, *_options: object, result: Tensor) -> Tensor | None:
    """IREE cannot count in bytes."""
    if result.dtype not in ("si8", "ui8"):
        return None
    return create(
        "torch.aten.arange.start_step", result.shape, "si64", start, stop, step, *[None] * 4
    )


def _in_i32(name: str, x: Tensor, number: int, *rest: object, result: Tensor) -> Tensor | None:
    """IREE crashes on bytes and a scalar. The low bits of the wider result are the same."""
    return x.to("si32").aten(name, number, *rest) if result.dtype in ("si8", "ui8") else None


def _log10(x: Tensor) -> Tensor:
    return _wide(x).aten("log") * math.log10(math.e)


def _prelu(x: Tensor, weight: Tensor) -> Tensor | None:
    """IREE would broadcast the weights along the last axis."""
    return x.aten("prelu", weight.along(1, x.rank)) if x.rank > 2 and weight.rank == 1 else None


def _index_add(x: Tensor, axis: int, indices: Tensor, source: Tensor, alpha: float) -> Tensor:
    indices = indices.with_rank(1).to("si64").along(x.axis(axis), x.rank)
    indices = indices.with_rank(x.rank).aten("expand_as", source, shape=source.shape)
    if not x.is_float:
        return x.aten("scatter_add", axis, indices, source * alpha)
    return _wide(x).aten("scatter_add", axis, indices, _wide(source) * alpha)


def _addmv(x: Tensor, matrix: Tensor, vector: Tensor, beta: float, alpha: float) -> Tensor:
    """With a beta of 0, PyTorch ignores even a NaN in `x`."""
    y = matmul(matrix, vector) * alpha
    return y + x.to(y.dtype) * beta if beta else y


def _inner(a: Tensor, b: Tensor) -> Tensor | None:
    if not a.rank or b.rank not in (1, 2):
        return None
    return matmul(a, b.permute(range(b.rank)[::-1]))


def _vstack(parts: list[Tensor], *, result: Tensor) -> Tensor:
    return concatenated([each.to(result.dtype).with_rank(2) for each in parts], 0)


def _xlogy(x: Tensor, y: Tensor) -> Tensor:
    x, y = _wide(x), _wide(y)
    is_zero = x.binary("eq", 0, dtype="i1")
    product = (x * y.aten("log")).replaced_where(is_zero, 0.0)
    return product.replaced_where(y.aten("isnan", dtype="i1"), math.nan)


def _isfinite(x: Tensor) -> Tensor | None:
    return _wide(x).aten("abs").binary("lt", math.inf, dtype="i1") if x.is_convertible else None


def _signbit(x: Tensor) -> Tensor:
    ones = (x := _wide(x)).aten("ones_like", None, None, None, None, None)
    return _math("copysign", ones, x).binary("lt", 0, dtype="i1")


def _math(name: str, x: Tensor, y: Tensor | None = None) -> Tensor:
    inputs = [x := _wide(x)] + ([] if y is None else [y.to(x.dtype)])
    return mapped(inputs, x.dtype, lambda *elements: make(f"math.{name}", x.dtype, *elements))


def _fmod(x: Tensor, divisor: float, *, result: Tensor) -> Tensor:
    dtype = "f32" if result.dtype in ("bf16", "f16") else result.dtype
    return x.to(dtype).binary(
        "fmod",
        create(
            "torch.prim.NumToTensor.Scalar",
            (),
            "f64" if isinstance(divisor, float) else "si64",
            divisor,
        ),
    )


def _integer_power(x: Tensor, exponent: int, *, result: Tensor) -> Tensor | None:
    if not result.dtype.startswith(("si", "ui")) or exponent < 1:
        return None
    x = power = x.to(result.dtype)
    for bit in f"{exponent:b}"[1:]:
        power = power * power * x if bit == "1" else power * power
    return power


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    dropout: object,
    is_causal: object,
    scale: object,
    has_groups: bool,
    *,
    result: Tensor,
) -> Tensor:
    """PyTorch broadcasts the batches and the mask, and needs no batch. IREE wants them alike."""
    rank = max(result.rank, 3)
    tensors = [each.with_rank(rank) for each in (query, key, value)]
    # IREE itself shares the heads of K and V among a group.
    for axis in range(rank - 3 if has_groups else rank - 2):
        if whole := next((each for each in tensors if each.shape[axis] != 1), None):
            sizes = [whole.size(axis) if each == axis else -1 for each in range(rank)]
            tensors = [
                x.aten("expand", sizes, False, shape=x.resized(axis, whole.shape[axis]))
                if x.shape[axis] == 1
                else x
                for x in tensors
            ]
    rest = (*tensors[1:], mask and mask.with_rank(rank), dropout, is_causal, scale, has_groups)
    shape = (1,) * (rank - result.rank) + result.shape
    output = tensors[0].aten("scaled_dot_product_attention", *rest, shape=shape, dtype=result.dtype)
    return output.squeeze(0) if result.rank < rank else output


def _reshape(x: Tensor, _sizes: object, *, result: Tensor, allowzero: int = 0) -> Tensor | None:
    """Where several dynamic sizes become one, IREE may take all but the first of them to be 1.

    The result's type gives the other sizes, so the dynamic one follows from the element count.
    """
    if x.shape.count(None) < 2 or result.shape.count(None) != 1 or 0 in result.shape:
        return None
    flat = x.aten("flatten.using_ints", 0, -1, shape=(None,))
    known, divisor = (math.prod(each or 1 for each in t.shape) for t in (x, result))
    if known % divisor:
        _require_multiple(flat, divisor)
    sizes = [-1 if size is None else size for size in result.shape]
    return flat.aten("unflatten.int", 0, sizes, shape=result.shape) if result.rank > 1 else flat


def _require_multiple(flat: Tensor, divisor: int) -> None:
    rest = make("torch.aten.remainder.int", "!torch.int", flat.size(0), operand(divisor))
    holds = make("torch.aten.eq.int", "!torch.bool", rest, operand(0))
    message = ir.StringAttr.get("the arguments' sizes do not fit a reshape in the model")
    ir.Operation.create("torch.runtime.assert", [], [holds], {"message": message})


_ATEN_RULES: dict[str, Rule] = {
    "addmv": _addmv,
    "arange.start_step": _arange,
    "constant_pad_nd": _constant_pad,
    "copysign.Tensor": partial(_math, "copysign"),
    "diff": _diff,
    "erfc": partial(_math, "erfc"),
    "fmod.Scalar": _fmod,
    "index_add": _index_add,
    "inner": _inner,
    "instance_norm": _instance_norm,
    "isfinite": _isfinite,
    "log10": _log10,
    "logsumexp": _logsumexp,
    "pad": _pad,
    "pow.Tensor_Scalar": _integer_power,
    "prelu": _prelu,
    "scaled_dot_product_attention": _attention,
    "scatter_reduce.two": _scatter_reduce,
    "signbit": _signbit,
    "special_logsumexp": _logsumexp,
    "vstack": _vstack,
    "xlogy.Tensor": _xlogy,
    **{name: partial(_in_i32, name) for name in ("mul.Scalar", "sub.Scalar")},
    **dict.fromkeys(("reshape", "view", "_unsafe_view"), _reshape),
}
RULES = {f"torch.aten.{name}": rule for name, rule in _ATEN_RULES.items()} | {
    "onnx.Reshape": _reshape
}
