"""The host's side of a kernel: its sizes, its place in each loop, and its transfers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

from xdsl.ir import SSAValue

from amdaie_passes.building import Number, Writer, type_of
from amdaie_passes.dialects import tl
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.kernels.language.plan import Panel, Tiles
from amdaie_passes.kernels.language.steps import Load, Loop, Step, Store
from amdaie_passes.kernels.language.wiring import (
    RESULTS,
    array_axes,
    stream_name,
    tiling,
)
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.tile import Builder, Core, HostArray, loop_sizes


class Host:
    def __init__(self, array: Builder, tiles: Tiles) -> None:
        self._array, self.tiles, self.kernel = array, tiles, tiles.kernel
        self._sizes = loop_sizes(array, self.kernel.operands)
        self._staged = {each: self._stage(each) for each in self.kernel.transfers}
        self._counts = {
            (loop, step): array.floor_div(self.size(each.size) + (step - 1), step, "count")
            for loop, each in self.kernel.loops.items()
            for step in dict.fromkeys((tiles.wave(loop), tiles.block(loop), tiles.extent(loop)))
        }
        self.starts: dict[tl.Axis, Polynomial] = {}
        """Each open loop has got this far."""
        self._wave: dict[str, Polynomial] = {}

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

    def enter(self, wave: Sequence[Polynomial]) -> None:
        self._wave = dict(zip(self.kernel.grid, wave, strict=True))
        self.starts |= {loop: number * self.tiles.wave(loop) for loop, number in self._wave.items()}

    @contextmanager
    def reusing(self, writer: Writer, panel: Panel, blocks: Polynomial) -> Iterator[Polynomial]:
        """Loop over those of the `blocks` that this wave's panel serves, and give their number."""
        first = self._wave[panel.reused_along] * panel.repeats
        count = writer.minimum(blocks - first, panel.repeats, "uses")
        with writer.loop(0, count, "use") as number:
            self.starts[panel.reused_along] = (first + number) * self.tiles.block(
                panel.reused_along
            )
            yield count

    def transfer_wave(self) -> None:
        if (panel := self.tiles.panel) is None:
            self._transfer(self.kernel.steps)
            return
        (inner,), along = self.kernel.around[panel.load], panel.reused_along
        self._transfer([Loop(inner, [panel.load])])
        with self.reusing(self._array, panel, self.count(along, self.tiles.block(along))):
            self._transfer(self.kernel.steps, panel.load)

    def _transfer(self, body: Sequence[Step], resident: Load | None = None) -> None:
        array, tiles = self._array, self.tiles
        for step in (each for each in body if each is not resident):
            if isinstance(step, Loop):
                block = tiles.block(step.name)
                with array.loop(0, self.count(step.name, block), step.name) as number:
                    self.starts[step.name] = Polynomial.of(number) * block
                    self._transfer(step.steps, resident)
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
