"""The functions that cores call, as linalg on tiles in strips."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

from xdsl.dialects import arith, func, memref, vector
from xdsl.dialects.builtin import (
    AffineMapAttr,
    AnyFloat,
    FloatAttr,
    IntegerAttr,
    IntegerType,
    ModuleOp,
    StringAttr,
    UnitAttr,
    VectorType,
    f32,
)
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.dialects.linalg.ops import FillOp, GenericOp, YieldOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.irdl import IRDLOperation
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.hints import isa

from amdaie_passes.building import Writer, type_of
from amdaie_passes.dialects.aie import GetCascadeOp, PutCascadeOp
from amdaie_passes.equivalence import fingerprint
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.target import MacShape
from amdaie_passes.tile.buffers import LANES
from amdaie_passes.views import reshaped


class Library:
    """Each function stands once in the module, however many cores and kernels call it."""

    def __init__(self, module: ModuleOp) -> None:
        functions = [op for op in module.ops if isinstance(op, func.FuncOp)]
        private = [op for op in functions if op.sym_visibility == StringAttr("private")]
        self._names = {op.sym_name.data for op in functions}
        self._by_body: dict[Hashable, func.FuncOp] = {fingerprint(op.body): op for op in private}
        self._by_request: dict[Hashable, func.FuncOp] = {}

    def function(
        self,
        stem: str,
        routine: Callable[..., None],
        arguments: Sequence[SSAValue],
        options: Mapping[str, Hashable],
        before: Operation,
        writer_of: Callable[[Block], Writer],
    ) -> func.FuncOp:
        request = routine, tuple(each.type for each in arguments), tuple(options.items())
        if request not in self._by_request:
            body = Block(arg_types=[each.type for each in arguments])
            for parameter, argument in zip(body.args, arguments, strict=True):
                parameter.name_hint = argument.name_hint
            routine(writer_of(body), *body.args, **options)
            body.add_op(func.ReturnOp())
            self._by_request[request] = self._with_body(stem, Region(body), before)
        return self._by_request[request]

    def _with_body(self, stem: str, body: Region, before: Operation) -> func.FuncOp:
        if (key := fingerprint(body)) not in self._by_body:
            numbered = (f"{stem}_{number}" for number in range(len(self._names) + 1))
            self._names.add(name := next(name for name in numbered if name not in self._names))
            self._by_body[key] = func.FuncOp(name, (body.block.arg_types, ()), body, "private")
            Rewriter.insert_op(self._by_body[key], InsertPoint.before(before))
        return self._by_body[key]


class MicroKernel(NamedTuple):
    """A matmul's operands lie and are read like this. Each pair has the left one first."""

    mac: MacShape
    k_contiguous: tuple[bool, bool]
    """The operand's strips follow each other along K, and not along M or N."""
    is_unsigned: tuple[bool, bool] = (False, False)
    uses_block_float: bool = False


