"""The objects in which the cache travels: what lies where in a tile of codes, and in a header."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from amdaie_passes.building import Number, Writer
from amdaie_passes.integers import round_up
from amdaie_passes.paged_geometry import CODE_ALIGNMENT, FIELDS, SCALE_BYTES, Format, Geometry
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.tile import PerPlan, plain

HEADER_BYTES = 80
"""A wave's first object starts with a header: the codebooks of K and of V, then the sequence's
prefix length and its two entries of `query_starts`."""

_SCALES_SHARE = 8
"""Other heads' scales may come along if that keeps them this many times smaller than the codes."""


class Read(NamedTuple):
    """Of what each token has in one of the cache's arrays, a tile takes these elements."""

    array: str
    start: Polynomial
    length: int


class Rows(NamedTuple):
    """From byte `offset` of a core's object on, each key has a row of `length` elements."""

    offset: int
    length: int


class Side(NamedTuple):
    """A head's keys, or its values, start at these elements of the rows."""

    codes: Rows
    first_byte: int
    scales: Rows
    first_scale: Number


@dataclass(frozen=True)
class PackedTile(ABC):
    """It holds `n` tokens of some neighbouring key heads."""

    geometry: Geometry
    n: PerPlan
    heads: PerPlan

    @staticmethod
    def of(geometry: Geometry, n: PerPlan, heads: PerPlan) -> "PackedTile":
        return (_Interleaved if geometry.is_interleaved else _Separate)(geometry, n, heads)

    @property
    def formats(self) -> tuple[Format, Format]:
        return self.geometry.keys, self.geometry.values

    @property
    def header_offsets(self) -> list[int]:
        """Return where the codebook of K, that of V, and the numbers start."""
        return list(accumulate([0, *(SCALE_BYTES << each.bits for each in self.formats)]))

    @property
    def bytes(self) -> PerPlan:
        (rows, _), (length, _) = self.landing
        return rows * length

    @property
    @abstractmethod
    def landing(self) -> Sequence[tuple[PerPlan, PerPlan]]:
        """A core's DMA cuts the bytes into rows. These are the sizes and strides of both axes."""

    @abstractmethod
    def reads(self, writer: Writer, first_head: Polynomial) -> list[Read]:
        """List what fills it, in order."""

    @abstractmethod
    def side(self, writer: Writer, side: int, first_head: Polynomial, head: int) -> Side:
        """Find the codes and the scales of K (0) or of V (1), for one of its heads."""


class _Separate(PackedTile):
    """It holds the codes of K and of V, then their scales, each in rows as in the cache."""

    @property
    def landing(self) -> Sequence[tuple[PerPlan, PerPlan]]:
        return (1, self._edges[-1]), (self._edges[-1], 1)

    def reads(self, writer: Writer, first_head: Polynomial) -> list[Read]:
        codes = [first_head * self.geometry.code_bytes(each) for each in self.formats]
        scales = [self._first_with_scales(writer, x, first_head) * x.blocks for x in self.formats]
        return list(map(Read, FIELDS, [*codes, *scales], self._lengths))

    def side(self, writer: Writer, side: int, first_head: Polynomial, head: int) -> Side:
        cached = self.formats[side]
        among_scales = first_head + head - self._first_with_scales(writer, cached, first_head)
        codes, scales = map(Rows, self._edges[side::2], self._lengths[side::2])
        first_byte = head * self.geometry.code_bytes(cached)
        return Side(codes, first_byte, scales, among_scales * cached.blocks)

    @property
    def _lengths(self) -> list[PerPlan]:
        codes = [self.heads * self.geometry.code_bytes(each) for each in self.formats]
        return [*codes, *(self._heads_with_scales(each) * each.blocks for each in self.formats)]

    @property
    def _edges(self) -> list[PerPlan]:
        sizes = zip(self._lengths, (1, 1, SCALE_BYTES, SCALE_BYTES), strict=True)
        return list(accumulate([0, *(self.n * length * size for length, size in sizes)]))

    def _heads_with_scales(self, cached: Format) -> PerPlan:
        """DMAs move aligned words, which one scale does not fill, and DDR prefers one long run."""
        every, blocks = self.geometry.key_heads, cached.blocks
        code_bytes = self.heads * self.geometry.code_bytes(cached)
        few = every * blocks * SCALE_BYTES * _SCALES_SHARE <= code_bytes
        in_words = self.heads * (1 + self.heads * blocks % 2)
        return plain(np.where(few | bool(every * blocks % 2), every, in_words))

    def _first_with_scales(self, writer: Writer, cached: Format, head: Polynomial) -> Polynomial:
        if (together := self._heads_with_scales(cached)) == self.geometry.key_heads:
            return Polynomial.of(0)
        return writer.floor_div(head, together) * int(together)


class _Interleaved(PackedTile):
    """It holds slots as they are in the cache, but each starts where codes can be loaded."""

    @property
    def landing(self) -> Sequence[tuple[PerPlan, PerPlan]]:
        return (self.n * self.heads, self._pitch), (self.geometry.slot.bytes, 1)

    def reads(self, writer: Writer, first_head: Polynomial) -> list[Read]:
        size = self.geometry.slot.bytes
        return [Read("cache", first_head * size, self.heads * size)]

    def side(self, writer: Writer, side: int, first_head: Polynomial, head: int) -> Side:
        row = self.heads * self._pitch
        codes, scales = (head * self._pitch + at for at in self.geometry.slot.offsets[side::2])
        return Side(Rows(0, row), codes, Rows(0, row // SCALE_BYTES), scales // SCALE_BYTES)

    @property
    def _pitch(self) -> int:
        return round_up(self.geometry.slot.bytes, CODE_ALIGNMENT)
