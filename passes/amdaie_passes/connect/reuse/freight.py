"""How the host sends tiles that go to a DMA with a BD of their own, which sorts them."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from amdaie_passes.building import Writer, memref_type
from amdaie_passes.dialects.amdaie import FromMemrefOp, Level, ObjectFifoType, PackOp, fifo_type
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.integers import round_up
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.patterns.slices import Slice
from amdaie_passes.patterns.strided import (
    Dimension,
    Pattern,
    contiguous,
    row_major_strides,
    stacked,
)
from amdaie_passes.patterns.units import in_units
from amdaie_passes.target.description import WORD_BYTES


@dataclass(frozen=True)
class Freight:
    """Evenly spaced tiles of the fifo `host`, sent one after the other. Patterns count bytes."""

    host: SSAValue
    sent: Pattern[Polynomial]
    """Its first dimension steps from tile to tile."""
    order: Pattern[int]
    """The bytes of one tile as it is sent, in the order in which they lie in a core."""
    is_packed: bool

    @staticmethod
    def packed(host: SSAValue, tiles: Sequence[Pattern[Polynomial]], unit: int) -> "Freight":
        """The host gathers each tile, in the cores' order, and pads it to a multiple of `unit`."""
        sent = stacked(tiles)
        assert sent is not None, "the tiles are evenly spaced"
        return Freight(host, sent, contiguous(round_up(tiles[0].length, unit)), True)

    @staticmethod
    def straight(host: SSAValue, tiles: Sequence[Pattern[Polynomial]]) -> "Freight | None":
        """The shim reads each tile in its longest runs. None if that repeats or splits a word."""
        first = tiles[0].coalesced().dimensions
        strides = [stride.constant or 0 for _, stride in first]
        if min(strides, default=0) <= 0:
            return None
        axes = sorted(range(len(first)), key=lambda axis: -strides[axis])
        steps = dict(zip(axes, row_major_strides([first[a].size for a in axes]), strict=True))
        order = Pattern(0, tuple(Dimension(size, steps[a]) for a, (size, _) in enumerate(first)))
        rows = tuple(first[axis] for axis in axes)
        sent = stacked([Pattern(tile.offset, rows) for tile in tiles])
        if sent is None or None in (in_units(sent, WORD_BYTES), in_units(order, WORD_BYTES)):
            return None
        return Freight(host, sent, order.coalesced(), False)

    @property
    def total_bytes(self) -> int:
        return self.sent.dimensions[0].size * self.order.length

    def source(self, writer: Writer) -> tuple[SSAValue, Slice]:
        """A fifo in the host's memory, and the part of it to send."""
        objects = fifo_type(self.host).memref
        unit = element_bytes(objects)
        (count, step), *inner = self.sent.dimensions
        tile = in_units(Pattern(self.sent.offset, tuple(inner)), unit)
        assert tile is not None and isinstance(self.host.owner, FromMemrefOp)
        tiles = tile.repeated(count, step // unit)
        if not self.is_packed:
            return self.host, Slice.materialize(tiles.coalesced(), writer.builder)
        whole = contiguous(self.total_bytes // unit)
        packed = memref_type(objects.element_type, [whole.length], Level.L3)
        gathered = Slice.materialize(tiles, writer.builder)
        pack = PackOp(self.host.owner.memref, gathered, self.order.length, Slice.of(whole), packed)
        fifo = FromMemrefOp(writer.value(pack, "packed"), [], ObjectFifoType(packed))
        return writer.value(fifo, "host"), Slice.of(whole)
