"""The cores' seats, and the ways from a memory tile to them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute, SSAValue

from amdaie_passes.building import Writer, memref_type
from amdaie_passes.dialects.amdaie import Access, AccessOp, CascadeFlowOp, Level
from amdaie_passes.distribute.attention.plan import Plan, Seat
from amdaie_passes.distribute.attention.tiles import Strips
from amdaie_passes.distribute.fabric import Axis, Fabric, part_of
from amdaie_passes.patterns.slices import Slice
from amdaie_passes.target import Target, Tile


class End(NamedTuple):
    """A core's end of a copy."""

    fifo: SSAValue
    copy: SSAValue

    def read(self, writer: Writer) -> SSAValue:
        """The next object."""
        name = (self.fifo.name_hint or "").removesuffix("_fifo") or None
        return writer.value(AccessOp(self.fifo, Access.READ), name)


Ends = Mapping[Seat, End]


@dataclass(frozen=True)
class Array:
    fabric: Fabric
    target: Target
    plan: Plan

    def tile(self, seat: Seat) -> Tile:
        column, row = self.plan.position(seat)
        return Tile(column, self.target.first_core_row + row)

    def join_stages(self) -> None:
        for seat, following in pairwise(self.plan.seats):
            if following.stage > 0:
                tiles = (self.fabric.tile(self.tile(each)) for each in (seat, following))
                self.fabric.add(CascadeFlowOp(*tiles))

    def private(self, tile: MemRefType, name: str) -> dict[Seat, SSAValue]:
        """For each core, a fifo that no DMA reaches."""
        memory = self.fabric.memory(tile, name)
        return {seat: self.fabric.fifo(memory, [self.tile(seat)], 1) for seat in self.plan.seats}

    def in_memory_tiles(
        self, element: Attribute, shape: Sequence[int], name: str, depth: int = 2
    ) -> SSAValue:
        memory = self.fabric.memory(memref_type(element, shape, Level.L2), f"{name}_l2")
        return self.fabric.fifo(memory, depth=depth)

    def deal(
        self,
        source: SSAValue,
        parts: Mapping[Seat, int],
        walk: Sequence[Axis],
        tile: MemRefType,
        name: str,
        depth: int = 1,
    ) -> Ends:
        """Send each seat its part of `source`. Seats with the same part share a broadcast."""
        fabric, receivers = self.fabric, defaultdict(list)
        for seat, part in parts.items():
            receivers[part].append(seat)
        memory = fabric.memory(tile, name)
        ends: dict[Seat, End] = {}
        for index, seats in receivers.items():
            fifo = fabric.fifo(memory, [self.tile(seat) for seat in seats], depth)
            out_of = fabric.slice(part_of(source, index)[0], *walk)
            ends |= dict.fromkeys(seats, End(fifo, fabric.copy(fifo, Slice(), source, out_of)))
        return ends


def in_strips(tile: Strips, row_stride: int | None = None) -> list[Axis]:
    """How a memory tile walks rows that lie one after another, to cut them into strips."""
    strips, rows, width = tile.shape
    row_stride = tile.columns if row_stride is None else row_stride
    return [(0, strips, width), (0, rows, row_stride), (0, width, 1)]
