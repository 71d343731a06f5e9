"""The plans that are worth a look for some row-wise kernels, and each kernel's tile under them."""

from collections.abc import Sequence
from functools import lru_cache, partial
from math import lcm

import numpy as np
from xdsl.dialects.builtin import i8

from amdaie_passes.integers import ceil_div, divisors
from amdaie_passes.kernels.rowwise.cost import Estimate
from amdaie_passes.kernels.rowwise.kernel import Rowwise
from amdaie_passes.kernels.rowwise.plan import RowTile, RowwisePlan
from amdaie_passes.target.description import BUFFER_ALIGNMENT, WORD_BYTES
from amdaie_passes.target.timing import timing_of
from amdaie_passes.tile import (
    BY_COLUMN,
    Batches,
    Buffer,
    Grid,
    PerPlan,
    Search,
    Stream,
    Wiring,
    account,
)

_Search = Search[Rowwise, RowwisePlan]

_OBJECT_BYTES = range(256, 8192 + 1, BUFFER_ALIGNMENT)


def plans(search: _Search, kernels: Sequence[Rowwise]) -> Batches[RowwisePlan]:
    """An object is a power of two of bytes, or of some kernel's rows."""
    rows = {1, *(k.width * view.column_bytes for k in kernels for view in k.views if view.row)}
    sizes = sorted({row * 2**power // 16 for row in rows for power in range(18)})
    options = [{"object_bytes": size} for size in sizes if size in _OBJECT_BYTES]
    plans = search.varied(RowwisePlan.ones(), options)
    for kernel in kernels:
        plans = plans.where(np.array([bool(_tile(kernel, n)) for n in plans.object_bytes], bool))
    for name, most in (("rows", search.rows), ("columns", search.columns)):
        plans = plans.varied([{name: n} for n in search.allowed(name, range(1, most + 1))])
    if plans.count:
        yield 0, plans


def cost(search: _Search, kernel: Rowwise, plans: RowwisePlan) -> PerPlan:
    estimate = Estimate(tile_of(kernel, plans), plans, search.timing)
    return estimate.cycles + estimate.staging_cycles


def wiring(kernel: Rowwise, plan: RowwisePlan) -> Wiring:
    return _wiring(tile_of(kernel, plan), plan)


def _wiring(tile: RowTile, plan: RowwisePlan) -> Wiring:
    grid, shape = Grid({"column": plan.columns, "row": plan.rows}, plan.rows), (plan.object_bytes,)
    inputs, results = (
        Stream(Buffer(name, i8, shape, depth=2), shape, ("column", "row"), separate=BY_COLUMN)
        for name in ("inputs", "results")
    )
    scratch = Buffer("scratch", i8, (tile.scratch_bytes,))
    return Wiring(grid, [inputs], results, [scratch], tile.kernel.stack_bytes)


def tile_of(kernel: Rowwise, plan: RowwisePlan) -> RowTile:
    if np.ndim(plan.object_bytes):
        rows, span = np.vectorize(partial(_tile, kernel))(plan.object_bytes)
        return RowTile(kernel, plan.object_bytes, rows, span)
    return RowTile(kernel, plan.object_bytes, *_tile(kernel, plan.object_bytes))


@lru_cache(maxsize=1024)
def _tile(kernel: Rowwise, object_bytes: int) -> tuple[int, ...]:
    """Choose the rows and the span that are cheapest on one column. Give nothing if none fit."""
    if object_bytes not in _OBJECT_BYTES:
        return ()
    widths = [view.column_bytes for view in kernel.views if view.row]
    per_row = [view.operand.element_bytes for view in kernel.views if not view.row]
    choices = [
        (rows, columns * objects)
        for rows in divisors(object_bytes // WORD_BYTES)
        if all(object_bytes // rows % width == 0 for width in widths)
        if all(rows * size % WORD_BYTES == 0 for size in per_row)
        for columns in [lcm(*(object_bytes // rows // width for width in widths))]
        for objects in divisors(ceil_div(kernel.width, columns))
    ]
    tiles = RowTile(kernel, object_bytes, *np.array(choices, np.int64).reshape(-1, 2).T)
    plan = RowwisePlan(object_bytes, kernel.target.core_rows, columns=1)
    estimate = Estimate(tiles, plan, timing_of(kernel.target))
    fits = account.fits_cores(_wiring(tiles, plan), kernel.target)
    costs = np.where(fits, estimate.cycles + estimate.staging_cycles, np.inf)
    return tuple(map(int, choices[np.argmin(costs)])) if fits.any() else ()
