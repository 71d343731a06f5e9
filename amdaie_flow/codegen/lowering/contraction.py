"""Reads a linalg op as a matmul, from its body and its indexing maps."""

from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.ir import Block, SSAValue
from xdsl.ir.affine import AffineDimExpr

from amdaie_flow.codegen.llvm.types import bytes_of
from amdaie_flow.codegen.lowering.scope import MemRef
from amdaie_flow.codegen.matmul.axes import Axis, Matmul

_BLOCK_FLOAT = "amdaie.block_float"


def is_contraction(op: LinalgStructuredOperation) -> bool:
    """Tell whether the op adds a product to every element of its one result."""
    maps = [map.data for map in op.get_indexing_maps()]
    return (
        (len(op.inputs), len(op.outputs)) == (2, 1)
        and all(map.is_projected_permutation() for map in maps)
        and len(maps[2].results) < maps[2].num_dims
        and _signs(op.body.block) is not None
    )


def read_matmul(op: LinalgStructuredOperation, views: Sequence[MemRef]) -> Matmul | None:
    signs = _signs(op.body.block)
    if signs is None or not is_contraction(op) or views[0].element != views[1].element:
        return None
    sizes, strides = [0] * op.get_num_loops(), [[0, 0, 0] for _ in range(op.get_num_loops())]
    for operand, (map, view) in enumerate(zip(op.get_indexing_maps(), views, strict=True)):
        for dim, size, stride in zip(map.data.results, view.sizes, view.strides, strict=True):
            assert isinstance(dim, AffineDimExpr)
            sizes[dim.position] = size
            strides[dim.position][operand] = stride * bytes_of(view.element)
    axes = [Axis(size, *each) for size, each in zip(sizes, strides, strict=True)]
    types = views[0].element, views[2].element
    return Matmul(axes, *types, *signs, allows_block_float=_BLOCK_FLOAT in op.attributes)


def _signs(body: Block) -> tuple[bool, bool] | None:
    """Tell whether A and B are signed, if the body is c + a * b with nothing else but widening."""
    if len(body.args) != 3 or body.last_op is None:
        return None
    a, b, c = body.args
    total = body.last_op.operands[0].owner
    if not isinstance(total, arith.AddiOp | arith.AddfOp) or c not in total.operands:
        return None
    product = (total.rhs if total.lhs is c else total.lhs).owner
    if not isinstance(product, arith.MuliOp | arith.MulfOp):
        return None
    operands = {_unwidened(operand): operand for operand in product.operands}
    if operands.keys() != {a, b}:
        return None
    a_is_signed, b_is_signed = (not isinstance(operands[x].owner, arith.ExtUIOp) for x in (a, b))
    return a_is_signed, b_is_signed


def _unwidened(value: SSAValue) -> SSAValue:
    is_widened = isinstance(value.owner, arith.ExtFOp | arith.ExtSIOp | arith.ExtUIOp)
    return value.owner.operands[0] if is_widened else value  # type: ignore[union-attr]
