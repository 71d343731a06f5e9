"""Whether a plan suits a product, and fits the tiles' memories. Works on many plans at once."""

from typing import Any

import numpy as np

from amdaie_passes.distribute.matmul.plan import Plan
from amdaie_passes.distribute.matmul.product import Extent, Product
from amdaie_passes.distribute.operand import Operand
from amdaie_passes.target import TileKind

PerPlan = Any
"""A number, or an array with one for each candidate plan."""

LANES = 16
"""Sums in the narrowest vector that a tail works on."""
ALIGNMENT = 64
_SUM_BYTES = 4
_PARAMETER_BYTES = 64


def round_up(size: PerPlan, multiple: PerPlan) -> PerPlan:
    return -(-size // multiple) * multiple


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
    return np.where(plan.columns_take_batches, cores, cores // np.gcd(cores, plan.columns))


def core_bytes(product: Product, plan: Plan) -> PerPlan:
    factors = 2 * (plan.m + plan.n) * plan.k * product.lhs.operand.element_bytes
    results = 2 * plan.m * plan.result_strips * product.mac.n * plan.result_bytes
    extras = sum(round_up(extra_bytes(product, plan, e), ALIGNMENT) for e in product.extras)
    sums = plan.m * plan.n * _SUM_BYTES
    return product.mac.stack_bytes + _PARAMETER_BYTES + factors + sums + results + extras


def memory_tile_bytes(product: Product, plan: Plan) -> PerPlan:
    widths = plan.m * segments(plan.rows_along_m, plan)
    widths = widths + plan.n * segments(plan.cores_along_n, plan)
    factors = 2 * widths * plan.k_run * product.lhs.operand.element_bytes
    return factors + plan.result_depth * plan.rows * plan.m * plan.n * plan.result_bytes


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


def suits_memory_tiles(product: Product, plan: Plan) -> PerPlan:
    room = product.target.tiles[TileKind.MEMORY].memory_bytes
    return (plan.k_run % plan.k == 0) & (memory_tile_bytes(product, plan) <= room)
