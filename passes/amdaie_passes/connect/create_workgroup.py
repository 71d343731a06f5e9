"""Sort a kernel's ops into what configures the array, what cores run, and what the host runs.

    %k = parameter(%steps)             ->    workgroup {
    scf.forall (%i) in (4) {                   %in = connection(%l1, %l2)
      npu.dma_cpy_nd ...                       core(%tile, in : [%in]) {
      %in = dma_cpy_nd(%l1, %l2)                 for ever { await_start; for %i { BODY } }
      core(%tile, in : [%in]) { BODY }         }
    }                                          controlcode @kernel(...) {
                                                 npu.submissions {
                                                   npu.start(..., %steps)
                                                   for %i { npu.dma_cpy_nd ... }
                                             } } }

Cores persist. Each start tells them which program to run (word 0), which waves (two words for each
loop of the `scf.forall`), and the kernel's own parameters, so no size is in the configuration.
"""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from xdsl.context import Context
from xdsl.dialects import func, memref
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from amdaie_passes.building import FOREVER, Writer
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects import amdaie
from amdaie_passes.dialects.amdaie import Level, fifo_type, tile_of
from amdaie_passes.dialects.amdaie.queries import walk_of
from amdaie_passes.dialects.amdaie.strided import integers
from amdaie_passes.dialects.scf import ForallOp
from amdaie_passes.editing import Importer, ops_in
from amdaie_passes.patterns.slices import Slice
from amdaie_passes.settings import APART, CONNECTIONS
from amdaie_passes.target import Tile
from amdaie_passes.unhandled_ops import check_no_unhandled_ops

_SORTED = (
    amdaie.CopyOp
    | amdaie.ConnectionOp
    | amdaie.PlaceholderOp
    | amdaie.NpuCircularDmaCopyOp
    | amdaie.NpuDmaCopyOp
    | amdaie.CascadeFlowOp
    | amdaie.InterleaveOp
    | amdaie.PacketOp
    | amdaie.ReuseChannelOp
    | amdaie.WaveCyclesOp
)


class CreateWorkgroup(ModulePass):
    name = "amdaie-create-workgroup"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in ops_in(op, func.FuncOp):
            moves_data = any(ops_in(kernel, op) for op in (amdaie.ConnectionOp, amdaie.DmaCopyOp))
            if moves_data and not ops_in(kernel, amdaie.WorkgroupOp):
                check_no_unhandled_ops(kernel, _SORTED)
                workgroup = _Sorter(kernel).workgroup()
                body = Region(Block([workgroup, func.ReturnOp()]))
                wrapper = func.FuncOp(kernel.sym_name.data, ((), ()), body)
                wrapper.attributes.update(kernel.attributes)
                for name in (CONNECTIONS, APART):
                    if name in wrapper.attributes:
                        workgroup.control_codes[0].attributes[name] = wrapper.attributes.pop(name)
                wrapper.location = kernel.location
                Rewriter.replace_op(kernel, wrapper)


