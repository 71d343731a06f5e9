"""The bodies of the functions that a product's cores call, as linalg on blocked tiles.

A tile lies in strips, each as wide as a MAC block and as long as the tile, so that a block is
one run of memory. Strips follow each other along the dimension that is contiguous in DDR.
"""

from collections.abc import Sequence
from typing import TypeVar

from xdsl.dialects import arith, scf, vector
from xdsl.dialects.builtin import (
    AffineMapAttr,
    AnyFloat,
    FloatAttr,
    IntegerAttr,
    IntegerType,
    MemRefType,
    UnitAttr,
    VectorType,
    i1,
)
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.dialects.linalg.ops import FillOp, GenericOp, YieldOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.utils.hints import isa

from amdaie_passes.building import Writer, memref_type
from amdaie_passes.dialects.aie import GetCascadeOp, PutCascadeOp
from amdaie_passes.dialects.amdaie import Level
from amdaie_passes.distribute.matmul.footprint import LANES
from amdaie_passes.distribute.matmul.plan import Plan
from amdaie_passes.distribute.matmul.product import Extent, Factor, Product
from amdaie_passes.distribute.operand import Operand
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.views import window_type

_T = TypeVar("_T")


def factor_type(product: Product, plan: Plan, factor: Factor) -> MemRefType:
    mac = product.mac
    width, block = (plan.m, mac.m) if factor is product.lhs else (plan.n, mac.n)
    shape = _blocked(factor, width // block, plan.k // mac.k, block, mac.k)
    return memref_type(product.element_type, shape, Level.L1)


def sums_type(product: Product, plan: Plan) -> MemRefType:
    mac = product.mac
    return memref_type(product.sum_type, (plan.n // mac.n, plan.m // mac.m, mac.m, mac.n), Level.L1)


def flat_sums_type(product: Product, plan: Plan) -> MemRefType:
    return memref_type(product.sum_type, [plan.m * plan.n], Level.L1)


def extra_type(product: Product, plan: Plan, extra: Operand, columns: int) -> MemRefType:
    """Of as much of `extra` as goes with `columns` of the tile."""
    width = product.strip_width(extra)
    shapes = {
        Extent.TILE: (columns // width, plan.m, width),
        Extent.ROW: (columns // width, LANES // width, width),
        Extent.COLUMN: (plan.m, width),
    }
    return memref_type(extra.type.element_type, shapes[product.extent(extra)], Level.L1)


def result_type(product: Product, plan: Plan, result: Operand) -> MemRefType:
    """Of one object on its way out. Its strips are as many bytes wide for every element type."""
    width = product.mac.n * plan.result_bytes // result.element_bytes
    return memref_type(result.type.element_type, (plan.result_strips, plan.m, width), Level.L1)


def multiply(product: Product, plan: Plan) -> Block:
    """`(lhs, rhs, sums, is_first)`: one step along K. The first starts the sums from zero."""
    factors = (product.lhs, product.rhs)
    tiles = [factor_type(product, plan, factor) for factor in factors]
    body = Block(arg_types=[*tiles, sums_type(product, plan), i1])
    lhs, rhs, sums, is_first = body.args
    _name(body.args, "lhs", "rhs", "sums", "is_first")
    writer = Writer(body)

    zero = writer.value(arith.ConstantOp(_zero(product.sum_type)), "zero")
    writer.add(scf.IfOp(is_first, [], [FillOp([zero], [sums], []), scf.YieldOp()]))

    m, n, k, row, column, step = map(AffineExpr.dimension, range(6))
    indices = [
        _blocked(product.lhs, m, k, row, step),
        _blocked(product.rhs, n, k, column, step),
        (n, m, row, column),
    ]
    loops = [IteratorTypeAttr.parallel(), IteratorTypeAttr.parallel(), IteratorTypeAttr.reduction()]
    generic = GenericOp([lhs, rhs], [sums], _multiply_add(product), _maps(6, indices), loops * 2)
    if product.uses_block_float:
        generic.attributes["amdaie.block_float"] = UnitAttr()
    writer.add(generic)
    return body


def send(product: Product, plan: Plan) -> Block:
    """`(sums)`: put them on the cascade."""
    body = Block(arg_types=[flat_sums_type(product, plan)])
    writer = Writer(body)
    with writer.loop(0, plan.m * plan.n // LANES) as number:
        start = writer.index(Polynomial.of(number) * LANES)
        lanes = writer.value(vector.LoadOp(body.args[0], [start], _sums_vector(product)))
        writer.add(PutCascadeOp(lanes))
    return body


def merge(product: Product, plan: Plan) -> Block:
    """`(sums, arrivals)`: take the neighbour's sums off the cascade, and add them to these."""
    body = Block(arg_types=[flat_sums_type(product, plan)] * 2)
    sums, arrivals = body.args
    writer = Writer(body)
    with writer.loop(0, plan.m * plan.n // LANES) as number:
        lanes = writer.value(GetCascadeOp(_sums_vector(product)))
        writer.add(vector.StoreOp(lanes, arrivals, [writer.index(Polynomial.of(number) * LANES)]))

    scalar = Block(arg_types=[product.sum_type] * 3)
    own, arrived, _ = scalar.args
    add = (arith.AddfOp if isa(product.sum_type, AnyFloat) else arith.AddiOp)(own, arrived)
    scalar.add_ops([add, YieldOp(add)])
    maps, loops = _maps(1, [(AffineExpr.dimension(0),)] * 3), [IteratorTypeAttr.parallel()]
    writer.add(GenericOp([sums, arrivals], [sums], Region(scalar), maps, loops))
    return body


def _sums_vector(product: Product) -> VectorType:
    return VectorType(product.sum_type, [LANES])


def tail(product: Product, plan: Plan, result: Operand) -> Block:
    """`(sums, extras..., object)`: one object of `result`, from the strips that go with it."""
    block_width = product.mac.n
    out = result_type(product, plan, result)
    columns = plan.result_strips * out.get_shape()[-1]
    sums = memref_type(product.sum_type, (columns // block_width, plan.m, block_width), Level.L1)
    extras = [window_type(extra_type(product, plan, extra, columns)) for extra in product.extras]
    body = Block(arg_types=[window_type(sums), *extras, out])
    _name(body.args, "sums", *["extra"] * len(extras), "result")

    strip, row, lane = map(AffineExpr.dimension, range(3))

    def in_strips(width: int) -> tuple[AffineExpr, ...]:
        column = strip * block_width + lane
        return (
            (strip, row, lane) if width == block_width else (column // width, row, column % width)
        )

    def index_of(extra: Operand) -> tuple[AffineExpr, ...]:
        return {
            Extent.TILE: in_strips(product.strip_width(extra)),
            Extent.ROW: (strip, row % (LANES // block_width), lane),
            Extent.COLUMN: (row, lane),
        }[product.extent(extra)]

    indices = [(strip, row, lane), *map(index_of, product.extras), in_strips(out.get_shape()[-1])]
    scalar = _one_result(product.tail, product.results.index(result))
    loops = [IteratorTypeAttr.parallel()] * 3
    body.add_op(GenericOp(body.args[:-1], body.args[-1:], scalar, _maps(3, indices), loops))
    return body


def _blocked(factor: Factor, across: _T, along_k: _T, in_block: _T, in_k: _T) -> tuple[_T, ...]:
    if factor.k_contiguous:
        return along_k, across, in_block, in_k
    return across, along_k, in_k, in_block


def _multiply_add(product: Product) -> Region:
    element, wide = product.element_type, product.sum_type
    block = Block(arg_types=[element, element, wide])
    writer = Writer(block)

    def widened(value: SSAValue, factor: Factor) -> SSAValue:
        if element == wide:
            return value
        if isa(wide, AnyFloat):
            return writer.value(arith.ExtFOp(value, wide))
        assert isa(wide, IntegerType)
        return writer.value((arith.ExtUIOp if factor.is_unsigned else arith.ExtSIOp)(value, wide))

    left, right = widened(block.args[0], product.lhs), widened(block.args[1], product.rhs)
    if isa(wide, AnyFloat):
        total = writer.value(arith.AddfOp(block.args[2], writer.value(arith.MulfOp(left, right))))
    else:
        total = writer.value(arith.AddiOp(block.args[2], writer.value(arith.MuliOp(left, right))))
    writer.add(YieldOp(total))
    return Region(block)


def _one_result(tail: GenericOp, position: int) -> Region:
    """The tail's body, less whatever only its other results need."""
    source, inputs = tail.body.block, len(tail.inputs)
    *ops, end = source.ops
    needed: list[Operation] = []
    wanted = {end.operands[position]}
    for op in reversed(ops):
        if wanted.intersection(op.results):
            needed.append(op)
            wanted.update(op.operands)

    block = Block(arg_types=[*source.arg_types[:inputs], source.arg_types[inputs + position]])
    copies: dict[SSAValue, SSAValue] = dict(zip(source.args[:inputs], block.args, strict=False))
    block.add_ops(op.clone(copies) for op in reversed(needed))
    block.add_op(YieldOp(copies[end.operands[position]]))
    return Region(block)


def _maps(loops: int, indices: Sequence[tuple[AffineExpr, ...]]) -> list[AffineMapAttr]:
    return [AffineMapAttr(AffineMap(loops, 0, index)) for index in indices]


def _zero(element: Attribute) -> FloatAttr | IntegerAttr:
    if isa(element, AnyFloat):
        return FloatAttr(0.0, element)
    assert isa(element, IntegerType)
    return IntegerAttr(0, element)


def _name(values: Sequence[SSAValue], *names: str) -> None:
    for value, name in zip(values, names, strict=True):
        value.name_hint = name
