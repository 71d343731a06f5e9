"""Fit a pattern over words into the address fields of a buffer descriptor."""

from amdaie_passes.integers import largest_divisor
from amdaie_passes.patterns.strided import Dimension, Pattern
from amdaie_passes.patterns.units import in_units
from amdaie_passes.target import DmaLimits
from amdaie_passes.target.description import WORD_BYTES


def is_one_bd(walk: Pattern[int] | None, limits: DmaLimits) -> bool:
    """Say whether one descriptor can visit these bytes."""
    words = walk and in_units(walk, WORD_BYTES)
    return words is not None and fit(words, limits)[0].length == 1


def fit(pattern: Pattern[int], limits: DmaLimits) -> tuple[Pattern[int], Pattern[int]]:
    """Split `pattern` into where descriptors start, and what each of them visits from there."""
    outer = list(pattern.coalesced().dimensions)
    inner: list[Dimension[int]] = []
    length = 1
    while outer and len(inner) < limits.dimensions and 0 < outer[-1].stride <= limits.max_stride:
        size, stride = outer.pop()
        room = limits.max_length // length
        # The length ends the outermost dimension, so only the others need a size field.
        is_outermost = not outer or len(inner) == limits.dimensions - 1
        taken = largest_divisor(size, room if is_outermost else min(room, limits.max_size))
        if taken == 1 and size <= room:
            taken = size
        if taken < size:
            outer.append(Dimension(size // taken, stride * taken))
        if taken > 1:
            inner.insert(0, Dimension(taken, stride))
            length *= taken
        if not 1 < taken <= limits.max_size:
            break
    return Pattern(pattern.offset, tuple(outer)), Pattern(0, tuple(inner))
