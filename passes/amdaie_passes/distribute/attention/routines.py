"""The functions that an attention's cores call."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import AffineMapAttr, FloatAttr, IndexType, UnitAttr, bf16, f32
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.dialects.linalg.ops import FillOp, GenericOp, YieldOp
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.irdl import IRDLOperation

from amdaie_passes.building import Writer
from amdaie_passes.dialects import amdaie
from amdaie_passes.distribute.attention.kernel import Attention, KeyOperand
from amdaie_passes.distribute.attention.tiles import Tiles
from amdaie_passes.distribute.library import Library
from amdaie_passes.views import reshaped, window_type


@dataclass(frozen=True)
class Routines:
    """Each is added to the module when a core first asks for it."""

    tiles: Tiles
    library: Library

    def score(self) -> func.FuncOp:
        """`(queries, keys, scores)`"""
        tiles, key = self.tiles, self.tiles.attention.key
        body = _block(queries=tiles.queries, keys=tiles.of(key).type, scores=tiles.scores.type)
        self._multiply(body, key, tiles.query_chunk.rows, from_zero=True)
        return self._function("score", body)

    def weigh(self) -> func.FuncOp:
        """`(weights, values, sums)`"""
        tiles, value = self.tiles, self.tiles.attention.value
        body = _block(weights=tiles.weights.type, values=tiles.of(value).type, sums=tiles.sums.type)
        self._multiply(body, value, tiles.plan.m, from_zero=False)
        return self._function("weigh", body)

    def change(self) -> func.FuncOp:
        """`(scores, mask)`, or just the scores: change them in place."""
        tiles, attention = self.tiles, self.tiles.attention
        masks = {"mask": window_type(tiles.mask.type)} if attention.mask else {}
        body = _block(scores=tiles.scores.type, **masks)
        strip, row, lane = each = tuple(map(AffineExpr.dimension, range(3)))
        indices = [each, each]
        if attention.mask:
            has_rows = attention.mask_has_rows
            indices.insert(1, each if has_rows else (strip, row % tiles.mask.rows, lane))
        loops = [IteratorTypeAttr.parallel()] * 3
        scalar = _changed_score(attention)
        body.add_op(GenericOp(body.args, body.args[:1], scalar, _maps(3, indices), loops))
        return self._function("change", body)

    def step(self) -> func.FuncOp:
        """`(scores, weights, sums, rows, lowest, highest, keys)`"""
        tiles, attention = self.tiles, self.tiles.attention
        body = _block(
            scores=tiles.scores.type,
            weights=tiles.weights.type,
            sums=tiles.sums.type,
            rows=tiles.rows.type,
            **dict.fromkeys(("lowest", "highest", "keys"), IndexType()),
        )
        fast = UnitAttr() if attention.is_fast else None
        return self._around(amdaie.SoftmaxStepOp, body, scale=self._scale, fast=fast)

    def reset(self) -> func.FuncOp:
        """`(sums, rows)`, as `send` and `merge` take too."""
        return self._around(amdaie.SoftmaxResetOp, self._on_partial())

    def send(self) -> func.FuncOp:
        return self._around(amdaie.SoftmaxSendOp, self._on_partial())

    def merge(self) -> func.FuncOp:
        return self._around(amdaie.SoftmaxMergeOp, self._on_partial(), scale=self._scale)

    def invert(self) -> func.FuncOp:
        """`(rows)`"""
        nan_if_empty = self.tiles.attention.op.nan_if_empty
        body = _block(rows=self.tiles.rows.type)
        return self._around(amdaie.SoftmaxInvertOp, body, nan_if_empty=nan_if_empty)

    def normalize(self) -> func.FuncOp:
        """`(some sums, rows, result)`"""
        tiles = self.tiles
        sums = window_type(tiles.result_sums.type)
        body = _block(sums=sums, rows=tiles.rows.type, result=tiles.result.type)
        return self._around(amdaie.SoftmaxNormalizeOp, body)

    @property
    def _scale(self) -> Attribute:
        """What is left for the softmax to apply."""
        attention = self.tiles.attention
        return attention.op.scale if attention.softmax_scales else FloatAttr(1.0, f32)

    def _on_partial(self) -> Block:
        return _block(sums=self.tiles.sums.type, rows=self.tiles.rows.type)

    def _multiply(self, body: Block, operand: KeyOperand, chunk_rows: int, from_zero: bool) -> None:
        """The left factor's rows come in chunks, each with strips of its own."""
        attention, writer, tile = self.tiles.attention, Writer(body), self.tiles.of(operand)
        r, s, t = attention.mac.m, attention.mac.k, attention.mac.n
        chunk, m, n, k, row, column, step = map(AffineExpr.dimension, range(7))
        if self.tiles.is_summed_along_rows(operand):
            depth, columns = tile.columns // s, tile.rows // t
            right_shape, right_index = (depth, columns, t, s), (k, n, column, step)
        else:
            depth, columns = tile.rows // s, tile.columns // t
            right_shape, right_index = (columns, depth, s, t), (n, k, step, column)
        chunks, rows = self.tiles.plan.m // chunk_rows, chunk_rows // r
        shapes = [(chunks, depth, rows, r, s), right_shape, (columns, chunks, rows, r, t)]
        indices = [(chunk, k, m, row, step), right_index, (n, chunk, m, row, column)]
        *factors, sums = (reshaped(writer, *pair) for pair in zip(body.args, shapes, strict=True))

        if from_zero:
            zero = writer.value(arith.ConstantOp(FloatAttr(0.0, f32)), "zero")
            writer.add(FillOp([zero], [sums], []))
        parallel, reduction = IteratorTypeAttr.parallel(), IteratorTypeAttr.reduction()
        loops = [parallel, *[parallel, parallel, reduction] * 2]
        generic = writer.add(GenericOp(factors, [sums], _multiply_add(), _maps(7, indices), loops))
        if attention.uses_block_float:
            generic.attributes["amdaie.block_float"] = UnitAttr()

    def _around(
        self, kind: type[IRDLOperation], body: Block, **properties: Attribute | None
    ) -> func.FuncOp:
        body.add_op(kind.build(operands=body.args, properties=properties))
        return self._function(kind.name.removeprefix("amdaie.").replace(".", "_"), body)

    def _function(self, stem: str, body: Block) -> func.FuncOp:
        return self.library.function(stem, body, self.tiles.attention.function)


