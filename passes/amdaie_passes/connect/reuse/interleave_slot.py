"""Work out when an extra operand comes, counted in objects of its carrier."""

from typing import NamedTuple

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue

from amdaie_passes.connect.reuse.operand_tiles import (
    NotApplicable,
    bytes_of,
    fetches_into,
    host_bytes,
)
from amdaie_passes.dialects.amdaie import DmaCopyOp
from amdaie_passes.patterns.polynomial import Polynomial


class InterleaveSlot(NamedTuple):
    position: int
    period: int
    """The extra operand comes after `position` of every `period` objects."""


def slot_of(extra: DmaCopyOp, fifo: SSAValue) -> InterleaveSlot:
    """Find where the host's transfer `extra` stands among those that fill `fifo`."""
    assert extra.parent is not None
    position = period = 0
    for fetch in fetches_into(fifo):
        top = extra.parent.find_ancestor_op_in_block(fetch)
        if top is None:
            raise NotApplicable("the connection also has transfers outside the operand's loop")
        objects = _objects(fetch) * _executions(fetch, extra.parent)
        period += objects
        position += objects if top.is_before_in_block(extra) else 0
    if not period:
        raise NotApplicable("the connection carries nothing of its own")
    return InterleaveSlot(position, period)


def _objects(fetch: DmaCopyOp) -> int:
    if (sent := host_bytes(fetch)) is None:
        raise NotApplicable("the size of a transfer is known only at run time")
    objects, rest = divmod(sent.length, bytes_of(fetch.target, fetch.target_slice).length)
    if rest:
        raise NotApplicable("a transfer fills only part of an object")
    return objects


def _executions(op: Operation, block: Block) -> int:
    """Count how often `op` runs each time that `block` does."""
    count = 1
    while op.parent is not block:
        loop = op.parent_op()
        if not isinstance(loop, scf.ForOp):
            raise NotApplicable("a transfer stands in something other than an scf.for")
        start, stop, step = (Polynomial.of(n).constant for n in (loop.lb, loop.ub, loop.step))
        if start is None or stop is None or not step:
            raise NotApplicable("the number of transfers is known only at run time")
        count, op = count * len(range(start, stop, step)), loop
    return count
