"""A kernel's streams and buffers. A tile is broadcast to all the cores that index it alike."""

from math import prod

import numpy as np

from amdaie_passes.kernels.language.kernel import TileKernel
from amdaie_passes.kernels.language.plan import KernelPlan, Tiles
from amdaie_passes.kernels.language.steps import Load, Store
from amdaie_passes.kernels.language.terms import Slot
from amdaie_passes.tile import Grid, Operand, Stream, Tiling, Wiring, output_stream

RESULTS = "results"


def wiring(kernel: TileKernel, plan: KernelPlan) -> Wiring:
    tiles = Tiles(kernel, plan)
    axes = {
        f"{loop}_{side}": tiles.cores(loop)[number]
        for number, side in enumerate(("column", "row"))
        for loop in kernel.grid
    }
    grid = Grid(axes, plan.rows)
    inputs = [_stream(tiles, grid, load) for load in kernel.loads]
    strip_bytes = kernel.result_width * kernel.axes.result_bytes[0]
    leaving = tiles.object_bytes // strip_bytes, tiles.result_rows, strip_bytes
    output = output_stream(RESULTS, grid, leaving, tiles.part_bytes, 1, plan.result_depth)
    private = [
        tiles.buffer(slot).untyped(buffer_name(kernel, slot))
        for slot in dict.fromkeys(kernel.buffers.values())
    ]
    waves = prod(map(tiles.blocks, kernel.grid))
    return Wiring(grid, inputs, output, private, kernel.stack_bytes, waves)


def stream_name(kernel: TileKernel, load: Load) -> str:
    return f"input{kernel.loads.index(load)}"


def buffer_name(kernel: TileKernel, slot: Slot) -> str:
    return f"buffer{list(kernel.buffers).index(kernel.buffers[slot])}"


def _stream(tiles: Tiles, grid: Grid, load: Load) -> Stream:
    kernel, (rows, columns) = tiles.kernel, (span.axis for span in load.frame)
    depth = tiles.plan.depth if load in kernel.carriers else 1
    objects, repeats = prod(map(tiles.blocks, kernel.around[load])), tiles.repeats(load)
    return Stream(
        tiles.buffer(load.target, stream_name(kernel, load), depth),
        part=(tiles.extent(rows) * tiles.run(rows), tiles.columns(load) * tiles.run(columns)),
        split=tuple(axis for axis in grid.axes if axis.rpartition("_")[0] in load.shape),
        per_wave=objects,
        depth=np.where(repeats > 1, objects, 2),
        repeat_count=repeats,
    )


def array_axes(transfer: Load | Store) -> list[int | None]:
    """The host's array is seen with the tile's rows and columns last. None is padding."""
    rank = len(transfer.shape)
    last = [None if span.place is None else rank + span.place for span in transfer.frame]
    return [*(axis for axis in range(rank) if axis not in last), *last]


def tiling(tiles: Tiles, transfer: Load | Store) -> Tiling:
    """Its loops are the array's own axes, since two of those may be one dimension."""
    axes, shape = array_axes(transfer), transfer.shape
    multiples = [tiles.block(None if axis is None else shape[axis]) for axis in axes]
    if axes[-2] is None:
        multiples[-2] = tiles.extent(transfer.frame[0].axis)
    if axes[-1] is None:
        multiples[-1] = tiles.columns(transfer)
    groups = [() if axis is None else (axis,) for axis in axes]
    return Tiling(Operand(transfer.memory, tuple(range(len(shape)))), groups, multiples)
