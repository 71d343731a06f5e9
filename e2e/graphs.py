"""An ONNX model of attention in any of the ways that exporters spell it, and ONNX's own result."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

SPELLINGS = {
    "shapes": ("copied", "measured", "inferred"),
    "scale": ("scores", "queries", "both"),
    "mask": (None, "added", "selected", "causal"),
    "batches": ("apart", "merged"),
    "result": ("by_batch", "flat"),
}


def saved(folder, model):
    onnx.save_model(model, path := folder / "model.onnx")
    return path


class _Graph:
    def __init__(self):
        self.nodes, self.constants = [], []

    def __call__(self, op, *operands, **attributes):
        """An operand that is no name is a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in operands]
        self.nodes.append(helper.make_node(op, names, [f"n{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def size(self, tensor, axis):
        return self("Shape", tensor, start=axis, end=axis + 1)

    def shape(self, *sizes):
        if not any(isinstance(size, str) for size in sizes):
            return list(sizes)
        return self(
            "Concat", *(size if isinstance(size, str) else [size] for size in sizes), axis=0
        )

    def _constant(self, value):
        array = np.float32(value) if isinstance(value, float) else np.int64(value)
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"c{len(self.constants)}"))
        return self.constants[-1].name


@dataclass(frozen=True)
class SpelledAttention:
    """Q, K and V are (batch, length, heads x width). The other fields are from `SPELLINGS`."""

    b: int = 2
    i: int = 9
    j: int = 12
    key_heads: int = 2
    group: int = 1
    width: int = 32
    dynamic: str = ""
    shapes: str = "copied"
    scale: str = "scores"
    mask: str | None = None
    batches: str = "apart"
    result: str = "by_batch"

    def model(self):
        graph = _Graph()
        self._write(graph)
        declared = [
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
            for name, shape in self._shapes(lambda axis: axis in self.dynamic).items()
        ]
        result = helper.make_tensor_value_info(
            graph.nodes[-1].output[0], onnx.TensorProto.FLOAT, None
        )
        whole = helper.make_graph(graph.nodes, "main", declared, [result], graph.constants)
        return helper.make_model(whole, opset_imports=[helper.make_opsetid("", 18)])

    def draw(self, seed=0):
        """The inputs, and the result."""
        random = np.random.default_rng(seed)
        shapes = self._shapes(lambda _: False)
        inputs = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
        if "keep" in inputs:
            inputs["keep"] = np.float32(inputs["keep"] < 0.5)
            inputs["keep"][:, 0] = 1
        return list(inputs.values()), ReferenceEvaluator(self.model()).run(None, inputs)[0]

    def _shapes(self, is_dynamic):
        b, i, j = (axis if is_dynamic(axis) else getattr(self, axis) for axis in "bij")
        keys = (b, j, self.key_heads * self.width)
        shapes = {"q": (b, i, keys[2] * self.group), "k": keys, "v": keys}
        return shapes | ({"keep": (b, j)} if self.mask in ("added", "selected") else {})

    def _write(self, op):
        heads, root = self.key_heads * self.group, self.width**-0.25
        b, i, j = op.size("q", 0), op.size("q", 1), op.size("k", 1)
        q = self._heads(op, "q", heads)
        k, v = (self._repeated(op, name) for name in "kv")
        k = op("Transpose", k, perm=[0, 1, 3, 2])
        if self.scale == "queries":
            q = op("Mul", q, root**2)
        elif self.scale == "both":
            q, k = op("Mul", q, root), op("Mul", k, root)
        scores = self._product(op, q, k, (i, self.width, j), (b, heads))
        if self.scale == "scores":
            scores = op("Div", scores, root**-2)
        weights = op("Softmax", self._masked(op, scores, i, j), axis=-1)
        mixed = self._product(op, weights, v, (i, j, self.width), (b, heads))
        rows = (b, i) if self.result == "by_batch" else (-1,)
        joined = op("Transpose", mixed, perm=[0, 2, 1, 3])
        op("Reshape", joined, op.shape(*rows, heads * self.width))

    def _heads(self, op, name, count):
        b, length = op.size(name, 0), op.size(name, 1)
        sizes = {
            "copied": (0, 0, count),
            "measured": (b, length, count),
            "inferred": (b, length, -1),
        }
        split = op("Reshape", name, op.shape(*sizes[self.shapes], self.width))
        return op("Transpose", split, perm=[0, 2, 1, 3])

    def _repeated(self, op, name):
        heads, b, j = self._heads(op, name, self.key_heads), op.size(name, 0), op.size(name, 1)
        if self.group == 1:
            return heads
        shape = op.shape(b, self.key_heads, self.group, j, self.width)
        copies = op("Expand", op("Unsqueeze", heads, [2]), shape)
        return op("Reshape", copies, op.shape(b, self.key_heads * self.group, j, self.width))

    def _product(self, op, left, right, sizes, batches):
        if self.batches == "apart":
            return op("MatMul", left, right)
        m, k, n = sizes
        left, right = (
            op("Reshape", left, op.shape(-1, m, k)),
            op("Reshape", right, op.shape(-1, k, n)),
        )
        return op("Reshape", op("MatMul", left, right), op.shape(*batches, m, n))

    def _masked(self, op, scores, i, j):
        if self.mask == "causal":
            rows, columns = (op("Range", 0, op("Squeeze", size), 1) for size in (i, j))
            seen = op("LessOrEqual", op("Unsqueeze", columns, [0]), op("Unsqueeze", rows, [1]))
            return op("Where", seen, scores, -np.inf)
        if self.mask is None:
            return scores
        keep = op("Unsqueeze", "keep", [1, 2])
        if self.mask == "added":
            return op("Add", scores, op("Mul", op("Sub", 1.0, keep), -1e9))
        return op("Where", op("Greater", keep, 0.5), scores, -np.inf)
