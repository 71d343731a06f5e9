"""The router sees the array as links between switches, each with some free stream channels."""

from collections.abc import Set
from functools import cache
from typing import NamedTuple

from amdaie_passes.target import Target, Tile, TileKind, switch
from amdaie_passes.target.switch import Bundle, Port, Terminal

_SIDES = (Bundle.NORTH, Bundle.SOUTH, Bundle.EAST, Bundle.WEST)

# What a switch can join depends on the channel only in ways that channel assignment sees to, and in
# that some trace ports reach channel 0 alone. Any other channel stands for them all.
_TYPICAL_CHANNEL = 1


class Link(NamedTuple):
    """This is one direction between two neighbouring switches."""

    tail: Terminal
    head: Terminal
    """These are an output of one switch and the input that it feeds, in a typical channel."""
    channels: tuple[int, ...]


class Links:
    """Links go by their index in `all`."""

    def __init__(self, target: Target, taken_inputs: Set[Terminal], taken_outputs: Set[Terminal]):
        self.all: list[Link] = []
        self._leaving: dict[Tile, list[int]] = {tile: [] for tile in target.all_tiles()}
        for tile in target.all_tiles():
            for side in _SIDES:
                tail = Terminal(tile, Port(side, _TYPICAL_CHANNEL))
                head = Terminal(*(switch.across(*tail) or tail))
                channels = tuple(
                    channel
                    for channel in (_channels(tile.kind, side) if head.tile in target else ())
                    if in_channel(tail, channel) not in taken_outputs
                    and in_channel(head, channel) not in taken_inputs
                )
                if channels:
                    self._leaving[tile].append(len(self.all))
                    self.all.append(Link(tail, head, channels))
        # Turning back would tie two channels together, and a path round four switches does as well.
        self.successors = [
            [n for n in self.leaving(link.head) if self.all[n].head.tile != link.tail.tile]
            for link in self.all
        ]

    def leaving(self, source: Terminal) -> list[int]:
        tile, port = source
        return [n for n in self._leaving[tile] if joins(tile.kind, port, self.all[n].tail.port)]


joins = cache(switch.can_connect)


@cache
def _channels(kind: TileKind, side: Bundle) -> list[int]:
    return [port.channel for port in switch.MASTERS[kind] if port.bundle is side]


def in_channel(end: Terminal, channel: int) -> Terminal:
    return Terminal(end.tile, Port(end.port.bundle, channel))
