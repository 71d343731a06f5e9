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
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects import arith, func, memref, scf
from xdsl.dialects.builtin import DenseArrayBase, ModuleOp, i8, i64
from xdsl.ir import Block, Region, SSAValue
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


class _Branch(NamedTuple):
    region: Region
    programs: set[int]
    """The starts with these numbers lead the core to it."""


def _merge(primary: amdaie.WorkgroupOp, secondaries: Sequence[amdaie.WorkgroupOp]) -> None:
    _overlay_scratch([primary, *secondaries])
    programs: dict[tuple[Hashable, ...], int] = {}
    branches: list[dict[Hashable, _Branch]] = [{} for _ in primary.cores]

    def take_programs(workgroup: amdaie.WorkgroupOp) -> int:
        regions = [_take_program(core) for core in workgroup.cores]
        identity = tuple(map(fingerprint, regions))
        program = programs.setdefault(identity, len(programs))
        for of_core, key, region in zip(branches, identity, regions, strict=True):
            branch = of_core.setdefault(key, _Branch(region, set()))
            branch.programs.add(program)
            if branch.region is not region:
                region.drop_all_references()
        return program

    take_programs(primary)
    for secondary in secondaries:
        _adopt_resources(primary, secondary)
        program = take_programs(secondary)
        for core, other in zip(primary.cores, secondary.cores, strict=True):
            stacks = filter(None, (core.stack_size, other.stack_size))
            core.stack_size = max(stacks, key=lambda size: size.value.data, default=None)
        code = secondary.control_codes[0]
        secondary.body.block.detach_op(code)
        _adopt_control_code(primary, code, program)
        wrapper = secondary.parent_op()
        assert wrapper is not None
        Rewriter.erase_op(wrapper)
    for core, of_core in zip(primary.cores, branches, strict=True):
        _give_programs(core, list(of_core.values()))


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


def _wait_of(core: amdaie.CoreOp) -> tuple[amdaie.AwaitStartOp, Block]:
    (wait,) = ops_in(core, amdaie.AwaitStartOp)
    assert wait.parent is not None
    return wait, wait.parent


def _take_program(core: amdaie.CoreOp) -> Region:
    """Cut out all that the core does for one start."""
    wait, block = _wait_of(core)
    ops = [block.detach_op(op) for op in list(block.ops)[:-1] if op is not wait]
    return Region(Block([*ops, scf.YieldOp()]))


def _give_programs(core: amdaie.CoreOp, branches: Sequence[_Branch]) -> None:
    wait, _ = _wait_of(core)
    writer, (first, *others) = Writer(core.body.block, InsertPoint.after(wait)), branches
    if not others:
        for op in list(first.region.ops)[:-1]:
            writer.add(first.region.block.detach_op(op))
        return
    word = writer.value(amdaie.ReadParameterOp(0), "program")
    # A case has one number, so a branch's later numbers are mapped to its first.
    for number, *later in (sorted(branch.programs) for branch in others):
        for alias in later:
            is_alias = writer.value(arith.CmpiOp(word, writer.index(alias), "eq"))
            word = writer.value(arith.SelectOp(is_alias, writer.index(number), word), "program")
    cases = DenseArrayBase.from_list(i64, [min(branch.programs) for branch in others])
    writer.add(scf.IndexSwitchOp(word, cases, first.region, [each.region for each in others], []))
