"""MLIR's named linalg ops cast their inputs to the result's type, and xDSL's do not."""

from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, ContainerType, IndexType, IntegerType
from xdsl.dialects.linalg.ops import FillOp, MatmulOp, YieldOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.parser import Parser


def parse_named(op_type: type[FillOp | MatmulOp], parser: Parser) -> Operation:
    attributes = parser.parse_optional_attr_dict()
    inputs, outputs = _operands(parser, "ins"), _operands(parser, "outs")
    if (len(inputs), len(outputs)) != (2 if op_type is MatmulOp else 1, 1):
        parser.raise_error(f"{op_type.name} has the wrong number of operands")
    results = [parser.parse_type()] if parser.parse_optional_punctuation("->") else []
    declared = op_type.get_irdl_definition().properties
    return op_type.build(
        operands=[inputs, outputs],
        result_types=[results],
        properties={name: attributes.pop(name) for name in declared if name in attributes},
        attributes=attributes,
        regions=[_body([_element_of(each.type) for each in (*inputs, *outputs)])],
    )


def _operands(parser: Parser, keyword: str) -> Sequence[SSAValue]:
    parser.parse_keyword(keyword)
    start = parser.pos
    with parser.in_parens():
        names = parser.parse_comma_separated_list(
            Parser.Delimiter.NONE, parser.parse_unresolved_operand
        )
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_type)
    return parser.resolve_operands(names, types, start)


def _element_of(operand: Attribute) -> Attribute:
    return operand.get_element_type() if isinstance(operand, ContainerType) else operand


def _body(elements: Sequence[Attribute]) -> Region:
    """A fill yields its one input, and a matmul adds the product of its two to the result."""
    block = Block(arg_types=elements)

    def add(op: Operation) -> SSAValue:
        block.add_op(op)
        return op.results[0]

    *arguments, result = block.args
    values = [v if v.type == result.type else add(_cast(v, result.type)) for v in arguments]
    if len(values) == 2:
        is_float = isinstance(result.type, AnyFloat)
        product = add((arith.MulfOp if is_float else arith.MuliOp)(values[0], values[1]))
        values = [add((arith.AddfOp if is_float else arith.AddiOp)(product, result))]
    block.add_op(YieldOp(*values))
    return Region(block)


def _cast(value: SSAValue, to: Attribute) -> Operation:
    """Integers count as signed, as they do by default in MLIR."""
    kind: type[Operation]
    if isinstance(value.type, AnyFloat) and isinstance(to, AnyFloat):
        kind = arith.ExtFOp if to.bitwidth > value.type.bitwidth else arith.TruncFOp
    elif isinstance(value.type, IntegerType) and isinstance(to, IntegerType):
        kind = arith.ExtSIOp if to.bitwidth > value.type.bitwidth else arith.TruncIOp
    elif IndexType() in (value.type, to):
        kind = arith.IndexCastOp
    else:
        kind = arith.SIToFPOp if isinstance(to, AnyFloat) else arith.FPToSIOp
    return kind.create(operands=[value], result_types=[to])
