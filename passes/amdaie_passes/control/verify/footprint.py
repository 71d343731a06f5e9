"""The words of a host buffer that a shim BD touches."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from math import prod

import numpy as np
from numpy.typing import NDArray

from amdaie_passes.target.descriptor import BufferDescriptor

_Dimensions = list[tuple[int, int]]
"""Sizes and strides."""


class Footprint:
    """Words counted from the BD's address, over `iterations` steps of its iteration."""

    def __init__(self, descriptor: BufferDescriptor, iterations: int) -> None:
        outer = (iterations, descriptor.iteration_stride)
        self._boxes = [(start, [*dimensions, outer]) for start, dimensions in _boxes(descriptor)]
        self.extent = max(
            (
                start + 1 + sum((size - 1) * stride for size, stride in dimensions)
                for start, dimensions in self._boxes
            ),
            default=0,
        )

    @cached_property
    def runs(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The starts and the ends of contiguous runs, each sorted on its own."""
        starts, ends = zip(*(_runs(*box) for box in self._boxes), strict=True)
        return np.sort(np.concatenate(starts)), np.sort(np.concatenate(ends))

    @cached_property
    def overlaps_itself(self) -> bool:
        starts, ends = self.runs
        return bool((starts[1:] < ends[:-1]).any())


footprint = lru_cache(maxsize=1024)(Footprint)


@lru_cache(maxsize=1 << 16)
def overlap(first: Footprint, second: Footprint, shift: int) -> bool:
    """Tells whether they share a word, when `second` starts `shift` words after `first`."""
    starts, ends = first.runs
    other_starts, other_ends = second.runs
    begun = np.searchsorted(starts, other_ends + shift, side="left")
    over = np.searchsorted(ends, other_starts + shift, side="right")
    return bool((begun > over).any())


def _boxes(descriptor: BufferDescriptor) -> Iterator[tuple[int, _Dimensions]]:
    """The walk as whole boxes: one, unless the length ends it part of the way along a row."""
    wraps = [*descriptor.wraps, 0]
    wraps = wraps[: wraps.index(0)]
    start, left = 0, descriptor.length
    for axis in range(len(wraps), -1, -1):
        count, left = divmod(left, prod(wraps[:axis]))
        if count:
            yield start, list(zip([*wraps[:axis], count], descriptor.strides, strict=False))
        start += count * descriptor.strides[axis]


def _runs(start: int, dimensions: _Dimensions) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    length = 1
    starts = np.array([start], dtype=np.int64)
    for size, stride in sorted(dimensions, key=lambda dimension: dimension[1]):
        if stride == length:
            length *= size
        else:
            starts = (np.arange(size, dtype=np.int64)[:, None] * stride + starts).ravel()
    return starts, starts + length
