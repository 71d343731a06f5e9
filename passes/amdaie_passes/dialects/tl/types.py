"""A tile's axis is either one trip of a loop, which has a name, or a whole number of elements."""

from collections.abc import Sequence
from itertools import zip_longest

from xdsl.dialects.builtin import ArrayAttr, IntAttr, StringAttr, bf16, f32, i1, i8, i32
from xdsl.ir import Attribute, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

Axis = str | int
Shape = tuple[Axis, ...]

STORED_TYPES = (bf16, f32, i8, i32)


@irdl_attr_definition
class TileType(ParametrizedAttribute, TypeAttribute):
    name = "tl.tile"

    axes: ArrayAttr[StringAttr | IntAttr]
    element: Attribute

    @staticmethod
    def of(shape: Sequence[Axis], element: Attribute) -> "TileType":
        return TileType(_axes(shape), element)

    @property
    def shape(self) -> Shape:
        return tuple(axis.data for axis in self.axes)

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        def axis() -> Axis:
            return parser.parse_optional_identifier() or parser.parse_integer()

        with parser.in_angle_brackets():
            shape = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, axis)
            parser.parse_punctuation(",")
            return _axes(shape), parser.parse_type()

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<[{', '.join(map(str, self.shape))}], {self.element}>")

    def verify(self) -> None:
        if self.element not in (*STORED_TYPES, i1):
            raise VerifyException(f"a tile cannot hold {self.element}")
        if any(isinstance(axis, int) and axis < 1 for axis in self.shape):
            raise VerifyException("a whole axis of a tile needs at least one element")


def _axes(shape: Sequence[Axis]) -> ArrayAttr[StringAttr | IntAttr]:
    return ArrayAttr(StringAttr(x) if isinstance(x, str) else IntAttr(x) for x in shape)


def shape_of(value: SSAValue) -> Shape:
    assert isinstance(value.type, TileType)
    return value.type.shape


def element_of(value: SSAValue) -> Attribute:
    assert isinstance(value.type, TileType)
    return value.type.element


def described(shape: Shape) -> str:
    return f"({', '.join(map(str, shape))}{',' * (len(shape) == 1)})"


def broadcast(*shapes: Shape) -> Shape:
    """Broadcast as NumPy does. Two loops' tiles never match, whatever their sizes."""
    result = []
    for axes in zip_longest(*map(reversed, shapes), fillvalue=1):
        if len(distinct := set(axes) - {1}) > 1:
            listed = " and ".join(map(described, shapes))
            raise VerifyException(f"tiles of shapes {listed} do not broadcast together")
        result.append(distinct.pop() if distinct else 1)
    return tuple(reversed(result))
