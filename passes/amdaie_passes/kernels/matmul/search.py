"""The plans that are worth a look for some matmuls, the most promising first."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import product

import numpy as np

from amdaie_passes.diagnostics import OpError
from amdaie_passes.integers import divisors
from amdaie_passes.kernels.matmul.kernel import Matmul, Need
from amdaie_passes.kernels.matmul.plan import Along, MatmulPlan, Resident, ResultTiling
from amdaie_passes.kernels.matmul.wiring import inner_waves, repeat_count, strip_width
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.target.description import BUFFER_ALIGNMENT
from amdaie_passes.tile import LANES, Batches, PerPlan, Search

_Search = Search[Matmul, MatmulPlan]

_CHOICES = {
    "m": (4, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 256),
    "k": (8, 16, 24, 32, 48, 64, 96, 128),
    "n": (16, 32, 48, 64, 80, 96, 112, 128, 160, 192, 256),
}
_STEPS_PER_RUN = (1, 2, 3, 4, 5, 6, 7, 8, 12, 16)
_BATCH = 512


def plans(search: _Search, matmuls: Sequence[Matmul]) -> Batches[MatmulPlan]:
    """An outline has tiles, a grid and a loop order. Only the promising ones get their buffers."""
    _check_overrides(search, matmuls[0])
    outlines = search.varied(_tiles(search, matmuls), _grids(search, matmuls))
    divides = outlines.rows % outlines.rows_along_m == 0
    outlines = outlines.where(divides & _is_snug(search, matmuls, outlines))
    sides = list(Resident) if len(matmuls) == 1 else [Resident.NEITHER]
    outlines = search.varied(outlines, [{"resident": side} for side in sides])
    outlines = outlines.where(_repeats_evenly(matmuls[0], outlines))
    floors: PerPlan = sum(_floor(search, matmul, outlines) for matmul in matmuls)
    order = np.argsort(floors, kind="stable")
    for first in range(0, len(order), _BATCH):
        batch = outlines.where(order[first : first + _BATCH])
        yield floors[order[first]], _buffered(search, matmuls, batch)


def _check_overrides(search: _Search, matmul: Matmul) -> None:
    ranges = {
        "rows": range(1, search.rows + 1),
        "columns": range(1, search.columns + 1),
        "resident": range(len(Resident)),
        "columns_along": range(len(Along)),
    }
    for name, value in search.overrides.items():
        if value not in ranges.get(name, range(1, sys.maxsize)):
            raise OpError(matmul.function, f"{name}={value} in the plan is out of range")


def _tiles(search: _Search, matmuls: Sequence[Matmul]) -> MatmulPlan:
    tiles = MatmulPlan.ones()
    for name, choices in _CHOICES.items():
        tiles = search.varied(tiles, [{name: choice} for choice in choices])
    result_bytes = min(result.element_bytes for matmul in matmuls for result in matmul.results)
    stack_bytes = max(matmul.stack_bytes for matmul in matmuls)
    tiles = search.varied(tiles, [{"result_bytes": result_bytes, "stack_bytes": stack_bytes}])
    strips = [least_result_strips(matmul, tiles) for matmul in matmuls]
    strips.append(search.overrides.get("result_strips", 1))
    tiles = replace(tiles, k_run=tiles.k, result_strips=reduce(np.maximum, strips))
    for matmul in matmuls:
        tiles = tiles.where(has_whole_results(matmul, tiles) & _has_whole_operands(matmul, tiles))
    return tiles.where(search.fits_cores(matmuls, tiles))


def least_result_strips(matmul: Matmul, tiles: ResultTiling) -> PerPlan:
    """With this many strips to an object, every operand of the epilogue is aligned vectors."""
    width, operands = matmul.mac.n, matmul.epilogue_operands
    narrowest = min(operand.element_bytes for operand in (*operands, *matmul.results))
    strips = BUFFER_ALIGNMENT // np.gcd(BUFFER_ALIGNMENT, tiles.m * width * narrowest)
    for operand in operands:
        if matmul.need_of(operand) is Need.ROW:
            strips = np.maximum(strips, BUFFER_ALIGNMENT // (LANES * operand.element_bytes))
        strips = np.maximum(strips, strip_width(matmul, operand) // width)
    widest = max(result.element_bytes for result in matmul.results)
    return np.maximum(1, strips * widest // tiles.result_bytes)


def has_whole_results(matmul: Matmul, tiles: ResultTiling) -> PerPlan:
    """Tell whether the results and the epilogue's operands are whole objects and vectors."""
    mac, results = matmul.mac, matmul.results
    widths = [
        *(strip_width(matmul, operand) for operand in matmul.epilogue_operands),
        *(mac.n * tiles.result_bytes // result.element_bytes for result in results),
    ]
    multiples: tuple[tuple[PerPlan, PerPlan], ...] = (
        (tiles.m, mac.m),
        (tiles.n, mac.n * tiles.result_strips),
        *((tiles.m * width, LANES) for width in widths),
        *((result.element_bytes, tiles.result_bytes) for result in results),
    )
    return np.logical_and.reduce([size % multiple == 0 for size, multiple in multiples])


def _has_whole_operands(matmul: Matmul, tiles: MatmulPlan) -> PerPlan:
    multiples: tuple[tuple[PerPlan, PerPlan], ...] = (
        (tiles.k, matmul.mac.k),
        (tiles.m * tiles.k * matmul.lhs.operand.element_bytes, BUFFER_ALIGNMENT),
    )
    if format := matmul.weight_format:
        multiples += (tiles.k, format.depth), (tiles.n, format.columns)
    return np.logical_and.reduce([size % multiple == 0 for size, multiple in multiples])


def _grids(search: _Search, matmuls: Sequence[Matmul]) -> Iterator[dict[str, int]]:
    directions, heights = [Along.N], divisors(search.rows)
    if any(matmul.batch for matmul in matmuls):
        directions.append(Along.BATCH)
    if search.strategy is not ReuseStrategy.COMBINE:
        # Packets and reprogrammed routes may not fit beside all of a column's results.
        heights = list(range(1, search.rows + 1))
    elif any(map(_is_deep, matmuls)):
        directions.append(Along.K)
    for rows, columns in product(heights[::-1], divisors(search.columns)[::-1]):
        for along_m, along in product(
            divisors(rows)[::-1], directions if columns > 1 else [Along.N]
        ):
            yield {
                "rows": rows,
                "columns": columns,
                "rows_along_m": along_m,
                "columns_along": along,
            }


def _is_deep(matmul: Matmul) -> bool:
    """Tell whether the result is too small to occupy the array, and K long enough to do so."""
    area = matmul.size(matmul.lhs.width) * matmul.size(matmul.rhs.width)
    return area <= 64 * 64 and matmul.size(matmul.depth) >= 512


def _is_snug(search: _Search, matmuls: Sequence[Matmul], outlines: MatmulPlan) -> PerPlan:
    """Drop tiles far larger than every matmul, and part arrays that need many waves."""
    if search.overrides:
        return True
    _, rows, columns = outlines.block
    tallest = max(matmul.size(matmul.lhs.width) for matmul in matmuls)
    widest = max(matmul.size(matmul.rhs.width) for matmul in matmuls)
    is_tall = (outlines.rows == search.rows) | (search.strategy is not ReuseStrategy.COMBINE)
    least_n = outlines.result_strips * matmuls[0].mac.n
    return (
        ((outlines.m <= 16) | (rows < 2 * tallest))
        & ((outlines.n <= np.maximum(64, least_n)) | (columns < 2 * widest))
        & ((is_tall & (outlines.columns == search.columns)) | (min(tallest, widest) <= 256))
    )


def _repeats_evenly(matmul: Matmul, outlines: MatmulPlan) -> PerPlan:
    """A resident panel must serve several waves, and always the same number."""
    repeats = repeat_count(matmul, outlines)
    is_even = (repeats > 1) & (inner_waves(matmul, outlines) % repeats == 0)
    may_stay = is_even & matmul.is_static & (outlines.columns_on(Along.K) == 1)
    return (outlines.resident == Resident.NEITHER) | may_stay


def _floor(search: _Search, matmul: Matmul, outlines: MatmulPlan) -> PerPlan:
    """Return the cost if epilogue operands and short runs were free, and memory tiles endless."""
    timing, *others = (
        replace(each, ddr_run_overhead_bytes=0, ddr_ragged_overhead_bytes=0)
        for each in (search.timing, *search.other_timings)
    )
    ideal = replace(search, timing=timing, other_timings=others, strategy=ReuseStrategy.COMBINE)
    return ideal.cost(replace(matmul, epilogue_operands=()), replace(outlines, result_depth=2))


def _buffered(search: _Search, matmuls: Sequence[Matmul], outlines: MatmulPlan) -> MatmulPlan:
    """Give the outlines each size of object in the memory tiles."""
    plans = search.varied(outlines, [{"k_run": steps} for steps in _STEPS_PER_RUN])
    if "k_run" in search.overrides:
        plans = plans.where(plans.k_run % plans.k == 0)
    else:
        plans = replace(plans, k_run=plans.k_run * plans.k)
        depth = max(matmul.size(matmul.depth) for matmul in matmuls)
        is_needed = plans.k_stride - plans.k * plans.columns_on(Along.K) < depth
        plans = plans.where((plans.k_run <= 2 * plans.k) | is_needed)
    return search.double_buffered(matmuls, plans, "result_depth")
