"""Builds ops of the torch dialect, whose types the bindings show only as text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from iree.compiler import ir

from amdaie_flow.frontend.partition.building import make

Shape = tuple[int | None, ...]
"""A dynamic size is None."""

_TYPE = re.compile(r"!torch\.vtensor<\[([\d?,]*)\],(?!unk)(.+)>")
_SCALAR_TYPES = {
    name: code
    for code, name in enumerate(["ui8", "si8", "si16", "si32", "si64", "f16", "f32", "f64"])
} | {"i1": 11, "bf16": 15}
"""PyTorch numbers its element types so."""


class InvalidOp(Exception):
    """The op's operands break its specification, or take a form of it that we refuse."""


@dataclass(frozen=True)
class Tensor:
    """A value whose rank and element type are known. Arithmetic broadcasts, and keeps the type."""

    value: ir.Value
    shape: Shape
    dtype: str

    @staticmethod
    def of(value: ir.Value) -> Tensor | None:
        if (found := _TYPE.fullmatch(str(value.type))) is None:
            return None
        sizes = (None if size == "?" else int(size) for size in re.findall(r"[^,]+", found[1]))
        return Tensor(value, tuple(sizes), found[2])

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_float(self) -> bool:
        return self.dtype.startswith(("f", "bf"))

    @property
    def is_convertible(self) -> bool:
        """Says whether `to` knows the element type."""
        return self.dtype in _SCALAR_TYPES

    def axis(self, axis: int) -> int:
        """Counts a negative axis from the end."""
        if not -self.rank <= axis < self.rank:
            raise InvalidOp(f"a tensor of rank {self.rank} has no axis {axis}")
        return axis % self.rank

    def resized(self, axis: int, size: int | None) -> Shape:
        axis = self.axis(axis)
        return (*self.shape[:axis], size, *self.shape[axis + 1 :])

    def size(self, axis: int) -> int | ir.Value:
        size = self.shape[axis]
        return (
            make("torch.aten.size.int", "!torch.int", self.value, operand(axis))
            if size is None
            else size
        )

    def aten(
        self, name: str, *arguments: object, shape: Shape | None = None, dtype: str | None = None
    ) -> Tensor:
        """The result has this tensor's shape and type, unless others are given."""
        shape = self.shape if shape is None else shape
        return create(f"torch.aten.{name}", shape, dtype or self.dtype, self, *arguments)

    def to(self, dtype: str) -> Tensor:
        if dtype == self.dtype:
            return self
        if dtype not in _SCALAR_TYPES:
            raise InvalidOp(f"its operands cannot be converted to {dtype}")
        return self.aten("to.dtype", _SCALAR_TYPES[dtype], False, False, None, dtype=dtype)

    def unsqueeze(self, axis: int) -> Tensor:
        axis %= self.rank + 1
        return self.aten("unsqueeze", axis, shape=(*self.shape[:axis], 1, *self.shape[axis:]))

    def squeeze(self, axis: int) -> Tensor:
        axis = self.axis(axis)
        return self.aten("squeeze.dim", axis, shape=self.shape[:axis] + self.shape[axis + 1 :])

    def with_rank(self, rank: int) -> Tensor:
        """Adds leading dimensions of size 1, as broadcasting does."""
        return self if self.rank >= rank else self.unsqueeze(0).with_rank(rank)

    def along(self, axis: int, rank: int) -> Tensor:
        """Lets a vector broadcast along one axis of a tensor of the given rank."""
        return self if axis == rank - 1 else self.unsqueeze(-1).along(axis + 1, rank)

    def reshape(self, *shape: int) -> Tensor:
        return self.aten("reshape", list(shape), shape=shape)

    def permute(self, axes: Sequence[int]) -> Tensor:
        return self.aten("permute", list(axes), shape=tuple(self.shape[axis] for axis in axes))

    def slice(self, axis: int, start: int | None, stop: int | None) -> Tensor:
        size = self.shape[axis]
        shape = self.resized(axis, None if size is None else len(range(size)[start:stop]))
        if size is not None and shape == self.shape:
            return self
        return self.aten("slice.Tensor", axis, start or 0, stop, 1, shape=shape)

    def reduce(self, name: str, axes: Sequence[int], *rest: object) -> Tensor:
        """The reduced axes stay, with size 1."""
        axes = [self.axis(axis) for axis in axes]
        shape = tuple(1 if axis in axes else size for axis, size in enumerate(self.shape))
        return self.aten(name, axes, True, *rest, shape=shape)

    def sum(self, axes: Sequence[int]) -> Tensor:
        return self.reduce("sum.dim_IntList", axes, _SCALAR_TYPES[self.dtype])

    def mean(self, axes: Sequence[int]) -> Tensor:
        return self.reduce("mean.dim", axes, None)

    def binary(
        self, name: str, other: Tensor | float, *rest: object, dtype: str | None = None
    ) -> Tensor:
        if not isinstance(other, Tensor):
            return self.aten(f"{name}.Scalar", other, *rest, dtype=dtype)
        shape = broadcast(self.shape, other.shape)
        return self.aten(f"{name}.Tensor", other.to(self.dtype), *rest, shape=shape, dtype=dtype)

    def replaced_where(self, condition: Tensor, number: float) -> Tensor:
        shape = broadcast(self.shape, condition.shape)
        return condition.aten("where.ScalarSelf", number, self, shape=shape, dtype=self.dtype)

    def __add__(self, other: Tensor | float) -> Tensor:
        return self.binary("add", other, 1)

    def __sub__(self, other: Tensor | float) -> Tensor:
        return self.binary("sub", other, 1)

    def __mul__(self, other: Tensor | float) -> Tensor:
        return self.binary("mul", other)

    def __truediv__(self, other: Tensor | float) -> Tensor:
        return self.binary("div", other)


