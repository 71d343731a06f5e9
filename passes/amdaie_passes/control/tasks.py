"""Cut a transfer into tasks, each of which is one shim BD and one push on the channel's queue."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from amdaie_passes.control.memories import Region
from amdaie_passes.control.program import ShimChannel
from amdaie_passes.integers import ceil_div
from amdaie_passes.patterns.fitting import fit
from amdaie_passes.patterns.strided import Dimension, Pattern
from amdaie_passes.target import DmaLimits


@dataclass(frozen=True)
class Move:
    """A transfer whose numbers are all known."""

    channel: ShimChannel
    region: Region
    words: Pattern[int]

    def shifted(self, words: int) -> "Move":
        pattern = Pattern(self.words.offset + words, self.words.dimensions)
        return Move(self.channel, self.region, pattern)

    def repeated(self, count: int, stride: int) -> "Move":
        return Move(self.channel, self.region, self.words.repeated(count, stride))


class TaskShape(NamedTuple):
    words: Pattern[int]
    """What one run of the BD visits."""
    runs: int
    run_stride: int
    """How far the BD's iteration moves it from run to run; 0 for a plain repeat."""


@dataclass(frozen=True)
class _Cut:
    starts: Pattern[int]
    runs: Dimension[int]
    """From each start, in tasks of at most `most_runs`."""
    most_runs: int
    words: Pattern[int]


def count_tasks(move: Move, limits: DmaLimits) -> int:
    cut = _cut(move.words.dimensions, limits)
    return cut.starts.length * ceil_div(cut.runs.size, cut.most_runs)


def tasks(move: Move, limits: DmaLimits) -> Iterator[tuple[int, TaskShape]]:
    """The first word and the shape of each task, in order."""
    cut = _cut(move.words.dimensions, limits)
    runs, stride = cut.runs
    for start in cut.starts.addresses():
        for first in range(0, runs, cut.most_runs):
            shape = TaskShape(cut.words, min(cut.most_runs, runs - first), stride)
            yield move.words.offset + start + first * stride, shape


@lru_cache(maxsize=1024)
def _cut(dimensions: tuple[Dimension[int], ...], limits: DmaLimits) -> _Cut:
    starts, words = fit(Pattern(0, dimensions), limits)
    if not starts.dimensions or not 0 <= starts.dimensions[-1].stride <= limits.max_stride:
        return _Cut(starts, Dimension(1, 0), 1, words)
    *outer, runs = starts.dimensions
    most_runs = limits.max_iterations if runs.stride else limits.max_repeats
    return _Cut(Pattern(0, tuple(outer)), runs, most_runs, words)
