"""Whether a wiring fits the array: memory, BDs and channels, counted from what it declares.

Every function here takes the wiring of many candidate plans at once.
"""

from collections.abc import Sequence
from functools import cache, partial, reduce

import numpy as np

from amdaie_passes.allocate.bd_pools import all_fit, fifo_demands
from amdaie_passes.integers import round_up
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.target import DmaLimits, Target, TileKind
from amdaie_passes.target.description import BUFFER_ALIGNMENT
from amdaie_passes.tile import reuse
from amdaie_passes.tile.buffers import Buffer, Stream
from amdaie_passes.tile.plan import PerPlan, per_distinct
from amdaie_passes.tile.wiring import Wiring

_PARAMETER_BYTES = 64


def core_bytes(wiring: Wiring, beside: Sequence[Wiring] = ()) -> PerPlan:
    """Count the fullest core's buffers. `beside` are other kernels on the same connections."""
    rings = _aligned([stream.tile for stream in wiring.connected])
    return _PARAMETER_BYTES + rings + sum(map(unshared_bytes, [wiring, *beside]))


def unshared_bytes(wiring: Wiring) -> PerPlan:
    """Count what a core holds besides the objects of its connections."""
    return _aligned([*wiring.private, *(stream.tile for stream in wiring.extra_inputs)])


def _aligned(buffers: Sequence[Buffer]) -> PerPlan:
    return sum(each.depth * round_up(each.bytes, BUFFER_ALIGNMENT) for each in buffers)


def fits_cores(wiring: Wiring, target: Target, beside: Sequence[Wiring] = ()) -> PerPlan:
    stack = reduce(np.maximum, (each.stack_bytes for each in (wiring, *beside)))
    return stack + core_bytes(wiring, beside) <= target.tiles[TileKind.CORE].memory_bytes


def memory_tile_bytes(wiring: Wiring) -> PerPlan:
    """Count the objects in a memory tile that serves every stream."""
    return sum(each.depth * _parts(wiring, each) * each.part_bytes for each in wiring.connected)


def _parts(wiring: Wiring, stream: Stream) -> PerPlan:
    """However a join is split, all the parts of a column may end up in its memory tile."""
    return wiring.grid.rows if stream is wiring.output else wiring.parts_per_channel(stream)


def fits_memory_tiles(wiring: Wiring, target: Target, strategy: ReuseStrategy) -> PerPlan:
    tile, size = target.tiles[TileKind.MEMORY], memory_tile_bytes(wiring)
    rings = [reuse.Ring(stream.depth, _parts(wiring, stream)) for stream in wiring.connected]
    fits: PerPlan = True
    if wiring.extra_inputs and strategy is ReuseStrategy.REPROGRAM:
        fits = reuse.can_reprogram(wiring, target)
    if wiring.extra_inputs and strategy is ReuseStrategy.PACKET:
        on_second = reuse.packets_take_second(wiring, tile.dma)
        first, second = (reuse.packet_ring(wiring, carrier) for carrier in wiring.carriers)
        # The carrier goes first, since only the first ring is checked with its packets.
        rings[:2] = reuse.either(on_second, first, second), reuse.either(on_second, *rings[1::-1])
        can_route, more = reuse.either(on_second, *reuse.packet_needs(wiring))
        fits, size = can_route, size + more
    numbers = [*rings[0], *(number for ring in rings[1:] for number in ring[:2])]
    has_bds = per_distinct(partial(_has_bds, tile.dma), tile.dma.bds, *numbers)
    return fits & (size <= tile.memory_bytes) & (has_bds == 1)


@cache
def _has_bds(limits: DmaLimits, *numbers: int) -> bool:
    """The numbers are a whole `Ring`, and then each other stream's depth and parts."""
    *inputs, depth, parts = numbers
    first, other = inputs[: len(reuse.Ring._fields)], inputs[len(reuse.Ring._fields) :]
    demands = [each for ring in (first, other) if ring for each in reuse.Ring(*ring).demands()]
    return all_fit([*demands, *fifo_demands(depth, inputs=parts)], limits)