def _block(**arguments: Attribute) -> Block:
    block = Block(arg_types=arguments.values())
    for argument, name in zip(block.args, arguments, strict=True):
        argument.name_hint = name
    return block


def _maps(loops: int, indices: Sequence[tuple[AffineExpr, ...]]) -> list[AffineMapAttr]:
    return [AffineMapAttr(AffineMap(loops, 0, index)) for index in indices]


def _multiply_add() -> Region:
    block = Block(arg_types=[bf16, bf16, f32])
    writer = Writer(block)
    left, right = (writer.value(arith.ExtFOp(factor, f32)) for factor in block.args[:2])
    product = writer.value(arith.MulfOp(left, right))
    writer.add(YieldOp(writer.value(arith.AddfOp(block.args[2], product))))
    return Region(block)


def _changed_score(attention: Attention) -> Region:
    """The body of a generic that takes the bare product, and the mask's element if there is one."""
    op = attention.op
    block = Block(arg_types=[*(op.score_mod.block.arg_types if op.score_mod else [f32]), f32])
    writer = Writer(block)
    score: SSAValue = block.args[0]
    if not attention.softmax_scales and op.scale.value.data != 1:
        score = writer.value(arith.MulfOp(score, writer.value(arith.ConstantOp(op.scale))))
    if op.score_mod:
        *ops, end = op.score_mod.block.ops
        inputs = [score, *block.args[1:-1]]
        copies: dict[SSAValue, SSAValue] = dict(zip(op.score_mod.block.args, inputs, strict=True))
        block.add_ops(each.clone(copies) for each in ops)
        score = copies[end.operands[0]]
    block.add_op(YieldOp(score))
    return Region(block)
