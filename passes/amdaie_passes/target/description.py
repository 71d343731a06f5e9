"""A target answers the questions that a compiler and an emulator ask about an array."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, IntEnum
from typing import NamedTuple

WORD_BYTES = 4
"""DMAs move aligned words: every address, stride and length is a multiple of this."""

BUFFER_ALIGNMENT = 64
"""Buffers on a tile are aligned to this, since a vector access drops its address's low bits."""


class TileKind(Enum):
    SHIM = "shim"
    MEMORY = "memory"
    CORE = "core"


class Direction(IntEnum):
    """A DMA channel's direction is numbered as in a token wait."""

    S2MM = 0
    MM2S = 1


class Tile(NamedTuple):
    column: int
    row: int

    @property
    def kind(self) -> TileKind:
        return (TileKind.SHIM, TileKind.MEMORY, TileKind.CORE)[min(self.row, 2)]

    def __str__(self) -> str:
        return f"({self.column}, {self.row})"


@dataclass(frozen=True)
class DmaLimits:
    """These limit a tile's buffer descriptors (BDs). Lengths and strides count words."""

    channels: int
    """Each direction has this many."""
    bds: int
    bd_pools: int
    """Channel `c` may use only pool `c % bd_pools`."""
    dimensions: int
    max_length: int
    max_size: int
    """This limits every dimension but the outermost, which the length ends."""
    max_stride: int
    max_iterations: int = 64
    max_repeats: int = 256
    queue_depth: int = 4

    def bds_of(self, channel: int) -> range:
        size = self.bds // self.bd_pools
        first = channel % self.bd_pools * size
        return range(first, first + size)


@dataclass(frozen=True)
class TileSpec:
    memory_bytes: int
    banks: int
    locks: int
    dma: DmaLimits


@dataclass(frozen=True)
class MacShape:
    """A core multiplies matrices of one type in this block: `m` x `k` times `k` x `n`."""

    m: int
    k: int
    n: int
    macs_per_cycle: int
    """This is the peak, counting every instruction that an emulated block needs."""
    stack_bytes: int = 2048
    """A core needs this to reach that peak, with room for an epilogue's spills."""


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    aliases: tuple[str, ...]
    columns: int
    core_rows: int
    tiles: Mapping[TileKind, TileSpec]
    isa: str
    """This is Peano's name for the cores: the triple, and the prefix of their intrinsics."""
    mac_shapes: Mapping[str, MacShape]
    """The key is the operand type. `bfp16` is bf16 converted to block floating point."""
    vector_alignment: int
    clock_hz: int
    stream_bytes_per_cycle: int
    txn_generation: int
    shim_burst_bytes: int
    reprograms_memory_tiles: bool
    """This says whether the instruction stream may safely program a memory tile's DMAs."""
    contexts: int
    """The driver has this many hardware contexts, for all processes together."""
    drops_contexts_together: bool
    """mlir-aie found that a new context fails here if one was dropped while others stayed."""
    program_bytes: int = 16 * 1024
    max_buffers: int = 5
    """The firmware translates the addresses of this many host buffers."""
    max_lock_value: int = 63
    first_core_row: int = 2

    @property
    def dot_lanes(self) -> int:
        """A lane-wise MAC of two vectors of bf16 gives this many sums."""
        return self.vector_alignment // 2

    @property
    def rows(self) -> int:
        return self.first_core_row + self.core_rows

    def spec(self, tile: Tile) -> TileSpec:
        return self.tiles[tile.kind]

    def __contains__(self, tile: Tile) -> bool:
        return 0 <= tile.column < self.columns and 0 <= tile.row < self.rows

    def all_tiles(self) -> Iterator[Tile]:
        return (Tile(column, row) for column in range(self.columns) for row in range(self.rows))
