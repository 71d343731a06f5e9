"""Merge the workgroups of kernels that were planned to share a configuration.

    workgroup {                  ->    workgroup {
      core { await_start; A }            core {
      controlcode @up                      await_start
    }                                      index_switch on word 0 { A } { B }
    workgroup {                          }
      core { await_start; B }            controlcode @up      // npu.start(0, ...)
      controlcode @down                  controlcode @down    // npu.start(1, ...)
    }                                  }

The kernels may be of different kinds. Those whose cores do the same, whatever their sizes, take the
same branch. Kernels on other columns keep their workgroup, and join the same `aie.device` later.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from xdsl.context import Context
from xdsl.dialects import func, memref, scf
from xdsl.dialects.builtin import DenseArrayBase, ModuleOp, i8, i64
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from amdaie_passes.building import Writer, memref_type, type_of
from amdaie_passes.diagnostics import remark
from amdaie_passes.dialects import amdaie
from amdaie_passes.dialects.amdaie import Level, tile_of
from amdaie_passes.dialects.amdaie.queries import is_private, tiles_of, walk_of
from amdaie_passes.editing import Importer, made_by, ops_in, users
from amdaie_passes.equivalence import fingerprint
from amdaie_passes.settings import COLUMNS, CONFIGURATION


class ShareConfigurations(ModulePass):
    name = "amdaie-share-configurations"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        groups: dict[Hashable, list[amdaie.WorkgroupOp]] = defaultdict(list)
        for kernel in ops_in(op, func.FuncOp):
            if (name := kernel.attributes.get(CONFIGURATION)) is not None:
                groups[name, kernel.attributes.get(COLUMNS)] += ops_in(kernel, amdaie.WorkgroupOp)
                if COLUMNS not in kernel.attributes:
                    del kernel.attributes[CONFIGURATION]
        for group in filter(None, groups.values()):
            primary, *others = group
            secondaries = [other for other in others if _wiring(other) == _wiring(primary)]
            for other in others:
                if other not in secondaries:
                    remark(other, "not shared: its connections differ from the first kernel's")
            if secondaries:
                _merge(primary, secondaries)


def _connections(workgroup: amdaie.WorkgroupOp) -> list[amdaie.ConnectionOp]:
    return [op for op in workgroup.body.ops if isinstance(op, amdaie.ConnectionOp)]


def _place(fifo: SSAValue) -> Hashable:
    return fifo.type, tuple(map(tile_of, tiles_of(fifo)))


def _packet(op: amdaie.PacketOp) -> object:
    return op.pattern, list(map(tile_of, op.tiles))


def _walks(op: amdaie.NpuCircularDmaCopyOp) -> object:
    """Tiles of different shapes may still be walked alike."""
    connection = made_by(op.connection, amdaie.ConnectionOp, op)
    ends = (connection.target, op.target_slice), (connection.source, op.source_slice)
    return [walk_of(fifo, part, op).coalesced() if part.sizes else None for fifo, part in ends]


def _wiring(workgroup: amdaie.WorkgroupOp) -> object:
    numbers: dict[SSAValue, int] = {op.result: n for n, op in enumerate(_connections(workgroup))}
    return (
        [(_place(op.target), _place(op.source), op.attributes) for op in _connections(workgroup)],
        [
            (numbers[op.connection], _walks(op))
            for op in ops_in(workgroup.control_codes[0], amdaie.NpuCircularDmaCopyOp)
        ],
        [
            (
                numbers[op.carrier],
                _place(op.secondary_fifo),
                op.properties,
                list(map(_packet, op.packets)),
            )
            for op in ops_in(workgroup, amdaie.InterleaveOp)
        ],
        [tuple(map(tile_of, op.operands)) for op in ops_in(workgroup, amdaie.CascadeFlowOp)],
        [
            (numbers[op.stream], numbers[op.carrier], op.objects)
            for op in ops_in(workgroup, amdaie.ReuseChannelOp)
        ],
        [(tile_of(core.tile), core.attributes | {"stack_size": None}) for core in workgroup.cores],
    )


def _private_fifos(workgroup: amdaie.WorkgroupOp) -> list[amdaie.FromMemrefOp]:
    fifos = [op for op in workgroup.body.ops if isinstance(op, amdaie.FromMemrefOp)]
    return [fifo for fifo in fifos if is_private(fifo.result)]


def _merge(primary: amdaie.WorkgroupOp, secondaries: Sequence[amdaie.WorkgroupOp]) -> None:
    _overlay_scratch([primary, *secondaries])
    programs = {_program_identity(primary): 0}
    branches = [[_take_program(core)] for core in primary.cores]
    for secondary in secondaries:
        _adopt_resources(primary, secondary)
        if (identity := _program_identity(secondary)) not in programs:
            programs[identity] = len(programs)
            for regions, core in zip(branches, secondary.cores, strict=True):
                regions.append(_take_program(core))
        for core, other in zip(primary.cores, secondary.cores, strict=True):
            stacks = filter(None, (core.stack_size, other.stack_size))
            core.stack_size = max(stacks, key=lambda size: size.value.data, default=None)
        code = secondary.control_codes[0]
        secondary.body.block.detach_op(code)
        _adopt_control_code(primary, code, programs[identity])
        wrapper = secondary.parent_op()
        assert wrapper is not None
        Rewriter.erase_op(wrapper)
    for core, regions in zip(primary.cores, branches, strict=True):
        _give_programs(core, regions)


def _overlay_scratch(workgroups: Sequence[amdaie.WorkgroupOp]) -> None:
    """Make all kernels' first private buffers of plain bytes as large, and so on, so they match."""
    alike: dict[int, list[amdaie.FromMemrefOp]] = defaultdict(list)
    for workgroup in workgroups:
        ranks: dict[SSAValue, int] = {}
        for fifo in _private_fifos(workgroup):
            if type_of(fifo.memref).element_type == i8 and type_of(fifo.memref).get_num_dims() == 1:
                alike[ranks.setdefault(fifo.memref, len(ranks))].append(fifo)
    for fifos in alike.values():
        size = max(type_of(fifo.memref).element_count() for fifo in fifos)
        largest = memref_type(i8, [size], Level.L1)
        for fifo in fifos:
            reads = [access.result for access in users(fifo.result, amdaie.AccessOp)]
            for value in (fifo.memref, *reads):
                Rewriter.replace_value_with_new_type(value, largest)
            Rewriter.replace_value_with_new_type(fifo.result, amdaie.ObjectFifoType(largest))


