"""Checks the operands of the ops that read packed weights."""

from xdsl.ir import Operation, SSAValue

from amdaie_flow.codegen.attention.tiles import Strips
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.types import BF16, F32, I8, I32, bytes_of
from amdaie_flow.codegen.lowering.attention import dense
from amdaie_flow.codegen.lowering.scope import Lowering, MemRef, Scope, UnsupportedError
from amdaie_flow.codegen.matmul.axes import Axis, BlockedMatmul, BlockShape, Matmul
from amdaie_flow.codegen.matmul.emulated_bf16 import BLOCK
from amdaie_flow.codegen.matmul.microkernel import Operands, emit_matmul
from amdaie_flow.codegen.weights import bfp16, gemv
from amdaie_flow.codegen.weights.piece import Format, Piece, Position
from amdaie_flow.codegen.weights.unpack import emit_unpack
from amdaie_passes.dialects.amdaie.weights import (
    Bfp16GemvOp,
    Bfp16MatmulOp,
    CodesDotOp,
    CodesGemvOp,
    CodesUnpackOp,
)
from amdaie_passes.weight_formats import PARTIAL_BYTES, BlockFloatFormat, WeightFormat


def _unpack(scope: Scope, op: CodesUnpackOp) -> None:
    tile = dense(scope, op.tile, "tile", 3, (BF16,))
    strips, depth, width = tile.sizes
    if width != (wanted := scope.builder.target.mac_shapes["bf16"].n):
        raise UnsupportedError(f"the tile must be strips of {wanted} columns")
    blocks = _blocks(scope, op.blocks, op.format, depth, strips * width)
    emit_unpack(op.format, blocks.address, Strips(scope.builder, tile.address, BF16, *tile.sizes))


def _dot(scope: Scope, op: CodesDotOp) -> None:
    blocks, partials = (dense(scope, each, "bytes", 1, (I8,)) for each in (op.blocks, op.partials))
    x = dense(scope, op.vector, "vector", 1, (BF16,))
    slabs = gemv.Slabs(*map(scope.value, (op.count, op.block_bytes, op.slabs, op.planes)))
    first = Position.of(scope.builder, scope.value(op.first), scope.value(op.period))
    gemv.emit_dot(scope.builder, slabs, first, blocks.address, x.address, partials.address)


def _codes_gemv(scope: Scope, op: CodesGemvOp) -> None:
    piece, first, sums = _gemv_operands(scope, op, op.format)
    partials = dense(scope, op.partials, "partials", 1, (I8,))
    if (needed := piece.size * op.format.slabs * PARTIAL_BYTES) > partials.size_bytes:
        raise UnsupportedError(f"the partials need {needed} bytes")
    gemv.emit_gemv(scope.builder, piece, first, partials.address, sums)


def _bfp16_gemv(scope: Scope, op: Bfp16GemvOp) -> None:
    piece, first, sums = _gemv_operands(scope, op, _bfp16_format(scope))
    x = dense(scope, op.vector, "vector", 1, (BF16,))
    bfp16.emit_gemv(scope.builder, piece, first, x.address, sums)


def _gemv_operands(
    scope: Scope, op: CodesGemvOp | Bfp16GemvOp, format: Format
) -> tuple[Piece[Format], Position, Address]:
    blocks = dense(scope, op.blocks, "blocks", 2, (I8,))
    sums = dense(scope, op.sums, "sums", 2, (F32,))
    if (blocks.sizes[1], sums.sizes[1]) != (format.block_bytes, format.columns):
        raise UnsupportedError(
            f"each block has {format.block_bytes} bytes, and each row {format.columns} sums"
        )
    first = Position.of(scope.builder, scope.value(op.first), scope.value(op.period))
    piece = Piece(format, blocks.address, blocks.sizes[0], sums.sizes[0])
    return piece, first, sums.address


def _bfp16_format(scope: Scope) -> BlockFloatFormat:
    if "bfp16" not in (target := scope.builder.target).mac_shapes:
        raise UnsupportedError(f"{target.name} does not multiply bfp16")
    return BlockFloatFormat()


def _matmul(scope: Scope, op: Bfp16MatmulOp) -> None:
    format, builder = _bfp16_format(scope), scope.builder
    lhs = dense(scope, op.lhs, "left operand", 3, (BF16,))
    result = dense(scope, op.accumulator, "accumulator", 3, (F32,))
    (steps, rows, _), (strips, _, _) = lhs.sizes, result.sizes
    if rows % BLOCK.rows or {lhs.sizes[1:], result.sizes[1:]} != {(rows, BLOCK.columns)}:
        raise UnsupportedError("both tiles must be strips of 8 columns, with the same 8n rows")
    depth = steps * BLOCK.depth
    blocks = _blocks(scope, op.blocks, format, depth, strips * BLOCK.columns)
    a_row, c_row = BLOCK.depth * bytes_of(BF16), BLOCK.columns * bytes_of(F32)
    blocked = BlockedMatmul(
        Matmul([], BF16, F32),
        BlockShape(BLOCK.rows, format.depth, BLOCK.columns),
        a_is_transposed=False,
        b_is_transposed=True,
        rows=Axis(rows, a=a_row, c=c_row).in_steps_of(BLOCK.rows),
        depth=Axis(depth // format.depth, rows * format.depth * bytes_of(BF16), format.block_bytes),
        columns=Axis(strips, b=blocks.size_bytes // strips, c=rows * c_row),
        outer=(),
    )
    operands = Operands(lhs.address, blocks.address, result.address)
    clear = builder.cast("zext", scope.value(op.clear), I32)
    emit_matmul([bfp16.PackedMultiplier(builder, blocked)], operands, clear)


def _blocks(
    scope: Scope, value: SSAValue, format: WeightFormat, depth: int, columns: int
) -> MemRef:
    """The blocks of a tile may be bytes of any shape."""
    blocks = scope.memref(value)
    if depth % format.depth or columns % format.columns:
        raise UnsupportedError(
            f"the tile must be whole blocks of {format.depth} x {format.columns}"
        )
    size = depth // format.depth * (columns // format.columns) * format.block_bytes
    if blocks.element != I8 or not blocks.is_contiguous or blocks.size_bytes != size:
        raise UnsupportedError(f"the blocks must be {size} contiguous bytes, unlike {value.type}")
    return blocks


LOWERINGS: dict[type[Operation], Lowering] = {
    Bfp16GemvOp: _bfp16_gemv,
    CodesDotOp: _dot,
    CodesGemvOp: _codes_gemv,
    Bfp16MatmulOp: _matmul,
    CodesUnpackOp: _unpack,
}
