"""Writes a StableHLO function and works out its value in NumPy, from the same Python."""

import math
import operator

import ml_dtypes
import numpy as np

from amdaie_flow.runtime.signature import DTYPES

_NAMED = ("i1", "i8", "ui8", "i16", "ui16", "i32", "i64", "bf16", "f16", "f32")
TYPES = {name: DTYPES[name] for name in _NAMED} | {"f8E5M2": np.dtype(ml_dtypes.float8_e5m2)}
_NAMES = {dtype: name for name, dtype in TYPES.items()}
_UNARY = {
    "stablehlo.exponential": np.exp,
    "stablehlo.tanh": np.tanh,
    "stablehlo.abs": np.abs,
    "stablehlo.negate": np.negative,
    "stablehlo.sine": np.sin,
    "stablehlo.rsqrt": lambda x: 1 / np.sqrt(x),
    "stablehlo.not": np.logical_not,
    "chlo.erf": np.vectorize(math.erf),
    "chlo.erfc": np.vectorize(math.erfc),
}
_BINARY = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "maximum": np.maximum,
    "and": np.logical_and,
    "or": np.logical_or,
}


def _type(value):
    return f"tensor<{''.join(f'{size}x' for size in value.shape)}{_NAMES[value.dtype]}>"


class Graph:
    def __init__(self):
        self.arguments, self._lines = [], []

    def text(self, name, result):
        arguments = ", ".join(f"{each.name}: {each.type}" for each in self.arguments)
        lines = [f"func.func @{name}({arguments}) -> {result.type} {{", *self._lines]
        return "\n".join([*lines, f"return {result.name} : {result.type}", "}\n"])

    def argument(self, value, type_name):
        value = np.asarray(value).astype(TYPES[type_name])
        self.arguments.append(Tensor(self, f"%arg{len(self.arguments)}", value))
        return self.arguments[-1]

    def constant(self, value, dtype):
        value = np.asarray(value).astype(dtype)
        bits = f'"0x{value.tobytes().hex().upper()}"'
        literal = str(value.tolist()).lower() if value.dtype == bool else bits
        return self.emit(f"stablehlo.constant dense<{literal}>", value)

    def iota(self, shape, axis):
        return self.emit(f"stablehlo.iota dim = {axis}", np.indices(shape, np.int32)[axis])

    def emit(self, text, value, *operands):
        result = Tensor(self, f"%{len(self._lines)}", np.asarray(value))
        inputs = f"({', '.join(each.type for each in operands)}) -> " if operands else ""
        self._lines.append(f"{result.name} = {text} : {inputs}{result.type}")
        return result


class Tensor:
    """Its operators broadcast as NumPy's do."""

    def __init__(self, graph, name, value):
        self.graph, self.name, self.value = graph, name, value
        self.type, self.shape = _type(value), value.shape

    def to(self, type_name):
        return self._op("stablehlo.convert", self.value.astype(TYPES[type_name]))

    def map(self, name):
        value = _UNARY[name](self.value).astype(self.value.dtype)
        return self.graph.emit(f'"{name}"({self.name})', value, self)

    def transpose(self, first=-1, second=-2):
        order = list(range(len(self.shape)))
        order[first], order[second] = order[second], order[first]
        value = self.value.transpose(order)
        return self._op("stablehlo.transpose", value, attributes=f", dims = {order}")

    def reshape(self, *shape):
        return self._op("stablehlo.reshape", self.value.reshape(shape))

    def first(self, count, axis):
        return self.part(0, count, axis=axis)

    def part(self, start, stop, step=1, axis=-1):
        ranges = [(0, size, 1) for size in self.shape]
        ranges[axis] = start, stop, step
        text = f" [{', '.join(':'.join(map(str, each)) for each in ranges)}]"
        value = self.value[tuple(slice(*each) for each in ranges)]
        return self._op("stablehlo.slice", value, attributes=text)

    def join(self, *others, axis=-1):
        value = np.concatenate([each.value for each in (self, *others)], axis)
        text = f", dim = {axis % len(self.shape)}"
        return self._op("stablehlo.concatenate", value, *others, attributes=text)

    def updated(self, part, *starts):
        """As in XLA, a start is clamped so that the part fits."""
        starts, value = list(map(self._index, starts)), self.value.copy()
        firsts = np.clip([x.value for x in starts], 0, np.subtract(self.shape, part.shape))
        value[tuple(map(slice, firsts, firsts + part.shape))] = part.value
        return self._op("stablehlo.dynamic_update_slice", value, part, *starts)

    def _index(self, start):
        return start if isinstance(start, Tensor) else self.graph.constant(start, np.int32)

    def reduce(self, name, start, axis=-1):
        """Keeps the axis, with a size of 1."""
        start, axis = self._like(start), axis % len(self.shape)
        dtype = self.value.dtype
        wide = np.float32 if dtype == TYPES["bf16"] else dtype
        value = _BINARY[name].reduce(self.value, axis, wide, initial=start.value, keepdims=True)
        value = value.astype(dtype)
        text = (
            f"stablehlo.reduce({self.name} init: {start.name}) applies stablehlo.{name} "
            f"across dimensions = [{axis}]"
        )
        reduced = self.graph.emit(text, value.squeeze(axis), self, start)
        return reduced._op("stablehlo.reshape", value)

    def dot(self, other, type_name):
        wide = np.int64 if self.value.dtype.kind in "iu" else np.float64
        value = (self.value.astype(wide) @ other.value.astype(wide)).astype(TYPES[type_name])
        *batch, rows, columns = range(len(self.shape))
        dims = f", batching_dims = {batch} x {batch}, contracting_dims = [{columns}] x [{rows}]"
        return self._op("stablehlo.dot_general", value, other, attributes=dims)

    def combine(self, name, other):
        left, right = _broadcast(self, self._like(other))
        return left._op(f"stablehlo.{name}", _BINARY[name](left.value, right.value), right)

    def compare(self, test, other):
        left, right = _broadcast(self, self._like(other))
        value = getattr(operator, test.lower())(left.value, right.value)
        return left._op(f"stablehlo.compare {test},", value, right)

    def select(self, chosen, other):
        """Numbers are f32."""
        choices = (
            each if isinstance(each, Tensor) else self.graph.constant(each, np.float32)
            for each in (chosen, other)
        )
        test, chosen, other = _broadcast(self, *choices)
        value = np.where(test.value, chosen.value, other.value)
        return test._op("stablehlo.select", value, chosen, other)

    def __neg__(self):
        return self.map("stablehlo.negate")

    def __add__(self, other):
        return self.combine("add", other)

    def __sub__(self, other):
        return self.combine("subtract", other)

    def __mul__(self, other):
        return self.combine("multiply", other)

    def __truediv__(self, other):
        return self.combine("divide", other)

    def _like(self, other):
        return other if isinstance(other, Tensor) else self.graph.constant(other, self.value.dtype)

    def _op(self, name, value, *others, attributes=""):
        names = ", ".join(each.name for each in (self, *others))
        return self.graph.emit(f"{name} {names}{attributes}", value, self, *others)


def _broadcast(*tensors):
    shape = np.broadcast_shapes(*(each.shape for each in tensors))
    return [
        each
        if each.shape == shape
        else each._op(
            "stablehlo.broadcast_in_dim",
            np.broadcast_to(each.value, shape),
            attributes=f", dims = {list(range(len(shape) - len(each.shape), len(shape)))}",
        )
        for each in tensors
    ]
