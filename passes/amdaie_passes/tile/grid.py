"""The cores of a kernel form a grid with named axes, which is laid over the array."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from amdaie_passes.integers import ceil_div
from amdaie_passes.tile.plan import PerPlan


class CoreCoord(NamedTuple):
    along: Mapping[str, int]
    """The core's index on each axis."""
    column: int
    row: int
    """Rows count from the lowest row of cores."""


@dataclass(frozen=True)
class Grid:
    """The cores fill one column after another, and the last axis counts fastest.

    The `cascade` axis is the exception. It runs east, and each of its cores hands a partial result
    to the next. The cores along it form a chain, and only a chain's last core has a result.
    """

    axes: Mapping[str, PerPlan]
    rows: PerPlan
    cascade: str | None = None

    def size(self, axes: Collection[str]) -> PerPlan:
        return prod(self.axes[axis] for axis in axes)

    @property
    def chain_axes(self) -> tuple[str, ...]:
        """These axes tell one chain from another."""
        return tuple(axis for axis in self.axes if axis != self.cascade)

    @property
    def chain_length(self) -> PerPlan:
        return self.axes[self.cascade] if self.cascade else 1

    @cached_property
    def columns(self) -> PerPlan:
        return ceil_div(self.size(self.chain_axes), self.rows) * self.chain_length

    def columns_reached(self, split: Collection[str]) -> PerPlan:
        """Count the columns of a broadcast to the cores that agree on the axes in `split`."""
        columns, cores = 1 if self.cascade in split else self.chain_length, 1
        for axis in reversed(self.chain_axes):
            before, cores = ceil_div(cores, self.rows), cores * self.axes[axis]
            if axis not in split:
                columns = columns * np.maximum(1, ceil_div(cores, self.rows) // before)
        return columns

    @cached_property
    def cores(self) -> list[CoreCoord]:
        cores = []
        for indices in product(*map(range, self.axes.values())):
            along, chain = dict(zip(self.axes, indices, strict=True)), 0
            for axis in self.chain_axes:
                chain = chain * self.axes[axis] + along[axis]
            first, row = divmod(chain, self.rows)
            cores.append(CoreCoord(along, first * self.chain_length + self.link(along), row))
        return cores

    def link(self, along: Mapping[str, int]) -> int:
        """Count the cores that come before this one in its chain."""
        return along[self.cascade] if self.cascade else 0

    def groups(self, cores: Sequence[CoreCoord], split: Sequence[str]) -> list[list[CoreCoord]]:
        """Group the `cores` that agree on the axes in `split`."""
        groups = defaultdict(list)
        for core in cores:
            groups[tuple(core.along[axis] for axis in split)].append(core)
        return [groups[key] for key in sorted(groups)]
