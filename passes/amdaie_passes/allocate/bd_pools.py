"""This is the one account of a tile's BDs, which the planners and the passes both use.

Each DMA channel runs a ring of BDs for ever. Channel `c` takes them from pool `c % pools`.
"""

from collections.abc import Iterable, Mapping, Sequence
from math import lcm
from typing import NamedTuple

from amdaie_passes.target import Direction, DmaLimits

Demand = tuple[Direction, int]
"""A demand is a channel's direction, and the BDs that it needs."""


class Interleaved(NamedTuple):
    """A secondary fifo shares a fifo's channels, once in every `period` objects."""

    period: int
    packets: int
    output: int = 0
    """It leaves as `packets` over this one of the fifo's output channels."""


def fifo_demands(
    depth: int, inputs: int = 1, outputs: int = 1, interleaved: Sequence[Interleaved] = ()
) -> list[Demand]:
    """List the demands of the channels that fill a fifo, and then of those that drain it.

    Where several channels each move a part of an object, the one opposite has a BD for each part.
    """

    def ring(parts: int, secondary: Iterable[tuple[int, int]]) -> int:
        secondary = list(secondary)
        objects = lcm(depth, *(period for period, _ in secondary))
        return objects * max(1, parts) + sum(objects // period * bds for period, bds in secondary)

    filling = ring(outputs, ((each.period, 1) for each in interleaved))
    draining = (
        ring(inputs, ((each.period, each.packets) for each in interleaved if each.output == output))
        for output in range(outputs)
    )
    return [(Direction.S2MM, filling)] * inputs + [(Direction.MM2S, bds) for bds in draining]


def spread(
    demands: Sequence[Demand], free: Mapping[Direction, Sequence[int]], limits: DmaLimits
) -> list[int]:
    """Give each demand a channel. The largest choose first, and take the emptiest pool."""
    left = {direction: list(numbers) for direction, numbers in free.items()}
    pools, numbers = [0] * limits.bd_pools, [0] * len(demands)
    order = list(range(len(demands)))
    if limits.bd_pools > 1:
        order.sort(key=lambda index: (-demands[index][1], demands[index][0]))
    for index in order:
        direction, bds = demands[index]
        numbers[index] = min(left[direction], key=lambda number: pools[number % limits.bd_pools])
        left[direction].remove(numbers[index])
        pools[numbers[index] % limits.bd_pools] += bds
    return numbers


def has_channels(demands: Sequence[Demand], limits: DmaLimits) -> bool:
    return all(sum(d is each for d, _ in demands) <= limits.channels for each in Direction)


def all_fit(demands: Sequence[Demand], limits: DmaLimits) -> bool:
    """Say whether one tile has the channels and the BDs, as `amdaie-assign-channels` deals them."""
    if not has_channels(demands, limits):
        return False
    numbers = spread(demands, dict.fromkeys(Direction, range(limits.channels)), limits)
    pools = [0] * limits.bd_pools
    for number, (_, bds) in zip(numbers, demands, strict=True):
        pools[number % limits.bd_pools] += bds
    return max(pools) <= len(limits.bds_of(0))
