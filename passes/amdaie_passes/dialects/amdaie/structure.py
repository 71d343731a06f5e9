"""Tiles, the programs of their cores, and the workgroup that configures the array with them."""

from collections.abc import Iterable, Sequence
from typing import Self

from xdsl.dialects.builtin import I32, IndexType, IntegerAttr, StringAttr, i32
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_attr_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasAncestor, HasParent, IsTerminator, NoTerminator, Pure
from xdsl.utils.exceptions import VerifyException

from amdaie_passes.diagnostics import OpError
from amdaie_passes.patterns.polynomial import constant_of
from amdaie_passes.target import Tile


def expect_results_of(kind: type[Operation], values: Iterable[SSAValue]) -> None:
    """Handles are all of type `index`, so verifiers look at the ops that made them."""
    if not all(isinstance(value.owner, kind) for value in values):
        raise VerifyException(f"expected the result of an {kind.name}")


def _expect_end(body: Region) -> None:
    if not isinstance(body.block.last_op, EndOp):
        raise VerifyException(f"its body ends in an {EndOp.name}")


@irdl_op_definition
class TileOp(IRDLOperation):
    name = "amdaie.tile"

    column = operand_def(IndexType)
    row = operand_def(IndexType)
    result = result_def(IndexType)

    traits = traits_def(Pure())
    assembly_format = "`(` $column `,` $row `)` attr-dict"

    def __init__(self, column: SSAValue, row: SSAValue) -> None:
        super().__init__(operands=[column, row], result_types=[IndexType()])

    @property
    def position(self) -> Tile | None:
        """A tile has none while its column or its row is a variable."""
        column, row = constant_of(self.column), constant_of(self.row)
        return None if column is None or row is None else Tile(column, row)

    def verify_(self) -> None:
        if min(self.position or (0,)) < 0:
            raise VerifyException("a tile's column and row are counted from 0")


def tile_of(value: SSAValue) -> Tile:
    if not isinstance(op := value.owner, TileOp):
        raise VerifyException(f"expected the result of an {TileOp.name}")
    if (position := op.position) is None:
        raise OpError(op, "a tile's column and row must be constants by now")
    return position


@irdl_op_definition
class CascadeFlowOp(IRDLOperation):
    """Join one core's cascade output to the input of its neighbour."""

    name = "amdaie.cascade_flow"

    source = operand_def(IndexType)
    target = operand_def(IndexType)

    assembly_format = "`(` $source `->` $target `)` attr-dict"

    def __init__(self, source: SSAValue, target: SSAValue) -> None:
        super().__init__(operands=[source, target])

    def verify_(self) -> None:
        expect_results_of(TileOp, self.operands)


@irdl_op_definition
class EndOp(IRDLOperation):
    name = "amdaie.end"

    traits = traits_def(IsTerminator())
    assembly_format = "attr-dict"


@irdl_op_definition
class CoreOp(IRDLOperation):
    """The core of `tile` runs the body. `inputs` and `outputs` are the copies that serve it."""

    name = "amdaie.core"

    tile = operand_def(IndexType)
    inputs = var_operand_def(IndexType)
    outputs = var_operand_def(IndexType)
    stack_size = opt_attr_def(IntegerAttr[I32])
    link_with = opt_attr_def(StringAttr)
    result = result_def(IndexType)
    body = region_def("single_block")

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    assembly_format = (
        "`(` $tile `,` `in` `:` ` ` `[` $inputs `]` `,` `out` `:` ` ` `[` $outputs `]` `)`"
        " $body attr-dict"
    )

    def __init__(
        self,
        tile: SSAValue,
        inputs: Sequence[SSAValue],
        outputs: Sequence[SSAValue],
        body: Region | None = None,
    ) -> None:
        super().__init__(
            operands=[tile, inputs, outputs],
            result_types=[IndexType()],
            regions=[Region(Block([EndOp()])) if body is None else body],
        )

    def with_copies(self, inputs: Sequence[SSAValue], outputs: Sequence[SSAValue]) -> "CoreOp":
        """Return a core that takes over this one's body, to replace it."""
        core = CoreOp(self.tile, inputs, outputs, self.detach_region(self.body))
        core.attributes.update(self.attributes)
        core.location = self.location
        core.result.name_hint = self.result.name_hint
        return core

    def verify_(self) -> None:
        expect_results_of(TileOp, [self.tile])
        _expect_end(self.body)


@irdl_op_definition
class BarrierOp(IRDLOperation):
    """A core waits until so many cores below and above it, in its column, are at a barrier too.

    All that one of them wrote before, the others may then read.
    """

    name = "amdaie.barrier"

    below = prop_def(IntegerAttr[I32])
    above = prop_def(IntegerAttr[I32])

    traits = traits_def(HasAncestor(CoreOp))
    assembly_format = "`below` `(` $below `)` `above` `(` $above `)` attr-dict"

    def __init__(self, below: int, above: int) -> None:
        counts = {"below": IntegerAttr(below, i32), "above": IntegerAttr(above, i32)}
        super().__init__(properties=counts)

    def verify_(self) -> None:
        if min(self.below.value.data, self.above.value.data) < 0:
            raise VerifyException("it cannot wait for a negative number of cores")


@irdl_op_definition
class WorkgroupOp(IRDLOperation):
    """This is one configuration of the array, followed by the control code that uses it."""

    name = "amdaie.workgroup"

    body = region_def("single_block")

    traits = traits_def(NoTerminator())
    assembly_format = "$body attr-dict"

    def __init__(self) -> None:
        super().__init__(regions=[Region(Block())])

    @property
    def control_codes(self) -> list["ControlCodeOp"]:
        return [op for op in self.body.ops if isinstance(op, ControlCodeOp)]

    @property
    def cores(self) -> list[CoreOp]:
        return [op for op in self.body.ops if isinstance(op, CoreOp)]

    def verify_(self) -> None:
        if not isinstance(self.body.block.last_op, ControlCodeOp):
            raise VerifyException("a workgroup ends in an amdaie.controlcode")


@irdl_op_definition
class ControlCodeOp(IRDLOperation):
    """The host has the array do this for one kernel.

    Without a name, the kernel is the enclosing function. With one it has arguments of its own,
    so that several kernels can share a workgroup.
    """

    name = "amdaie.controlcode"

    kernel = opt_prop_def(StringAttr)
    body = region_def("single_block")

    traits = traits_def(HasParent(WorkgroupOp))

    def __init__(self, body: Region, kernel: StringAttr | None = None) -> None:
        super().__init__(regions=[body], properties={"kernel": kernel})

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        kernel = parser.parse_optional_symbol_name()
        arguments = parser.parse_optional_comma_separated_list(
            Parser.Delimiter.PAREN, parser.parse_argument
        )
        op = cls(parser.parse_region(arguments), kernel)
        op.attributes.update(parser.parse_optional_attr_dict())
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        if self.kernel is not None:
            printer.print_symbol_name(self.kernel.data)
            with printer.in_parens():
                printer.print_list(self.body.block.args, printer.print_block_argument)
            printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)
        printer.print_op_attributes(self.attributes)

    def verify_(self) -> None:
        if self.kernel is None and self.body.block.args:
            raise VerifyException("control code with arguments needs a name")
        if self.kernel is None and self.next_op and not getattr(self.next_op, "kernel", None):
            raise VerifyException("only named control code may follow control code without a name")
        _expect_end(self.body)
