"""Give each core a buffer for its run-time parameters, and a lock that announces them.

core { await_start             ->    core { use_lock(%started, AcquireGreaterOrEqual(1))
       %k = read_parameter(1) }             %k = memref.load %parameters[1] }
npu.start(%program, %k)              npu.start(%program, %k) buffers(%parameters) locks(%started)
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from xdsl.context import Context
from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import IndexType, ModuleOp, i32
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from amdaie_passes.allocate.locks import LockPool
from amdaie_passes.building import Writer, memref_type
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects import amdaie
from amdaie_passes.editing import ops_in


class AssignRtpBuffers(ModulePass):
    name = "amdaie-assign-rtp-buffers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for workgroup in ops_in(op, amdaie.WorkgroupOp):
            codes = workgroup.control_codes
            starts = [s for code in codes for s in ops_in(code, amdaie.StartOp) if not s.buffers]
            words = max((len(start.values) for start in starts), default=0)
            memory, pool = memref_type(i32, [words], amdaie.Level.L1), LockPool(workgroup)
            buffers, locks = {}, {}
            for number, core in enumerate(workgroup.cores):
                if not (waits := ops_in(core, amdaie.AwaitStartOp)):
                    continue
                if not starts:
                    raise OpError(waits[0], "no control code starts this core")
                writer = Writer(workgroup.body.block, InsertPoint.before(core))
                buffers[number] = writer.value(amdaie.BufferOp(core.tile, memory), "parameters")
                locks[number] = writer.value(pool.take(core.tile, 0, core), "started")
                for wait in waits:
                    acquire = amdaie.UseLockOp(locks[number], amdaie.LockAction.ACQUIRE_AT_LEAST)
                    Rewriter.replace_op(wait, acquire)
                _load_parameters(core, buffers[number], words)
            groups = _started_together(buffers, starts)
            for start in starts:
                ends = (
                    ([buffers[n] for n in group], [locks[n] for n in group])
                    for group in groups
                    if _starts(start, group[0])
                )
                Rewriter.replace_op(start, [amdaie.StartOp(start.values, *each) for each in ends])


def _starts(start: amdaie.StartOp, core: int) -> bool:
    return start.idle is None or core not in start.idle.get_values()


def _started_together(cores: Iterable[int], starts: Sequence[amdaie.StartOp]) -> list[list[int]]:
    """Each group gets a start of its own, which may be issued while other groups still work."""
    groups = defaultdict(list)
    for core in cores:
        groups[tuple(_starts(start, core) for start in starts)].append(core)
    return list(groups.values())


def _load_parameters(core: amdaie.CoreOp, buffer: SSAValue, words: int) -> None:
    writer = Writer(core.body.block)
    for read in ops_in(core, amdaie.ReadParameterOp):
        if not 0 <= (position := read.position.value.data) < words:
            raise OpError(read, f"the control code starts the cores with {words} values")
        load = memref.LoadOp.get(buffer, [writer.index(position)])
        Rewriter.replace_op(read, [load, arith.IndexCastOp(load, IndexType())])
