"""Tells whether DMAs can use an operand where it lies, or need the host to stage a copy."""

from collections.abc import Sequence
from itertools import islice
from math import prod

from amdaie_passes.integers import round_up
from amdaie_passes.patterns.strided import Pattern, row_major_strides
from amdaie_passes.target.description import WORD_BYTES

BROADCAST = -1
"""This stands for an axis along which the operand is the same."""


def selected(view: Pattern[int], axes: Sequence[int], sizes: Sequence[int]) -> Pattern[int]:
    strides = [0 if axis == BROADCAST else view.dimensions[axis].stride for axis in axes]
    return Pattern.strided(view.offset, sizes, strides)


def grouped(view: Pattern[int], groups: Sequence[int]) -> list[Pattern[int]]:
    dimensions = iter(view.dimensions)
    return [Pattern.of(0, *islice(dimensions, count)) for count in groups]


def padded(size: int, multiple: int) -> int:
    """It is never zero: a matmul over an empty K still runs one step, on zeros."""
    return round_up(max(1, size), multiple)


def padded_sizes(view: Pattern[int], groups: Sequence[int], multiples: Sequence[int]) -> list[int]:
    pairs = zip(grouped(view, groups), multiples, strict=True)
    return [padded(group.length, multiple) for group, multiple in pairs]


def direct_layout(
    view: Pattern[int], element_bytes: int, groups: Sequence[int], multiples: Sequence[int]
) -> Pattern[int] | None:
    """`view` with its groups collapsed, if it is whole tiles in rows of aligned words."""
    sizes = padded_sizes(view, groups, multiples)
    if prod(sizes) != prod(view.sizes):
        return None
    strides = list(row_major_strides(sizes))
    for position, group in enumerate(grouped(view, groups)):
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
    return Pattern.strided(view.offset, sizes, strides)
