"""Spells out ONNX's two ways to store weights in blocks that share a scale and a zero point.

`MatMulNBits` has N rows of K codes, and a byte holds its first code in its lowest bits.
`DequantizeLinear` has blocks along any axis, and types of 4 bits.
"""

import math
from functools import partial

import numpy as np

from amdaie_flow.frontend.corrections.torch_dialect.bitwise import bitwise
from amdaie_flow.frontend.corrections.torch_dialect.constants import literal
from amdaie_flow.frontend.corrections.torch_dialect.generic import mapped
from amdaie_flow.frontend.corrections.torch_dialect.matmul import matmul
from amdaie_flow.frontend.corrections.torch_dialect.rules import Rule
from amdaie_flow.frontend.corrections.torch_dialect.tensor import InvalidOp, Tensor, shown
from amdaie_flow.frontend.partition.building import cast


def _matmul_nbits(
    a: Tensor,
    packed: Tensor,
    scales: Tensor,
    zero_points: Tensor | None = None,
    groups: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
    weight_prepacked: int = 0,
) -> Tensor:
    """`accuracy_level` only permits a lower precision."""
    if bits not in (2, 4, 8) or packed.dtype != "ui8" or weight_prepacked:
        raise InvalidOp("only codes of 2, 4 or 8 bits, in the standard layout, are supported")
    if block_size < 8 or block_size % 8:
        raise InvalidOp(f"its block_size of {block_size} is not a multiple of 8")
    blocks = -(-K // block_size)
    codes = _unpacked(packed, bits, N, blocks * block_size).to("f32")
    scales = _rows(scales, N, blocks).to("f32")
    if zero_points is None:
        middle = literal(np.array(2 ** (bits - 1), np.float32))
        zero_points = middle.aten("expand", [N, blocks], False, shape=(N, blocks))
    elif zero_points.is_float:
        zero_points = _rows(zero_points, N, blocks).to("f32")
    else:
        zero_points = _unpacked(zero_points, bits, N, blocks).to("f32")
    if groups is None:
        codes = codes.reshape(N, blocks, block_size)
        zero_points, scales = zero_points.unsqueeze(-1), scales.unsqueeze(-1)
    else:
        codes, groups = codes.slice(1, None, K), groups.slice(0, None, K).to("si64")
        zero_points, scales = (
            each.aten("index_select", 1, groups, shape=(N, K)) for each in (zero_points, scales)
        )
    weights = ((codes - zero_points) * scales).to(a.dtype)
    weights = weights if groups else weights.reshape(N, blocks * block_size).slice(1, None, K)
    y = matmul(a, weights.permute([1, 0]))
    return y if bias is None else y + bias


def _rows(tensor: Tensor, count: int, length: int) -> Tensor:
    if math.prod(size or 0 for size in tensor.shape) != count * length:
        expected = f"{count} rows of {length}"
        raise InvalidOp(f"an operand of shape {shown(tensor.shape)} does not hold {expected}")
    return tensor.reshape(count, length)


def _unpacked(packed: Tensor, bits: int, count: int, length: int) -> Tensor:
    """Each row fills whole bytes."""
    per_byte = 8 // bits
    packed = _rows(packed, count, row_bytes := -(-length // per_byte))
    if per_byte == 1:
        return packed
    shifts = literal(np.arange(0, 8, bits, dtype=np.uint8))
    codes = bitwise("shr", packed.unsqueeze(-1), shifts, "ui8")
    codes = bitwise("andi", codes, 2**bits - 1, "ui8")
    return codes.reshape(count, row_bytes * per_byte).slice(1, None, length)


def dequantize_blocks(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor | None:
    """Without a `block_size`, the parameters are for the tensor or lie along `axis`."""
    if x.is_float or (block_size and None in (*x.shape, *scale.shape)):
        return None

    def spread(parameter: Tensor) -> Tensor:
        parameter = _as_f32(parameter)
        if block_size:
            return _repeated(parameter, x.axis(axis), block_size, x.shape[axis] or 0)
        return parameter.along(x.axis(axis), x.rank) if set(parameter.shape) - {1} else parameter

    codes = _as_f32(x) if zero_point is None else _as_f32(x) - spread(zero_point)
    return codes * spread(scale)


def _as_f32(x: Tensor) -> Tensor:
    if x.is_convertible:
        return x.to("f32")
    return mapped([x], "f32", partial(cast, type_name="f32", signed=x.dtype.startswith("s")))


def _repeated(blocks: Tensor, axis: int, times: int, length: int) -> Tensor:
    if (count := blocks.shape[axis]) != -(-length // times):
        raise InvalidOp(f"{count} blocks of {times} do not cover an axis of {length}")
    blocks = blocks.unsqueeze(axis + 1)
    shape = blocks.resized(axis + 1, times)
    merged = (*shape[:axis], (count or 0) * times, *shape[axis + 2 :])
    blocks = blocks.aten("expand", list(shape), False, shape=shape)
    return blocks.aten("reshape", list(merged), shape=merged).slice(axis, None, length)


RULES: dict[str, Rule] = {"onnx.MatMulNBits": _matmul_nbits}
