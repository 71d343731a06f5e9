"""The host sees a device's runtime sequences and its named shim channels."""

from typing import Self

from xdsl.dialects.builtin import (
    I64,
    IntegerAttr,
    MemRefType,
    StringAttr,
    SymbolNameConstraint,
    i64,
)
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, NoTerminator, SymbolOpInterface
from xdsl.utils.exceptions import VerifyException

from amdaie_passes.dialects.aie.attributes import DirectionAttr, PacketInfoAttr
from amdaie_passes.dialects.aie.device import DeviceOp, TileElement
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.target import Direction, TileKind


@irdl_op_definition
class RuntimeSequenceOp(IRDLOperation):
    """This holds the instructions of one launch. Its arguments are the host's buffers."""

    name = "aie.runtime_sequence"

    sym_name = prop_def(SymbolNameConstraint())
    body = region_def("single_block")

    traits = traits_def(HasParent(DeviceOp), NoTerminator(), SymbolOpInterface())

    def __init__(self, name: str, body: Block) -> None:
        super().__init__(properties={"sym_name": StringAttr(name)}, regions=[Region(body)])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name = parser.parse_optional_symbol_name() or StringAttr("sequence")
        arguments = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_argument)
        attributes = parser.parse_optional_attr_dict_with_keyword()
        return cls.create(
            properties={"sym_name": name},
            attributes=attributes.data if attributes else {},
            regions=[parser.parse_region(arguments)],
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name)
        with printer.in_parens():
            printer.print_list(self.body.block.args, printer.print_block_argument)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False, print_empty_block=False)

    def verify_(self) -> None:
        for argument in self.body.block.args:
            if isinstance(argument.type, MemRefType):
                element_bytes(argument.type)


@irdl_op_definition
class ShimDmaAllocationOp(TileElement):
    """This names a shim channel."""

    name = "aie.shim_dma_allocation"

    sym_name = prop_def(SymbolNameConstraint())
    direction = prop_def(DirectionAttr, prop_name="channel_dir")
    channel = prop_def(IntegerAttr[I64], prop_name="channel_index")
    packet = opt_prop_def(PacketInfoAttr)

    traits = traits_def(HasParent(DeviceOp), SymbolOpInterface())
    assembly_format = (
        "$sym_name `(` $tile `,` $channel_dir `,` $channel_index (`,` $packet^)? `)` attr-dict"
    )

    def __init__(
        self, name: str, tile: SSAValue | Operation, direction: Direction, channel: int
    ) -> None:
        super().__init__(
            operands=[tile],
            properties={
                "sym_name": StringAttr(name),
                "channel_dir": DirectionAttr(direction),
                "channel_index": IntegerAttr(channel, i64),
            },
        )

    def verify_(self) -> None:
        if self.position.kind is not TileKind.SHIM:
            raise VerifyException(f"{self.position} is not a shim tile")
