"""These are the plans that are worth a look for some convolutions."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from amdaie_passes.control.filters import LONGEST_HALO, PIXEL_BYTES, ROW_LANES
from amdaie_passes.diagnostics import OpError
from amdaie_passes.integers import divisors
from amdaie_passes.kernels.convolution.kernel import Convolution
from amdaie_passes.kernels.convolution.plan import ConvolutionPlan
from amdaie_passes.kernels.convolution.wiring import header_offsets, tile_bytes
from amdaie_passes.kernels.matmul.search import has_whole_results, least_result_strips
from amdaie_passes.tile import Batches, PerPlan, Search

_Search = Search[Convolution, ConvolutionPlan]

_TILES = (
    *((height, 8) for height in (1, 2, 4, 7, 8, 10, 14)),
    *((height, 16) for height in (2, 4, 7)),
    *((1, width) for width in (16, 32, 64, 96)),
)
_CHANNELS = (16, 32, 48, 64, 96, 128)
_WIDTH_STEP = 8
_LEAST_WORK_FOR_ALL = 1 << 24
"""With fewer taps than this in all, a part of the array may be quicker, since it starts sooner."""


def plans(search: _Search, convolutions: Sequence[Convolution]) -> Batches[ConvolutionPlan]:
    _check_overrides(search, convolutions[0])
    result_bytes = min(result.element_bytes for each in convolutions for result in each.results)
    stack_bytes = max(each.stack_bytes for each in convolutions)
    plans = ConvolutionPlan.ones()
    for options in (
        [{"height": height, "width": width} for height, width in _TILES],
        [{"n": n} for n in _CHANNELS],
        *([{f"halo_{axis}": halo} for halo in _halos(convolutions, axis)] for axis in "yx"),
        [{"result_bytes": result_bytes, "stack_bytes": stack_bytes}],
        [{"patch_depth": depth} for depth in (2, 1)],
        [{"takes_turns": turns} for turns in (0, 1)],
    ):
        plans = search.varied(plans, options)
    plans = _at_least(
        search, plans, "result_strips", (least_result_strips(each, plans) for each in convolutions)
    )
    headers = (header_offsets(each, plans)[-1] for each in convolutions)
    plans = _at_least(search, plans, "header_bytes", headers)
    plans = _at_least(
        search, plans, "tile_bytes", (tile_bytes(each, plans) for each in convolutions)
    )
    for convolution in convolutions:
        plans = plans.where(_is_whole(convolution, plans))
    plans = plans.where(search.fits_cores(convolutions, plans))
    # Each row's filters take a shim channel, and so do each column's patches.
    grids = [
        {"rows": rows, "columns": columns}
        for columns in divisors(search.columns)[::-1]
        for rows in range(min(search.rows, columns), 0, -1)
    ]
    is_small = sum(each.work for each in convolutions) < _LEAST_WORK_FOR_ALL
    plans = search.varied(plans, grids if is_small or search.overrides else grids[:1])
    is_useful = (plans.takes_turns == 0) | (plans.columns > 1) | bool(search.overrides)
    yield 0, plans.where((plans.rows <= plans.columns) & is_useful)


def _at_least(
    search: _Search, plans: ConvolutionPlan, name: str, needs: Iterable[PerPlan]
) -> ConvolutionPlan:
    least: PerPlan = np.full(plans.count, search.overrides.get(name, 1))
    return replace(plans, **{name: reduce(np.maximum, needs, least)})


def _check_overrides(search: _Search, convolution: Convolution) -> None:
    halos = range(LONGEST_HALO + 1)
    ranges = {
        "rows": range(1, search.rows + 1),
        "columns": range(1, search.columns + 1),
        "width": range(_WIDTH_STEP, 1024, _WIDTH_STEP),
        "halo_y": halos,
        "halo_x": halos,
        "patch_depth": range(1, 3),
        "takes_turns": range(2),
        **dict.fromkeys(("header_bytes", "tile_bytes"), range(PIXEL_BYTES, 1 << 16, PIXEL_BYTES)),
    }
    for name, value in search.overrides.items():
        if value not in ranges.get(name, range(1, 1 << 16)):
            raise OpError(convolution.function, f"{name}={value} in the plan is out of range")


def _halos(convolutions: Sequence[Convolution], axis: str) -> list[int]:
    """List those that some group of taps would fill."""
    axes = {convolution.axes["yx".index(axis)] for convolution in convolutions}
    return sorted(
        {
            (len(group.taps) - 1) * each.spacing
            for each in axes
            for halo in range(LONGEST_HALO + 1)
            for group in each.groups(halo)[:1]
        }
    )


def _is_whole(convolution: Convolution, plans: ConvolutionPlan) -> PerPlan:
    """Where a core takes only its own channels of a patch, they must be whole chunks."""
    shared_out = [*convolution.tile_operands]
    shared_out += [convolution.lhs.operand] if convolution.is_depthwise else []
    is_whole = has_whole_results(convolution, plans) & (plans.n % ROW_LANES == 0)
    for operand in shared_out:
        is_whole &= plans.n * operand.element_bytes % PIXEL_BYTES == 0
    return is_whole
