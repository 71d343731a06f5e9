"""Whether DMAs can use an operand where it lies, or need the host to stage a copy."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from math import prod

from amdaie_passes.integers import round_up
from amdaie_passes.patterns.strided import Pattern, row_major_strides
from amdaie_passes.target.description import WORD_BYTES

BROADCAST = -1
"""In place of an axis: the operand is the same all along this one."""


@dataclass(frozen=True)
class Layout:
    """A strided view of a flat buffer, in elements."""

    offset: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]

    @staticmethod
    def contiguous(sizes: Sequence[int]) -> "Layout":
        return Layout(0, tuple(sizes), row_major_strides(sizes))

    def select(self, axes: Sequence[int], sizes: Sequence[int]) -> "Layout":
        strides = tuple(0 if axis == BROADCAST else self.strides[axis] for axis in axes)
        return Layout(self.offset, tuple(sizes), strides)

    def grouped(self, groups: Sequence[int]) -> list[Pattern[int]]:
        dimensions = zip(self.sizes, self.strides, strict=True)
        return [Pattern.of(0, *islice(dimensions, count)) for count in groups]


def padded(size: int, multiple: int) -> int:
    """Never zero: a product over an empty K still runs one step, on zeros."""
    return round_up(max(1, size), multiple)


def padded_sizes(view: Layout, groups: Sequence[int], multiples: Sequence[int]) -> list[int]:
    pairs = zip(view.grouped(groups), multiples, strict=True)
    return [padded(group.length, multiple) for group, multiple in pairs]


def direct_layout(
    view: Layout, element_bytes: int, groups: Sequence[int], multiples: Sequence[int]
) -> Layout | None:
    """`view` with its groups collapsed, if it is whole tiles in rows of aligned words."""
    sizes = padded_sizes(view, groups, multiples)
    if prod(sizes) != prod(view.sizes):
        return None
    strides = list(row_major_strides(sizes))
    for position, group in enumerate(view.grouped(groups)):
        match group.coalesced().dimensions:
            case [(_, stride)]:
                strides[position] = stride
            case [_, _, *_]:
                return None
    if strides[-1] != 1:
        return None
    # Rows of one element are a column, which the host packs wherever it starts.
    steps = [stride for size, stride in zip(sizes[:-1], strides, strict=False) if size > 1]
    if sizes[-1] > 1 and any(step * element_bytes % WORD_BYTES for step in (view.offset, *steps)):
        return None
    return Layout(view.offset, tuple(sizes), tuple(strides))
