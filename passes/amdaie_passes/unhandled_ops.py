"""Refuse the ops that a pass would lose, because it rebuilds a kernel from those that it knows."""

from types import UnionType

from xdsl.dialects import func, memref
from xdsl.ir import Operation
from xdsl.traits import is_side_effect_free

from amdaie_passes.building import type_of
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.amdaie import ControlCodeOp, CoreOp, Level


def check_no_unhandled_ops(root: Operation, known: UnionType) -> None:
    """Outside cores and control code, an op that has an effect must be of a `known` kind."""
    for op in (op for region in root.regions for block in region.blocks for op in block.ops):
        if isinstance(op, CoreOp | ControlCodeOp):
            continue
        if not isinstance(op, known) and not _is_harmless(op):
            raise OpError(op, f"{op.name} would run neither on a core nor in the control code")
        check_no_unhandled_ops(op, known)


def _is_harmless(op: Operation) -> bool:
    if isinstance(op, memref.AllocOp):
        return Level.of(type_of(op.memref)) is not Level.L3
    return (
        op.dialect_name() == "scf"
        or isinstance(op, memref.DeallocOp | func.ReturnOp)
        or is_side_effect_free(op)
    )
