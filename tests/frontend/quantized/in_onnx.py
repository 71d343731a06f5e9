"""Writes quantised layers as ONNX Runtime's quantisers do. Their floats are f32."""

from dataclasses import replace

import ml_dtypes
import numpy as np

from tests.frontend.onnx_cases import Fed, Node, build

PACKINGS = ("low", "i4", "none")


def expressible(layer):
    """`MatMulNBits` has one layout and takes blocks only, and ONNX has no minimums."""
    layer = replace(layer, offset=layer.offset and "zero_point", is_after=False)
    if layer.packing != "low":
        return layer
    group = layer.group if layer.group in (32, 64, 128, 256) else 32
    fixed = {"is_signed": False, "packs_outputs": False, "is_transposed": False}
    return replace(layer, group=group, offset="zero_point", **fixed)


def matmul_nbits(layer, x):
    codes, scales, zero_points = layer.stored
    blocks = scales.shape[1]
    codes = np.pad(codes, [(0, 0), (0, (blocks * layer.group - layer.k) // 2)])
    pairs = np.pad(zero_points, [(0, 0), (0, blocks % 2)])
    zero_points = (
        pairs[:, ::2] | pairs[:, 1::2] << 4 if layer.variant % 3 else zero_points.astype("f4")
    )
    stored = codes.reshape(layer.n, blocks, -1), scales.astype(x.array.dtype), zero_points
    return Node("MatMulNBits", x, *stored, K=layer.k, N=layer.n, block_size=layer.group)


def _dequantize_linear(layer, x):
    codes, scales, zero_points = layer.stored
    if layer.packing == "i4":
        nibble = ml_dtypes.int4 if layer.is_signed else ml_dtypes.uint4
        codes, zero_points = codes.astype(nibble), zero_points.astype(nibble)
    parameters = [scales.astype("f4"), zero_points][: 1 + bool(layer.offset)]
    if isinstance(layer.group, int):
        weights = Node(
            "DequantizeLinear", codes, *parameters, axis=layer.k_axis, block_size=layer.group
        )
    else:
        weights = Node(
            "DequantizeLinear", codes, *map(np.squeeze, parameters), axis=1 - layer.k_axis
        )
    return Node("MatMul", x, weights) if layer.is_transposed else Node("Gemm", x, weights, transB=1)


def write_layers(path, layers):
    writers = [matmul_nbits if x.packing == "low" else _dequantize_linear for x in layers]
    cases = [
        writer(layer, Fed(layer.numbers[0].astype("f4")))
        for writer, layer in zip(writers, layers, strict=True)
    ]
    model, _ = build(cases, [layer.result.astype("f4") for layer in layers])
    path.write_bytes(model.SerializeToString())
