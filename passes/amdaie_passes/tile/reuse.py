"""What a core's third and later inputs take, on the connection of one of its first two.

docs/connection-reuse.md describes the three strategies. Every function here takes the wiring of
many candidate plans at once.
"""

from collections.abc import Iterator
from functools import cache, reduce
from typing import NamedTuple, TypeVar

import numpy as np

from amdaie_passes.allocate.bd_pools import Demand, Interleaved, fifo_demands
from amdaie_passes.control.unroll import MAX_TASKS
from amdaie_passes.integers import ceil_div, round_up
from amdaie_passes.target import DmaLimits, Target, TileKind
from amdaie_passes.target.description import BUFFER_ALIGNMENT
from amdaie_passes.target.switch import MASTER_SELECTS, SOUTHWARD_LANES
from amdaie_passes.tile.buffers import Stream
from amdaie_passes.tile.plan import PerPlan, per_distinct
from amdaie_passes.tile.wiring import Wiring

_Numbers = TypeVar("_Numbers", bound=tuple[PerPlan, ...])

_REPROGRAMMING_INSTRUCTIONS = 16
"""At most this many instructions hand one core's channel over and back."""


def either(on_second: PerPlan, first: _Numbers, second: _Numbers) -> _Numbers:
    """Take each candidate's numbers from the carrier that it uses."""
    return type(first)(*(np.where(on_second, b, a) for a, b in zip(first, second, strict=True)))


def prefers_second(wiring: Wiring, *keys: tuple[PerPlan, PerPlan]) -> PerPlan:
    """Compare the carriers key by key. One that repeats its objects can carry nothing else."""
    first, second = wiring.carriers
    is_less: PerPlan = np.False_
    for a, b in reversed([(first.repeat_count, second.repeat_count), *keys]):
        is_less = (b < a) | ((b == a) & is_less)
    return is_less


def combined_bytes(wiring: Wiring, carrier: Stream, extra: Stream) -> PerPlan:
    """Count what `combine` sends over one broadcast: every core's tile, in whole objects."""
    tile = round_up(extra.tile.bytes, carrier.tile.bytes)
    return round_up(wiring.tiles_on(carrier, extra) * tile, carrier.part_bytes)


def packet_count(wiring: Wiring, carrier: Stream, extra: Stream) -> PerPlan:
    """Count the packets of one broadcast. Small tiles that the host packs share one."""
    room = carrier.tile.bytes // round_up(extra.tile.bytes, BUFFER_ALIGNMENT)
    together: PerPlan = np.where(extra.is_repeated, np.maximum(1, room), 1)
    return ceil_div(wiring.tiles_on(carrier, extra), together)


class Ring(NamedTuple):
    """An input's fifo in one memory tile, with the packets that come between its objects."""

    depth: PerPlan
    parts: PerPlan
    period: PerPlan = 1
    fetches: PerPlan = 0
    packets: PerPlan = 0
    """For every `period` objects, each part has this many transfers in, and packets out."""

    def demands(self) -> list[Demand]:
        interleaved = [
            Interleaved(self.period, self.packets if fetch == 0 else 0, part)
            for part in range(self.parts)
            for fetch in range(self.fetches)
        ]
        return fifo_demands(self.depth, outputs=self.parts, interleaved=interleaved)


def packet_ring(wiring: Wiring, carrier: Stream) -> Ring:
    extras, parts = wiring.extra_inputs, wiring.parts_per_channel(carrier)
    packets = sum(extra.per_wave * packet_count(wiring, carrier, extra) for extra in extras)
    fetches = sum(extra.per_wave for extra in extras)
    return Ring(carrier.depth, parts, carrier.per_wave, fetches, packets)


def packets_take_second(wiring: Wiring, limits: DmaLimits) -> PerPlan:
    """As the pass does, prefer the carrier that reaches fewer columns, then the shorter ring."""
    reach, other_reach = (wiring.grid.columns_reached(each.split) for each in wiring.carriers)
    longest, other_longest = (
        per_distinct(_longest, limits.bds, *packet_ring(wiring, each)) for each in wiring.carriers
    )
    return prefers_second(wiring, (reach, other_reach), (longest, other_longest))


@cache
def _longest(*ring: int) -> int:
    return max(bds for _, bds in Ring(*ring).demands())


class PacketNeeds(NamedTuple):
    can_route: PerPlan
    memory_tile_bytes: PerPlan


def packet_needs(wiring: Wiring) -> Iterator[PacketNeeds]:
    """Go through the carriers."""
    extras = wiring.extra_inputs
    for carrier in wiring.carriers:
        # In one column a packet can only stay, go on, or do both. Along a row, paths branch more.
        counts = [packet_count(wiring, carrier, extra) for extra in extras]
        parted, most = sum(count > 1 for count in counts), reduce(np.maximum, counts)
        stays = wiring.grid.columns_reached(carrier.split) == 1
        # A packet runs on past its tile, to the end of an object.
        size = sum(
            wiring.tiles_on(carrier, extra) * round_up(extra.tile.bytes, BUFFER_ALIGNMENT)
            + carrier.tile.bytes
            for extra in extras
        )
        can_route = stays | ((parted <= 1) & (most <= MASTER_SELECTS))
        yield PacketNeeds(can_route, wiring.parts_per_channel(carrier) * size)


def can_reprogram(wiring: Wiring, target: Target) -> PerPlan:
    """The second carrier hands its channels over, once one task has brought all its objects."""
    grid, carrier = wiring.grid, wiring.carriers[-1]
    objects = carrier.per_wave * carrier.part_bytes // carrier.tile.bytes
    handovers = wiring.waves * grid.size(grid.axes) * (1 + len(wiring.extra_inputs))
    return (
        (grid.rows < SOUTHWARD_LANES)
        & (carrier.repeat_count == 1)
        & (objects % carrier.tile.depth == 0)
        & (objects // carrier.tile.depth <= target.tiles[TileKind.CORE].dma.max_repeats)
        & (handovers * _REPROGRAMMING_INSTRUCTIONS <= MAX_TASKS)
    )
