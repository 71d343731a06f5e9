"""xDSL's `scf` dialect, with the `scf.forall` that it lacks."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects import affine
from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr, DenseArrayBase, IndexType, i64
from xdsl.dialects.scf import Scf
from xdsl.dialects.utils import (
    get_dynamic_index_list,
    parse_dynamic_index_list_without_types,
    print_dynamic_index_list,
    split_dynamic_index_list,
    verify_dynamic_index_list,
)
from xdsl.ir import Block, BlockArgument, Dialect, Region, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import NoTerminator, RecursiveMemoryEffect
from xdsl.utils.exceptions import VerifyException


@irdl_op_definition
class ForallOp(IRDLOperation):
    """`scf.forall (%i, %j) in (2, %n) { ... }` runs independent iterations, from zero in ones.

    It works on memrefs, so it has no results and its body needs no terminator. The parser turns
    `= (lower) to (upper) step (step)` into this form.
    """

    name = "scf.forall"

    dynamic_bounds = var_operand_def(IndexType)
    static_bounds = prop_def(DenseArrayBase.constr(i64), prop_name="staticUpperBound")
    body = region_def("single_block")

    traits = traits_def(NoTerminator(), RecursiveMemoryEffect())

    def __init__(self, bounds: Sequence[int | SSAValue], body: Region | None = None) -> None:
        """Without a `body`, the loop gets an empty one with an argument for each bound."""
        static, dynamic = split_dynamic_index_list(bounds, DYNAMIC_INDEX)
        if body is None:
            body = Region(Block(arg_types=[IndexType()] * len(bounds)))
        super().__init__(
            operands=[dynamic],
            properties={"staticUpperBound": DenseArrayBase.from_list(i64, static)},
            regions=[body],
        )

    @property
    def bounds(self) -> list[int | SSAValue]:
        static = self.static_bounds.get_values()
        return get_dynamic_index_list(static, self.dynamic_bounds, DYNAMIC_INDEX)

    @property
    def induction_variables(self) -> tuple[BlockArgument, ...]:
        return self.body.block.args

    def verify_(self) -> None:
        static = self.static_bounds.get_values()
        verify_dynamic_index_list(static, self.dynamic_bounds, DYNAMIC_INDEX)
        if self.body.block.arg_types != (IndexType(),) * len(static):
            raise VerifyException("needs one index induction variable for each bound")
        if any(bound < 0 and bound != DYNAMIC_INDEX for bound in static):
            raise VerifyException("has a negative bound")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        variables = parser.parse_comma_separated_list(
            parser.Delimiter.PAREN,
            lambda: parser.parse_argument(expect_type=False).resolve(IndexType()),
        )

        def indices(keyword: str) -> list[int | SSAValue]:
            parser.parse_characters(keyword)
            names, static = parse_dynamic_index_list_without_types(
                parser, DYNAMIC_INDEX, delimiter=parser.Delimiter.PAREN
            )
            dynamic = [parser.resolve_operand(name, IndexType()) for name in names]
            return get_dynamic_index_list(static, dynamic, DYNAMIC_INDEX)

        if parser._current_token.text == "in":
            op = cls(indices("in"), parser.parse_region(variables))
        else:
            lists = [indices(keyword) for keyword in ("=", "to", "step")]
            numbers = [[n for n in each if isinstance(n, int)] for each in lists]
            if numbers != lists or any(step < 1 for step in numbers[2]):
                parser.raise_error("a loop with a step has constant bounds, and runs upwards")
            ranges = [range(*bounds) for bounds in zip(*numbers, strict=True)]
            op = cls([*map(len, ranges)], parser.parse_region(variables))
            for variable, steps in zip(op.induction_variables, ranges, strict=True):
                _scale(variable, steps)
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operands(self.induction_variables)
        printer.print_string(" in ")
        print_dynamic_index_list(
            printer,
            DYNAMIC_INDEX,
            self.dynamic_bounds,
            self.static_bounds.get_values(),
            delimiter=Parser.Delimiter.PAREN,
        )
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False, print_empty_block=False)
        printer.print_op_attributes(self.attributes)


def _scale(variable: BlockArgument, steps: range) -> None:
    """Give the users of an induction variable that counts from zero the values of `steps`."""
    formula = AffineMap.from_callable(lambda number: (number * steps.step + steps.start,))
    scaled = affine.ApplyOp([variable], AffineMapAttr(formula))
    variable.replace_uses_with_if(scaled.result, lambda use: use.operation is not scaled)
    Rewriter.insert_op(scaled, InsertPoint.at_start(variable.block))


SCF = Dialect("scf", [*Scf.operations, ForallOp], [])
