"""Turn a core's acquires and releases into lock operations on its ring of buffers.

    %object = acquire(%in, Consume)    ->    use_lock(%full, AcquireGreaterOrEqual(1))
    %tile = access(%object, Read)            %tile = select %is_pong, %pong, %ping
    ...                                      ...
    release(%in, Consume)                    use_lock(%free, Release(1))

A core counts its place in each ring in memory of its own. The count outlives the run, as does the
DMA's place in its chain of BDs, so any trip count will do and nothing is unrolled.
"""

from xdsl.context import Context
from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import IndexType, ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from amdaie_passes.building import Writer
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects import amdaie
from amdaie_passes.dialects.amdaie import LockAction, Port
from amdaie_passes.dialects.amdaie.queries import Ring, core_around, ring_on, whole_object
from amdaie_passes.editing import ops_in, rewrite_once, users


class UseLocks(ModulePass):
    name = "amdaie-acquire-release-to-locks"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for core in ops_in(op, amdaie.CoreOp):
            rewrite_once(core, _LowerAcquire(core), _LowerRelease())
            for access in ops_in(core, amdaie.AccessOp):
                raise OpError(access, "a connected fifo is accessed for Read or for Write")


def _ring(op: amdaie.AcquireOp | amdaie.ReleaseOp) -> Ring:
    if op.size is not None and op.size.value.data != 1:
        raise OpError(op, "a core takes and gives back one object at a time")
    connection = amdaie.connection_of(op.connection)
    fifo = connection.target if op.port.data is Port.CONSUME else connection.source
    ring = ring_on(fifo, amdaie.tile_of(core_around(op).tile), op)
    if len(ring.free) > 1:
        raise OpError(op, "a core's fifo has one connection")
    return ring


class _LowerRelease(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: amdaie.ReleaseOp, rewriter: PatternRewriter, /) -> None:
        ring = _ring(op)
        lock = ring.free if op.port.data is Port.CONSUME else ring.full
        rewriter.replace(op, amdaie.UseLockOp(lock[0], LockAction.RELEASE))


class _LowerAcquire(RewritePattern):
    def __init__(self, core: amdaie.CoreOp) -> None:
        self._body = core.body.block
        self._writer = Writer(self._body)
        self._counters: dict[SSAValue, SSAValue] = {}

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: amdaie.AcquireOp, rewriter: PatternRewriter, /) -> None:
        ring, writer = _ring(op), self._writer
        lock = ring.full if op.port.data is Port.CONSUME else ring.free
        accesses = users(op.result, amdaie.AccessOp)
        with writer.at(InsertPoint.before(op)):
            writer.add(amdaie.UseLockOp(lock[0], LockAction.ACQUIRE_AT_LEAST))
            buffer, *later = ring.buffers
            if later:
                current = self._advance(ring)
                is_used = any(access.result.uses for access in accesses)
                for number, other in enumerate(later if is_used else (), start=1):
                    is_current = writer.value(arith.CmpiOp(current, writer.index(number), "eq"))
                    buffer = writer.value(arith.SelectOp(is_current, other, buffer))
        for access in accesses:
            whole_object(access).replace_all_uses_with(buffer)
            rewriter.erase(access)
        rewriter.erase(op)

    def _advance(self, ring: Ring) -> SSAValue:
        """Return the number of the current buffer. The next acquire gets the one after."""
        writer, zero = self._writer, self._writer.index(0)
        if ring.buffers[0] not in self._counters:
            first = next(op for op in self._body.ops if not isinstance(op, arith.ConstantOp))
            with writer.at(InsertPoint.before(first)):
                counter = writer.value(memref.AllocaOp.get(IndexType(), shape=[]), "ring_index")
                writer.add(memref.StoreOp.get(zero, counter, []))
            self._counters[ring.buffers[0]] = counter
        counter = self._counters[ring.buffers[0]]
        current = writer.value(memref.LoadOp.get(counter, []))
        following = writer.value(arith.AddiOp(current, writer.index(1)))
        wraps = writer.value(arith.CmpiOp(following, writer.index(len(ring.buffers)), "eq"))
        writer.add(
            memref.StoreOp.get(writer.value(arith.SelectOp(wraps, zero, following)), counter, [])
        )
        return current
