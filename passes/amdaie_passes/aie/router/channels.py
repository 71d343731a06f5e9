"""Give each net a stream channel on each of its links, which fixes the ports to join."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from amdaie_passes.aie.router.links import Link, Links, in_channel, joins
from amdaie_passes.aie.router.nets import Stream
from amdaie_passes.aie.router.paths import Tree
from amdaie_passes.diagnostics import OpError
from amdaie_passes.target import Tile
from amdaie_passes.target.switch import Port


class Hop(NamedTuple):
    """A stream crosses one switch from `input` to `output`."""

    stream: Stream
    input: Port
    output: Port


def hops_by_tile(links: Links, trees: Sequence[Tree]) -> dict[Tile, list[Hop]]:
    channels = _assign_channels(links, trees)
    hops: dict[Tile, list[Hop]] = defaultdict(list)
    for net, tree in enumerate(trees):
        for stream, path in tree.items():
            entry = stream.source
            for link in path:
                tail, head = (in_channel(end, channels[net, link]) for end in links.all[link][:2])
                hops[entry.tile].append(Hop(stream, entry.port, tail.port))
                entry = head
            hops[entry.tile].append(Hop(stream, entry.port, stream.dest.port))
    return hops


def _assign_channels(links: Links, trees: Sequence[Tree]) -> dict[tuple[int, int], int]:
    """Choose a channel for each net and link. Nets that cannot change channels go first."""
    steps = [(net, s, path) for net, tree in enumerate(trees) for s, path in tree.items()]
    tied = [
        (net, stream, pair)
        for net, stream, path in steps
        for pair in pairwise(path)
        if not _changes_channels(links.all[pair[0]], links.all[pair[1]])
    ]
    single = [(net, stream, (link,)) for net, stream, path in steps for link in path]
    free = [set(link.channels) for link in links.all]
    channels: dict[tuple[int, int], int] = {}
    for net, stream, group in (*tied, *single):
        if (net, group[0]) not in channels:
            choices = set.intersection(*(free[link] for link in group))
            if not choices:
                tile = links.all[group[0]].head.tile
                raise OpError(stream.flow, f"no channel is free on both sides of tile {tile}")
            for link in group:
                channels[net, link] = min(choices)
                free[link].remove(min(choices))
    return channels


def _changes_channels(arrival: Link, departure: Link) -> bool:
    tile, port = arrival.head
    return joins(tile.kind, port, in_channel(departure.tail, port.channel + 1).port)
