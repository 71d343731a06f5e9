"""Applies the rewrites of updates, in the order of the program."""

from iree.compiler import ir

from amdaie_flow.frontend.corrections.indices import drops_updates
from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.placement import Placement
from amdaie_flow.frontend.reading.contraction import Sum
from amdaie_flow.frontend.reading.structured import producer, reachable
from amdaie_flow.frontend.reading.trace import view_of
from amdaie_flow.frontend.recognize.cache.nesting import direct_update, selected_update
from amdaie_flow.frontend.recognize.cache.scatters import scattered_updates


def recognize(placement: Placement) -> None:
    for op in placement.ops():
        with building.before(op):
            if op.name == "iree_linalg_ext.scatter":
                value = scattered_updates(op) if _may_append(op) else None
            else:
                value = selected_update(op)
                value = direct_update(op if value is None else producer(value)) or value
        if value is not None:
            op.result.replace_all_uses_with(value)
            op.erase()


def _may_append(scatter: ir.Operation) -> bool:
    """Tells whether it writes to state, or writes what a matmul gave. Others stay on the CPU."""
    if drops_updates(scatter):
        return False
    target = producer(view_of(scatter.operands[-1]).root)
    if target is not None and target.name == "util.global.load":
        return True
    ops = reachable(
        filter(None, [producer(scatter.operands[0])]),
        lambda op: filter(None, map(producer, op.operands)),
    )
    return any(total.multiplication for total in map(Sum.of, ops) if total is not None)
