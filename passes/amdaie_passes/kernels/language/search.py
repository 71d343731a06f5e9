"""The plans that are worth a look for a kernel, the most promising first."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from math import lcm, prod

import numpy as np

from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.tl.types import described
from amdaie_passes.integers import divisors
from amdaie_passes.kernels.language.kernel import TileKernel
from amdaie_passes.kernels.language.plan import KernelPlan, Tiles, tile_fields
from amdaie_passes.kernels.language.steps import slots_of
from amdaie_passes.target import TileKind
from amdaie_passes.tile import Batches, PerPlan, Search, account

_Search = Search[TileKernel, KernelPlan]

_POWERS = tuple(2**power for power in range(14))
_BETWEEN = (48, 80, 96, 112, 160, 192, 384, 768)
_MOST_TILES = 20_000
_RUNS = (1, 2, 3, 4, 6, 8, 12, 16)
_BATCH = 512


def plans(search: _Search, kernels: Sequence[TileKernel]) -> Batches[KernelPlan]:
    """An outline has tiles and a grid. Only the promising ones get their memory tiles' objects."""
    kernel = kernels[0]
    outlines = search.varied(_tiles(search, kernels), _grids(search, kernel))
    if kernel.op.array is None:
        outlines = outlines.where(_is_snug(search, kernels, outlines))
    else:
        # A memory tile may lack the channels to give each of the asked rows its own operands.
        tallest = np.max(search.fitting(kernels, outlines).rows, initial=1)
        outlines = outlines.where(outlines.rows == tallest)
    # A panel puts its kernel's sizes into the configuration, which no other then shares.
    panels = [1 + kernel.carriers.index(each) for each in kernel.panels if len(kernels) == 1]
    outlines = search.varied(outlines, [{"resident": each} for each in (0, *panels)])
    outlines = outlines.where(_can_combine(kernel, outlines))
    timing = replace(search.timing, ddr_run_overhead_bytes=0, ddr_ragged_overhead_bytes=0)
    ideal, doubled = (
        replace(search, timing=timing, other_timings=()),
        replace(outlines, result_depth=2),
    )
    floors: PerPlan = sum(ideal.cost(each, doubled) for each in kernels)
    order = np.argsort(floors, kind="stable")
    for first in range(0, len(order), _BATCH):
        batch = outlines.where(order[first : first + _BATCH])
        batch = search.varied(
            batch, [{"run": run} for run in (_RUNS if kernel.streaming_loops else [1])]
        )
        yield floors[order[first]], search.double_buffered(kernels, batch, "result_depth")


def _tiles(search: _Search, kernels: Sequence[TileKernel]) -> KernelPlan:
    kernel, tiles = kernels[0], KernelPlan.ones()
    choices = {
        field: _choices(search, kernels, field)
        for field in tile_fields(kernel).values()
        if isinstance(field, str)
    }
    is_few = prod(map(len, choices.values())) <= _MOST_TILES
    for field, sizes in choices.items():
        kept = (size for size in sizes if is_few or size in _POWERS or size == sizes[0])
        tiles = tiles.varied([{field: size} for size in kept])
    depths = [kernel.op.depth.value.data] if kernel.op.depth else [2, 1]
    tiles = search.varied(tiles, [{"depth": depth, "resident": 0} for depth in depths])
    fits = search.fits_cores(kernels, tiles)
    if not fits.any() and not search.beside:
        raise _misfit(search, kernel, tiles.at(len(depths) - 1 if tiles.count > 1 else 0))
    # One buffer is for tiles that leave no room for two.
    return tiles.where(fits & (tiles.depth == np.max(tiles.depth, initial=1, where=fits)))


def _choices(search: _Search, kernels: Sequence[TileKernel], field: str) -> list[int]:
    loops = [name for name, its in tile_fields(kernels[0]).items() if its == field]
    multiple = lcm(*(kernels[0].multiples.get(name, 1) for name in loops))
    if size := search.overrides.get(field):
        if size % multiple:
            raise OpError(kernels[0].function, f"{field} must be a multiple of {multiple}")
        return [size]
    largest = max(kernel.usual_size(name) for kernel in kernels for name in loops)
    sizes = sorted(size for size in (*_POWERS, *_BETWEEN) if size % multiple == 0)
    return [size for size in sizes if size == sizes[0] or size < 2 * largest]


def _misfit(search: _Search, kernel: TileKernel, plan: KernelPlan) -> OpError:
    tiles, (wired,) = Tiles(kernel, plan), search.wirings([kernel], plan)
    slots = (slot for step in kernel.around for slot in slots_of(step))
    largest = max(slots, key=lambda slot: tiles.buffer(slot).bytes)
    return OpError(
        largest.origin,
        f"this tile of {described(tuple(map(tiles.extent, largest.axes)))} {largest.element} takes "
        f"{tiles.buffer(largest).bytes:,} bytes. With the other tiles and the stack a core needs "
        f"{account.core_bytes(wired) + wired.stack_bytes:,} bytes, and it has "
        f"{kernel.target.tiles[TileKind.CORE].memory_bytes:,}; loop over smaller tiles",
    )


def _grids(search: _Search, kernel: TileKernel) -> Iterator[dict[str, int]]:
    shapes = list(product(range(search.rows, 0, -1), divisors(search.columns)[::-1]))
    if asked := kernel.op.numbers("array"):
        if not (1 <= asked[0] <= search.rows and 1 <= asked[1] <= search.columns):
            has = f"{search.rows}x{search.columns}"
            raise OpError(kernel.op, f"an array of {asked[0]}x{asked[1]} does not fit {has} cores")
        shapes = [(rows, asked[1]) for rows in range(asked[0], 0, -1)]
    loops = range(len(kernel.grid))
    for rows, columns in shapes:
        for row_loop, column_loop in product(
            loops if rows > 1 else [0], loops[::-1] if columns > 1 else [0]
        ):
            yield {
                "rows": rows,
                "columns": columns,
                "row_loop": row_loop,
                "column_loop": column_loop,
            }


def _can_combine(kernel: TileKernel, plans: KernelPlan) -> PerPlan:
    """The tiles of an extra input that share one broadcast must lie along one axis.

    A resident panel's connection carries nothing else.
    """
    is_possible = np.ones(plans.count, bool)
    for extra in kernel.loads[len(kernel.carriers) :]:
        spreads = [
            sum(
                prod(Tiles(kernel, plans).cores(loop)) > 1
                for loop in kernel.grid
                if loop in extra.shape and loop not in carrier.shape
            )
            + 2 * (Tiles(kernel, plans).repeats(carrier) > 1)
            for carrier in kernel.carriers
        ]
        is_possible &= np.minimum(spreads[0], spreads[1]) <= 1
    return is_possible


def _is_snug(search: _Search, kernels: Sequence[TileKernel], plans: KernelPlan) -> PerPlan:
    """Drop grids that are far larger than every kernel's arrays, if any other is left."""
    is_snug = np.ones(plans.count, bool)
    for loop in kernels[0].grid:
        largest = max(kernel.usual_size(loop) for kernel in kernels)
        is_snug &= Tiles(kernels[0], plans).block(loop) < 4 * max(largest, 64)
    return is_snug if is_snug.any() and not search.beside else np.ones(plans.count, bool)
