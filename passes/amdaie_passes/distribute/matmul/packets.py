"""How `packet` sends an extra operand over a factor's connection. Works on many plans at once."""

from dataclasses import dataclass

import numpy as np

from amdaie_passes.distribute.matmul.footprint import ALIGNMENT, PerPlan, extra_bytes, round_up
from amdaie_passes.distribute.matmul.plan import Plan
from amdaie_passes.distribute.matmul.product import Extent, Product
from amdaie_passes.distribute.operand import Operand


@dataclass(frozen=True)
class Packets:
    """Of one connection in one pass."""

    tiles: PerPlan
    """Different ones."""
    count: PerPlan
    bytes_each: PerPlan


def packets_of(product: Product, plan: Plan, extra: Operand, on_rhs: PerPlan) -> Packets:
    extent, wanted = product.extent(extra), extra_bytes(product, plan, extra)
    # A connection of the right factor reaches cores along M, and one of the left along N.
    along_m = 1 if extent is Extent.ROW else plan.rows_along_m
    along_n = 1 if extent is Extent.COLUMN else plan.cores_along_n
    tiles = np.where(on_rhs, along_m, along_n)
    one_object = np.where(on_rhs, plan.n, plan.m) * plan.k * product.lhs.operand.element_bytes
    together = (
        1 if extent is Extent.TILE else np.maximum(1, one_object // round_up(wanted, ALIGNMENT))
    )
    return Packets(tiles, -(-tiles // together), round_up(wanted, one_object))
