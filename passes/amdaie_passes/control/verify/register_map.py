"""Tells which of the registers that the verifier follows has an address."""

from functools import lru_cache
from typing import NamedTuple

from amdaie_passes.target import Direction, Target, Tile, registers, switch
from amdaie_passes.target.channel import Channel

_SWITCH_BYTES = 0x400


class BdWord(NamedTuple):
    tile: Tile
    bd: int
    first_address: int
    word: int


class Control(NamedTuple):
    channel: Channel


class Queue(NamedTuple):
    channel: Channel


class SwitchWord(NamedTuple):
    tile: Tile


class Nowhere(NamedTuple):
    tile: Tile


@lru_cache(maxsize=1 << 14)
def register_at(
    target: Target, address: int
) -> BdWord | Control | Queue | SwitchWord | Nowhere | None:
    tile, offset = registers.locate(address)
    if tile not in target:
        return Nowhere(tile)
    limits = target.spec(tile).dma
    bd, within = divmod(offset - registers.BD_BASE[tile.kind], registers.BD_SPACING)
    if bd in range(limits.bds):
        return BdWord(tile, bd, address - within, within // 4)
    for direction in Direction:
        base = registers.CHANNEL_BASE[tile.kind][direction]
        number, within = divmod(offset - base, registers.CHANNEL_SPACING)
        if number in range(limits.channels):
            kind = Queue if within == registers.CHANNEL_QUEUE else Control
            return kind(Channel(tile, direction, number))
    if offset - switch.MASTER_BASE[tile.kind] in range(_SWITCH_BYTES):
        return SwitchWord(tile)
    return None
