"""A row-wise kernel's program is a single wave, since DDR is too quick to trip the watchdog."""

from math import ceil

from amdaie_passes.kernels.rowwise.core import CoreProgram
from amdaie_passes.kernels.rowwise.cost import Estimate
from amdaie_passes.kernels.rowwise.kernel import Rowwise
from amdaie_passes.kernels.rowwise.plan import REPEATED, RowwisePlan
from amdaie_passes.kernels.rowwise.search import tile_of
from amdaie_passes.kernels.rowwise.transfers import HostProgram
from amdaie_passes.patterns.polynomial import product
from amdaie_passes.target.timing import timing_of
from amdaie_passes.tile import Builder, loop_sizes


def emit(array: Builder, kernel: Rowwise, plan: RowwisePlan) -> None:
    tile = tile_of(kernel, plan)
    sizes = loop_sizes(array, kernel.operands) | {REPEATED: tile.rows}
    tilings = map(tile.tiling, kernel.views)
    staged = [each.stage(array, sizes, masked=range(len(each.groups))) for each in tilings]
    rows, *counts = (product(sizes[loop] for loop in group) for group in kernel.nest)
    block = tile.rows * plan.rows * plan.columns
    blocks = array.parameter(array.floor_div(rows + (block - 1), block), "blocks")
    trips = [array.parameter(count, "count") for count in counts]
    with array.waves([1], ceil(Estimate(tile, plan, timing_of(kernel.target)).cycles)):
        HostProgram(array, tile, plan, staged, rows).write(counts)
        for core in array.cores():
            CoreProgram(core, tile, blocks).write(trips)
