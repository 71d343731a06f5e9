"""A plan gives each loop a tile size, and lays the outermost loops over the array."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from math import prod
from typing import NamedTuple

import numpy as np

from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects import tl
from amdaie_passes.integers import ceil_div, round_up
from amdaie_passes.kernels.language.kernel import TileKernel
from amdaie_passes.kernels.language.steps import Load, Store, item_bytes
from amdaie_passes.kernels.language.terms import Slot
from amdaie_passes.tile import LANES, Buffer, PerPlan, Plan

_FIELDS = tuple(f"tile{number}" for number in range(6))
_OBJECT_BYTES = 2048
"""A result leaves a core in objects of up to this size. Larger ones take fewer calls."""


@dataclass(frozen=True)
class KernelPlan(Plan):
    tile0: int
    tile1: int
    tile2: int
    tile3: int
    tile4: int
    tile5: int
    """`tile_fields` says which loops take each of these."""
    rows: int
    columns: int
    row_loop: int
    column_loop: int
    """A column's cores take consecutive tiles of one loop of the grid, and the columns of one."""
    run: int
    """An object in a memory tile serves this many trips of a streaming loop."""
    resident: int
    """This carrier's panel stays in the memory tiles. They count from 1, and 0 is neither."""
    depth: int
    """A core has this many buffers for each of its channels."""
    result_depth: int


@lru_cache(64)
def tile_fields(kernel: TileKernel) -> Mapping[str, str | int]:
    """Give each loop its size, or the plan's field for it. Loops over one size share a field."""
    sizes: dict[str, str | int] = {}
    keys: dict[object, str] = {}
    rows = kernel.axes.result_rows
    whole = kernel.axes.column_multiple
    fixed = [round_up(x, whole) if isinstance(x, int) else kernel.loops[x].tile_size for x in rows]
    for name, loop in kernel.loops.items():
        multiple = kernel.multiples.get(name, 1)
        size = loop.tile_size or (max(fixed) if name in rows else 0)
        if size % multiple:
            raise OpError(loop.op, f"the size of {name}'s tiles must be a multiple of {multiple}")
        if name in kernel.axes.batches:
            sizes[name] = 1
        elif size:
            sizes[name] = size
        else:
            size_key = kernel.op.size(loop.size, {n: str(n) for n in kernel.usual_sizes})
            key = "results" if name in rows else (size_key, loop.op.is_grid)
            if key not in keys and len(keys) == len(_FIELDS):
                raise OpError(
                    loop.op,
                    f"the planner chooses at most {len(_FIELDS)} tile sizes; fix some",
                )
            sizes[name] = keys.setdefault(key, _FIELDS[min(len(keys), len(_FIELDS) - 1)])
    if len({round_up(x, whole) if isinstance(x, int) else sizes[x] for x in rows}) > 1:
        raise OpError(
            kernel.op,
            "results share a stream, so their tiles need the same number of rows, "
            f"but {' and '.join(map(str, rows))} differ",
        )
    return sizes


class Panel(NamedTuple):
    load: Load
    reused_along: str
    repeats: int


@dataclass(frozen=True)
class Tiles:
    """These are the sizes that follow from a plan, or from many at once."""

    kernel: TileKernel
    plan: KernelPlan

    def extent(self, axis: tl.Axis | None) -> PerPlan:
        if axis is None or axis == 1:
            return 1
        if isinstance(axis, int):
            return round_up(axis, self.kernel.axes.column_multiple)
        field = tile_fields(self.kernel)[axis]
        return getattr(self.plan, field) if isinstance(field, str) else field

    def cores(self, loop: str) -> tuple[PerPlan, PerPlan]:
        """Count the columns, and the rows of each, that take different tiles of a grid's loop."""
        plan, number = self.plan, self.kernel.grid.index(loop)
        along_columns = 1 + (plan.columns - 1) * (plan.column_loop == number)
        return along_columns, 1 + (plan.rows - 1) * (plan.row_loop == number)

    def run(self, axis: tl.Axis | None) -> PerPlan:
        return self.plan.run if axis in self.kernel.streaming_loops else 1

    def block(self, axis: tl.Axis | None) -> PerPlan:
        """All the cores, or one transfer of an inner loop, get this far along the axis."""
        is_spread = isinstance(axis, str) and axis in self.kernel.grid
        return self.extent(axis) * (prod(self.cores(str(axis))) if is_spread else self.run(axis))

    def repeats(self, load: Load) -> PerPlan:
        """Count the blocks that one fetch of a panel serves. A lock has to hold the number."""
        if load not in self.kernel.panels:
            return 1
        blocks = self.blocks(self.kernel.panels[load])
        evenly = ceil_div(blocks, ceil_div(blocks, self.kernel.target.max_lock_value))
        return 1 + (evenly - 1) * (self.plan.resident == 1 + self.kernel.carriers.index(load))

    @cached_property
    def panel(self) -> Panel | None:
        panels = (Panel(*each, self.repeats(each[0])) for each in self.kernel.panels.items())
        return next((each for each in panels if each.repeats > 1), None)

    def wave(self, loop: str) -> int:
        """A wave gets this far. It is one block, unless a panel serves several."""
        repeats = self.panel.repeats if self.panel and self.panel.reused_along == loop else 1
        return int(self.block(loop) * repeats)

    def blocks(self, loop: str) -> PerPlan:
        return ceil_div(self.kernel.usual_size(loop), self.block(loop))

    def trips(self, loop: str) -> PerPlan:
        return ceil_div(self.kernel.usual_size(loop), self.extent(loop))

    def buffer(self, slot: Slot, name: str = "tile", depth: PerPlan = 1) -> Buffer:
        if len(slot.axes) < 2:
            length = self.extent(slot.axes[0]) if slot.axes else LANES
            return Buffer(name, slot.element, (1, 1, length), depth)
        (rows, columns), width = map(self.extent, slot.axes), slot.width or LANES
        return Buffer(name, slot.element, (columns // width, rows, width), depth)

    def columns(self, transfer: Load | Store) -> PerPlan:
        """Where a transfer has no axis for its columns, the host pads it to this many."""
        if (axis := transfer.frame[1].axis) is not None:
            return self.extent(axis)
        return LANES if isinstance(transfer, Load) else self.part_bytes // item_bytes(transfer)

    # All results leave over one stream, whose parts and objects divide each one's tile.

    @cached_property
    def result_rows(self) -> PerPlan:
        return self.extent(next(iter(self.kernel.axes.result_rows), None))

    @cached_property
    def _least_bytes(self) -> int:
        return LANES * self.kernel.axes.result_bytes[-1]

    @cached_property
    def part_bytes(self) -> PerPlan:
        """A row of a part in a memory tile is this long."""
        stores = [each for each in self.kernel.stores if each.frame[1].axis is not None]
        rows = [self.extent(each.frame[1].axis) * item_bytes(each) for each in stores]
        common = reduce(np.gcd, rows) if rows else self._least_bytes
        return common if np.ndim(common) else int(common)

    @cached_property
    def object_bytes(self) -> PerPlan:
        """A row of an object that leaves a core is this long."""
        best: PerPlan = self._least_bytes
        for size in range(2 * best, _OBJECT_BYTES + 1, best):
            is_good = (self.part_bytes % size == 0) & (self.result_rows * size <= _OBJECT_BYTES)
            best = best + (size - best) * is_good
        return best
