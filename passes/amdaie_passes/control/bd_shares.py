"""Shares a shim's BDs among its channels."""

from collections import Counter
from collections.abc import Collection
from itertools import product

from amdaie_passes.target import Direction, DmaLimits
from amdaie_passes.target.channel import Channel


def share_size(limits: DmaLimits) -> int:
    return min(limits.queue_depth, limits.bds // (len(Direction) * limits.channels))


def own_bds(channel: Channel, limits: DmaLimits) -> list[int]:
    first = (channel.direction * limits.channels + channel.number) * share_size(limits)
    return list(range(first, first + share_size(limits)))


def shared_out(
    used: Collection[Channel], chained: Counter[Channel], limits: DmaLimits
) -> dict[Channel, list[int]]:
    """Gives the BDs of each channel in use. Idle channels lend theirs to those with long chains.

    `chained` counts the BDs that each channel would use in chains.
    """
    bds = {channel: own_bds(channel, limits) for channel in used}
    tiles = dict.fromkeys(channel.tile for channel in chained)
    for idle in (Channel(*each) for each in product(tiles, Direction, range(limits.channels))):
        if idle not in used:
            beside = (channel for channel in chained if channel.tile == idle.tile)
            neediest = max(beside, key=lambda channel: chained[channel] / len(bds[channel]))
            bds[neediest] += own_bds(idle, limits)
    return bds
