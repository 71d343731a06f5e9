"""Whether a plan suits a product, and fits the tiles' memories. Works on many plans at once."""

from typing import Any

import numpy as np

from amdaie_passes.distribute.matmul.plan import Plan, Resident
from amdaie_passes.distribute.matmul.product import Extent, Product
from amdaie_passes.distribute.operand import Operand
from amdaie_passes.target import TileKind

PerPlan = Any
"""A number, or an array with one for each candidate plan."""

LANES = 16
"""Sums in the narrowest vector that a tail works on."""
ALIGNMENT = 64
_PARAMETER_BYTES = 64
_SPARE_BDS = 4
"""A memory tile's two pools of BDs cannot always be filled evenly."""


def round_up(size: PerPlan, multiple: PerPlan) -> PerPlan:
    return -(-size // multiple) * multiple


def pass_counts(product: Product, plan: Plan) -> list[PerPlan]:
    """Along the batch, M and N."""
    groups = (product.batch, product.lhs.width, product.rhs.width)
    pairs = zip(groups, plan.block, strict=True)
    return [-(-max(1, product.size(group)) // step) for group, step in pairs]


def k_runs(product: Product, plan: Plan) -> PerPlan:
    return -(-max(1, product.size(product.depth)) // plan.k_stride)


def inner_passes(product: Product, plan: Plan) -> PerPlan:
    """The innermost loop goes along N, or along M if that lets the right factor stay."""
    _, along_m, along_n = pass_counts(product, plan)
    return np.where(plan.resident == Resident.RHS, along_m, along_n)


def laps(product: Product, plan: Plan) -> PerPlan:
    """The passes that one fetch of a resident panel serves. A lock counts them."""
    passes = inner_passes(product, plan)
    fetches = -(-passes // product.target.max_lock_value)
    return np.where(plan.resident == Resident.NEITHER, 1, passes // fetches)


def ring_depth(product: Product, plan: Plan, side: Resident) -> PerPlan:
    """The objects of one factor in its memory tile."""
    return np.where(plan.resident == side, k_runs(product, plan), 2)


def extra_bytes(product: Product, plan: Plan, extra: Operand) -> PerPlan:
    """What a core holds of `extra`. Rows and columns are repeated until they fill vectors."""
    elements = {
        Extent.TILE: plan.m * plan.n,
        Extent.ROW: plan.n * LANES // product.mac.n,
        Extent.COLUMN: plan.m * product.mac.n,
    }
    return elements[product.extent(extra)] * extra.element_bytes


def least_result_strips(product: Product, m: PerPlan, result_bytes: int) -> PerPlan:
    """The fewest strips to an object for which every operand of the tail is aligned vectors."""
    width = product.mac.n
    strips: PerPlan = 1
    for extra in product.extras:
        if product.extent(extra) is Extent.ROW:
            strips = np.maximum(strips, ALIGNMENT // (LANES * extra.element_bytes))
        strips = np.maximum(strips, product.strip_width(extra) // width)
    narrowest = min(operand.element_bytes for operand in (*product.extras, *product.results))
    strips = np.maximum(strips, ALIGNMENT // np.gcd(ALIGNMENT, m * width * narrowest))
    return strips * max(result.element_bytes for result in product.results) // result_bytes


def segments(cores: PerPlan, plan: Plan) -> PerPlan:
    """How many of a factor's different tiles go through one memory tile and one shim channel."""
    return np.where(plan.separate_columns > 1, cores, cores // np.gcd(cores, plan.columns))


def core_bytes(product: Product, plan: Plan) -> PerPlan:
    factors = 2 * (plan.m + plan.n) * plan.k * product.lhs.operand.element_bytes
    results = 2 * plan.m * plan.result_strips * product.mac.n * plan.result_bytes
    extras = sum(round_up(extra_bytes(product, plan, e), ALIGNMENT) for e in product.extras)
    # A neighbour's sums arrive in a buffer of their own.
    sums = (1 + (plan.cores_along_k > 1)) * plan.m * plan.n * product.sum_bytes
    return plan.stack_bytes + _PARAMETER_BYTES + factors + sums + results + extras


def suits_cores(product: Product, plan: Plan) -> PerPlan:
    mac, element_bytes = product.mac, product.lhs.operand.element_bytes
    strip_widths = [
        *(product.strip_width(extra) for extra in product.extras),
        *(mac.n * plan.result_bytes // result.element_bytes for result in product.results),
    ]
    fits = core_bytes(product, plan) <= product.target.tiles[TileKind.CORE].memory_bytes
    for size, multiple in (
        (plan.m, mac.m),
        (plan.k, mac.k),
        (plan.n, mac.n * plan.result_strips),
        (plan.m * plan.k * element_bytes, ALIGNMENT),
        *((plan.m * width, LANES) for width in strip_widths),
    ):
        fits = fits & (size % multiple == 0)
    return fits


def memory_tile_bytes(product: Product, plan: Plan) -> PerPlan:
    lefts, rights, results = _memory_tile_parts(product, plan)
    factors = (lefts * plan.m + rights * plan.n) * plan.k_run * product.lhs.operand.element_bytes
    return factors + results * plan.m * plan.n * plan.result_bytes


def _memory_tile_parts(product: Product, plan: Plan) -> tuple[PerPlan, PerPlan, PerPlan]:
    """How many tiles of each factor, and of the result, a memory tile holds."""
    return (
        ring_depth(product, plan, Resident.LHS) * segments(plan.rows_along_m, plan),
        ring_depth(product, plan, Resident.RHS) * segments(plan.cores_along_n, plan),
        plan.result_depth * plan.rows,
    )


def suits_memory_tiles(product: Product, plan: Plan) -> PerPlan:
    tile = product.target.tiles[TileKind.MEMORY]
    bds = 2 * sum(_memory_tile_parts(product, plan))  # One fills a part, and one drains it.
    has_room = memory_tile_bytes(product, plan) <= tile.memory_bytes
    return (plan.k_run % plan.k == 0) & has_room & (bds <= tile.dma.bds - _SPARE_BDS)


def suits_loops(product: Product, plan: Plan) -> PerPlan:
    """A resident panel must serve several passes, and always the same number."""
    served = laps(product, plan)
    is_even = (served > 1) & (inner_passes(product, plan) % served == 0)
    return (plan.resident == Resident.NEITHER) | (
        is_even & product.is_static & (plan.cores_along_k == 1)
    )
