"""Pieces of syntax that several ops share."""

from collections.abc import Sequence

from xdsl.ir import Attribute, Operation
from xdsl.irdl import IRDLOperation
from xdsl.irdl.declarative_assembly_format import (
    CustomDirective,
    ParsingState,
    PrintingState,
    RegionVariable,
    irdl_custom_directive,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException


@irdl_custom_directive
class Body(CustomDirective):
    """Parse a region of one block that may be empty, with no label and no terminator."""

    region: RegionVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        self.region.set(state, parser.parse_region(arguments=()))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        state.print_whitespace(printer)
        printer.print_region(self.region.get(op), print_empty_block=False)


def take_properties(attributes: dict[str, Attribute], names: Sequence[str]) -> dict[str, Attribute]:
    """Move an op's own entries out of a parsed attribute dictionary."""
    return {name: attributes.pop(name) for name in names if name in attributes}


def print_attributes(printer: Printer, op: Operation, but: Sequence[str]) -> None:
    """Print properties and attributes as MLIR does: in one sorted dictionary."""
    entries = dict(sorted((op.properties | op.attributes).items()))
    printer.print_op_attributes(entries, reserved_attr_names=but)


def refuse_unknown_attributes(op: Operation) -> None:
    """A misspelt attribute, or one of mlir-aie's that we lack, must not be ignored in silence."""
    for name in op.attributes:
        if "." not in name:
            raise VerifyException(f"{op.name} has no attribute '{name}'")
