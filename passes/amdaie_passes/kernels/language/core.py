"""A core's side of a kernel: each step becomes a call on its buffers."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from amdaie_passes.building import Number, type_of
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.kernels.language import routines, steps
from amdaie_passes.kernels.language.host import Host
from amdaie_passes.kernels.language.kernel import TileKernel
from amdaie_passes.kernels.language.steps import Load, Loop, Role, Step, Store
from amdaie_passes.kernels.language.terms import Slot
from amdaie_passes.kernels.language.wiring import (
    RESULTS,
    buffer_name,
    stream_name,
)
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.tile import LANES, Builder, Core, strips
from amdaie_passes.views import reshaped


class Parameters:
    """These numbers reach the cores with each launch, so no size is in their program."""

    def __init__(self, array: Builder, host: Host) -> None:
        tiles, kernel = host.tiles, host.kernel
        self.trips, self.spare_trips, self.sizes = {}, {}, {}
        if (panel := tiles.panel) is not None:
            blocks = host.count(panel.reused_along, tiles.block(panel.reused_along))
            self.blocks = array.parameter(blocks, "blocks")
        passed: dict[Polynomial, Polynomial] = {}
        for step in kernel.around:
            if isinstance(step, Loop):
                trips = host.count(step.name, tiles.extent(step.name))
                self.trips[step.name] = array.parameter(trips, "trips")
                if (run := tiles.run(step.name)) > 1:
                    fetched = host.count(step.name, tiles.block(step.name)) * run
                    self.spare_trips[step.name] = array.parameter(fetched - trips, "spare_trips")
            elif (value := _size_in(kernel, step)) is not None:
                if (size := host.size(value)) not in passed:
                    passed[size] = array.parameter(size, "size")
                self.sizes[step] = passed[size]


def _size_in(kernel: TileKernel, step: Step) -> SSAValue | None:
    if isinstance(step, steps.Mask) and isinstance(axis := step.target.axes[0], str):
        return kernel.loops[axis].size
    if isinstance(step, steps.Fill) and isinstance(step.source, SSAValue):
        return step.source
    return None


class CoreProgram:
    def __init__(self, core: Core, host: Host, parameters: Parameters) -> None:
        self._core, self._host, self._parameters = core, host, parameters
        self._tiles, kernel = host.tiles, host.kernel
        memories = {
            x: core.private(buffer_name(kernel, x)) for x in dict.fromkeys(kernel.buffers.values())
        }
        self._held = {
            slot: core.view(memories[owner], self._tiles.buffer(slot).type, name="tile")
            for slot, owner in kernel.buffers.items()
        }

    def run_wave(self) -> None:
        core, tiles, kernel = self._core, self._tiles, self._host.kernel
        if (panel := tiles.panel) is None:
            self._run(kernel.steps)
            return
        with self._host.reusing(core, panel, self._parameters.blocks) as uses:
            self._run(kernel.steps)
        # The memory tile repeats the last panel as often as any other.
        (inner,) = kernel.around[panel.load]
        objects = int(tiles.blocks(inner) * tiles.run(inner))
        with core.loop(0, (Polynomial.of(panel.repeats) - uses) * objects):
            core.read(stream_name(kernel, panel.load))

    def _run(self, body: Sequence[Step]) -> None:
        for step in body:
            self._step(step)

    def _step(self, step: Step) -> None:
        core, held = self._core, self._held
        match step:
            case Loop():
                self._loop(step)
            case Load():
                held[step.target] = core.read(stream_name(self._host.kernel, step))
            case Store():
                self._store(step)
            case steps.Map():
                self._map(step)
            case steps.Matmul():
                operands = held[step.lhs], held[step.rhs], held[step.target]
                core.matmul("matmul", step.form, *operands, from_zero=step.from_zero)
            case steps.ReduceColumns():
                count, rows, _ = type_of(held[step.source]).get_shape()
                totals = reshaped(core, held[step.target], (count, LANES))
                with core.loop(0, rows, "row") as row:
                    start = Polynomial.of(row) * LANES
                    one = core.slice(held[step.source], (count, LANES), (rows * LANES, 1), start)
                    core.map("reduce_columns", step.scalar, [one], totals)
            case steps.Transpose():
                self._transpose(held[step.source], held[step.target])
            case steps.Mask():
                (axis,) = step.target.axes
                size = axis if isinstance(axis, int) else self._parameters.sizes[step]
                left = core.index(Polynomial.of(size) - self._host.start(axis, core))
                core.call("mask", routines.mask, self._flat(step.target), left)
            case steps.Fill(target, Slot() as source):
                core.call(
                    "spread", routines.fill_with_first, self._flat(target), self._flat(source)
                )
            case steps.Fill(target, SSAValue()):
                value = core.index(self._parameters.sizes[step])
                core.call("size", routines.fill_with_size, self._flat(target), value)
            case steps.Fill(target, number):
                core.call("fill", routines.fill_with_constant, self._flat(target), bits=str(number))

    def _loop(self, loop: Loop) -> None:
        core, kernel = self._core, self._host.kernel
        with core.loop(0, self._parameters.trips[loop.name], loop.name) as number:
            self._host.starts[loop.name] = Polynomial.of(number) * self._tiles.extent(loop.name)
            self._run(loop.steps)
        # The last objects in the memory tiles may end with tiles that are all padding.
        if loop.name in self._parameters.spare_trips:
            with core.loop(0, self._parameters.spare_trips[loop.name]):
                for load in (step for step in loop.steps if isinstance(step, Load)):
                    core.read(stream_name(kernel, load))

    def _flat(self, slot: Slot, length: int | None = None) -> SSAValue:
        whole = self._held[slot]
        return reshaped(self._core, whole, [length or type_of(whole).element_count()])

    def _view(self, slot: Slot, role: Role) -> SSAValue:
        if role is Role.TILE:
            return self._held[slot]
        if role is Role.ROW:
            count = type_of(self._held[slot]).element_count() // LANES
            return reshaped(self._core, self._held[slot], (count, 1, LANES))
        return self._flat(slot, 1 if role is Role.COLUMN and not slot.axes else None)

    def _map(self, step: steps.Map) -> None:
        role = (
            Role.COLUMN
            if step.is_reduction
            else Role.TILE
            if len(step.target.axes) == 2
            else Role.FLAT
        )
        wanted = [
            (step.target, role) if slot is None else (slot, its)
            for slot, its in step.formula.inputs
        ]
        views = {each: self._view(*each) for each in dict.fromkeys([*wanted, (step.target, role)])}
        name = "reduce" if step.is_reduction else "map"
        self._core.map(
            name, step.formula.scalar, [views[x] for x in wanted], views[step.target, role]
        )

    def _store(self, store: Store) -> None:
        """The formula fills one object after another, each with some columns of the tile."""
        core, tiles, memory = self._core, self._tiles, type_of(store.memory)
        size, axes = element_bytes(memory), self._host.kernel.axes
        columns = tiles.object_bytes // size
        width = self._host.kernel.result_width * axes.result_bytes[0] // size
        leaving = strips(RESULTS, memory.element_type, tiles.result_rows, columns, width)
        views = [slot and self._view(slot, role) for slot, role in store.formula.inputs]
        with core.repeat(tiles.columns(store) // columns, "object") as number:
            result = core.write(RESULTS, leaving.type)
            inputs = [self._columns(x, columns, number) if x else result for x in views]
            core.map("store", store.formula.scalar, inputs, result)

    def _columns(self, view: SSAValue, columns: int, number: Number) -> SSAValue:
        if len(shape := type_of(view).get_shape()) == 1:
            return view
        _, rows, width = shape
        return self._core.part(view, (columns // width, rows, width), number)

    def _transpose(self, source: SSAValue, target: SSAValue) -> None:
        """The cores have no vector transpose for every layout, so this copies elements."""
        (strips_in, rows, width), (strips_out, columns, new_width) = (
            type_of(each).get_shape() for each in (source, target)
        )
        shape = strips_out, new_width, strips_in, width
        reading = self._core.slice(source, shape, (new_width * width, width, rows * width, 1), 0)
        strides = columns * new_width, 1, width * new_width, new_width
        self._core.copy(reading, self._core.slice(target, shape, strides, 0))
