"""The functions that the cores of a paged attention call besides those of any attention."""

from dataclasses import dataclass

from xdsl.dialects import func
from xdsl.dialects.builtin import AffineMapAttr, IndexType, IntegerAttr, MemRefType, bf16, i64
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.dialects.linalg.ops import GenericOp, YieldOp
from xdsl.ir import Block, Region
from xdsl.ir.affine import AffineExpr, AffineMap

from amdaie_passes.dialects.amdaie import UnpackOp
from amdaie_passes.distribute.attention.routines import Routines
from amdaie_passes.distribute.paged.packed import Cached


@dataclass(frozen=True)
class PagedRoutines(Routines):
    def unpack(self, side: Cached, tile: MemRefType) -> func.FuncOp:
        """`(codes, scales, codebook, tile, first scale, keys)`"""
        types = [side.codes, side.scales, side.codebook, tile, IndexType(), IndexType()]
        blocks = IntegerAttr(side.format.blocks, i64)
        return self._around(UnpackOp, Block(arg_types=types), blocks=blocks)

    def restripe(self, source: MemRefType, target: MemRefType) -> func.FuncOp:
        """`(source, target)`: the same tile in strips of another width."""
        body, scalar = Block(arg_types=[source, target]), Block(arg_types=[bf16, bf16])
        scalar.add_op(YieldOp(scalar.args[0]))
        strip, row, lane = each = tuple(map(AffineExpr.dimension, range(3)))
        column, width = strip * source.get_shape()[-1] + lane, target.get_shape()[-1]
        indices = (each, (column // width, row, column % width))
        maps = [AffineMapAttr(AffineMap(3, 0, index)) for index in indices]
        loops = [IteratorTypeAttr.parallel()] * 3
        body.add_op(GenericOp(body.args[:1], body.args[1:], Region(scalar), maps, loops))
        return self._function("restripe", body)
