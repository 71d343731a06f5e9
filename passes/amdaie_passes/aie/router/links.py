"""The array as the router sees it: links between switches, each with some free lanes."""

from collections.abc import Set
from functools import cache
from typing import NamedTuple

from amdaie_passes.target import Target, Tile, TileKind, switch
from amdaie_passes.target.switch import Bundle, Port, Terminal

_SIDES = (Bundle.NORTH, Bundle.SOUTH, Bundle.EAST, Bundle.WEST)

# What a switch can join depends on the lane only in ways that lane assignment sees to, and in
# that some trace ports reach lane 0 alone. Any other lane stands for them all.
_TYPICAL_LANE = 1


class Link(NamedTuple):
    """One direction between two neighbouring switches."""

    tail: Terminal
    head: Terminal
    """An output of one switch and the input that it feeds, in a typical lane."""
    lanes: tuple[int, ...]


class Links:
    """Links go by their index in `all`."""

    def __init__(self, target: Target, taken_inputs: Set[Terminal], taken_outputs: Set[Terminal]):
        self.all: list[Link] = []
        self._leaving: dict[Tile, list[int]] = {tile: [] for tile in target.all_tiles()}
        for tile in target.all_tiles():
            for side in _SIDES:
                tail = Terminal(tile, Port(side, _TYPICAL_LANE))
                head = Terminal(*(switch.across(*tail) or tail))
                lanes = tuple(
                    lane
                    for lane in (_lanes(tile.kind, side) if head.tile in target else ())
                    if in_lane(tail, lane) not in taken_outputs
                    and in_lane(head, lane) not in taken_inputs
                )
                if lanes:
                    self._leaving[tile].append(len(self.all))
                    self.all.append(Link(tail, head, lanes))
        # Turning back would tie two lanes together, and a detour round four switches does as well.
        self.successors = [
            [n for n in self.leaving(link.head) if self.all[n].head.tile != link.tail.tile]
            for link in self.all
        ]

    def leaving(self, source: Terminal) -> list[int]:
        tile, port = source
        return [n for n in self._leaving[tile] if joins(tile.kind, port, self.all[n].tail.port)]


joins = cache(switch.can_connect)


@cache
def _lanes(kind: TileKind, side: Bundle) -> list[int]:
    return [port.channel for port in switch.MASTERS[kind] if port.bundle is side]


def in_lane(end: Terminal, lane: int) -> Terminal:
    return Terminal(end.tile, Port(end.port.bundle, lane))
