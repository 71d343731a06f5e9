"""The objects in which the cache travels: what lies where in a tile of codes, and in a header."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from xdsl.dialects.builtin import MemRefType, bf16, i8

from amdaie_passes.building import memref_type
from amdaie_passes.dialects.amdaie import Level
from amdaie_passes.dialects.elements import total_bytes
from amdaie_passes.paged_geometry import Format, Geometry
from amdaie_passes.tile import PerPlan

FIELDS = 4
"""A page lies in this many arrays: the codes and the scales, of K and of V."""
HEADER_BYTES = 128
"""A wave's first object starts with a header: the codebooks of K and of V, then the sequence's
prefix length and its two entries of `query_starts`."""

_SCALE_BYTES = 2
_SCALES_SHARE = 8
"""Other heads' scales may come along if that keeps them this many times smaller than the codes."""


@dataclass(frozen=True)
class Cached:
    """The keys or the values in a tile of `n` tokens and some key heads."""

    geometry: Geometry
    format: Format
    n: PerPlan
    heads: PerPlan

    @property
    def code_bytes(self) -> PerPlan:
        """One token has this many."""
        return self.heads * self.geometry.code_bytes(self.format)

    @property
    def heads_together(self) -> PerPlan:
        """Count the heads whose scales travel together.

        DMAs move aligned words, which one scale does not fill, and DDR prefers one long run.
        """
        every, blocks = self.geometry.key_heads, self.format.blocks
        few = every * blocks * _SCALE_BYTES * _SCALES_SHARE <= self.code_bytes
        in_words = self.heads * (1 + self.heads * blocks % 2)
        together = np.where(few | bool(every * blocks % 2), every, in_words)
        return together if together.ndim else int(together)

    @property
    def scale_count(self) -> PerPlan:
        """One token has this many."""
        return self.heads_together * self.format.blocks

    @property
    def codes(self) -> MemRefType:
        return memref_type(i8, (self.n, self.code_bytes), Level.L1)

    @property
    def scales(self) -> MemRefType:
        return memref_type(bf16, (self.n, self.scale_count), Level.L1)

    @property
    def codebook(self) -> MemRefType:
        return memref_type(bf16, (1 << self.format.bits,), Level.L1)


@dataclass(frozen=True)
class PackedTile:
    """It holds the codes of K and of V, then their scales, each in rows as in the cache."""

    geometry: Geometry
    n: PerPlan
    heads: PerPlan

    @property
    def sides(self) -> list[Cached]:
        formats = self.geometry.keys, self.geometry.values
        return [Cached(self.geometry, each, self.n, self.heads) for each in formats]

    @property
    def _edges(self) -> list[PerPlan]:
        codes = [side.code_bytes for side in self.sides]
        scales = [side.scale_count * _SCALE_BYTES for side in self.sides]
        return [self.n * edge for edge in accumulate([0, *codes, *scales])]

    def offsets(self, side: int) -> list[int]:
        """Return where the codes and the scales start."""
        return self._edges[side:-1:2]

    @property
    def header_offsets(self) -> list[int]:
        """Return where the codebook of K, that of V, and the numbers start."""
        return list(accumulate([0, *(total_bytes(side.codebook) for side in self.sides)]))

    @property
    def bytes(self) -> PerPlan:
        return self._edges[-1]
