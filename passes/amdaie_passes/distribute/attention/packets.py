"""The plans under which Q, and a mask, can share K's channels as packets."""

from math import lcm

from amdaie_passes.allocate.bd_pools import Demand, all_fit
from amdaie_passes.distribute.attention.kernel import Attention
from amdaie_passes.distribute.attention.keys import L2_DEPTH
from amdaie_passes.distribute.attention.plan import Plan
from amdaie_passes.integers import ceil_div
from amdaie_passes.target import Direction, TileKind


def suits_packets(attention: Attention, plan: Plan) -> bool:
    """A memory tile sends a whole pass from one chain of BDs, which is what fixes the order."""
    steps = ceil_div(attention.size(attention.keys), plan.keys_per_step)
    if plan.sharers > plan.rows or steps % plan.mask_steps or not steps:
        return False
    extras = 1 + (steps // plan.mask_steps if attention.mask else 0)
    objects = lcm(steps, L2_DEPTH)
    passes = objects // steps
    demands: list[Demand] = [
        (Direction.S2MM, objects + passes * extras),
        (Direction.MM2S, objects + passes * extras * plan.sharers),
        *((direction, L2_DEPTH) for direction in Direction),  # V
        *[(Direction.S2MM, L2_DEPTH)] * plan.rows,  # Results
        (Direction.MM2S, L2_DEPTH * plan.rows),
    ]
    return all_fit(demands, attention.target.tiles[TileKind.MEMORY].dma)
