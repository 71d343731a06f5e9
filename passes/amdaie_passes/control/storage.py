"""A tensor on the device need not lie as the control code expects it to.

A kernel's transfers address each staged operand as a padded, row-major array. A *mapping* is a
pattern that visits the real address of each element of that array, in order. With one, a result
stays in its writer's padding and a weight lies in blocks, and nothing is copied between kernels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from math import lcm, prod
from typing import NamedTuple

from amdaie_passes.control.layout import grouped, padded
from amdaie_passes.integers import round_up
from amdaie_passes.patterns.strided import (
    Dimension,
    Pattern,
    bounds,
    inverse,
    row_major_strides,
)
from amdaie_passes.target.description import WORD_BYTES


class Residence(Enum):
    HOST = auto()
    """The host copies the tensor to the device anyway, so it may as well pad it."""
    CONSTANT = auto()
    """The host lays it out once."""
    PINNED = auto()
    """It is dense, and the memory round it belongs to others."""
    TEMPORARY = auto()
    """It has as much room after its end as any kernel reaches into."""
    UNPLACED = auto()
    """It is a temporary that this kernel makes, and lays out as it likes."""


class Use(NamedTuple):
    """A kernel pads a constant to these multiples, and fetches it in parts of this shape."""

    multiples: tuple[int, ...]
    part: tuple[int, int] | None


@dataclass(frozen=True)
class Storage:
    """This tells a kernel how the tensor lies that one of its arguments views."""

    residence: Residence
    size: int
    """The tensor has this many bytes, without padding."""
    addresses: Pattern[int] | None = None
    """This mapping visits the tensor's bytes, unless they are dense."""
    uses: tuple[Use, ...] = ()
    """All kernels that read a constant share a layout, which favours the first of these."""
    slack: int = 0
    """A pinned tensor may be read this far past its end."""


def constant_layout(
    corner: Sequence[int], own: Sequence[int], uses: Sequence[Use]
) -> tuple[tuple[int, ...], tuple[int, int] | None]:
    """Gives a padded shape that suits every use of a constant, and its block if one does."""
    rank = len(corner)
    uses = [use for use in uses if prod(use.multiples[:-rank]) == 1]
    steps = ((*[1] * rank, *use.multiples)[-rank:] for use in uses)
    shapes = [own, *(list(map(padded, corner, multiples)) for multiples in steps)]
    shape = tuple(map(max, zip(*shapes, strict=True)))
    # A kernel that takes whole rows has its longest runs as the constant is.
    parts = [use.part for use in uses if use.part and use.part[1] < corner[-1]]
    if rank < 2 or not parts or len(parts) < len(uses):
        return shape, None
    *batches, rows, columns = shape
    height, width = lcm(*(height for height, _ in parts)), parts[0][1]
    height = parts[0][0] if rows % height else height
    if any(width % other and other % width for _, other in parts):
        return shape, None
    return (*batches, round_up(rows, height), round_up(columns, width)), (height, width)


def in_blocks(shape: Sequence[int], block: tuple[int, int]) -> Pattern[int]:
    """Maps an array whose last two dimensions lie block by block."""
    (height, width), columns = block, shape[-1]
    return Pattern.of(
        0,
        (prod(shape[:-1]) // height, height * columns),
        (height, width),
        (columns // width, height * width),
        (width, 1),
    )


def laid_out(
    view: Pattern[int], groups: Sequence[int], shape: Sequence[int]
) -> tuple[Pattern[int], Pattern[int]] | None:
    """Lays out a whole tensor that is written padded, with its axes in their own order.

    Gives the mapping of the padded array, and that of the tensor's elements.
    """
    if view.offset or inverse(view.coalesced()) is None:
        return None
    parts = [part.coalesced().dimensions for part in grouped(view, groups)]
    *outer, last = range(len(parts))
    order = [
        *sorted(outer, key=lambda at: -(parts[at][0].stride if parts[at] else view.length)),
        last,
    ]
    strides = dict(zip(order, row_major_strides([shape[at] for at in order]), strict=True))
    axes = [
        (dimension, strides[at] * step)
        for at, part in enumerate(parts)
        for dimension, step in zip(part, row_major_strides([d.size for d in part]), strict=True)
    ]
    axes.sort(key=lambda axis: -axis[0].stride)
    elements = Pattern.of(0, *((dimension.size, stride) for dimension, stride in axes))
    return Pattern.strided(0, shape, [strides[at] for at in range(len(shape))]), elements


def overreaching(
    view: Pattern[int],
    groups: Sequence[int],
    shape: Sequence[int],
    addresses: Pattern[int],
    *,
    is_written: bool,
) -> Pattern[int] | None:
    """Maps the padded array onto the tensor as it lies, so that its padding is whatever follows.

    A writer's padding must all fall past the tensor's end.
    """
    start = addresses.reordered(Pattern(view.offset, ()))
    parts = [found for part in grouped(view, groups) if (found := addresses.reordered(part))]
    if start is None or len(parts) < len(groups):
        return None
    joined = Pattern(start.offset, tuple(each for part in parts for each in part.dimensions))
    if joined.coalesced() != addresses.reordered(view):
        return None
    end = bounds(addresses).stop
    dimensions: list[Dimension[int]] = []
    for part, size in reversed(list(zip(parts, shape, strict=True))):
        span = end if is_written else bounds(Pattern(0, tuple(dimensions))).stop
        spare = Dimension(1, round_up(span, WORD_BYTES) if dimensions else 1)
        (count, stride), *inner = part.dimensions or [spare]
        steps, rest = divmod(size * count, part.length)
        if rest or (is_written and steps > count and start.offset + count * stride < end):
            return None
        dimensions[:0] = [Dimension(steps, stride), *inner]
    padded_dimensions = sum(part.length < size for part, size in zip(parts, shape, strict=True))
    if dimensions[-1].stride != 1 or (is_written and padded_dimensions > 1):
        return None
    mapping = Pattern(start.offset, tuple(dimensions))
    return None if is_written and _overlaps(mapping) else mapping


def _overlaps(pattern: Pattern[int]) -> bool:
    """Tells whether the pattern may visit an address twice."""
    reach = 0
    for size, stride in sorted(pattern.coalesced().dimensions, key=lambda each: each.stride):
        if stride <= reach:
            return True
        reach += (size - 1) * stride
    return False
