"""Checks the tiles of the `amdaie.softmax` ops and `amdaie.unpack`, for `codegen.attention`."""

from math import gcd

from xdsl.dialects.builtin import I64, IntegerAttr
from xdsl.ir import Operation, SSAValue

from amdaie_flow.codegen.attention.band import Band, hide_unseen
from amdaie_flow.codegen.attention.cascade import emit_merge, emit_send
from amdaie_flow.codegen.attention.codebook import table_bytes
from amdaie_flow.codegen.attention.codes import PATCH_COLUMNS, PATCH_ROWS
from amdaie_flow.codegen.attention.ends import emit_invert, emit_normalize, emit_reset
from amdaie_flow.codegen.attention.exponential import Exponential
from amdaie_flow.codegen.attention.step import emit_step
from amdaie_flow.codegen.attention.tiles import Partial, Strips
from amdaie_flow.codegen.attention.unpack import Quantised, emit_unpack
from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.types import BF16, F32, I8, Type, bytes_of
from amdaie_flow.codegen.lowering.scope import Lowering, MemRef, Scope, UnsupportedError
from amdaie_passes.dialects.amdaie.paged import UnpackOp
from amdaie_passes.dialects.amdaie.softmax import (
    SoftmaxInvertOp,
    SoftmaxMergeOp,
    SoftmaxNormalizeOp,
    SoftmaxResetOp,
    SoftmaxSendOp,
    SoftmaxStepOp,
)
from amdaie_passes.paged_geometry import CODE_ALIGNMENT
from amdaie_passes.target.description import WORD_BYTES

_SCALE_RANGE = 2.0**100
"""Past this either way, the exponential's constants leave the range of bf16."""


def _reset(scope: Scope, op: SoftmaxResetOp) -> None:
    emit_reset(_partial(scope, op.accumulator, op.rows))


def _step(scope: Scope, op: SoftmaxStepOp) -> None:
    partial, shape = (
        _partial(scope, op.accumulator, op.rows),
        scope.builder.target.mac_shapes["bf16"],
    )
    scores = _strips(scope, op.scores, "scores", partial.accumulator.rows)
    probs = _strips(scope, op.probs, "probs", scores.rows, (BF16,), shape.k)
    if probs.count * probs.width != scores.count * scores.width:
        raise UnsupportedError("the scores and the probs must have the same number of keys")
    rows_per_query = _number(op.rows_per_query, 1)
    if not 1 <= rows_per_query <= scores.rows:
        raise UnsupportedError(f"a query must have 1 to {scores.rows} rows, not {rows_per_query}")
    hide_unseen(scores, Band(*map(scope.value, (op.lowest, op.highest, op.keys))), rows_per_query)
    emit_step(scores, probs, partial, Exponential(_scale(op), is_fast=op.fast is not None))


def _send(scope: Scope, op: SoftmaxSendOp) -> None:
    emit_send(_partial(scope, op.accumulator, op.rows))


def _merge(scope: Scope, op: SoftmaxMergeOp) -> None:
    emit_merge(_partial(scope, op.accumulator, op.rows), _scale(op))


def _invert(scope: Scope, op: SoftmaxInvertOp) -> None:
    _, row_sum = _row_statistics(scope, op.rows)
    emit_invert(row_sum, nan_if_empty=op.nan_if_empty is not None)


def _normalize(scope: Scope, op: SoftmaxNormalizeOp) -> None:
    accumulator, _, scales = _partial(scope, op.accumulator, op.rows)
    output = _strips(scope, op.output, "output", accumulator.rows, (BF16, F32))
    if output.count != accumulator.count:
        raise UnsupportedError("the accumulator and the output must have the same number of strips")
    emit_normalize(accumulator, scales, output)


