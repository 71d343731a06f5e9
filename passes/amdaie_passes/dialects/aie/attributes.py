"""These are the attributes of the `aie` dialect."""

from collections.abc import Sequence
from enum import Enum
from typing import TypeVar

from xdsl.dialects.builtin import I32, IntegerAttr, i32
from xdsl.ir import Attribute, Data, SpacedOpaqueSyntaxAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from amdaie_passes.target import Direction
from amdaie_passes.target.switch import Bundle, Port

Pairs = tuple[tuple[int, int], ...]

_Case = TypeVar("_Case", bound=Enum)


class LockAction(Enum):
    ACQUIRE_EQUAL = "Acquire"
    """Wait until the lock holds exactly the value, and leave it so."""
    ACQUIRE = "AcquireGreaterEqual"
    """Wait until the lock holds at least the value, and subtract it."""
    RELEASE = "Release"


def _parse_case(parser: AttrParser, cases: dict[str, _Case]) -> _Case:
    start = parser.pos
    if (spelling := parser.parse_identifier()) not in cases:
        parser.raise_error(f"expected one of {', '.join(cases)}", start)
    return cases[spelling]


@irdl_attr_definition
class BundleAttr(Data[Bundle], SpacedOpaqueSyntaxAttribute):
    name = "aie.bundle"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Bundle:
        return _parse_case(parser, {bundle.value: bundle for bundle in Bundle})

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self.data.value)


@irdl_attr_definition
class LockActionAttr(Data[LockAction], SpacedOpaqueSyntaxAttribute):
    name = "aie.lock_action"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> LockAction:
        return _parse_case(parser, {action.value: action for action in LockAction})

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self.data.value)


@irdl_attr_definition
class DirectionAttr(Data[Direction], SpacedOpaqueSyntaxAttribute):
    name = "aie.direction"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Direction:
        return _parse_case(parser, dict(Direction.__members__))

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self.data.name)


def _parse_pair(parser: AttrParser, keys: tuple[str, str]) -> tuple[int, int]:
    def field(key: str) -> int:
        parser.parse_keyword(key)
        parser.parse_punctuation("=")
        return parser.parse_integer(allow_boolean=False, allow_negative=False)

    with parser.in_angle_brackets():
        first = field(keys[0])
        parser.parse_punctuation(",")
        return first, field(keys[1])


def _pair_text(keys: tuple[str, str], pair: tuple[int, int]) -> str:
    return f"<{keys[0]} = {pair[0]}, {keys[1]} = {pair[1]}>"


def _parse_pairs(parser: AttrParser, keys: tuple[str, str]) -> Pairs:
    return tuple(
        parser.parse_comma_separated_list(
            parser.Delimiter.SQUARE, lambda: _parse_pair(parser, keys)
        )
    )


def _pairs_text(keys: tuple[str, str], pairs: Sequence[tuple[int, int]]) -> str:
    return f"[{', '.join(_pair_text(keys, pair) for pair in pairs)}]"


@irdl_attr_definition
class PacketInfoAttr(Data[tuple[int, int]]):
    """These are the type and the id in a packet's header."""

    name = "aie.packet_info"

    @staticmethod
    def of(packet_id: int) -> "PacketInfoAttr":
        return PacketInfoAttr((0, packet_id))

    @property
    def packet_type(self) -> int:
        return self.data[0]

    @property
    def packet_id(self) -> int:
        return self.data[1]

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[int, int]:
        return _parse_pair(parser, ("pkt_type", "pkt_id"))

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(_pair_text(("pkt_type", "pkt_id"), self.data))


@irdl_attr_definition
class DimensionsAttr(Data[Pairs], SpacedOpaqueSyntaxAttribute):
    """This lists a transfer's sizes and strides, outermost first, in elements."""

    name = "aie.bd_dim_layout_array"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Pairs:
        return _parse_pairs(parser, ("size", "stride"))

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(_pairs_text(("size", "stride"), self.data))


@irdl_attr_definition
class PaddingAttr(Data[Pairs], SpacedOpaqueSyntaxAttribute):
    """This lists the zeros before and after each dimension of a transfer, outermost first."""

    name = "aie.bd_pad_layout_array"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Pairs:
        return _parse_pairs(parser, ("const_pad_before", "const_pad_after"))

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(_pairs_text(("const_pad_before", "const_pad_after"), self.data))


def int32(value: int) -> IntegerAttr[I32]:
    return IntegerAttr(value, i32)


def optional_int32(value: int | None) -> Attribute | None:
    return None if value is None else int32(value)


def port_of(bundle: BundleAttr, channel: IntegerAttr[I32]) -> Port:
    return Port(bundle.data, channel.value.data)


def port_properties(port: Port, prefix: str = "") -> dict[str, Attribute]:
    return {f"{prefix}bundle": BundleAttr(port.bundle), f"{prefix}channel": int32(port.channel)}
