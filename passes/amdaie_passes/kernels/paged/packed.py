"""The objects in which the cache travels: what lies where in a tile of codes, and in a header."""

from dataclasses import dataclass, replace
from itertools import accumulate

from xdsl.dialects.builtin import MemRefType, bf16, i8

from amdaie_passes.building import memref_type
from amdaie_passes.dialects.amdaie import Level
from amdaie_passes.dialects.elements import total_bytes
from amdaie_passes.paged_geometry import Format, Geometry

HEADER_BYTES = 128
"""A wave's first object starts with a header: the codebooks of K and of V, then the sequence's
prefix length and its two entries of `query_starts`."""

_SCALE_BYTES = 2
_SCALES_SHARE = 8
"""Other heads' scales may come along if that keeps them this many times smaller than the codes."""


@dataclass(frozen=True)
class Cached:
    """The keys or the values in a tile of `n` tokens and one head."""

    geometry: Geometry
    format: Format
    n: int

    @property
    def heads_together(self) -> int:
        """Count the heads whose scales travel together.

        DMAs move aligned words, which one scale does not fill, and DDR prefers one long run.
        """
        heads, blocks = self.geometry.key_heads, self.format.blocks
        few = heads * blocks * _SCALE_BYTES * _SCALES_SHARE <= self.geometry.code_bytes(self.format)
        if few or heads * blocks % 2:
            return heads
        return 1 + blocks % 2

    @property
    def codes(self) -> MemRefType:
        return memref_type(i8, (self.n, self.geometry.code_bytes(self.format)), Level.L1)

    @property
    def scales(self) -> MemRefType:
        return memref_type(bf16, (self.n, self.heads_together * self.format.blocks), Level.L1)

    @property
    def codebook(self) -> MemRefType:
        return memref_type(bf16, (1 << self.format.bits,), Level.L1)


@dataclass(frozen=True)
class PackedTile:
    """It holds the codes of K and of V, then their scales, each in rows as in the cache."""

    geometry: Geometry
    n: int

    @property
    def sides(self) -> tuple[Cached, Cached]:
        geometry = self.geometry
        return Cached(geometry, geometry.keys, self.n), Cached(geometry, geometry.values, self.n)

    @property
    def _edges(self) -> list[int]:
        """`n` may be an array of candidates, so this goes by one token's bytes."""
        sides = [replace(side, n=1) for side in self.sides]
        parts = [*(side.codes for side in sides), *(side.scales for side in sides)]
        return [self.n * edge for edge in accumulate([0, *map(total_bytes, parts)])]

    def offsets(self, side: int) -> list[int]:
        """Return where the codes and the scales start."""
        return self._edges[side:-1:2]

    @property
    def header_offsets(self) -> list[int]:
        """Return where the codebook of K, that of V, and the numbers start."""
        return list(accumulate([0, *(total_bytes(side.codebook) for side in self.sides)]))

    @property
    def bytes(self) -> int:
        return self._edges[-1]