def _unpack(scope: Scope, op: UnpackOp) -> None:
    codes = dense(scope, op.codes, "codes", 2, (I8,))
    scales = dense(scope, op.scales, "scales", 2, (BF16,))
    codebook = dense(scope, op.codebook, "codebook", 1, (BF16,))
    tile = dense(scope, op.tile, "tile", 3, (BF16,))
    (strips, rows, width), blocks = tile.sizes, op.blocks.value.data
    bits, columns = {16: 4, 8: 3}.get(codebook.sizes[0]), strips * width
    if bits is None:
        raise UnsupportedError(f"the codebook must have 8 or 16 entries, not {codebook.sizes[0]}")
    if rows % PATCH_ROWS or width not in (4, 8):
        raise UnsupportedError(
            f"the tile needs strips of 4 or 8 columns and a multiple of {PATCH_ROWS} rows"
        )
    share, shares = _number(op.share, 0), _number(op.shares, 1)
    wide = PATCH_COLUMNS[bits]
    for count, name in ((blocks, "blocks"), (shares, "shares")):
        if count < 1 or columns % (count * wide):
            raise UnsupportedError(
                f"{columns} columns do not make {count} {name} of a multiple of {wide}"
            )
    if share not in range(shares) or max(blocks, shares) % min(blocks, shares):
        raise UnsupportedError(f"share {share} of {shares} is not whole blocks, or a part of one")
    own = _own_codes(op, codes, rows, bits, columns)
    if scales.sizes[0] != rows or scales.sizes[1] < blocks:
        raise UnsupportedError(f"the scales must be {rows} rows of at least {blocks}")
    builder, item, keys = scope.builder, bytes_of(BF16), scope.value(op.keys)
    if (needed := table_bytes(builder, bits)) > builder.spare_stack:
        raise UnsupportedError(f"the codebook needs {needed} bytes of stack besides the frames")
    spare = op.spare and dense(scope, op.spare, "spare memory", 3, (F32,))
    if spare and (
        spare.size_bytes < needed or spare.address.alignment < builder.target.vector_alignment
    ):
        raise UnsupportedError(f"the spare memory must have {needed} bytes, aligned as a vector")
    first = builder.indexed(scales.address, scope.value(op.first_scale), item)
    stride = scales.sizes[1] * item
    source = Quantised(own, codes.sizes[1], bits, codebook.address, first, stride, blocks, keys)
    whole, part = Strips(builder, tile.address, BF16, *tile.sizes), columns // shares
    wanted = range(share * part, (share + 1) * part)
    emit_unpack(source, whole, wanted, spare.address if spare else None)


def _own_codes(op: UnpackOp, codes: MemRef, rows: int, bits: int, columns: int) -> Address:
    size, first, (count, length) = columns * bits // 8, _number(op.first_byte, 0), codes.sizes
    if (
        count != rows
        or not 0 <= first <= length - size
        or (op.first_byte is None and length > size)
    ):
        raise UnsupportedError(
            f"the codes must be {rows} rows of {size} bytes, from byte {first} on"
        )
    alignment = CODE_ALIGNMENT if bits == 4 else WORD_BYTES
    if gcd((codes.address + first).alignment, length) % alignment:
        raise UnsupportedError(f"each row's codes must be aligned to {alignment} bytes")
    return codes.address + first


def _number(attribute: IntegerAttr[I64] | None, default: int) -> int:
    return default if attribute is None else attribute.value.data


def _scale(op: SoftmaxStepOp | SoftmaxMergeOp) -> float:
    if not 1 / _SCALE_RANGE <= (scale := op.scale.value.data) <= _SCALE_RANGE:
        raise UnsupportedError(f"the scale must be from 2^-100 to 2^100, not {scale:g}")
    return scale


def _partial(scope: Scope, accumulator: SSAValue, rows: SSAValue) -> Partial:
    row_max, row_sum = _row_statistics(scope, rows)
    return Partial(_strips(scope, accumulator, "accumulator", row_max.rows), row_max, row_sum)


def _row_statistics(scope: Scope, rows: SSAValue) -> tuple[Strips, Strips]:
    both = _strips(scope, rows, "rows")
    if both.count != 2:
        raise UnsupportedError(f"the rows must have two strips, not {both.count}")
    return both.strip(0), both.strip(1)


def _strips(
    scope: Scope,
    value: SSAValue,
    name: str,
    rows: int | None = None,
    elements: tuple[Type, ...] = (F32,),
    width: int | None = None,
) -> Strips:
    """By default a tile has any whole number of blocks of rows, and the width of a MAC's result."""
    view, shape = dense(scope, value, name, 3, elements), scope.builder.target.mac_shapes["bf16"]
    width = width or shape.n
    if view.sizes[2] != width:
        raise UnsupportedError(f"the {name} must be strips of {width} columns, not {value.type}")
    if view.sizes[1] % shape.m or rows not in (None, view.sizes[1]):
        wanted = rows or f"a multiple of {shape.m}"
        raise UnsupportedError(f"the {name} must have {wanted} rows, not {view.sizes[1]}")
    return Strips(scope.builder, view.address, view.element, *view.sizes)


def dense(
    scope: Scope, value: SSAValue, name: str, rank: int, elements: tuple[Type, ...]
) -> MemRef:
    view = scope.memref(value)
    if view.element not in elements:
        raise UnsupportedError(f"the {name} cannot have the element type of {value.type}")
    if len(view.sizes) != rank or not view.size_bytes or not view.is_contiguous:
        raise UnsupportedError(
            f"the {name} must be contiguous, of rank {rank} and not empty, unlike {value.type}"
        )
    return view


LOWERINGS: dict[type[Operation], Lowering] = {
    SoftmaxInvertOp: _invert,
    SoftmaxMergeOp: _merge,
    SoftmaxNormalizeOp: _normalize,
    SoftmaxResetOp: _reset,
    SoftmaxSendOp: _send,
    SoftmaxStepOp: _step,
    UnpackOp: _unpack,
}