def _adopt_resources(primary: amdaie.WorkgroupOp, secondary: amdaie.WorkgroupOp) -> None:
    """Have the secondary kernel use the primary's fifos, adding any that it lacks."""
    spare: dict[Hashable, list[SSAValue]] = defaultdict(list)
    for fifo in _private_fifos(primary):
        spare[_place(fifo.result)].append(fifo.result)
    tiles = {
        tile_of(op.result): op.result for op in primary.body.ops if isinstance(op, amdaie.TileOp)
    }
    importer = Importer(Writer(primary.body.block, InsertPoint.before(primary.cores[0])))
    for fifo in _private_fifos(secondary):
        if matches := spare[_place(fifo.result)]:
            fifo.result.replace_all_uses_with(matches.pop(0))
            continue
        importer.known |= {tile: tiles[tile_of(tile)] for tile in fifo.tiles}
        if fifo.memref not in importer.known and isinstance(fifo.memref.owner, memref.AllocOp):
            importer.copy(fifo.memref.owner)
        fifo.result.replace_all_uses_with(importer.copy(fifo).result)

    for ours, theirs in zip(_connections(primary), _connections(secondary), strict=True):
        theirs.target.replace_all_uses_with(ours.target)
        theirs.source.replace_all_uses_with(ours.source)
        theirs.result.replace_all_uses_with(ours.result)


def _adopt_control_code(
    primary: amdaie.WorkgroupOp, code: amdaie.ControlCodeOp, program: int
) -> None:
    for walk in ops_in(code, amdaie.NpuCircularDmaCopyOp):
        Rewriter.erase_op(walk)
    for start in ops_in(code, amdaie.StartOp):
        start.operands[0] = Writer(code.body.block, InsertPoint.before(start)).index(program)
    primary.body.block.add_op(code)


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
