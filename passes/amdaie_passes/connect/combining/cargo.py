"""Work out, from the access patterns alone, how an operand can travel over another's connection.

A memory tile's ring of BDs cannot tell one object from the next, so it treats the extra operand's
bytes just as it treats its own. The transfer from the host makes up for that: it sends the bytes in
the order that the ring's permutation turns into the order that the cores want.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from amdaie_passes.building import element_bytes, total_bytes
from amdaie_passes.dialects.amdaie import CoreOp, DmaCopyOp, Level, fifo_type
from amdaie_passes.editing import users
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.patterns.slices import Slice
from amdaie_passes.patterns.strided import Pattern, contiguous, inverse, run_length, stacked
from amdaie_passes.patterns.units import in_bytes, in_units
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.timing import Timing

_SHORTEST_RUN_BYTES = 16
_MOST_DIMENSIONS = 4
"""Past these limits the shim is so slow that the host does better to pack the operand."""


class NotApplicable(Exception):
    """Why the operand cannot take this way."""


@dataclass(frozen=True)
class Delivery:
    """One core's tile of an extra operand, as it travels before the pass."""

    core: CoreOp
    fetch: DmaCopyOp
    forward: DmaCopyOp
    tile: Pattern[Polynomial]
    """The host's bytes, in the order in which they lie in the core's memory."""


