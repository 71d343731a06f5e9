"""The tile builder: what every kind of kernel is planned and written with.

A kind declares a `Wiring`: a `Grid` of cores, the `Stream`s that reach them, and their `Buffer`s.
The `Search` keeps the plans whose wiring fits the array, and the `Builder` turns the chosen one
into IR. docs/architecture.md has the recipe.
"""

from amdaie_passes.tile.buffers import BY_COLUMN, LANES, Buffer, Stream, strips
from amdaie_passes.tile.builder import Builder
from amdaie_passes.tile.core import Core
from amdaie_passes.tile.grid import Grid
from amdaie_passes.tile.kernel import Kernel
from amdaie_passes.tile.operand import HostArray, Loops, Operand, Tiling, loop_sizes
from amdaie_passes.tile.plan import PerPlan, Plan, plain
from amdaie_passes.tile.routines import MicroKernel
from amdaie_passes.tile.search import Batches, Kind, Search
from amdaie_passes.tile.team import TEAM_SIZES, all_gather, all_gather_cycles
from amdaie_passes.tile.traffic import Traffic, Transfers
from amdaie_passes.tile.wiring import Wiring, output_stream

__all__ = [
    "BY_COLUMN",
    "LANES",
    "TEAM_SIZES",
    "Batches",
    "Buffer",
    "Builder",
    "Core",
    "Grid",
    "HostArray",
    "Kernel",
    "Kind",
    "Loops",
    "MicroKernel",
    "Operand",
    "PerPlan",
    "Plan",
    "Search",
    "Stream",
    "Tiling",
    "Traffic",
    "Transfers",
    "Wiring",
    "all_gather",
    "all_gather_cycles",
    "loop_sizes",
    "output_stream",
    "plain",
    "strips",
]
