"""Lowers linalg: matmuls, epilogues, row reductions, fills and copies, or else scalar loops."""

import math
from contextlib import ExitStack

from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import MemRefType
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.ops import CopyOp, FillOp, GenericOp, MatmulOp, ReduceOp
from xdsl.ir import Operation

from amdaie_flow.codegen.elementwise import loop as elementwise
from amdaie_flow.codegen.elementwise import reduction
from amdaie_flow.codegen.elementwise.layout import read_layout
from amdaie_flow.codegen.llvm.loops import counted_loop
from amdaie_flow.codegen.llvm.op_table import least_alignment
from amdaie_flow.codegen.llvm.types import BF16, F32, I32, Value, constant
from amdaie_flow.codegen.lowering import bulk
from amdaie_flow.codegen.lowering.arithmetic import constant_of, lower_affine
from amdaie_flow.codegen.lowering.contraction import is_contraction, read_matmul
from amdaie_flow.codegen.lowering.control_flow import lower_if
from amdaie_flow.codegen.lowering.memory import element_address
from amdaie_flow.codegen.lowering.scope import Lowered, Lowering, MemRef, Scope, UnsupportedError
from amdaie_flow.codegen.matmul.microkernel import Operands, emit_matmul
from amdaie_flow.codegen.matmul.multiplier import Multiplier
from amdaie_flow.codegen.matmul.selection import multipliers_for
from amdaie_passes.diagnostics import OpError


def _generic(scope: Scope, op: GenericOp | MatmulOp | ReduceOp) -> None:
    if not all(isinstance(operand.type, MemRefType) for operand in op.operands):
        raise UnsupportedError(f"on a core, every operand of {op.name} must be a memref")
    views = [scope.memref(operand) for operand in op.operands]
    if any(view.size_bytes == 0 for view in views):
        return
    addresses = [view.address for view in views]
    if not isinstance(op, ReduceOp) and (multipliers := _multipliers(scope, op)):
        emit_matmul(multipliers, Operands(*addresses), _clear_flag(scope, op))
    elif isinstance(op, ReduceOp) or (isinstance(op, GenericOp) and _is_vector(scope, op, views)):
        layout = read_layout(op)
        emit = reduction.emit if layout.is_reduction else elementwise.emit
        emit(scope.builder, op, layout, addresses)
    else:
        _scalar_loops(scope, op, views)


def _multipliers(scope: Scope, op: LinalgStructuredOperation) -> list[Multiplier]:
    views = [scope.memref(operand) for operand in op.operands]
    matmul = read_matmul(op, views) if all(view.size_bytes for view in views) else None
    return multipliers_for(scope.builder, matmul) if matmul else []


def _is_vector(scope: Scope, op: GenericOp, views: list[MemRef]) -> bool:
    """Scalar loops can do integers in any layout, but no floats."""
    has_floats = any(view.element in (BF16, F32) for view in views)
    try:
        layout = read_layout(op)
        if layout.is_row_major and not has_floats:
            elementwise.block_for(scope.builder, op, layout)
            aligned = all(view.address.alignment >= least_alignment(64) for view in views)
            return aligned and not layout.is_reduction
    except OpError:
        return has_floats and not is_contraction(op)
    return has_floats or not layout.is_reduction


def _scalar_loops(scope: Scope, op: LinalgStructuredOperation, views: list[MemRef]) -> None:
    builder = scope.builder
    if is_contraction(op) and views[2].element in (BF16, F32):
        shape = builder.target.mac_shapes["bf16"]
        raise UnsupportedError(
            "a core multiplies floats only as bf16 matrices in contiguous "
            f"{shape.m}x{shape.k}x{shape.n} blocks"
        )
    with ExitStack() as stack:
        loops = [
            stack.enter_context(counted_loop(builder, size)) for size in op.get_static_loop_ranges()
        ]
        point = [loop.index for loop in loops]
        addresses = [
            element_address(
                builder, view, [lower_affine(builder, e, point) for e in map.data.results]
            )
            for view, map in zip(views, op.get_indexing_maps(), strict=True)
        ]
        arguments = [*map(builder.load, (view.element for view in views), addresses)]
        results = scope.lower(op.body.block, arguments)
        for result, address in zip(results, addresses[len(op.inputs) :], strict=True):
            builder.store(result, address)


# A fill with zeros just before a matmul, alone or in an `scf.if`, becomes a bit of the first MACs.


def _zeroed_by(op: Operation) -> FillOp | None:
    """Return the fill with zeros that is all that `op` does."""
    if isinstance(op, scf.IfOp) and not op.results:
        regions = (op.true_region, op.false_region)
        then, otherwise = (
            [each for each in region.walk() if not isinstance(each, arith.ConstantOp | scf.YieldOp)]
            for region in regions
        )
        if otherwise or not then or not all(then[0].is_ancestor(each) for each in then):
            return None
        op = then[0]
    if not isinstance(op, FillOp):
        return None
    value = constant_of(op.inputs[0])
    return op if value == 0 and math.copysign(1, value) > 0 else None


def _is_folded(scope: Scope, op: Operation) -> bool:
    fill, following = _zeroed_by(op), op.next_op
    return (
        fill is not None
        and isinstance(following, GenericOp | MatmulOp)
        and tuple(following.outputs) == tuple(fill.outputs)
        and all(isinstance(operand.type, MemRefType) for operand in following.operands)
        and bool(_multipliers(scope, following))
    )


def _clear_flag(scope: Scope, matmul: Operation) -> Value:
    before = matmul.prev_op
    if before is None or not _is_folded(scope, before):
        return constant(I32, 0)
    if isinstance(before, scf.IfOp):
        return scope.builder.cast("zext", scope.value(before.cond), I32)
    return constant(I32, 1)


def _if(scope: Scope, op: scf.IfOp) -> list[Lowered]:
    return [] if _is_folded(scope, op) else lower_if(scope, op)


def _fill(scope: Scope, op: FillOp) -> None:
    if not _is_folded(scope, op):
        bulk.fill(scope.builder, scope.memref(op.outputs[0]), scope.value(op.inputs[0]))


def _copy(scope: Scope, op: Operation) -> None:
    bulk.copy(scope.builder, *map(scope.memref, op.operands))


LOWERINGS: dict[type[Operation], Lowering] = {
    CopyOp: _copy,
    FillOp: _fill,
    GenericOp: _generic,
    MatmulOp: _generic,
    ReduceOp: _generic,
    memref.CopyOp: _copy,
    scf.IfOp: _if,
}
