"""A ResNet of bottlenecks with random weights, in the QDQ form that ONNX Runtime's quantiser gives.

Activations are uint8, and filters are int8 with a scale for each. A ReLU is part of the range.
"""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch.nn import functional

RESNET_50 = (3, 4, 6, 3)
"""Each stage has so many blocks."""


class _Value(NamedTuple):
    name: str
    tensor: torch.Tensor
    scale: float = 1.0


class _Graph:
    """It computes each value as it adds the node, which calibrates the ranges."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.random = np.random.default_rng(0)
        self._names = (f"v{number}" for number in count())

    def node(self, op: str, *inputs: str | np.ndarray, **attributes: object) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(op, names, [next(self._names)], **attributes))  # type: ignore[arg-type]
        return self.nodes[-1].output[0]

    def _constant(self, array: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(array, next(self._names)))
        return self.constants[-1].name

    def quantized(self, name: str, tensor: torch.Tensor, *, relu: bool = False) -> _Value:
        low = 0 if relu else min(0, tensor.min().item())
        scale = float(np.float32((tensor.max().item() - low) / 255))
        zero = round(-low / scale)
        parameters = np.array(scale, np.float32), np.array(zero, np.uint8)
        name = self.node(
            "DequantizeLinear", self.node("QuantizeLinear", name, *parameters), *parameters
        )
        return _Value(name, (tensor / scale).round().clamp(-zero, 255 - zero) * scale, scale)

    def weights(self, x: _Value, *shape: int) -> tuple[list[str], list[torch.Tensor]]:
        """Gives the filters and the bias."""
        codes = self.random.integers(-127, 128, shape, np.int8)
        scales = (self.random.uniform(0.5, 1.5, shape[0]) / 64 / codes[0].size ** 0.5).astype("f4")
        bias = self.random.integers(-5000, 5000, shape[0], np.int32)
        pairs = (codes, scales), (bias, scales * np.float32(x.scale))
        names = [self.node("DequantizeLinear", *pair, axis=0) for pair in pairs]
        return names, [torch.from_numpy((each.T.astype("f4") * by).T) for each, by in pairs]

    def convolve(self, x: _Value, filters: int, window: int, stride: int, *, relu: bool) -> _Value:
        names, tensors = self.weights(x, filters, x.tensor.shape[1], window, window)
        name = self.node("Conv", x.name, *names, pads=[window // 2] * 4, strides=[stride] * 2)
        tensor = functional.conv2d(x.tensor, tensors[0], tensors[1], stride, window // 2)
        return self.quantized(name, tensor, relu=relu)

    def bottleneck(self, x: _Value, width: int, stride: int) -> _Value:
        y = self.convolve(self.convolve(x, width, 1, 1, relu=True), width, 3, stride, relu=True)
        y = self.convolve(y, 4 * width, 1, 1, relu=False)
        if x.tensor.shape != y.tensor.shape:
            x = self.convolve(x, 4 * width, 1, stride, relu=False)
        return self.quantized(self.node("Add", y.name, x.name), y.tensor + x.tensor, relu=True)


def save(path: Path, stages: Sequence[int], side: int = 224) -> tuple[np.ndarray, torch.Tensor]:
    """Gives an image, and the logits that the model has for it."""
    graph = _Graph()
    image = graph.random.standard_normal((1, 3, side, side), np.float32)
    x = graph.convolve(graph.quantized("image", torch.from_numpy(image)), 64, 7, 2, relu=True)
    name = graph.node("MaxPool", x.name, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = graph.quantized(name, functional.max_pool2d(x.tensor, 3, 2, 1))
    for stage, blocks in enumerate(stages):
        for block in range(blocks):
            x = graph.bottleneck(x, 64 << stage, 2 if stage and not block else 1)
    x = graph.quantized(graph.node("GlobalAveragePool", x.name), x.tensor.mean((2, 3)))
    x = graph.quantized(graph.node("Flatten", x.name), x.tensor)
    names, tensors = graph.weights(x, 1000, x.tensor.shape[1])
    name = graph.node("Gemm", x.name, *names, transB=1)
    logits = graph.quantized(name, functional.linear(x.tensor, *tensors))

    ends = (
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, tuple(shape))]
        for name, shape in (("image", image.shape), (logits.name, logits.tensor.shape))
    )
    model = helper.make_graph(graph.nodes, "main", next(ends), next(ends), graph.constants)
    onnx.save(helper.make_model(model, opset_imports=[helper.make_opsetid("", 21)]), path)
    return image, logits.tensor
