"""The host sends tiles as they lie in its memory, or packs them first. Patterns count bytes."""

from dataclasses import dataclass

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import SSAValue

from amdaie_passes.building import Writer, memref_type
from amdaie_passes.connect.reuse.operand_tiles import Operand, distinct_tiles
from amdaie_passes.dialects.amdaie import FromMemrefOp, Level, ObjectFifoType, PackOp, fifo_type
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.editing import made_by
from amdaie_passes.integers import round_up
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.patterns.slices import Slice
from amdaie_passes.patterns.strided import Pattern, contiguous, inverse, stacked
from amdaie_passes.patterns.units import N, in_units
from amdaie_passes.target.description import WORD_BYTES


@dataclass(frozen=True)
class HostTransfer:
    """It sends evenly spaced tiles, one after the other, to a BD that puts each in order."""

    operand: Operand
    sent: Pattern[Polynomial] | None
    """The shim reads these bytes, unless the host packs the tiles."""
    order: Pattern[int]
    """A core's memory holds the bytes of one tile, as it is sent, in this order."""

    @staticmethod
    def packed(operand: Operand, unit: int) -> "HostTransfer":
        """The host gathers each tile, in the cores' order, and pads it to a multiple of `unit`."""
        return HostTransfer(operand, None, contiguous(round_up(operand[0].tile.length, unit)))

    @staticmethod
    def straight(operand: Operand) -> "HostTransfer | None":
        """Join the split fifos' own transfers, unless one repeats a byte or cuts a word."""
        tiles, order = {each.tile: each for each in operand}.values(), operand[0].order
        if any(each.order != order for each in tiles) or not inverse(order):
            return None
        if any((stride.constant or 0) <= 0 for _, stride in operand[0].sent.dimensions):
            return None
        sent = stacked([each.sent for each in tiles])
        if sent is None or None in (in_units(sent, WORD_BYTES), in_units(order, WORD_BYTES)):
            return None
        return HostTransfer(operand, sent, order)

    @property
    def total_bytes(self) -> int:
        return len(distinct_tiles(self.operand)) * self.order.length

    def source(self, writer: Writer) -> tuple[SSAValue, Slice]:
        """Return a fifo in the host's memory, and the part of it to send."""
        host = self.operand[0].fetch.source
        objects = fifo_type(host).memref
        if self.sent is not None:
            return host, Slice.materialize(in_elements(self.sent, objects), writer.builder)
        whole = contiguous(self.total_bytes)
        packed = pack(writer, self.operand, self.order.length, whole, objects)
        return packed, Slice.of(contiguous(fifo_type(packed).memref.element_count()))


def pack(
    writer: Writer, operand: Operand, tile_bytes: int, order: Pattern[int], like: MemRefType
) -> SSAValue:
    """Have the host pad each distinct tile to `tile_bytes`, and write them all in `order`."""
    fetch = operand[0].fetch
    host = made_by(fetch.source, FromMemrefOp, fetch)
    objects = fifo_type(host.result).memref
    tiles = stacked([in_elements(tile, objects) for tile in distinct_tiles(operand)])
    assert tiles is not None, "the tiles are evenly spaced"
    written = in_elements(order, like)
    packed = memref_type(like.element_type, [written.length], Level.L3)
    gathered = Slice.materialize(tiles, writer.builder)
    op = PackOp(host.memref, gathered, tile_bytes, Slice.of(written), packed)
    return writer.value(
        FromMemrefOp(writer.value(op, "packed"), [], ObjectFifoType(packed)), "host"
    )


def in_elements(pattern: Pattern[N], objects: MemRefType) -> Pattern[N]:
    elements = in_units(pattern, element_bytes(objects))
    assert elements is not None, "the pattern moves whole elements"
    return elements
