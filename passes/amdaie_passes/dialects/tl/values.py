"""These ops compute a tile from others. Only `convert` and `tl.matmul` take narrow elements."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import (
    I64,
    AnyFloat,
    ArrayAttr,
    FloatAttr,
    IntegerAttr,
    StringAttr,
    f32,
    i1,
    i32,
    i64,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    base,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    var_operand_def,
)
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from amdaie_passes.dialects.tl.types import (
    STORED_TYPES,
    Shape,
    TileType,
    broadcast,
    described,
    element_of,
    shape_of,
)

NEW_AXIS = -1


class Function(NamedTuple):
    evaluate: Callable[..., Any]
    """NumPy defines what it does."""
    signatures: Sequence[tuple[Attribute, ...]]
    """Each lists the operands' element types, and then the result's."""


def _numpy(names: str, *signatures: tuple[Attribute, ...]) -> dict[str, Function]:
    return {name: Function(getattr(np, name), signatures) for name in names.split()}


_ELEMENTS = (*STORED_TYPES, i1)

FUNCTIONS = {
    **_numpy("add subtract multiply maximum minimum", (f32,) * 3, (i32,) * 3),
    **_numpy("divide", (f32,) * 3),
    **_numpy("negative absolute", (f32,) * 2, (i32,) * 2),
    **_numpy("exp log tanh sqrt", (f32,) * 2),
    "rsqrt": Function(lambda x: 1 / np.sqrt(x), [(f32,) * 2]),
    **_numpy(
        "less less_equal greater greater_equal equal not_equal", (f32, f32, i1), (i32, i32, i1)
    ),
    **_numpy("logical_and logical_or", (i1,) * 3),
    **_numpy("where", (i1, f32, f32, f32), (i1, i32, i32, i32)),
    "convert": Function(lambda x: x, [(old, new) for old in _ELEMENTS for new in _ELEMENTS]),
}


@irdl_op_definition
class ConstantOp(IRDLOperation):
    name = "tl.constant"

    value = prop_def(base(FloatAttr) | base(IntegerAttr))
    result = result_def(TileType)

    assembly_format = "$value attr-dict `->` type($result)"

    def __init__(self, number: float, shape: Shape) -> None:
        value = IntegerAttr(number, i32) if isinstance(number, int) else FloatAttr(number, f32)
        super().__init__(properties={"value": value}, result_types=[TileType.of(shape, value.type)])

    @property
    def number(self) -> float:
        return self.value.value.data

    def verify_(self) -> None:
        if self.value.type not in (f32, i32) or self.value.type != element_of(self.result):
            raise VerifyException("a constant is an f32 or an i32, as its tile is")


@irdl_op_definition
class MapOp(IRDLOperation):
    """It applies one of `FUNCTIONS`, after broadcasting the operands to the result's shape."""

    name = "tl.map"

    function = prop_def(StringAttr)
    arguments = var_operand_def(TileType)
    result = result_def(TileType)

    assembly_format = "$function $arguments attr-dict `:` functional-type($arguments, $result)"

    def __init__(
        self, function: str, arguments: Sequence[SSAValue], element: Attribute, shape: Shape = ()
    ) -> None:
        result = TileType.of(broadcast(shape, *map(shape_of, arguments)), element)
        properties = {"function": StringAttr(function)}
        super().__init__(operands=[arguments], properties=properties, result_types=[result])

    def verify_(self) -> None:
        name, values = self.function.data, (*self.arguments, self.result)
        types = tuple(map(element_of, values))
        if name not in FUNCTIONS or types not in FUNCTIONS[name].signatures:
            raise VerifyException(f"there is no {name} for {', '.join(map(str, types[:-1]))}")
        if broadcast(*map(shape_of, values)) != shape_of(self.result):
            raise VerifyException("the operands do not broadcast to the result")