def matmul(
    writer: Writer,
    lhs: SSAValue,
    rhs: SSAValue,
    accumulator: SSAValue,
    is_first: SSAValue | None = None,
    *,
    form: MicroKernel,
    from_zero: bool,
) -> None:
    """The left operand may be a stack of tiles, which share the accumulator's rows among them."""
    mac, (chunk, m, n, k, row, column, step) = form.mac, map(AffineExpr.dimension, range(7))
    (*stack, _, _, _), (columns, rows, _) = (type_of(x).get_shape() for x in (lhs, accumulator))
    chunks, depth = stack[0] if stack else 1, type_of(rhs).element_count() // (columns * mac.n)
    sizes = {chunk: chunks, m: rows // chunks // mac.m, n: columns, k: depth // mac.k}
    sizes |= {row: mac.m, column: mac.n, step: mac.k}
    indices = [
        (chunk, k, m, row, step) if form.k_contiguous[0] else (chunk, m, k, step, row),
        (k, n, column, step) if form.k_contiguous[1] else (n, k, step, column),
        (n, chunk, m, row, column),
    ]
    tiles = [
        reshaped(writer, tile, [sizes[loop] for loop in index])
        for tile, index in zip((lhs, rhs, accumulator), indices, strict=True)
    ]
    element, wide = (type_of(tile).element_type for tile in (lhs, accumulator))
    if from_zero or is_first:
        zero = writer.value(arith.ConstantOp(zero_of(wide)), "zero")
        with writer.when(is_first):
            writer.add(FillOp([zero], tiles[-1:], []))
    generic = _generic(writer, _multiply_add(element, wide, form.is_unsigned), tiles, indices)
    if form.uses_block_float:
        generic.attributes["amdaie.block_float"] = UnitAttr()


def _multiply_add(element: Attribute, wide: Attribute, is_unsigned: Sequence[bool]) -> Block:
    block = Block(arg_types=[element, element, wide])
    writer, is_float = Writer(block), isa(wide, AnyFloat)

    left, right = (
        widened(writer, *pair, wide) for pair in zip(block.args, is_unsigned, strict=False)
    )
    term = writer.value((arith.MulfOp if is_float else arith.MuliOp)(left, right))
    writer.add(YieldOp(writer.value(_add(block.args[2], term))))
    return block


def widened(writer: Writer, value: SSAValue, is_unsigned: bool, wide: Attribute) -> SSAValue:
    op = arith.ExtFOp if isa(wide, AnyFloat) else arith.ExtUIOp if is_unsigned else arith.ExtSIOp
    is_wide = value.type == wide
    return value if is_wide else writer.value(op.build(operands=[value], result_types=[wide]))


def elementwise(writer: Writer, *tiles: SSAValue, scalar: Block, roles: Sequence[int]) -> None:
    """`roles` says which of the tiles each operand of `scalar` is."""
    operands = [tiles[role] for role in roles]
    indices = [_index_in(tile, like=operands[0]) for tile in operands]
    _generic(writer, _copy_of(scalar), operands, indices)


def row_reduction(writer: Writer, *tiles: SSAValue, scalar: Block, start: float) -> None:
    fill(writer, tiles[-1], number=start)
    elementwise(writer, *tiles, scalar=scalar, roles=range(len(tiles)))


def fill(writer: Writer, tile: SSAValue, *, number: float) -> None:
    writer.add(FillOp([writer.value(arith.ConstantOp(FloatAttr(number, f32)))], [tile], []))


def copy(writer: Writer, source: SSAValue, target: SSAValue) -> None:
    writer.add(memref.CopyOp(source, target))


def _copy_of(block: Block) -> Block:
    copy = Block(arg_types=block.arg_types)
    values: dict[SSAValue, SSAValue] = dict(zip(block.args, copy.args, strict=True))
    copy.add_ops(op.clone(values) for op in block.ops)
    return copy


def _index_in(tile: SSAValue, like: SSAValue) -> tuple[AffineExpr, ...]:
    strip, row, lane = map(AffineExpr.dimension, range(3))
    if type_of(like).get_num_dims() < 3:
        return tuple(map(AffineExpr.dimension, range(type_of(tile).get_num_dims())))
    if type_of(tile).get_num_dims() == 1:
        return (row,)
    (*strips, rows, width), (_, all_rows, usual_width) = (
        type_of(each).get_shape() for each in (tile, like)
    )
    column = strip * usual_width + lane
    if width != usual_width:
        strip, lane = column // width, column % width
    return *[strip][: len(strips)], row if rows == all_rows else row % rows, lane


def send(writer: Writer, values: SSAValue) -> None:
    """Put a flat buffer on the cascade."""
    with writer.loop(0, type_of(values).element_count() // LANES) as number:
        start = writer.index(Polynomial.of(number) * LANES)
        writer.add(PutCascadeOp(writer.value(vector.LoadOp(values, [start], _vector(values)))))


def receive(writer: Writer, values: SSAValue, received: SSAValue) -> None:
    """Take a flat buffer off the cascade, and add it to `values`."""
    with writer.loop(0, type_of(values).element_count() // LANES) as number:
        lanes = writer.value(GetCascadeOp(_vector(values)))
        writer.add(vector.StoreOp(lanes, received, [writer.index(Polynomial.of(number) * LANES)]))
    scalar = Block(arg_types=[type_of(values).element_type] * 3)
    scalar.add_ops([total := _add(*scalar.args[:2]), YieldOp(total)])
    _generic(writer, scalar, [values, received, values], [(AffineExpr.dimension(0),)] * 3)


def single_op(
    writer: Writer, *operands: SSAValue, op: type[IRDLOperation], **properties: Attribute | None
) -> None:
    writer.add(op.build(operands=operands, properties=properties))


def _generic(
    writer: Writer,
    scalar: Block,
    tiles: Sequence[SSAValue],
    indices: Sequence[tuple[AffineExpr, ...]],
) -> GenericOp:
    """The last tile is the output. A loop that does not index it is a reduction."""
    used = [set().union(*(each.used_dims() for each in index)) for index in indices]
    count = 1 + max(map(max, used))
    maps = [AffineMapAttr(AffineMap(count, 0, index)) for index in indices]
    kinds = [IteratorTypeAttr.reduction(), IteratorTypeAttr.parallel()]
    loops = [kinds[loop in used[-1]] for loop in range(count)]
    return writer.add(GenericOp(tiles[:-1], tiles[-1:], Region(scalar), maps, loops))


def _vector(memory: SSAValue) -> VectorType:
    return VectorType(type_of(memory).element_type, [LANES])


def _add(left: SSAValue, right: SSAValue) -> Operation:
    return (arith.AddfOp if isa(left.type, AnyFloat) else arith.AddiOp)(left, right)


def zero_of(element: Attribute) -> FloatAttr | IntegerAttr:
    if isa(element, AnyFloat):
        return FloatAttr(0.0, element)
    assert isa(element, IntegerType)
    return IntegerAttr(0, element)