class _Sorter:
    def __init__(self, kernel: func.FuncOp) -> None:
        self._kernel = kernel
        self._cores = ops_in(kernel, amdaie.CoreOp)
        self._waves = _loop_over_waves(kernel)
        self._parameters = ops_in(kernel, amdaie.ParameterOp)
        self._workgroup = amdaie.WorkgroupOp()
        self._array = Importer(Writer(self._workgroup.body.block), outside=self._declare)
        self._declared: dict[Hashable, SSAValue] = {}
        self._walks: list[tuple[SSAValue, Slice, Slice]] = []

    def workgroup(self) -> amdaie.WorkgroupOp:
        for op in self._kernel.walk():
            if isinstance(op, amdaie.CopyOp | amdaie.NpuCircularDmaCopyOp):
                self._connect(op)
            elif isinstance(op, amdaie.CascadeFlowOp):
                self._array.copy(op)
        for op in self._kernel.walk():
            if isinstance(op, amdaie.InterleaveOp | amdaie.ReuseChannelOp):
                self._array.copy(op)
        by_tile: dict[Tile, list[amdaie.CoreOp]] = {}
        for core in self._cores:
            by_tile.setdefault(tile_of(core.tile), []).append(core)
        cores = [self._persistent_core(parts) for parts in by_tile.values()]
        idle = [number for number, parts in enumerate(by_tile.values()) if _is_idle(parts)]
        control_code = self._control_code(idle)
        self._workgroup.body.block.add_ops([*cores, control_code])
        return self._workgroup

    # The configuration.

    def _declare(self, value: SSAValue) -> SSAValue | None:
        """Tiles and fifos that are spelled alike are the same."""
        key: Hashable
        match op := value.owner:
            case amdaie.TileOp():
                key = tile_of(value)
            case amdaie.FromMemrefOp():
                key = (op.memref, tuple(map(tile_of, op.tiles)))
            case memref.AllocOp() | amdaie.PlaceholderOp() | amdaie.ConnectionOp():
                key = value
            case _:
                return None
        if key not in self._declared:
            self._declared[key] = self._array.copy(op).results[0]
        return self._declared[key]

    def _connect(self, copy: amdaie.CopyOp | amdaie.NpuCircularDmaCopyOp) -> None:
        if isinstance(copy, amdaie.NpuCircularDmaCopyOp):
            connection = self._array.value(copy.connection, copy)
            self._walks.append((connection, copy.target_slice, copy.source_slice))
            return
        ends = [(copy.target, copy.target_slice), (copy.source, copy.source_slice)]
        target, source = (self._array.value(fifo, copy) for fifo, _ in ends)
        into, out_of = (Slice.of(walk_of(fifo, part, copy)) for fifo, part in ends)
        op = amdaie.ConnectionOp(target, source)
        op.location = copy.location
        connection = self._array.writer.value(op, "connection")
        self._array.known[copy.result] = connection
        self._walks.append((connection, into, out_of))

    def _on_array(self, value: SSAValue) -> SSAValue | None:
        match op := value.owner:
            case amdaie.FromMemrefOp() if fifo_type(value).level is not Level.L3:
                return self._array.value(value, op)
            case amdaie.ConnectionOp():
                return self._array.value(value, op)
        return None

    # What runs.

    @contextmanager
    def _waves_between(self, importer: Importer, bounds: Sequence[SSAValue]) -> Iterator[None]:
        with ExitStack() as loops:
            for axis, variable in enumerate(self._wave_variables):
                loop = importer.writer.loop(bounds[2 * axis], bounds[2 * axis + 1], "wave")
                importer.known[variable] = loops.enter_context(loop)
            yield

    @property
    def _wave_variables(self) -> Sequence[SSAValue]:
        return self._waves.induction_variables if self._waves else ()

    def _persistent_core(self, parts: Sequence[amdaie.CoreOp]) -> amdaie.CoreOp:
        inputs, outputs = (
            list(dict.fromkeys(self._array.value(copy, parts[0]) for copy in copies))
            for copies in (
                [copy for part in parts for copy in part.inputs],
                [copy for part in parts for copy in part.outputs],
            )
        )
        core = amdaie.CoreOp(self._array.value(parts[0].tile, parts[0]), inputs, outputs)
        core.attributes.update(parts[0].attributes)
        core.location = parts[0].location
        outer = Writer(core.body.block, InsertPoint.at_start(core.body.block))
        with outer.loop(0, FOREVER) as endless:
            assert isinstance(endless.owner, Block)
            writer = Writer(endless.owner, outer.builder.insertion_point)
        writer.add(amdaie.AwaitStartOp())
        if _is_idle(parts):
            return core
        bounds = 2 * len(self._wave_variables)
        count = bounds + len(self._parameters)
        words = [writer.value(amdaie.ReadParameterOp(1 + word)) for word in range(count)]
        importer = Importer(writer, outside=self._on_array)
        importer.known.update(
            zip((p.result for p in self._parameters), words[bounds:], strict=True)
        )
        with self._waves_between(importer, words):
            for part in parts:
                for op in list(part.body.ops)[:-1]:
                    importer.copy(op)
        return core

    def _control_code(self, idle: Sequence[int]) -> amdaie.ControlCodeOp:
        kernel, waves = self._kernel, self._waves
        body = Block(arg_types=kernel.body.block.arg_types)
        writer = Writer(body)
        importer = Importer(writer, outside=self._on_array)
        for old, new in zip(kernel.args, body.args, strict=True):
            importer.known[old], new.name_hint = new, old.name_hint
        for walk in self._walks:
            writer.add(amdaie.NpuCircularDmaCopyOp(*walk))
        for stage in (*ops_in(kernel, amdaie.StageOp), *ops_in(kernel, amdaie.EncodeOp)):
            importer.value(stage.results[0], stage)

        def fetch(index: int | SSAValue) -> SSAValue:
            return writer.index(index) if isinstance(index, int) else importer.value(index, kernel)

        parameters = [fetch(parameter.value) for parameter in self._parameters]
        importer.known |= {p.result: v for p, v in zip(self._parameters, parameters, strict=True)}
        estimates = [estimate.cycles for estimate in ops_in(kernel, amdaie.WaveCyclesOp)]
        counts = [fetch(bound) for bound in (waves.bounds if waves else ())]
        submissions = writer.add(
            amdaie.SubmissionsOp(counts, fetch(estimates[0] if estimates else 0))
        )
        bounds = submissions.body.block.args
        with writer.at(InsertPoint.at_end(submissions.body.block)):
            start = writer.add(amdaie.StartOp([writer.index(0), *bounds, *parameters]))
            start.idle = integers(idle) if idle else None
            for op in kernel.body.ops:
                if op is waves:
                    with self._waves_between(importer, bounds):
                        _copy_transfers(importer, waves.body.block)
                elif ops_in(op, amdaie.NpuDmaCopyOp):
                    importer.copy(op)
        writer.add(amdaie.EndOp())
        return amdaie.ControlCodeOp(Region(body), kernel.sym_name)


def _is_idle(parts: Sequence[amdaie.CoreOp]) -> bool:
    """No result would show that an empty core had taken its start, so it must get none."""
    return all(len(part.body.ops) == 1 for part in parts)


def _copy_transfers(importer: Importer, block: Block) -> None:
    outside = dict(importer.known)
    for op in block.ops:
        if ops_in(op, amdaie.NpuDmaCopyOp):
            importer.copy(op)
    importer.known = outside


def _loop_over_waves(kernel: func.FuncOp) -> ForallOp | None:
    """Return the `scf.forall` that holds the cores, unless they stand in the function itself."""
    loop = next((op for op in kernel.body.ops if isinstance(op, ForallOp)), None)
    home: Operation = loop or kernel
    for op in kernel.walk():
        ends = (op.target, op.source) if isinstance(op, amdaie.CopyOp) else ()
        if any(fifo_type(fifo).level is Level.L3 for fifo in ends):
            raise OpError(op, "a copy to or from the host needs amdaie-insert-placeholders first")
        if isinstance(op, amdaie.CoreOp | amdaie.CopyOp) and op.parent_op() not in (home, kernel):
            raise OpError(op, "must stand directly in the function or in its scf.forall")
        if isinstance(op, amdaie.CoreOp) and op.parent_op() is not home:
            raise OpError(op, "must stand in the function's scf.forall")
    return loop
