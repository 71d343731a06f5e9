"""Packet ids for flows that may take any, chosen so that every switch can sort them.

An input has four rules, each a mask and a value. How many it takes to tell its flows apart depends
on their ids, and on where their paths branch.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import islice

from xdsl.dialects.builtin import IntegerAttr, i8

from amdaie_passes.aie.resources import channel_of
from amdaie_passes.aie.router.channels import Hop
from amdaie_passes.aie.router.packets import cover
from amdaie_passes.dialects import aie
from amdaie_passes.target import Direction, Tile, switch
from amdaie_passes.target.switch import Port, Terminal

ANY_ID = "amdaie.any_id"
"""This marks a packet flow whose id only ties it to the BDs that send it."""

_MOST_TRIES = 5000

_Sorting = Mapping[int, frozenset[Port]]
"""This maps the old id of each flow at one input to its outputs."""


def assign_ids(device: aie.DeviceOp, hops: Mapping[Tile, Sequence[Hop]], taken: Set[int]) -> None:
    """Without a choice that fits, the ids stay, and setting the switches says what is wrong."""
    flows: dict[Terminal, dict[aie.PacketFlowOp, int]] = defaultdict(dict)
    inputs: dict[Terminal, dict[Terminal, dict[int, frozenset[Port]]]] = defaultdict(dict)
    for tile, crossing in hops.items():
        for stream, slave, master in crossing:
            if isinstance(flow := stream.flow, aie.PacketFlowOp) and ANY_ID in flow.attributes:
                old = flows[stream.source][flow] = flow.packet_id.value.data
                sorting = inputs[stream.source].setdefault(Terminal(tile, slave), {})
                sorting[old] = sorting.get(old, frozenset()) | {master}
    for source, olds in flows.items():
        wanted = sorted(set(olds.values()))
        tries = islice(_tries({}, wanted, list(inputs[source].values()), taken), _MOST_TRIES)
        if new := next(filter(None, tries), None):
            for flow, old in olds.items():
                flow.packet_id = IntegerAttr(new[old], i8)
            _renumber_bds(device, source, new)


def _tries(
    chosen: dict[int, int], left: Sequence[int], inputs: Sequence[_Sorting], taken: Set[int]
) -> Iterator[dict[int, int] | None]:
    """Depth first: each complete choice that fits, and None for each dead end."""
    if any(_rules(sorting, chosen, taken) > switch.SLOTS for sorting in inputs):
        yield None
    elif not left:
        yield chosen
    else:
        for new in sorted(set(range(switch.PACKET_IDS)) - taken - set(chosen.values())):
            yield from _tries(chosen | {left[0]: new}, left[1:], inputs, taken)


def _rules(sorting: _Sorting, chosen: Mapping[int, int], taken: Set[int]) -> int:
    groups: dict[frozenset[Port], set[int]] = defaultdict(set)
    for old in sorting.keys() & chosen.keys():
        groups[sorting[old]].add(chosen[old])
    in_use = set(taken).union(*groups.values())
    return sum(len(list(cover(group, in_use))) for group in groups.values())


def _renumber_bds(device: aie.DeviceOp, source: Terminal, new: Mapping[int, int]) -> None:
    for start in (start for dma in device.ops_of(aie.DmaProgramOp) for start in dma.starts):
        if channel_of(start) == (source.tile, Direction.MM2S, source.port.channel):
            for bd in aie.bd_chain(start.dest):
                if bd.packet is not None and bd.packet.packet_id in new:
                    bd.packet = aie.PacketInfoAttr.of(new[bd.packet.packet_id])
