"""These are the logical objectfifo type, and the dialect's enumerations."""

from collections.abc import Sequence
from enum import IntEnum

from xdsl.dialects.builtin import FixedBitwidthType, IntAttr, IntegerAttr, MemRefType
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import (
    Attribute,
    ParametrizedAttribute,
    SpacedOpaqueSyntaxAttribute,
    SSAValue,
    TypeAttribute,
)
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum


class Level(IntEnum):
    """A memref lives at one of these levels, which are numbered as its memory space."""

    L3 = 0
    """This is the host's memory."""
    L2 = 1
    """This is a memory tile."""
    L1 = 2
    """This is a core's tile."""

    @staticmethod
    def of(memref: MemRefType) -> "Level":
        space = memref.memory_space
        return Level(space.value.data) if isinstance(space, IntegerAttr) else Level.L3


@irdl_attr_definition
class ObjectFifoType(ParametrizedAttribute, TypeAttribute):
    """This is a queue of up to `depth` objects, each one `memref`.

    With a `repeat_count`, written `<memref, 8, repeat_count = 4>`, a memory tile sends all
    `depth` objects that many times over before it takes new ones.
    """

    name = "amdaie.logicalobjectfifo"

    memref: MemRefType
    depth: IntAttr
    repeat_count: IntAttr

    def __init__(self, memref: MemRefType, depth: int = 1, repeat_count: int = 1) -> None:
        super().__init__(memref, IntAttr(depth), IntAttr(repeat_count))

    def holding(self, memref: MemRefType) -> "ObjectFifoType":
        return ObjectFifoType(memref, self.depth.data, self.repeat_count.data)

    @property
    def level(self) -> Level:
        return Level.of(self.memref)

    def verify(self) -> None:
        space = self.memref.memory_space
        if isinstance(space, IntegerAttr) and space.value.data not in tuple(Level):
            raise VerifyException("the memory space is 0 (host), 1 (memory tile) or 2 (core)")
        if not isinstance(self.memref.element_type, FixedBitwidthType):
            raise VerifyException("a logical objectfifo holds integers or floats of a fixed size")
        if self.depth.data < 1:
            raise VerifyException("a logical objectfifo holds at least one object")
        if self.repeat_count.data < 1 or (
            self.repeat_count.data > 1 and self.level is not Level.L2
        ):
            raise VerifyException(
                "a logical objectfifo's repeat_count is 1, or more in a memory tile"
            )

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            memref = parser.parse_type()
            depth = parser.parse_integer() if parser.parse_optional_punctuation(",") else 1
            repeat_count = 1
            if parser.parse_optional_punctuation(","):
                parser.parse_keyword("repeat_count")
                parser.parse_punctuation("=")
                repeat_count = parser.parse_integer()
        return memref, IntAttr(depth), IntAttr(repeat_count)

    def print_parameters(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_attribute(self.memref)
            if (self.depth.data, self.repeat_count.data) != (1, 1):
                printer.print_string(f", {self.depth.data}")
            if self.repeat_count.data != 1:
                printer.print_string(f", repeat_count = {self.repeat_count.data}")


def fifo_type(fifo: SSAValue) -> ObjectFifoType:
    assert isinstance(fifo.type, ObjectFifoType)
    return fifo.type


class Access(StrEnum):
    NONE = "None"
    """Only this core touches the memory."""
    READ = "Read"
    WRITE = "Write"
    ANY = "Any"


class Port(StrEnum):
    PRODUCE = "Produce"
    CONSUME = "Consume"


class LockAction(StrEnum):
    ACQUIRE = "Acquire"
    ACQUIRE_AT_LEAST = "AcquireGreaterOrEqual"
    RELEASE = "Release"


class ChannelDirection(StrEnum):
    S2MM = "S2MM"
    MM2S = "MM2S"


class PortType(StrEnum):
    CORE = "CORE"
    DMA = "DMA"
    CTRL = "CTRL"
    FIFO = "FIFO"
    SOUTH = "SOUTH"
    WEST = "WEST"
    NORTH = "NORTH"
    EAST = "EAST"
    TRACE = "TRACE"
    UCTRLR = "UCTRLR"
    NOC = "NOC"


class ConnectionType(StrEnum):
    CIRCUIT = "Circuit"
    PACKET = "Packet"


@irdl_attr_definition
class AccessAttr(EnumAttribute[Access], SpacedOpaqueSyntaxAttribute):
    name = "amdaie.memory_access"


@irdl_attr_definition
class PortAttr(EnumAttribute[Port], SpacedOpaqueSyntaxAttribute):
    name = "amdaie.port"


@irdl_attr_definition
class LockActionAttr(EnumAttribute[LockAction], SpacedOpaqueSyntaxAttribute):
    name = "amdaie.lock_action"


@irdl_attr_definition
class ChannelDirectionAttr(EnumAttribute[ChannelDirection], SpacedOpaqueSyntaxAttribute):
    name = "amdaie.direction"


@irdl_attr_definition
class ConnectionTypeAttr(EnumAttribute[ConnectionType], SpacedOpaqueSyntaxAttribute):
    name = "amdaie.connection_type"


@irdl_attr_definition
class PortTypeAttr(EnumAttribute[PortType], SpacedOpaqueSyntaxAttribute):
    name = "amdaie.port_type"


@irdl_attr_definition
class AsyncSourceTokenType(ParametrizedAttribute, TypeAttribute):
    name = "amdaie.async_source_token"


@irdl_attr_definition
class AsyncTargetTokenType(ParametrizedAttribute, TypeAttribute):
    name = "amdaie.async_target_token"
