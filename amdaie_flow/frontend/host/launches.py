"""Reads the calls that launch one dispatch each, and follows tensors from one to the next."""

from collections.abc import Sequence
from typing import NamedTuple

from iree.compiler import ir

from amdaie_flow.frontend.partition.calls import LAUNCH
from amdaie_flow.runtime.dispatch import Dispatch

GET = "util.list.get"
_VIEWS = (
    "flow.tensor.bitcast",
    "flow.tensor.clone",
    "flow.tensor.reshape",
    "hal.tensor.export",
    "hal.tensor.import",
)
"""Each of these gives the bytes of its first operand."""


class Launch(NamedTuple):
    op: ir.Operation
    ordinal: int
    dispatch: Dispatch
    buffers: list[ir.Value]
    numbers: list[ir.Value]

    @staticmethod
    def read(op: ir.Operation, dispatches: Sequence[Dispatch]) -> "Launch":
        ordinal, buffers, numbers = op.operands
        lists = (list(each.owner.operands) for each in (buffers, numbers))
        return Launch(op, _integer(ordinal), dispatches[_integer(ordinal)], *lists)

    def drop_operands(self, others: Sequence[ir.Value]) -> None:
        """Erases its lists. The call must have operands of some kind until it is erased too."""
        for place in (1, 2):
            old, self.op.operands[place] = self.op.operands[place], others[place]
            if not has_uses(old):
                old.owner.erase()


def is_call_of(op: ir.Operation, callee: str) -> bool:
    return op.name == "util.call" and str(op.attributes["callee"].value) == callee


def origin(value: ir.Value) -> ir.Value:
    """Gives the first value that has the same bytes."""
    while isinstance(value, ir.OpResult) and _is_view(value.owner.operation):
        value = value.owner.operands[0]
    return value


def result_of(value: ir.Value) -> tuple[ir.Value, int] | None:
    """Gives the list of a launch's results that this buffer is in, and its place there."""
    if not isinstance(value, ir.OpResult) or value.owner.operation.name != GET:
        return None
    buffers, place = value.owner.operands
    is_launch = isinstance(buffers, ir.OpResult) and is_call_of(buffers.owner, LAUNCH)
    return (buffers, _integer(place)) if is_launch else None


def erase_unused_views(value: ir.Value) -> None:
    """Erases the views of `value` that lead to no other op."""
    views, pending = [], [value]
    while pending:
        users = {use.owner.operation for use in pending.pop().uses}
        found = [op for op in users if _is_view(op) or op.name == GET]
        views += found
        pending += (op.result for op in found)
    for view in reversed(views):
        if not has_uses(view.result):
            view.erase()


def has_uses(value: ir.Value) -> bool:
    return any(True for _ in value.uses)


def _is_view(op: ir.Operation) -> bool:
    """The import of an argument is none: it may wait for a fence, and starts from a buffer view."""
    if op.name == "hal.tensor.import":
        return result_of(op.operands[0]) is not None
    return op.name in _VIEWS


def _integer(value: ir.Value) -> int:
    return int(value.owner.attributes["value"].value)
