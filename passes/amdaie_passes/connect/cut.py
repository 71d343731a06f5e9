"""Work out what becomes of the slices that walk a buffer when it is cut into equal parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects import scf
from xdsl.ir import BlockArgument, SSAValue

from amdaie_passes.dialects.scf import ForallOp
from amdaie_passes.patterns.polynomial import Index, Polynomial
from amdaie_passes.patterns.strided import Dimension, Pattern


class CannotCut(Exception):
    """The message says why."""


def column_parts(columns: Any, outermost: Any, offsets: Any) -> Any:
    """Count the parts into which a buffer is split between the columns, for integers or arrays.

    `outermost` is its first size above 1, and `offsets` the number of its tiles' distinct offsets.
    """
    return np.gcd(np.gcd(columns, outermost), offsets)


class Placement(NamedTuple):
    """A walk of the buffer lies here after the cut."""

    part: int
    offset: Polynomial


class Selection(NamedTuple):
    """Cut a stream into `runs` equal runs and each run into `pieces`; keep piece `kept` of each."""

    runs: int
    pieces: int
    kept: int


@dataclass(frozen=True)
class Cut:
    """Of each `period` elements the first `width` go to part 0, the next to part 1, and so on."""

    period: int
    width: int

    @property
    def parts(self) -> int:
        return self.period // self.width

    def place(self, offset: Polynomial, dimensions: Sequence[Dimension[int]]) -> Placement | None:
        """Place a walk that stays in one part, whatever the values that its offset depends on."""
        within = offset % self.period
        bounds = _bounds(within)
        if bounds is None:
            return None
        low, high = bounds
        for size, stride in dimensions:
            if stride % self.period:
                low += (size - 1) * min(stride, 0)
                high += (size - 1) * max(stride, 0)
        part = low // self.width
        if high // self.width != part or part not in range(self.parts):
            return None
        return Placement(part, offset // self.period * self.width + within - part * self.width)

    def in_part(self, dimension: Dimension[int]) -> Dimension[int]:
        """Return a dimension of a placed walk, as it runs in the part."""
        size, stride = dimension
        skips_other_parts = size > 1 and stride % self.period == 0
        return Dimension(size, stride // self.parts) if skips_other_parts else dimension

    def share(self, walk: Pattern[int], part: int) -> tuple[list[Dimension[int]], list[Selection]]:
        """Return the dimensions in one part of a walk through all, and when it is in that one."""
        dimensions: list[Dimension[int]] = []
        selections = []
        crossed = []  # The ranges of strides in which a step leads from one part to another.
        reach = walk.offset
        for size, stride in walk.dimensions:
            end = size * stride
            if size == 1 or stride % self.period == 0 or end <= self.width:
                reach += (size - 1) * stride if stride % self.period else 0
                dimensions.append(self.in_part(Dimension(size, stride)))
                continue
            low, high = max(stride, self.width), min(end, self.period)
            if low % stride or high % low or end % high:
                raise CannotCut("the host's copy steps unevenly through the parts")
            pieces = high // low
            runs = prod(size for size, _ in dimensions) * (end // high)
            selections.append(Selection(runs, pieces, part * self.width // low % pieces))
            crossed.append((low, high))
            reach += self.width - stride if stride < self.width else 0
            size //= pieces
            dimensions.append(Dimension(size, min(stride, self.width) if size > 1 else stride))
        edges = [self.width, *(edge for pair in sorted(crossed) for edge in pair), self.period]
        backwards = walk.offset < 0 or any(stride < 0 for _, stride in walk.dimensions)
        if edges[::2] != edges[1::2] or reach >= self.width or backwards:
            raise CannotCut("the host's copy does not walk all the parts alike")
        return dimensions, selections


def _bounds(index: Polynomial) -> tuple[int, int] | None:
    """Find the least and the most that a polynomial with no negative term can be."""
    low = high = 0
    for coefficient, values in index.terms:
        ranges = [steps for value in values if (steps := _range_of(value)) and steps[0] >= 0]
        if len(ranges) < len(values):
            return None
        low += coefficient * prod(steps[0] for steps in ranges)
        high += coefficient * prod(steps[-1] for steps in ranges)
    return low, high


def _range_of(value: SSAValue) -> range | None:
    """Return the values of the induction variable of a loop with constant bounds."""
    if not isinstance(value, BlockArgument):
        return None
    bounds: tuple[Index, Index, Index]
    match loop := value.block.parent_op():
        case ForallOp():
            bounds = (0, loop.bounds[value.index], 1)
        case scf.ForOp() if value.index == 0:
            bounds = (loop.lb, loop.ub, loop.step)
        case _:
            return None
    start, stop, step = (Polynomial.of(bound).constant for bound in bounds)
    if start is None or stop is None or step is None or step < 1:
        return None
    return range(start, stop, step)