@irdl_op_definition
class ViewOp(IRDLOperation):
    """`order` gives each of the result's axes one of the source's. Those left out have size 1."""

    name = "tl.view"

    source = operand_def(TileType)
    order_attribute = prop_def(ArrayAttr[IntegerAttr], prop_name="order")
    result = result_def(TileType)

    assembly_format = "$source $order attr-dict `:` type($source) `->` type($result)"

    def __init__(self, source: SSAValue, order: Sequence[int]) -> None:
        properties = {"order": ArrayAttr(IntegerAttr(axis, i64) for axis in order)}
        result = TileType.of(self.shape_for(shape_of(source), order), element_of(source))
        super().__init__(operands=[source], properties=properties, result_types=[result])

    @staticmethod
    def shape_for(shape: Shape, order: Sequence[int]) -> Shape:
        return tuple(1 if axis == NEW_AXIS else shape[axis] for axis in order)

    @property
    def order(self) -> list[int]:
        return [axis.value.data for axis in self.order_attribute]

    def verify_(self) -> None:
        shape, kept = shape_of(self.source), [axis for axis in self.order if axis != NEW_AXIS]
        dropped = [axis for axis, size in enumerate(shape) if size == 1 and axis not in kept]
        if sorted(kept + dropped) != list(range(len(shape))):
            raise VerifyException("a view takes each axis once, and may drop those of size 1")
        if self.result.type != self._expected_type():
            raise VerifyException("the result is not the source with its axes in that order")

    def _expected_type(self) -> TileType:
        shape = self.shape_for(shape_of(self.source), self.order)
        return TileType.of(shape, element_of(self.source))


@irdl_op_definition
class ReduceOp(IRDLOperation):
    """The result keeps the axis, with size 1. What lies past a ragged edge takes no part."""

    name = "tl.reduce"

    combiner = prop_def(StringAttr)
    source = operand_def(TileType)
    axis_attribute = prop_def(IntegerAttr[I64], prop_name="axis")
    result = result_def(TileType)

    assembly_format = (
        "$combiner $source `along` $axis attr-dict `:` functional-type($source, $result)"
    )

    def __init__(self, combiner: str, source: SSAValue, axis: int) -> None:
        properties = {"combiner": StringAttr(combiner), "axis": IntegerAttr(axis, i64)}
        super().__init__(
            operands=[source], properties=properties, result_types=[_reduced(source, axis)]
        )

    @property
    def axis(self) -> int:
        return int(self.axis_attribute.value.data)

    def verify_(self) -> None:
        if self.combiner.data not in ("add", "maximum") or element_of(self.source) not in (
            f32,
            i32,
        ):
            raise VerifyException("a reduction is an add or a maximum, of f32 or i32")
        is_inside = 0 <= self.axis < len(shape_of(self.source))
        if not is_inside or self.result.type != _reduced(self.source, self.axis):
            raise VerifyException("the result is the source, with size 1 along one of its axes")


def _reduced(source: SSAValue, axis: int) -> TileType:
    shape = [1 if number == axis else size for number, size in enumerate(shape_of(source))]
    return TileType.of(shape, element_of(source))


@irdl_op_definition
class MatmulOp(IRDLOperation):
    """It multiplies the last two axes, and sums in f32 or i32."""

    name = "tl.matmul"

    lhs = operand_def(TileType)
    rhs = operand_def(TileType)
    result = result_def(TileType)

    assembly_format = "$lhs `,` $rhs attr-dict `:` functional-type(operands, $result)"

    def __init__(self, lhs: SSAValue, rhs: SSAValue) -> None:
        super().__init__(operands=[lhs, rhs], result_types=[_product(lhs, rhs)])

    def verify_(self) -> None:
        if self.result.type != (product := _product(self.lhs, self.rhs)):
            raise VerifyException(f"the product is {product}")


def _product(lhs: SSAValue, rhs: SSAValue) -> TileType:
    left, right = shape_of(lhs), shape_of(rhs)
    if min(len(left), len(right)) < 2 or left[-1] != right[-2]:
        raise VerifyException(
            f"tiles of shapes {described(left)} and {described(right)} cannot be multiplied: "
            "the last axis of the first must be the second's last but one"
        )
    elements = element_of(lhs), element_of(rhs)
    are_floats = {isa(element, AnyFloat) for element in elements}
    if len(are_floats) > 1 or i1 in elements:
        raise VerifyException(
            "@ takes two float tiles or two integer tiles, not {} and {}".format(*elements)
        )
    shape = *broadcast(left[:-2], right[:-2]), left[-2], right[-1]
    return TileType.of(shape, f32 if are_floats.pop() else i32)