def tensor_type(shape: Shape, dtype: str) -> ir.Type:
    sizes = ",".join("?" if size is None else str(size) for size in shape)
    return ir.Type.parse(f"!torch.vtensor<[{sizes}],{dtype}>")


def create(
    name: str, shape: Shape, dtype: str, /, *arguments: object, **attributes: ir.Attribute
) -> Tensor:
    operands = list(map(operand, arguments))
    op = ir.Operation.create(name, [tensor_type(shape, dtype)], operands, attributes)
    return Tensor(op.result, shape, dtype)


def operand(argument: object) -> ir.Value:
    """Turns Python's constants and lists into the dialect's."""
    match argument:
        case Tensor():
            return argument.value
        case None:
            return make("torch.constant.none", "!torch.none")
        case bool():
            return make("torch.constant.bool", "!torch.bool", value=ir.BoolAttr.get(argument))
        case int():
            return make("torch.constant.int", "!torch.int", value=ir.Attribute.parse(str(argument)))
        case float():
            value = ir.FloatAttr.get_f64(argument)
            return make("torch.constant.float", "!torch.float", value=value)
        case str():
            return make("torch.constant.str", "!torch.str", value=ir.StringAttr.get(argument))
        case list():
            kind = "vtensor" if any(isinstance(each, Tensor) for each in argument) else "int"
            return make("torch.prim.ListConstruct", f"!torch.list<{kind}>", *map(operand, argument))
    return argument


def broadcast(*shapes: Shape) -> Shape:
    """As in IREE, a dynamic size is taken to equal the others, and never to be a stretched 1."""
    result = []
    for sizes in zip_longest(*map(reversed, shapes), fillvalue=1):
        if len(static := set(sizes) - {1, None}) > 1:
            raise InvalidOp(f"the shapes {' and '.join(map(shown, shapes))} do not broadcast")
        result.append(static.pop() if static else None if None in sizes else 1)
    return tuple(reversed(result))


def shown(shape: Shape) -> str:
    return str(list(shape)).replace("None", "?")


def concatenated(parts: Sequence[Tensor], axis: int) -> Tensor:
    sizes = [part.shape[part.axis(axis)] for part in parts]
    shape = parts[0].resized(axis, None if None in sizes else sum(filter(None, sizes)))
    return create("torch.aten.cat", shape, parts[0].dtype, list(parts), axis)
