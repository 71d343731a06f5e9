"""A wiring is all that a plan asks of the array: cores, streams and buffers."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from xdsl.dialects.builtin import i8

from amdaie_passes.connect.cut import column_parts
from amdaie_passes.integers import ceil_div
from amdaie_passes.patterns.strided import Pattern
from amdaie_passes.tile.buffers import BY_COLUMN, Buffer, Stream
from amdaie_passes.tile.grid import CoreCoord, Grid
from amdaie_passes.tile.plan import PerPlan

_INPUT_CHANNELS = 2


@dataclass(frozen=True)
class Wiring:
    grid: Grid
    inputs: Sequence[Stream]
    """The first two get a core's channels. Stage `connect` sends the others over those."""
    output: Stream
    private: Sequence[Buffer]
    """No DMA reaches these buffers."""
    stack_bytes: PerPlan
    waves: PerPlan = 1

    @property
    def carriers(self) -> Sequence[Stream]:
        return self.inputs[:_INPUT_CHANNELS]

    @property
    def extra_inputs(self) -> Sequence[Stream]:
        return self.inputs[_INPUT_CHANNELS:]

    @property
    def connected(self) -> list[Stream]:
        """These streams have channels of their own."""
        return [*self.carriers, self.output]

    def stream(self, name: str) -> Stream:
        return next(each for each in (*self.inputs, self.output) if each.name == name)

    def channels(self, stream: Stream) -> PerPlan:
        """Count the memory tiles, and with them the shim channels, that share the stream."""
        grid = self.grid
        if stream.separate == BY_COLUMN:
            return grid.columns // grid.chain_length
        if stream is self.output:
            columns = ceil_div(grid.size(stream.split), grid.rows)
            outermost = np.where(columns > 1, columns, grid.rows)
            return column_parts(grid.columns, outermost, grid.size(stream.split))
        fifos = grid.size(stream.separate)
        parts = grid.size(stream.split) // fifos
        return fifos * column_parts(grid.columns, parts, parts)

    def parts_per_channel(self, stream: Stream) -> PerPlan:
        return ceil_div(self.grid.size(stream.split), self.channels(stream))

    def tiles_on(self, carrier: Stream, extra: Stream) -> PerPlan:
        """Count the different tiles of `extra` that the cores of one broadcast want."""
        return self.grid.size(set(extra.split) - set(carrier.split))

    def receivers(self, stream: Stream) -> list[list[list[CoreCoord]]]:
        """List the cores of each part of each of the stream's fifos in the memory tiles."""
        grid, cores = self.grid, self.grid.cores
        if stream.last_only or stream is self.output:
            cores = [core for core in cores if grid.link(core.along) == grid.chain_length - 1]
        if stream.separate == BY_COLUMN:
            columns = sorted({core.column for core in cores})
            fifos = [[core for core in cores if core.column == column] for column in columns]
        else:
            fifos = grid.groups(cores, stream.separate)
        return [grid.groups(each, stream.split) for each in fifos]

    @cached_property
    def connections(self) -> Hashable:
        """Kernels of any kinds can share a configuration if their wirings agree in this."""

        def described(stream: Stream) -> Hashable:
            sizes = stream.tile.bytes, stream.tile.depth, stream.depth, stream.repeat_count
            places = tuple(
                tuple(tuple((core.column, core.row) for core in part) for part in fifo)
                for fifo in self.receivers(stream)
            )
            walks = (Pattern.of(0, *walk).coalesced() for walk in (stream.walk, stream.landing))
            return stream.tile.element, sizes, *walks, places

        return self.grid.chain_length, *map(described, self.connected)


def output_stream(
    name: str,
    grid: Grid,
    tile: tuple[PerPlan, PerPlan, PerPlan],
    columns: PerPlan,
    element_bytes: PerPlan,
    depth: PerPlan = 2,
    separate: tuple[str, ...] = (),
) -> Stream:
    """Declare the join of a result with `columns` for each chain. It leaves in `tile`s of strips.

    Results travel as bytes, so that kernels with any type of result can share the connections.
    """
    count, rows, width = tile
    leaving = Buffer(name, i8, (count, rows, width * element_bytes), depth=2)
    part = rows, columns * element_bytes
    return Stream(leaving, part, grid.chain_axes, depth=depth, separate=separate)
