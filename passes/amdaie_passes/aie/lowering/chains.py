"""Build the ring of BDs that one end of a connection runs for ever."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from amdaie_passes.allocate.bd_order import bd_order
from amdaie_passes.allocate.legalize_dma import descriptors
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects import aie
from amdaie_passes.dialects.amdaie import ConnectionOp, NpuCircularDmaCopyOp, fifo_type, tile_of
from amdaie_passes.dialects.amdaie.queries import describe_fifo, ring_on, tiles_of, walk_of
from amdaie_passes.editing import users
from amdaie_passes.patterns.slices import Slice
from amdaie_passes.patterns.strided import Pattern, contiguous, extent
from amdaie_passes.target import Direction, Tile

PacketIds = Mapping[frozenset[Tile], int]
"""This maps the tiles that a sender's packet goes to to its id. A circuit has none."""


@dataclass(frozen=True)
class End:
    connection: ConnectionOp
    direction: Direction

    @property
    def fifo(self) -> SSAValue:
        connection = self.connection
        return connection.target if self.direction is Direction.S2MM else connection.source

    @property
    def walk(self) -> Pattern[int]:
        match users(self.connection.result, NpuCircularDmaCopyOp):
            case []:
                part = Slice()
            case [op]:
                part = op.target_slice if self.direction is Direction.S2MM else op.source_slice
            case _:
                raise OpError(self.connection, "has more than one npu.circular_dma_cpy_nd")
        walk = walk_of(self.fifo, part, self.connection).coalesced()
        if self.direction is Direction.S2MM and walk.dimensions and walk.dimensions[0].stride == 0:
            # What arrives again is the next object, not the same one written twice.
            return Pattern(walk.offset, walk.dimensions[1:])
        return walk

    def others(self, direction: Direction) -> list["End"]:
        """Return all the ends that fill this fifo, or all that drain it, by address."""
        ends = (End(each, direction) for each in users(self.fifo, ConnectionOp))
        return sorted((end for end in ends if end.fifo is self.fifo), key=lambda e: e.walk.offset)


def chain(
    end: End, tile: Tile, lowered: Mapping[SSAValue, SSAValue], packet_ids: PacketIds
) -> Iterator[list[Operation]]:
    """Yield, buffer by buffer, a BD or a few for each part that this end moves."""
    ring, parts = ring_on(end.fifo, tile, end.connection), _parts(end)
    repeat_count = fifo_type(end.fifo).repeat_count.data
    lock_sets = len(ring.buffers) if repeat_count > 1 else 1
    if (pairs := len(ring.free) // lock_sets) <= max(parts):
        name = describe_fifo(end.fifo)
        raise OpError(end.connection, f"{name} needs a pair of locks for each of its channels")
    is_input = end.direction is Direction.S2MM
    amount = repeat_count if is_input else 1

    def guarded(
        fifo: SSAValue, buffer: int, lock: int, walks: Sequence[tuple[Pattern[int], int | None]]
    ) -> list[list[Operation]]:
        buffers, free, full = ring_on(fifo, tile, end.connection)
        bds: list[list[Operation]] = []
        for walk, packet_id in walks:
            starts, each = descriptors(fifo, walk, end.connection)
            is_linear = each.coalesced() == contiguous(each.length).coalesced()
            dimensions = () if is_linear else each.dimensions
            memory = lowered[buffers[buffer]]
            bds += [
                [aie.DmaBdOp(memory, start, each.length, dimensions, packet_id=packet_id)]
                for start in starts.addresses()
            ]
        waits, signals = (free, full) if is_input else (full, free)
        bds[0].insert(0, aie.UseLockOp(lowered[waits[lock]], aie.LockAction.ACQUIRE, amount))
        bds[-1].append(aie.UseLockOp(lowered[signals[lock]], aie.LockAction.RELEASE, amount))
        return bds

    own_id = packet_ids.get(receivers(tiles_of(end.connection.target)))
    for entry in bd_order(end.connection, is_input=is_input):
        if isinstance(entry, int):
            for number, walk in parts.items():
                lock = entry % lock_sets * pairs + number
                yield from guarded(end.fifo, entry, lock, [(walk, own_id)])
        elif fifo_type(entry.secondary_fifo).depth.data != 1:
            raise OpError(entry, "a secondary fifo has one buffer")
        elif is_input:
            yield from guarded(
                entry.secondary_fifo, 0, 0, [(contiguous(entry.arriving.value.data), None)]
            )
        else:
            packets = [(op.pattern, packet_ids[receivers(op.tiles)]) for op in entry.packets]
            yield from guarded(entry.secondary_fifo, 0, 0, packets)


def receivers(tiles: Iterable[SSAValue]) -> frozenset[Tile]:
    return frozenset(map(tile_of, tiles))


def _parts(end: End) -> dict[int, Pattern[int]]:
    """Return what `end` walks, by the number of the lock pair that guards it."""
    alongside, opposite = end.others(end.direction), end.others(Direction(1 - end.direction))
    many, one = sorted((alongside, opposite), key=len, reverse=True)
    if len(many) == 1:
        return {0: end.walk}

    whole = contiguous(fifo_type(end.fifo).memref.element_count())
    spans = [extent(each.walk) for each in many]
    edges = [0, *(span.stop for span in spans)]
    is_tiled = [span.start for span in spans] == edges[:-1] and edges[-1] == whole.length
    if len(one) != 1 or one[0].walk != whole or not is_tiled:
        raise OpError(
            end.connection,
            f"several channels can split or join {describe_fifo(end.fifo)} only if each takes its"
            " own run of it, and one channel moves all of it in order",
        )
    if end in many:
        return {many.index(end): end.walk}
    return {number: contiguous(len(span), span.start) for number, span in enumerate(spans)}
