"""Describes a tensor as a strided window on another, as reshapes and slices leave it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from iree.compiler import ir

from amdaie_flow.frontend.reading.extent import ONE, ZERO, Extent, product, sizes_of
from amdaie_flow.frontend.reading.structured import Loops


class Run(NamedTuple):
    size: Extent
    stride: Extent

    def split(self, inner: Extent) -> tuple[Run, Run]:
        return Run(self.size / inner, self.stride * inner), Run(inner, self.stride)

    def continues(self, inner: Run) -> bool:
        """Tells whether the two step through memory as one run would."""
        return self.stride == inner.size * inner.stride


Dimension = tuple[Run, ...]
"""The runs come outermost first. There are several after collapsing what is not contiguous."""


@dataclass(frozen=True)
class View:
    root: ir.Value
    """This is a tensor that exists in memory, or a scalar."""
    dimensions: tuple[Dimension, ...]
    offset: tuple[Extent, ...] = ()
    """These are the terms of a sum."""

    @staticmethod
    def whole(root: ir.Value) -> View:
        return View(root, tuple((run,) for run in contiguous(sizes_of(root))))

    @property
    def sizes(self) -> list[Extent]:
        return [product(run.size for run in dimension) for dimension in self.dimensions]

    def over_loops(self, loops: Loops, sizes: Sequence[Extent]) -> View:
        """Gives it a dimension for each of `sizes`, of which `loops` index this view."""
        own = dict(zip(loops, self.dimensions, strict=True))
        dimensions = tuple(own.get(loop, (Run(size, ZERO),)) for loop, size in enumerate(sizes))
        return replace(self, dimensions=dimensions)

    def select(self, dimensions: Sequence[int]) -> View:
        return replace(self, dimensions=tuple(self.dimensions[index] for index in dimensions))

    def shifted(self, *terms: Extent) -> View:
        """Adds to the offset and gathers its like terms, so that equal views compare equal."""
        sums: dict[Extent, Fraction] = defaultdict(Fraction)
        for term in (*self.offset, *terms):
            sums[Extent(Fraction(1), term.powers)] += term.coefficient
        ordered = sorted(sums.items(), key=lambda item: item[0] == ONE)
        return replace(self, offset=tuple(Extent(n, unit.powers) for unit, n in ordered if n))

    def collapse(self, groups: Sequence[Sequence[int]]) -> View:
        dimensions = tuple(
            _merged([run for index in group for run in self.dimensions[index]]) for group in groups
        )
        return replace(self, dimensions=dimensions)

    def expand(self, groups: Sequence[Sequence[int]], sizes: Sequence[Extent]) -> View | None:
        dimensions: list[Dimension] = [] if groups else [_merged([])] * len(sizes)
        for dimension, group in zip(self.dimensions, groups, strict=True):
            if (parts := _split(dimension, [sizes[index] for index in group])) is None:
                return None
            dimensions += parts
        return replace(self, dimensions=tuple(dimensions))

    def slice(
        self, offsets: Sequence[Extent], sizes: Sequence[Extent], steps: Sequence[Extent]
    ) -> View | None:
        dimensions, offset = [], list(self.offset)
        for dimension, whole, start, size, step in zip(
            self.dimensions, self.sizes, offsets, sizes, steps, strict=True
        ):
            if (start, size, step) == (ZERO, whole, ONE):
                dimensions.append(dimension)
            elif len(dimension) == 1:
                dimensions.append((Run(size, dimension[0].stride * step),))
                offset.append(dimension[0].stride * start)
            else:
                return None
        return View(self.root, tuple(dimensions), tuple(term for term in offset if term != ZERO))


def contiguous(sizes: Sequence[Extent]) -> list[Run]:
    return [Run(size, product(sizes[index + 1 :])) for index, size in enumerate(sizes)]


def _merged(runs: Sequence[Run]) -> Dimension:
    merged: list[Run] = []
    for run in runs:
        if run.size == ONE:
            continue
        if merged and merged[-1].continues(run):
            run = Run(merged.pop().size * run.size, run.stride)
        merged.append(run)
    return tuple(merged) or (Run(ONE, ZERO),)


def _split(dimension: Dimension, sizes: Sequence[Extent]) -> list[Dimension] | None:
    """`dimension` as several of the given sizes, if their edges fall in line with its runs."""
    if ZERO in sizes:
        return None
    if len(dimension) == 1 and sum(size.static is None for size in sizes) == 1:
        # The quotient is the same number as the given size, and collapses again without a trace.
        rest = dimension[0].size / product(size for size in sizes if size.static is not None)
        sizes = [rest if size.static is None else size for size in sizes]
    runs, parts = list(dimension), []
    for wanted in reversed(sizes[1:]):
        part: list[Run] = []
        while len(runs) > 1 and runs[-1].size.divides(wanted):
            wanted /= runs[-1].size
            part.insert(0, runs.pop())
        if len(runs) > 1 and not wanted.divides(runs[-1].size):
            return None
        runs[-1], inner = runs[-1].split(wanted)
        parts.append(_merged([inner, *part]))
    return [_merged(runs), *reversed(parts)]
