"""The plans to which `packet` and `reprogram` can apply. Works on many plans at once."""

from functools import reduce
from math import lcm
from typing import NamedTuple

import numpy as np

from amdaie_passes.allocate.bd_pools import Demand, all_fit
from amdaie_passes.control.unroll import MAX_TASKS
from amdaie_passes.distribute.matmul.cost import Estimate
from amdaie_passes.distribute.matmul.footprint import (
    ALIGNMENT,
    PerPlan,
    extra_bytes,
    memory_tile_bytes,
    round_up,
    segments,
)
from amdaie_passes.distribute.matmul.packets import packets_of
from amdaie_passes.distribute.matmul.plan import Resident
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.target import Direction, TileKind
from amdaie_passes.target.switch import MASTER_SELECTS, SOUTHWARD_LANES

_DEPTH = 2
"""Of a fifo that is not resident."""
_STEPS_PER_LOAN = 16
"""Instructions, at most, that hand one core's channel over and back."""


def suits_way(estimate: Estimate) -> PerPlan:
    if estimate.way is ReuseStrategy.PACKET:
        return _has_room_for_cargo(estimate) & _has_bds_for_a_pass(estimate) & _can_route(estimate)
    if estimate.way is ReuseStrategy.REPROGRAM:
        return _can_lend(estimate)
    return np.ones_like(estimate.plan.m, bool)


def _can_lend(estimate: Estimate) -> PerPlan:
    product, plan = estimate.product, estimate.plan
    steps = estimate.k_runs * plan.k_run // plan.k
    loans = estimate.passes * plan.rows * plan.columns * (1 + len(product.extras))
    return (
        (plan.rows < SOUTHWARD_LANES)
        & (plan.resident != Resident.RHS)
        & (steps % _DEPTH == 0)
        & (steps // _DEPTH <= product.target.tiles[TileKind.CORE].dma.max_repeats)
        & (loans * _STEPS_PER_LOAN <= MAX_TASKS)
    )


def _has_room_for_cargo(estimate: Estimate) -> PerPlan:
    product, plan = estimate.product, estimate.plan
    one_object = np.maximum(plan.m, plan.n) * plan.k * product.lhs.operand.element_bytes
    parts = np.maximum(segments(plan.rows_along_m, plan), segments(plan.cores_along_n, plan))
    on_lhs = segments(plan.rows_along_m, plan) * plan.cores_along_n
    cores = np.where(plan.resident == Resident.RHS, on_lhs, plan.rows)
    tiles = (round_up(extra_bytes(product, plan, extra), ALIGNMENT) for extra in product.extras)
    cargo = sum(cores * tile + parts * one_object for tile in tiles)
    room = product.target.tiles[TileKind.MEMORY].memory_bytes
    return memory_tile_bytes(product, plan) + cargo <= room


def _packet_counts(estimate: Estimate, *, on_rhs: bool) -> list[PerPlan]:
    product = estimate.product
    return [packets_of(product, estimate.plan, extra, on_rhs).count for extra in product.extras]


def _can_route(estimate: Estimate) -> PerPlan:
    """The right factor's packets stay in a column. Along a row, one operand's may part."""
    counts = _packet_counts(estimate, on_rhs=False)
    is_simple = (sum(n > 1 for n in counts) <= 1) & (reduce(np.maximum, counts) <= MASTER_SELECTS)
    return (estimate.plan.resident != Resident.RHS) | is_simple


class _Kind(NamedTuple):
    """All that the BDs of a memory tile depend on."""

    runs: int
    lhs_parts: int
    rhs_parts: int
    lhs_packets: int
    rhs_packets: int
    lhs_stays_in_a_column: int
    resident: int
    rows: int
    result_depth: int


def _has_bds_for_a_pass(estimate: Estimate) -> PerPlan:
    plan, limits = estimate.plan, estimate.product.target.tiles[TileKind.MEMORY].dma
    all_plans = _Kind(
        estimate.k_runs,
        segments(plan.rows_along_m, plan),
        segments(plan.cores_along_n, plan),
        sum(_packet_counts(estimate, on_rhs=False)),
        sum(_packet_counts(estimate, on_rhs=True)),
        plan.cores_along_n == plan.rows_along_n,
        plan.resident,
        plan.rows,
        plan.result_depth,
    )
    radices = [limits.bds + 1] * len(all_plans)
    codes = np.ravel_multi_index(np.broadcast_arrays(*all_plans), radices, mode="clip")
    distinct, which = np.unique(codes, return_inverse=True)
    kinds = map(_Kind._make, np.transpose(np.unravel_index(distinct, radices)).tolist())
    extras = len(estimate.product.extras)
    return np.array([all_fit(_demands(kind, extras), limits) for kind in kinds], bool)[which]


def _demands(kind: _Kind, extras: int) -> list[Demand]:
    """Of the channels of a memory tile that serves both factors and a column's results."""

    def factor(parts: int, objects: int, arriving: int = 0, leaving: int = 0) -> list[Demand]:
        outputs = [(Direction.MM2S, objects + leaving)] * parts
        return [(Direction.S2MM, parts * (objects + arriving)), *outputs]

    def carrier(parts: int, packets: int) -> list[Demand]:
        passes = lcm(kind.runs, _DEPTH) // kind.runs
        return factor(parts, passes * kind.runs, passes * extras, passes * packets)

    lhs = carrier(kind.lhs_parts, kind.lhs_packets), kind.rhs_parts
    rhs = carrier(kind.rhs_parts, kind.rhs_packets), kind.lhs_parts
    choices = {
        Resident.NEITHER: [lhs, rhs] if kind.lhs_stays_in_a_column else [rhs],
        Resident.LHS: [rhs],
        Resident.RHS: [lhs],
    }[Resident(kind.resident)]
    chosen, other_parts = min(choices, key=lambda choice: max(bds for _, bds in choice[0]))
    other = factor(other_parts, _DEPTH if kind.resident == Resident.NEITHER else kind.runs)
    joining = [(Direction.S2MM, kind.result_depth)] * kind.rows
    return [*chosen, *other, *joining, (Direction.MM2S, kind.rows * kind.result_depth)]
