"""MLIR's syntax for the ops that xDSL defines with none, or with another."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from xdsl.dialects import affine, memref
from xdsl.dialects.builtin import (
    AnyDenseElement,
    DenseIntOrFPElementsAttr,
    MemRefType,
    StringAttr,
    TensorType,
    UnitAttr,
)
from xdsl.dialects.linalg.ops import FillOp, MatmulOp
from xdsl.ir import Attribute, Operation
from xdsl.irdl import IRDLOperation
from xdsl.irdl.declarative_assembly_format import FormatProgram
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.hints import isa

from amdaie_passes.text.linalg_syntax import parse_named


class Syntax(NamedTuple):
    """This parses and prints what follows an op's name."""

    parse: Callable[[Parser], Operation]
    print: Callable[[Printer, Any], None]


def _declared(op_type: type[IRDLOperation], assembly_format: str) -> Syntax:
    program = FormatProgram.from_str(assembly_format, op_type.get_irdl_definition())
    return Syntax(partial(program.parse, op_type=op_type), program.print)


def _print_as_it_does(printer: Printer, op: Operation) -> None:
    op.print(printer)


def _print_apply(printer: Printer, op: affine.ApplyOp) -> None:
    dimensions = op.map.data.num_dims
    printer.print_string(" ")
    printer.print_attribute(op.map)
    printer.print_operands(op.operands[:dimensions])
    if symbols := op.operands[dimensions:]:
        with printer.in_square_brackets():
            printer.print_list(symbols, printer.print_operand)


def _parse_global(parser: Parser) -> memref.GlobalOp:
    """`memref.global "private" constant @name : memref<2xi32> = dense<[1, 2]> {alignment = 4}`"""
    properties: dict[str, Attribute] = {
        "sym_visibility": StringAttr(parser.parse_optional_str_literal() or "public"),
        "initial_value": UnitAttr(),
    }
    if parser.parse_optional_keyword("constant"):
        properties["constant"] = UnitAttr()
    properties["sym_name"] = parser.parse_symbol_name()
    parser.parse_punctuation(":")
    properties["type"] = buffer = parser.parse_type()
    if not isa(buffer, MemRefType[AnyDenseElement]):
        parser.raise_error("a global must be a memref of numbers")
    if parser.parse_optional_punctuation("=") and not parser.parse_optional_keyword(
        "uninitialized"
    ):
        parser.parse_keyword("dense")
        properties["initial_value"] = parser.parse_dense_int_or_fp_elements_attr(
            TensorType(buffer.element_type, buffer.shape)
        )
    attributes = parser.parse_optional_attr_dict()
    if "alignment" in attributes:
        properties["alignment"] = attributes.pop("alignment")
    return memref.GlobalOp.create(properties=properties, attributes=attributes)


def _print_global(printer: Printer, op: memref.GlobalOp) -> None:
    printer.print_string(" ")
    printer.print_attribute(op.sym_visibility)
    printer.print_string(" constant " if op.constant else " ")
    printer.print_symbol_name(op.sym_name)
    printer.print_string(" : ")
    printer.print_attribute(op.type)
    if isinstance(op.initial_value, DenseIntOrFPElementsAttr):
        printer.print_string(" = ")
        op.initial_value.print_without_type(printer)
    alignment = {} if op.alignment is None else {"alignment": op.alignment}
    printer.print_op_attributes({**alignment, **op.attributes})


SYNTAX: Mapping[type[Operation], Syntax] = {
    affine.ApplyOp: Syntax(affine.ApplyOp.parse, _print_apply),
    FillOp: Syntax(partial(parse_named, FillOp), _print_as_it_does),
    MatmulOp: Syntax(partial(parse_named, MatmulOp), _print_as_it_does),
    memref.CastOp: _declared(memref.CastOp, "$source attr-dict `:` type($source) `to` type($dest)"),
    memref.CopyOp: _declared(
        memref.CopyOp,
        "$source `,` $destination attr-dict `:` type($source) `to` type($destination)",
    ),
    memref.GlobalOp: Syntax(_parse_global, _print_global),
}
