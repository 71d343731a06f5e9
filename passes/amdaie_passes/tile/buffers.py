"""What a kernel declares: buffers in the cores, and streams between them and the host.

A tile lies in *strips*: all its rows of a few columns, then all its rows of the next few. A strip
is as wide as a MAC block, so that each block is one run of memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

from xdsl.dialects.builtin import FixedBitwidthType, MemRefType, i8
from xdsl.ir import Attribute

from amdaie_passes.building import memref_type
from amdaie_passes.dialects.amdaie import Level
from amdaie_passes.tile.plan import PerPlan

LANES = 16
"""The narrowest vector that elementwise code works on has this many elements."""
BY_COLUMN = ("column",)
"""A stream that is `separate` by this has objects in each column's own memory tile."""


@dataclass(frozen=True)
class Buffer:
    """Each core has `depth` of these."""

    name: str
    element: Attribute
    shape: tuple[PerPlan, ...]
    depth: PerPlan = 1

    @property
    def type(self) -> MemRefType:
        return memref_type(self.element, self.shape, Level.L1)

    @property
    def element_bytes(self) -> int:
        assert isinstance(self.element, FixedBitwidthType)
        return self.element.size

    @cached_property
    def bytes(self) -> PerPlan:
        return prod(self.shape) * self.element_bytes

    @property
    def rows(self) -> PerPlan:
        return self.shape[-2] if len(self.shape) > 1 else 1

    @property
    def strip_width(self) -> PerPlan:
        return self.shape[-1]

    def stacked(self, count: PerPlan) -> "Buffer":
        """Return a buffer that holds `count` of these tiles, one after another."""
        return replace(self, shape=(count, *self.shape))

    def untyped(self, name: str) -> "Buffer":
        """Return as many plain bytes, which a core can view as any type."""
        return Buffer(name, i8, (self.bytes,), self.depth)


def strips(
    name: str,
    element: Attribute,
    rows: PerPlan,
    columns: PerPlan,
    width: PerPlan,
    depth: PerPlan = 1,
) -> Buffer:
    return Buffer(name, element, (columns // width, rows, width), depth)


@dataclass(frozen=True)
class Stream:
    """A stream moves tiles between the host and the cores, by way of the memory tiles.

    An object in the memory tiles has a part for each index of the grid's axes in `split`. Cores
    that differ only on other axes get the same part, from one broadcast. The DMA cuts a part into
    the strips of one or more `tile`s, and repeats a single row or column to fill them.
    """

    tile: Buffer
    part: tuple[PerPlan, ...]
    """The shape of a part, which is row-major as in the host's memory."""
    split: tuple[str, ...]
    per_wave: PerPlan = 1
    """This many objects pass through the memory tiles in one wave."""
    depth: PerPlan = 2
    """The memory tiles hold this many objects."""
    repeat_count: PerPlan = 1
    """The memory tiles send all their objects this many times, before they take new ones."""
    separate: tuple[str, ...] = ()
    """Each index of these axes has objects and transfers of its own, and goes at its own pace."""
    last_only: bool = False
    """Only the last core of each chain takes part. An output is always so."""
    landing: Sequence[tuple[PerPlan, PerPlan]] = ()
    """With these sizes and strides, a core's DMA spreads a whole part over an input's tile."""

    @property
    def name(self) -> str:
        return self.tile.name

    @cached_property
    def part_bytes(self) -> PerPlan:
        return prod(self.part) * self.tile.element_bytes

    @property
    def is_repeated(self) -> PerPlan:
        """Tell whether the DMA repeats a row or a column."""
        return self.part_bytes < self.tile.bytes

    @property
    def walk(self) -> list[tuple[int, int]]:
        """The sizes and strides with which a memory tile's DMA goes through a part."""
        if self.landing:
            return [(prod(self.part), 1)]
        rows, width = int(self.tile.rows), int(self.tile.strip_width)
        *_, part_rows, columns = 1, *self.part
        step = min(rows, part_rows) * columns
        return [
            (prod(self.part) // step, step),
            (max(1, columns // width), width),
            (rows, columns if part_rows >= rows else 0),
            (width, 1 if columns >= width else 0),
        ]
