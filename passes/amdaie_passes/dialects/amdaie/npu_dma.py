"""The control code moves data over connections with these ops."""

from xdsl.dialects.builtin import IndexType
from xdsl.dialects.utils import DynamicIndexList
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    base,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    result_def,
    var_operand_def,
    var_result_def,
)
from xdsl.irdl.declarative_assembly_format import (
    CustomDirective,
    ParsingState,
    PrintingState,
    TypeDirective,
    irdl_custom_directive,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.amdaie.attributes import (
    AsyncSourceTokenType,
    AsyncTargetTokenType,
    ObjectFifoType,
)
from amdaie_passes.dialects.amdaie.strided import TwoSlicesOp, slice_fields, slice_format
from amdaie_passes.patterns.slices import Slice


@irdl_op_definition
class NpuCircularDmaCopyOp(TwoSlicesOp):
    """This says how the ends of a connection that lie on tiles walk each of their objects."""

    name = "amdaie.npu.circular_dma_cpy_nd"

    connection = operand_def(IndexType)
    result = result_def(IndexType)

    assembly_format = (
        f"$connection `(` {slice_format('target')} `,` ` ` {slice_format('source')} `)` attr-dict"
    )
    custom_directives = (DynamicIndexList,)

    def __init__(self, connection: SSAValue, target_slice: Slice, source_slice: Slice) -> None:
        operands, properties = slice_fields(target=target_slice, source=source_slice)
        super().__init__(
            operands=[connection, *operands], properties=properties, result_types=[IndexType()]
        )


_TOKENS = {"async_target": AsyncTargetTokenType(), "async_source": AsyncSourceTokenType()}
_TOKEN = base(AsyncTargetTokenType) | base(AsyncSourceTokenType)


@irdl_custom_directive
class _Tokens(CustomDirective):
    """A keyword stands for the type of each token."""

    types: TypeDirective

    def parse(self, parser: Parser, state: ParsingState) -> None:
        self.types.set(
            state, [t for word, t in _TOKENS.items() if parser.parse_optional_keyword(word)]
        )

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        for word, token in _TOKENS.items():
            printer.print_string(f" {word}" if token in op.result_types else "")


@irdl_custom_directive
class _HostTypes(CustomDirective):
    """The colon is left out with both types."""

    target: TypeDirective
    source: TypeDirective

    def parse(self, parser: Parser, state: ParsingState) -> None:
        has_colon = parser.parse_optional_punctuation(":")
        for word, side in (("target_type", self.target), ("source_type", self.source)):
            is_given = has_colon and parser.parse_optional_keyword(word)
            side.set(
                state, [parser.parse_type()] if is_given and parser.parse_punctuation("=") else []
            )

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        sides = (("target_type", self.target), ("source_type", self.source))
        given = [(word, each) for word, side in sides for each in side.get(op)]
        printer.print_string(" :" if given else "")
        for word, each in given:
            printer.print_string(f" {word} = ")
            printer.print_attribute(each)


@irdl_op_definition
class NpuDmaCopyOp(TwoSlicesOp):
    """This is one transfer between the host's memory and a connection.

    The schedule of the control code chooses the BDs, whatever `bd_id` says.
    """

    name = "amdaie.npu.dma_cpy_nd"

    connection = operand_def(IndexType)
    target = opt_operand_def(ObjectFifoType)
    source = opt_operand_def(ObjectFifoType)
    target_bd_id = opt_operand_def(IndexType)
    source_bd_id = opt_operand_def(IndexType)
    tokens = var_result_def(_TOKEN)

    assembly_format = (
        f"custom<_Tokens>(type($tokens)) $connection `(` ($target^)? {slice_format('target')}"
        " (`bd_id` `=` $target_bd_id^)? `,` ` ` `` ($source^)?"
        f" {slice_format('source')} (`bd_id` `=` $source_bd_id^)? `)` attr-dict"
        " custom<_HostTypes>(type($target), type($source))"
    )
    custom_directives = (DynamicIndexList, _Tokens, _HostTypes)

    def __init__(
        self, connection: SSAValue, host: SSAValue, host_slice: Slice, *, to_host: bool
    ) -> None:
        if to_host:
            ends, slices = [host, None], slice_fields(target=host_slice, source=Slice())
        else:
            ends, slices = [None, host], slice_fields(target=Slice(), source=host_slice)
        operands = [connection, *ends, [], [], *slices[0]]
        super().__init__(operands=operands, properties=slices[1], result_types=[[]])

    @property
    def host_side(self) -> tuple[SSAValue, Slice]:
        if self.target is not None and self.source is None:
            return self.target, self.target_slice
        if self.source is not None and self.target is None:
            return self.source, self.source_slice
        raise OpError(self, "name the host's memory as the target or as the source")


@irdl_op_definition
class NpuDmaWaitOp(IRDLOperation):
    """Wait until the transfers that gave these tokens have ended."""

    name = "amdaie.npu.dma_wait"

    tokens = var_operand_def(_TOKEN)

    assembly_format = "(`(` $tokens^ `:` type($tokens) `)`)? attr-dict"
