"""Channel numbers that spread a tile's BDs over its pools: channel `c` draws on `c % pools`."""

from collections.abc import Mapping, Sequence

from amdaie_passes.target import Direction, DmaLimits

Demand = tuple[Direction, int]
"""A channel's direction, and the BDs that it needs."""


def spread(
    demands: Sequence[Demand], free: Mapping[Direction, Sequence[int]], limits: DmaLimits
) -> list[int]:
    """A number for each demand. The largest choose first, and take the emptiest pool."""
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
    return all(sum(d is way for d, _ in demands) <= limits.channels for way in Direction)


def all_fit(demands: Sequence[Demand], limits: DmaLimits) -> bool:
    if not has_channels(demands, limits):
        return False
    numbers = spread(demands, dict.fromkeys(Direction, range(limits.channels)), limits)
    pools = [0] * limits.bd_pools
    for number, (_, bds) in zip(numbers, demands, strict=True):
        pools[number % limits.bd_pools] += bds
    return max(pools) <= len(limits.bds_of(0))
