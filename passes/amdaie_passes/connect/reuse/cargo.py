"""Work out, from the access patterns alone, how an operand can travel over another's connection.

A memory tile's ring of BDs cannot tell one object from the next, so it treats the extra operand's
bytes just as it treats its own. The transfer from the host makes up for that: it sends the bytes in
the order that the ring's permutation turns into the order that the cores want.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from amdaie_passes.connect.reuse.delivery import (
    Delivery,
    NotApplicable,
    by_carrier,
    bytes_of,
    check_filled_in_order,
    distinct_tiles,
)
from amdaie_passes.dialects.amdaie import DmaCopyOp, fifo_type
from amdaie_passes.dialects.elements import element_bytes, total_bytes
from amdaie_passes.integers import ceil_div
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.patterns.strided import Pattern, inverse, run_length, stacked
from amdaie_passes.patterns.units import in_units
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.timing import Timing

_SHORTEST_RUN_BYTES = 16
_MOST_DIMENSIONS = 4
"""Past these limits the shim is so slow that the host does better to pack the operand."""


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
        return ceil_div(self.tiles[0].length, self.object_bytes)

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
        return max(ceil_div(len(c.tiles) * c.tile_bytes, c.order.length) for c in self.consignments)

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


def load(deliveries: Sequence[Delivery], channel: int) -> list[Cargo]:
    """Put each delivery on the connection that is its core's input number `channel`."""
    parts: dict[SSAValue, dict[int, Consignment]] = defaultdict(dict)
    for carrier, passengers in by_carrier(deliveries, channel).items():
        read, tiles = _reading_order(carrier), distinct_tiles(passengers)
        order = Pattern(0, read.dimensions)
        parts[carrier.source][read.offset] = Consignment(carrier, order, tiles, passengers)
    return [_cargo(fifo, consignments) for fifo, consignments in parts.items()]


def _cargo(fifo: SSAValue, parts: Mapping[int, Consignment]) -> Cargo:
    check_filled_in_order(fifo)
    size, position = total_bytes(fifo_type(fifo).memref), 0
    for start in sorted(parts):
        position += parts[start].order.length if start == position else size + 1
    if position != size:
        raise NotApplicable("the cores do not read each byte of the connection's buffer once")
    return Cargo(fifo, [parts[start] for start in sorted(parts)])


def _reading_order(carrier: DmaCopyOp) -> Pattern[int]:
    """The bytes of the memory tile's buffer, in the order in which they lie in a core."""
    read = bytes_of(carrier.source, carrier.source_slice)
    written = bytes_of(carrier.target, carrier.target_slice)
    landing, objects = inverse(written), read.length // written.length
    order = landing and read.reordered(landing.repeated(objects, written.length))
    if order is None or order.length != read.length or not inverse(Pattern(0, order.dimensions)):
        raise NotApplicable("the connection does not permute whole objects")
    return order


def _is_aligned(pattern: Pattern[Polynomial]) -> bool:
    """Strides that are known only at run time are aligned by staging."""
    run = run_length(pattern)
    known = [pattern.offset.constant, *(stride.constant for _, stride in pattern.dimensions[:-1])]
    return run >= _SHORTEST_RUN_BYTES and not any(n % WORD_BYTES for n in (run, *known) if n)