@dataclass(frozen=True)
class Consignment:
    """What one of the carrier's connections brings to the cores that it reaches."""

    carrier: DmaCopyOp
    order: Pattern[int]
    """How the memory tile reads this connection's part of an object, in bytes."""
    tiles: Sequence[Pattern[Polynomial]]
    """Each different tile once."""
    deliveries: Sequence[Delivery]

    @property
    def object_bytes(self) -> int:
        """Of the carrier's objects in a core."""
        return total_bytes(fifo_type(self.carrier.target).memref)

    @property
    def objects_per_tile(self) -> int:
        return -(-self.tiles[0].length // self.object_bytes)

    @property
    def tile_bytes(self) -> int:
        return self.objects_per_tile * self.object_bytes


@dataclass(frozen=True)
class Cargo:
    """All that goes through one fifo of the carrier in a memory tile."""

    fifo: SSAValue
    consignments: Sequence[Consignment]
    """In the order of their parts in each of the fifo's objects."""

    @property
    def objects(self) -> int:
        return max(-(-len(c.tiles) * c.tile_bytes // c.order.length) for c in self.consignments)

    def direct(self, consignment: Consignment) -> Pattern[Polynomial] | None:
        """The host's elements in the order to send them, unless they need padding or packing."""
        part, tiles = consignment.order.length, stacked(consignment.tiles)
        arrival = inverse(consignment.order)
        if tiles is None or arrival is None or tiles.length != self.objects * part:
            return None
        if consignment.tile_bytes != consignment.tiles[0].length:
            return None
        sent = tiles.reordered(arrival.repeated(self.objects, part))
        if sent is None or len(sent.dimensions) > _MOST_DIMENSIONS or not _is_aligned(sent):
            return None
        return in_units(
            sent, element_bytes(fifo_type(consignment.deliveries[0].fetch.source).memref)
        )

    def cycles(self, timing: Timing) -> tuple[float, float]:
        """How long it occupies DDR, and its shim channel."""
        ddr = stream = 0.0
        for consignment in self.consignments:
            sent, direct = self.objects * consignment.order.length, self.direct(consignment)
            unit = sent // direct.length if direct else 0
            ddr += sent * timing.ddr_cycles_per_byte(run_length(direct) * unit if direct else sent)
            stream += sent / timing.stream_bytes_per_cycle
        return ddr, stream


def delivery(core: CoreOp, copy: SSAValue) -> Delivery:
    forward = copy.owner
    if not isinstance(forward, DmaCopyOp) or fifo_type(forward.source).level is not Level.L2:
        raise NotApplicable("the input does not come from a memory tile")
    match _fetches(forward.source):
        case [fetch]:
            pass
        case _:
            raise NotApplicable("its memory tile's buffer is not filled by just one transfer")
    if len(users(copy, CoreOp)) > 1:
        raise NotApplicable("it is broadcast already")
    unit = element_bytes(fifo_type(fetch.source).memref)
    tile = fetch.source_slice.pattern(fifo_type(fetch.source).memref.element_count())
    tile = tile and in_bytes(tile, unit)
    for order in (
        inverse(_bytes(fetch.target, fetch.target_slice)),
        _bytes(forward.source, forward.source_slice),
        inverse(_bytes(forward.target, forward.target_slice)),
    ):
        tile = tile.reordered(order) if tile and order else None
    if tile is None or tile.length != total_bytes(fifo_type(forward.target).memref):
        raise NotApplicable("its access patterns do not add up to one strided tile")
    return Delivery(core, fetch, forward, tile)


def load(deliveries: Sequence[Delivery], channel: int) -> list[Cargo]:
    """Put each delivery on the connection that is its core's input number `channel`."""
    by_carrier: dict[SSAValue, list[Delivery]] = defaultdict(list)
    for each in deliveries:
        by_carrier[each.core.inputs[channel]].append(each)
    if len({each.fetch.source for each in deliveries}) > 1:
        raise NotApplicable("the cores take it from different operands")

    parts: dict[SSAValue, dict[int, Consignment]] = defaultdict(dict)
    for copy, passengers in by_carrier.items():
        carrier = copy.owner
        if not isinstance(carrier, DmaCopyOp) or len(users(copy, CoreOp)) != len(passengers):
            raise NotApplicable("the connection also reaches a core that has no such input")
        read = _reading_order(carrier)
        tiles = list(dict.fromkeys(each.tile for each in passengers))
        if stacked(tiles) is None:
            raise NotApplicable("the tiles of the connection's cores are not evenly spaced")
        order = Pattern(0, read.dimensions)
        parts[carrier.source][read.offset] = Consignment(carrier, order, tiles, passengers)
    return [_cargo(fifo, consignments) for fifo, consignments in parts.items()]


def _cargo(fifo: SSAValue, parts: Mapping[int, Consignment]) -> Cargo:
    size = total_bytes(fifo_type(fifo).memref)
    whole, fetches = contiguous(size).coalesced(), _fetches(fifo)
    if not fetches or any(_bytes(fifo, fetch.target_slice) != whole for fetch in fetches):
        raise NotApplicable("the host does not fill the connection's buffer from start to end")
    position = 0
    for start in sorted(parts):
        position += parts[start].order.length if start == position else size + 1
    if position != size:
        raise NotApplicable("the cores do not read each byte of the connection's buffer once")
    return Cargo(fifo, [parts[start] for start in sorted(parts)])


def _reading_order(carrier: DmaCopyOp) -> Pattern[int]:
    """The bytes of the memory tile's buffer, in the order in which they lie in a core."""
    read = _bytes(carrier.source, carrier.source_slice)
    written = _bytes(carrier.target, carrier.target_slice)
    landing, objects = inverse(written), read.length // written.length
    order = landing and read.reordered(landing.repeated(objects, written.length))
    if order is None or order.length != read.length or not inverse(Pattern(0, order.dimensions)):
        raise NotApplicable("the connection does not permute whole objects")
    return order


def _fetches(fifo: SSAValue) -> list[DmaCopyOp]:
    copies = [copy for copy in users(fifo, DmaCopyOp) if copy.target is fifo]
    if any(fifo_type(copy.source).level is not Level.L3 for copy in copies):
        raise NotApplicable("its memory tile's buffer is not filled by the host")
    return copies


def _bytes(fifo: SSAValue, part: Slice) -> Pattern[int]:
    objects = fifo_type(fifo).memref
    if (pattern := part.static_pattern(objects.element_count())) is None:
        raise NotApplicable("an access pattern on a tile is not constant")
    return in_bytes(pattern, element_bytes(objects))


def _is_aligned(pattern: Pattern[Polynomial]) -> bool:
    """Strides that are known only at run time are aligned by staging."""
    run = run_length(pattern)
    known = [pattern.offset.constant, *(stride.constant for _, stride in pattern.dimensions[:-1])]
    return run >= _SHORTEST_RUN_BYTES and not any(n % WORD_BYTES for n in (run, *known) if n)
