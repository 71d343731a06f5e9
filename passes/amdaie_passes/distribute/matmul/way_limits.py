"""The plans to which `packet` and `reprogram` can apply. Works on many plans at once."""

from math import lcm

import numpy as np

from amdaie_passes.allocate.bd_pools import Demand, all_fit
from amdaie_passes.control.unroll import MAX_TASKS
from amdaie_passes.distribute.matmul.cost import Estimate
from amdaie_passes.distribute.matmul.footprint import (
    PerPlan,
    extra_bytes,
    memory_tile_bytes,
    segments,
)
from amdaie_passes.distribute.matmul.product import Extent, Product
from amdaie_passes.distribute.settings import Way
from amdaie_passes.target import Direction, TileKind
from amdaie_passes.target.switch import SOUTHWARD_LANES

_DEPTH = 2
"""Of the factors' fifos."""
_STEPS_PER_LOAN = 16
"""Instructions, at most, that hand one core's channel over and back."""


def suits_way(estimate: Estimate) -> PerPlan:
    if estimate.way is Way.PACKET:
        return _has_room_for_cargo(estimate) & _has_bds_for_a_pass(estimate)
    if estimate.way is Way.REPROGRAM:
        return _can_lend(estimate)
    return np.ones_like(estimate.plan.m, bool)


def _can_lend(estimate: Estimate) -> PerPlan:
    product, plan = estimate.product, estimate.plan
    steps = estimate.k_runs * plan.k_run // plan.k
    loans = estimate.passes * plan.rows * plan.columns * (1 + len(product.extras))
    return (
        (plan.rows < SOUTHWARD_LANES)
        & (steps % _DEPTH == 0)
        & (steps // _DEPTH <= product.target.tiles[TileKind.CORE].dma.max_repeats)
        & (loans * _STEPS_PER_LOAN <= MAX_TASKS)
    )


def _has_room_for_cargo(estimate: Estimate) -> PerPlan:
    product, plan = estimate.product, estimate.plan
    one_object = np.maximum(plan.m, plan.n) * plan.k * product.lhs.operand.element_bytes
    cargo = plan.rows * sum(extra_bytes(product, plan, e) + one_object for e in product.extras)
    room = product.target.tiles[TileKind.MEMORY].memory_bytes
    return memory_tile_bytes(product, plan) + cargo <= room


def _has_bds_for_a_pass(estimate: Estimate) -> PerPlan:
    plan, limits = estimate.plan, estimate.product.target.tiles[TileKind.MEMORY].dma
    numbers = np.broadcast_arrays(
        np.minimum(estimate.k_runs, limits.bds),
        plan.rows_along_m,
        plan.rows_along_n,
        segments(plan.rows_along_m, plan),
        segments(plan.cores_along_n, plan),
        plan.cores_along_n == plan.rows_along_n,
        plan.result_depth,
    )
    radices = [limits.bds + 1] * len(numbers)
    kinds, kind_of_plan = np.unique(np.ravel_multi_index(numbers, radices), return_inverse=True)
    rows = np.transpose(np.unravel_index(kinds, radices)).tolist()
    fits = [all_fit(_demands(estimate.product, *row), limits) for row in rows]
    return np.array(fits, bool)[kind_of_plan]


def _demands(
    product: Product,
    runs: int,
    along_m: int,
    along_n: int,
    lhs_parts: int,
    rhs_parts: int,
    lhs_stays_in_a_column: int,
    result_depth: int,
) -> list[Demand]:
    """Of the channels of a memory tile that serves both factors and a column's results."""
    extents = [product.extent(extra) for extra in product.extras]
    objects = lcm(runs, _DEPTH)

    def factor(parts: int, objects: int, arriving: int, leaving: int) -> list[Demand]:
        outputs = [(Direction.MM2S, objects + leaving)] * parts
        return [(Direction.S2MM, parts * (objects + arriving)), *outputs]

    def carrier(parts: int, cores: int, alike: Extent) -> list[Demand]:
        packets = sum(1 if extent is alike else cores for extent in extents)
        return factor(parts, objects, objects // runs * len(extents), objects // runs * packets)

    rhs = carrier(rhs_parts, along_m, Extent.ROW), lhs_parts
    lhs = carrier(lhs_parts, along_n, Extent.COLUMN), rhs_parts
    choices = (lhs, rhs) if lhs_stays_in_a_column else (rhs,)
    chosen, other_parts = min(choices, key=lambda choice: max(bds for _, bds in choice[0]))
    results = [(Direction.S2MM, result_depth)] * (along_m * along_n)
    results.append((Direction.MM2S, along_m * along_n * result_depth))
    return [*chosen, *factor(other_parts, _DEPTH, 0, 0), *results]
