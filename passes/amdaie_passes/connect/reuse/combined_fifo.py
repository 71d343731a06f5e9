"""Work out, from the access patterns alone, how an operand can travel over another's connection.

A memory tile's ring of BDs cannot tell one object from the next, so it treats the extra operand's
bytes just as it treats its own. The transfer from the host makes up for that: it sends the bytes in
the order that the ring's permutation turns into the order that the cores want.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from xdsl.ir import SSAValue

from amdaie_passes.connect.reuse.operand_tiles import (
    NotApplicable,
    Operand,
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
class CombinedSlice:
    """One of the carrier's connections brings `operand` to the cores that it reaches."""

    carrier: DmaCopyOp
    order: Pattern[int]
    """The memory tile reads the bytes of this connection's slice of an object in this order."""
    operand: Operand

    @cached_property
    def tiles(self) -> Sequence[Pattern[Polynomial]]:
        return distinct_tiles(self.operand)

    @property
    def object_bytes(self) -> int:
        """The carrier's objects have this size in a core."""
        return total_bytes(fifo_type(self.carrier.target).memref)

    @property
    def objects_per_tile(self) -> int:
        return ceil_div(self.tiles[0].length, self.object_bytes)

    @property
    def tile_bytes(self) -> int:
        return self.objects_per_tile * self.object_bytes


@dataclass(frozen=True)
class CombinedFifo:
    """These slices of an operand go through one L2 fifo of the carrier, in order of address."""

    fifo: SSAValue
    slices: Sequence[CombinedSlice]

    @property
    def objects(self) -> int:
        return max(ceil_div(len(s.tiles) * s.tile_bytes, s.order.length) for s in self.slices)

    def direct(self, part: CombinedSlice) -> Pattern[Polynomial] | None:
        """Return the host's elements in the order to send them, unless they need packing."""
        length, tiles, arrival = part.order.length, stacked(part.tiles), inverse(part.order)
        if tiles is None or arrival is None or tiles.length != self.objects * length:
            return None
        if part.tile_bytes != part.tiles[0].length:
            return None
        sent = tiles.reordered(arrival.repeated(self.objects, length))
        if sent is None or len(sent.dimensions) > _MOST_DIMENSIONS or not _is_aligned(sent):
            return None
        return in_units(sent, element_bytes(fifo_type(part.operand[0].fetch.source).memref))

    def cycles(self, timing: Timing) -> tuple[float, float]:
        """Model how long it occupies DDR, and its shim channel."""
        ddr = stream = 0.0
        for part in self.slices:
            sent, direct = self.objects * part.order.length, self.direct(part)
            unit = sent // direct.length if direct else 0
            ddr += sent * timing.ddr_cycles_per_byte(run_length(direct) * unit if direct else sent)
            stream += sent / timing.stream_bytes_per_cycle
        return ddr, stream


def combined_fifos(operand: Operand, channel: int) -> list[CombinedFifo]:
    """Put each tile on the connection that is its core's input number `channel`."""
    slices: dict[SSAValue, dict[int, CombinedSlice]] = defaultdict(dict)
    for carrier, tiles in by_carrier(operand, channel).items():
        read = _reading_order(carrier)
        order = Pattern(0, read.dimensions)
        slices[carrier.source][read.offset] = CombinedSlice(carrier, order, tiles)
    return [_combined(fifo, by_offset) for fifo, by_offset in slices.items()]


def _combined(fifo: SSAValue, slices: Mapping[int, CombinedSlice]) -> CombinedFifo:
    check_filled_in_order(fifo)
    size, position = total_bytes(fifo_type(fifo).memref), 0
    for start in sorted(slices):
        position += slices[start].order.length if start == position else size + 1
    if position != size:
        raise NotApplicable("the cores do not read each byte of the connection's buffer once")
    return CombinedFifo(fifo, [slices[start] for start in sorted(slices)])


def _reading_order(carrier: DmaCopyOp) -> Pattern[int]:
    """Return the bytes of the memory tile's buffer, in the order in which they lie in a core."""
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
