"""Make a core acquire each object that it reads or writes, and release it when it is done.

Before:

    %a = access(%input, Read)
    linalg.fill ... outs(%a)

After, where %connection is the one of the core's that ends at %input:

    %object = acquire(%connection, Consume)
    %a = access(%object, Read)
    linalg.fill ... outs(%a)
    release(%connection, Consume)

Each Read takes the next object. So does each Write, together with the None and Any accesses of the
same fifo that lead up to it, as when a core accumulates in the object that it then sends. A core
never waits while it holds an object that it has finished with.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsTerminator, is_side_effect_free

from amdaie_passes.diagnostics import OpError, remark
from amdaie_passes.dialects.amdaie import (
    AMDAIE,
    Access,
    AccessOp,
    AcquireOp,
    ConnectionOp,
    CoreOp,
    Port,
    ReleaseOp,
    fifo_type,
)
from amdaie_passes.editing import ops_in

_PORTS = {Access.READ: Port.CONSUME, Access.WRITE: Port.PRODUCE}


class AccessToAcquireRelease(ModulePass):
    name = "iree-amdaie-access-to-acquire-release"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for core in ops_in(op, CoreOp):
            try:
                holds = _holds(core)
            except OpError as obstacle:
                remark(obstacle.op, f"this core's accesses stay as they are: {obstacle.message}")
                continue
            # Releases first: they go before ops that the acquires replace or go before.
            for hold in holds:
                hold.insert_release()
            for hold in holds:
                hold.insert_acquire()


@dataclass(frozen=True)
class _Hold:
    """A core has one object, from before the op `start` to `end` in the same block."""

    access: AccessOp
    earlier: Sequence[AccessOp]
    connection: SSAValue
    start: Operation
    end: InsertPoint

    def insert_release(self) -> None:
        release = ReleaseOp(self.connection, _PORTS[self.access.access.data])
        release.location = self.access.location
        Rewriter.insert_op(release, self.end)

    def insert_acquire(self) -> None:
        kind = self.access.access.data
        acquire = AcquireOp(self.connection, _PORTS[kind], fifo_type(self.access.fifo))
        access = AccessOp(acquire.result, kind, self.access.result.type)
        access.attributes.update(self.access.attributes)
        acquire.location = access.location = self.access.location
        Rewriter.insert_op([acquire, access], InsertPoint.before(self.start))
        for old in [*self.earlier, self.access]:
            Rewriter.replace_op(old, [], [access.result])


def _holds(core: CoreOp) -> list[_Hold]:
    by_fifo: dict[SSAValue, list[AccessOp]] = {}
    accesses = ops_in(core, AccessOp)
    for access in accesses:
        if not isinstance(access.fifo.owner, AcquireOp):
            by_fifo.setdefault(access.fifo, []).append(access)
    holds = [hold for same_fifo in by_fifo.values() for hold in _holds_of_fifo(core, same_fifo)]
    return sorted(holds, key=lambda hold: accesses.index(hold.access))


def _holds_of_fifo(core: CoreOp, accesses: Sequence[AccessOp]) -> Iterator[_Hold]:
    earlier: list[AccessOp] = []
    for index, access in enumerate(accesses):
        if access.access.data not in _PORTS:
            earlier.append(access)
            continue
        block = access.parent
        assert block is not None
        start = block.find_ancestor_op_in_block(earlier[0] if earlier else access)
        taken_before = accesses[: index - len(earlier)][-1:]
        if (
            start is None
            or (earlier and access.access.data is Access.READ)
            or any(each.result.type != access.result.type for each in earlier)
            or any(map(start.is_ancestor, taken_before))
        ):
            raise OpError(earlier[0], "it is unclear which of the fifo's objects this one means")
        last_use = _last_use([*earlier, access], block)
        for following in accesses[index + 1 : index + 2]:
            at = block.find_ancestor_op_in_block(following)
            if at is not None and not last_use.is_before_in_block(at):
                raise OpError(following, "the fifo's previous object is still in use")
        # A discarded object goes back at once: the other receivers of a broadcast wait for it.
        end = InsertPoint.after(access) if last_use is access else _next_wait(last_use, block)
        yield _Hold(access, earlier, _connection(core, access), start, end)
        earlier = []
    if 0 < len(earlier) < len(accesses):
        raise OpError(earlier[0], "it comes after the core has handed the fifo's last object on")


def _connection(core: CoreOp, access: AccessOp) -> SSAValue:
    reads = access.access.data is Access.READ
    for value in [*core.inputs, *core.outputs] if reads else [*core.outputs, *core.inputs]:
        op = value.owner
        if isinstance(op, ConnectionOp) and access.fifo in (op.target, op.source):
            return value
    raise OpError(access, "none of the core's connections ends at this fifo")


def _last_use(accesses: Sequence[AccessOp], block: Block) -> Operation:
    """Return the last op of `block` that touches the object, through whatever views of it."""
    last: Operation = accesses[-1]
    views: list[SSAValue] = [access.result for access in accesses]
    for view in views:
        for use in view.uses:
            user = use.operation
            top = block.find_ancestor_op_in_block(user)
            if top is None or top.has_trait(IsTerminator):
                raise OpError(user, "an object leaves the block in which the core takes it")
            # What a region yields may come out of any op around it.
            source = top if user.has_trait(IsTerminator) else user
            aliases = [
                result
                for op in source.walk()
                for result in op.results
                if isinstance(result.type, MemRefType)
            ]
            views += [alias for alias in aliases if alias not in views]
            if last.is_before_in_block(top) and not (aliases and is_side_effect_free(top)):
                last = top
    return last


def _next_wait(op: Operation, block: Block) -> InsertPoint:
    """Find the next op at which the core may wait for the array, or the end of the block."""
    while (following := op.next_op) is not None:
        op = following
        if op.has_trait(IsTerminator) or any(o.dialect_name() == AMDAIE.name for o in op.walk()):
            return InsertPoint.before(op)
    return InsertPoint.at_end(block)
