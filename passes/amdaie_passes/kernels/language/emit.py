"""A kernel's program. The host and the cores go through the same steps, in the same order.

So a transfer never waits for one that comes after it, and no kernel can hang the array.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from math import ceil, prod

from xdsl.ir import SSAValue

from amdaie_passes.building import Number, type_of
from amdaie_passes.dialects import tl
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.kernels.language import routines, steps
from amdaie_passes.kernels.language.cost import Estimate
from amdaie_passes.kernels.language.kernel import TileKernel
from amdaie_passes.kernels.language.plan import KernelPlan, Tiles
from amdaie_passes.kernels.language.steps import Load, Loop, Role, Step, Store
from amdaie_passes.kernels.language.terms import Slot
from amdaie_passes.kernels.language.wiring import (
    RESULTS,
    array_axes,
    buffer_name,
    stream_name,
    tiling,
)
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.target.timing import timing_of
from amdaie_passes.tile import LANES, Builder, Core, HostArray, loop_sizes, strips
from amdaie_passes.views import reshaped


def emit(array: Builder, kernel: TileKernel, plan: KernelPlan) -> None:
    host = _Host(array, Tiles(kernel, plan))
    parameters = _Parameters(array, host)
    counts = [host.count(loop, host.tiles.block(loop)) for loop in kernel.grid]
    with array.waves(counts, _wave_cycles(host)) as wave:
        host.starts |= {x: n * host.tiles.block(x) for x, n in zip(kernel.grid, wave, strict=True)}
        host.transfer(kernel.steps)
        for core in array.cores():
            _Core(core, host, parameters).run(kernel.steps)


class _Host:
    def __init__(self, array: Builder, tiles: Tiles) -> None:
        self._array, self.tiles, self.kernel = array, tiles, tiles.kernel
        self._sizes = loop_sizes(array, self.kernel.operands)
        self._staged = {each: self._stage(each) for each in self.kernel.transfers}
        self._counts = {
            (loop, step): array.floor_div(self.size(each.size) + (step - 1), step, "count")
            for loop, each in self.kernel.loops.items()
            for step in dict.fromkeys((tiles.block(loop), tiles.extent(loop)))
        }
        self.starts: dict[tl.Axis, Polynomial] = {}
        """Each open loop has got this far."""

    def _stage(self, transfer: Load | Store) -> HostArray:
        kernel, axes = self.kernel, array_axes(transfer)
        sizes = {n: self._sizes[x] for n, x in enumerate(kernel.op.dimensions[transfer.memory])}
        masked = [
            number
            for number, axis in enumerate(axes)
            if axis is None or not kernel.needs_zeros(transfer, transfer.shape[axis])
        ]
        return tiling(self.tiles, transfer).stage(self._array, sizes, masked)

    def size(self, value: SSAValue) -> Polynomial:
        return Polynomial.of(self.kernel.op.size(value, self._sizes))

    def count(self, loop: str, step: int) -> Polynomial:
        return self._counts[loop, step]

    def start(self, axis: tl.Axis, core: Mapping[str, int] | Core) -> Polynomial:
        start = self.starts.get(axis, Polynomial.of(0))
        if axis not in self.kernel.grid:
            return start
        _, rows = self.tiles.cores(str(axis))
        number = core[f"{axis}_column"] * rows + core[f"{axis}_row"]
        return start + int(number * self.tiles.extent(axis))

    def transfer(self, body: Sequence[Step]) -> None:
        array, tiles = self._array, self.tiles
        for step in body:
            if isinstance(step, Loop):
                block = tiles.block(step.name)
                with array.loop(0, self.count(step.name, block), step.name) as number:
                    self.starts[step.name] = Polynomial.of(number) * block
                    self.transfer(step.steps)
            elif isinstance(step, Load):
                position = partial(self._position, step, 0)
                array.fetch(stream_name(self.kernel, step), self._staged[step], position)
            elif isinstance(step, Store):
                columns = tiles.part_bytes // element_bytes(type_of(step.memory))
                with array.repeat(tiles.columns(step) // columns, "part") as number:
                    position = partial(self._position, step, Polynomial.of(number) * columns)
                    array.store(RESULTS, self._staged[step], position)

    def _position(
        self, transfer: Load | Store, shift: Number, core: Mapping[str, int]
    ) -> list[Number]:
        axes = (1 if axis is None else transfer.shape[axis] for axis in array_axes(transfer))
        *others, column = (self.start(axis, core) for axis in axes)
        return [*others, column + shift]


def _wave_cycles(host: _Host) -> Polynomial:
    """The estimate is for the usual sizes, so it is scaled by the trips that a wave really has."""
    tiles, kernel = host.tiles, host.kernel

    def trips(body: Sequence[Step], is_usual: bool) -> Polynomial:
        total = Polynomial.of(1)
        for loop in (step for step in body if isinstance(step, Loop)):
            count = (
                tiles.trips(loop.name)
                if is_usual
                else host.count(loop.name, tiles.extent(loop.name))
            )
            total += trips(loop.steps, is_usual) * count
        return total

    waves = prod(map(tiles.blocks, kernel.grid))
    usual = waves * (trips(kernel.steps, is_usual=True).constant or 1)
    each: int = ceil(Estimate(tiles, timing_of(kernel.target)).cycles / usual)
    return trips(kernel.steps, is_usual=False) * each


class _Parameters:
    """These numbers reach the cores with each launch, so no size is in their program."""

    def __init__(self, array: Builder, host: _Host) -> None:
        tiles, kernel = host.tiles, host.kernel
        self.trips, self.spare_trips, self.sizes = {}, {}, {}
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


class _Core:
    def __init__(self, core: Core, host: _Host, parameters: _Parameters) -> None:
        self._core, self._host, self._parameters = core, host, parameters
        self._tiles, kernel = host.tiles, host.kernel
        memories = {
            x: core.private(buffer_name(kernel, x)) for x in dict.fromkeys(kernel.buffers.values())
        }
        self._held = {
            slot: core.view(memories[owner], self._tiles.buffer(slot).type, name="tile")
            for slot, owner in kernel.buffers.items()
        }

    def run(self, body: Sequence[Step]) -> None:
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
            self.run(loop.steps)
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
