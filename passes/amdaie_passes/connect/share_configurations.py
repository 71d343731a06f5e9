"""Merge the workgroups of kernels that were planned to share a configuration.

    workgroup {                  ->    workgroup {
      core { await_start; A }            core {
      controlcode @up                      await_start
    }                                      index_switch on word 0 { A } { B }
    workgroup {                          }
      core { await_start; B }            controlcode @up      // npu.start(0, ...)
      controlcode @down                  controlcode @down    // npu.start(1, ...)
    }                                  }

Kernels whose cores do the same, whatever their sizes, take the same branch.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func, memref, scf
from xdsl.dialects.builtin import DenseArrayBase, MemRefType, ModuleOp, i8, i64
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from amdaie_passes.building import Writer, memref_type, type_of
from amdaie_passes.diagnostics import remark
from amdaie_passes.dialects import amdaie
from amdaie_passes.dialects.amdaie import Level, fifo_type, tile_of
from amdaie_passes.dialects.amdaie.queries import is_private, tiles_of
from amdaie_passes.editing import Importer, ops_in, users
from amdaie_passes.equivalence import fingerprint
from amdaie_passes.settings import CONFIGURATION


@dataclass(frozen=True)
class ShareConfigurations(ModulePass):
    """Let kernels with the same connections run on one configuration of the array."""

    name = "amdaie-share-configurations"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        groups: dict[Attribute, list[amdaie.WorkgroupOp]] = defaultdict(list)
        for kernel in ops_in(op, func.FuncOp):
            if (name := kernel.attributes.pop(CONFIGURATION, None)) is not None:
                groups[name] += ops_in(kernel, amdaie.WorkgroupOp)
        for group in filter(None, groups.values()):
            host, *others = group
            guests = [other for other in others if _wiring(other) == _wiring(host)]
            for other in others:
                if other not in guests:
                    remark(other, "not shared: its connections differ from the first kernel's")
            if guests:
                _merge(host, guests)


def _connections(workgroup: amdaie.WorkgroupOp) -> list[amdaie.ConnectionOp]:
    return [op for op in workgroup.body.ops if isinstance(op, amdaie.ConnectionOp)]


def _place(fifo: SSAValue) -> Hashable:
    return fifo.type, tuple(map(tile_of, tiles_of(fifo)))


def _packet(op: amdaie.PacketOp) -> object:
    return op.pattern, list(map(tile_of, op.tiles))


def _wiring(workgroup: amdaie.WorkgroupOp) -> object:
    numbers: dict[SSAValue, int] = {op.result: n for n, op in enumerate(_connections(workgroup))}
    return (
        [(_place(op.target), _place(op.source), op.attributes) for op in _connections(workgroup)],
        [
            (numbers[op.connection], op.target_slice, op.source_slice)
            for op in ops_in(workgroup.control_codes[0], amdaie.NpuCircularDmaCopyOp)
        ],
        [
            (numbers[op.carrier], _place(op.cargo), op.properties, list(map(_packet, op.packets)))
            for op in ops_in(workgroup, amdaie.InterleaveOp)
        ],
        [tuple(map(tile_of, op.operands)) for op in ops_in(workgroup, amdaie.CascadeFlowOp)],
        [
            (numbers[op.borrower], numbers[op.lender], op.objects)
            for op in ops_in(workgroup, amdaie.BorrowOp)
        ],
        [(tile_of(core.tile), core.attributes) for core in workgroup.cores],
    )


def _private_fifos(workgroup: amdaie.WorkgroupOp) -> list[amdaie.FromMemrefOp]:
    fifos = [op for op in workgroup.body.ops if isinstance(op, amdaie.FromMemrefOp)]
    return [fifo for fifo in fifos if is_private(fifo.result)]


def _merge(host: amdaie.WorkgroupOp, guests: Sequence[amdaie.WorkgroupOp]) -> None:
    _overlay_scratch([host, *guests])
    programs = {_program_identity(host): 0}
    branches = [[_take_program(core)] for core in host.cores]
    for guest in guests:
        _adopt_resources(host, guest)
        if (identity := _program_identity(guest)) not in programs:
            programs[identity] = len(programs)
            for regions, core in zip(branches, guest.cores, strict=True):
                regions.append(_take_program(core))
        code = guest.control_codes[0]
        guest.body.block.detach_op(code)
        _adopt_control_code(host, code, programs[identity])
        wrapper = guest.parent_op()
        assert wrapper is not None
        Rewriter.erase_op(wrapper)
    for core, regions in zip(host.cores, branches, strict=True):
        _give_programs(core, regions)


def _overlay_scratch(workgroups: Sequence[amdaie.WorkgroupOp]) -> None:
    """Give all private buffers of plain bytes the size of the largest, so that they match."""

    def is_scratch(memory: MemRefType) -> bool:
        return memory.element_type == i8 and memory.get_num_dims() == 1

    private = (fifo for workgroup in workgroups for fifo in _private_fifos(workgroup))
    fifos = [fifo for fifo in private if is_scratch(fifo_type(fifo.result).memref)]
    size = max((type_of(fifo.memref).element_count() for fifo in fifos), default=0)
    largest = memref_type(i8, [size], Level.L1)
    for fifo in fifos:
        reads = [access.result for access in users(fifo.result, amdaie.AccessOp)]
        for value in (fifo.memref, *reads):
            Rewriter.replace_value_with_new_type(value, largest)
        Rewriter.replace_value_with_new_type(fifo.result, amdaie.ObjectFifoType(largest))


def _adopt_resources(host: amdaie.WorkgroupOp, guest: amdaie.WorkgroupOp) -> None:
    """Have the guest's cores and control code use the host's fifos, adding any that it lacks."""
    spare: dict[Hashable, list[SSAValue]] = defaultdict(list)
    for fifo in _private_fifos(host):
        spare[_place(fifo.result)].append(fifo.result)
    tiles = {tile_of(op.result): op.result for op in host.body.ops if isinstance(op, amdaie.TileOp)}
    importer = Importer(Writer(host.body.block, InsertPoint.before(host.cores[0])))
    for fifo in _private_fifos(guest):
        if matches := spare[_place(fifo.result)]:
            fifo.result.replace_all_uses_with(matches.pop(0))
            continue
        importer.known |= {tile: tiles[tile_of(tile)] for tile in fifo.tiles}
        if fifo.memref not in importer.known and isinstance(fifo.memref.owner, memref.AllocOp):
            importer.copy(fifo.memref.owner)
        fifo.result.replace_all_uses_with(importer.copy(fifo).result)

    for ours, theirs in zip(_connections(host), _connections(guest), strict=True):
        theirs.target.replace_all_uses_with(ours.target)
        theirs.source.replace_all_uses_with(ours.source)
        theirs.result.replace_all_uses_with(ours.result)


def _adopt_control_code(host: amdaie.WorkgroupOp, code: amdaie.ControlCodeOp, program: int) -> None:
    for walk in ops_in(code, amdaie.NpuCircularDmaCopyOp):
        Rewriter.erase_op(walk)
    for start in ops_in(code, amdaie.StartOp):
        start.operands[0] = Writer(code.body.block, InsertPoint.before(start)).index(program)
    host.body.block.add_op(code)


def _program_identity(workgroup: amdaie.WorkgroupOp) -> Hashable:
    return tuple(fingerprint(core.body) for core in workgroup.cores)


def _wait_of(core: amdaie.CoreOp) -> tuple[amdaie.AwaitStartOp, Block]:
    (wait,) = ops_in(core, amdaie.AwaitStartOp)
    assert wait.parent is not None
    return wait, wait.parent


def _take_program(core: amdaie.CoreOp) -> Region:
    """Cut out all that the core does for one start."""
    wait, block = _wait_of(core)
    ops = [block.detach_op(op) for op in list(block.ops)[:-1] if op is not wait]
    return Region(Block([*ops, scf.YieldOp()]))


def _give_programs(core: amdaie.CoreOp, programs: Sequence[Region]) -> None:
    wait, _ = _wait_of(core)
    first, *others = programs
    ops: list[Operation]
    if others:
        word = amdaie.ReadParameterOp(0)
        word.result.name_hint = "program"
        cases = DenseArrayBase.from_list(i64, range(1, len(programs)))
        ops = [word, scf.IndexSwitchOp(word, cases, first, others, [])]
    else:
        ops = [first.block.detach_op(op) for op in list(first.ops)[:-1]]
    Rewriter.insert_op(ops, InsertPoint.after(wait))
