"""The words that a BD visits are a NumPy view where they are regular, and indices where not."""

import math
from functools import cached_property, lru_cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.descriptor import BufferDescriptor, Padding

Words = NDArray[np.uint32]

_NO_PADDING = Padding(0, 0)


class Region(Protocol):
    """A region is a pattern's words at some place in a memory, in the order of the stream."""

    def read(self) -> Words:
        """Gives a copy, which later writes leave alone."""

    def write(self, words: Words) -> None: ...


class Pattern:
    """A pattern gives offsets in words from a BD's address, innermost dimension first."""

    def __init__(
        self,
        length: int,
        strides: tuple[int, ...],
        wraps: tuple[int, ...],
        padding: tuple[Padding, ...],
    ) -> None:
        # The first dimension that never wraps is the outermost: only the length ends it.
        rank = (*wraps, 0).index(0) + 1
        self.length = length
        self._strides = strides[:rank]
        self._wraps = wraps[: rank - 1]
        self._padding = (padding + (_NO_PADDING,) * rank)[:rank]
        self.is_padded = any(padding != _NO_PADDING for padding in self._padding)

    @cached_property
    def extent(self) -> int:
        """This is one past the greatest offset."""
        if self._dimensions is None:
            return int(self._offsets.max(initial=-1)) + 1
        return 1 + sum((size - 1) * stride for size, stride in self._dimensions)

    @cached_property
    def run_words(self) -> int:
        """Each contiguous run has this many words."""
        run = 1
        for size, stride in zip((*self._wraps, self.length), self._strides, strict=True):
            if size > 1 and stride != run:
                break
            run *= size
        return min(run, self.length)

    def region(self, memory: Words, start: int, *, writing: bool) -> Region:
        """The caller checks that `start + extent` lies within `memory`."""
        window = memory[start : start + self.extent]
        # NumPy fills a view in any order, but a DMA's last write to a word must win.
        if self._dimensions is None or (writing and self.may_overlap):
            return _Indexed(window, self._offsets)
        if self.run_words == self.length:
            return _Contiguous(window)
        return _Strided(window, self._dimensions)

    @cached_property
    def may_overlap(self) -> bool:
        if self._dimensions is None:
            return True
        extent = 1
        for size, stride in sorted(self._dimensions, key=lambda dimension: dimension[1]):
            if stride < extent:
                return True
            extent += (size - 1) * stride
        return False

    @cached_property
    def _dimensions(self) -> list[tuple[int, int]] | None:
        """Gives the size and stride of each dimension that moves, if the pattern fills a box."""
        if self.is_padded or not self.length:
            return None
        sizes: list[int] = []
        for wrap in (*self._wraps, self.length):
            sizes.append(min(wrap, max(1, self.length // math.prod(sizes))))
        if math.prod(sizes) != self.length:
            return None
        return [pair for pair in zip(sizes, self._strides, strict=True) if pair[0] > 1]

    @cached_property
    def _offsets(self) -> NDArray[np.int64]:
        """Gives the offset of every word, with -1 for padding."""
        outer = np.arange(self.length, dtype=np.int64)
        offsets = np.zeros_like(outer)
        is_padding = np.zeros(self.length, np.bool_)
        sizes = (*self._wraps, self.length)
        for size, stride, (before, after) in zip(sizes, self._strides, self._padding, strict=True):
            outer, index = np.divmod(outer, max(1, before + size + after))
            index -= before
            is_padding |= (index < 0) | (index >= size)
            offsets += index * stride
        offsets[is_padding] = -1
        return offsets


_cached_pattern = lru_cache(maxsize=256)(Pattern)


def pattern_of(bd: BufferDescriptor) -> Pattern:
    return _cached_pattern(bd.length, bd.strides, bd.wraps, bd.padding)


class _Contiguous:
    def __init__(self, window: Words) -> None:
        self._window = window

    def read(self) -> Words:
        return self._window.copy()

    def write(self, words: Words) -> None:
        self._window[:] = words


class _Strided:
    def __init__(self, window: Words, dimensions: list[tuple[int, int]]) -> None:
        # With a contiguous run as one element, NumPy's inner loop is long, and far faster.
        run = 1
        while dimensions[0][1] == run:
            run *= dimensions[0][0]
            dimensions = dimensions[1:]
        self._view: NDArray[np.void] = np.ndarray(
            shape=[size for size, _ in reversed(dimensions)],
            dtype=np.dtype((np.void, run * WORD_BYTES)),
            buffer=window,
            strides=[stride * WORD_BYTES for _, stride in reversed(dimensions)],
        )

    def read(self) -> Words:
        return self._view.flatten().view(np.uint32)

    def write(self, words: Words) -> None:
        view = self._view
        view[...] = np.ndarray(view.shape, view.dtype, words)


class _Indexed:
    def __init__(self, window: Words, offsets: NDArray[np.int64]) -> None:
        self._window = window
        self._is_data = offsets >= 0
        self._offsets = offsets[self._is_data]

    def read(self) -> Words:
        words = np.zeros(len(self._is_data), np.uint32)
        words[self._is_data] = self._window[self._offsets]
        return words

    def write(self, words: Words) -> None:
        self._window[self._offsets] = words[self._is_data]
