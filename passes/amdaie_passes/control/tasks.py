"""Cut a transfer into tasks, each of which is one shim BD and one push on the channel's queue."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Generic, NamedTuple, TypeVar

from amdaie_passes.control.program import ShimChannel
from amdaie_passes.integers import ceil_div
from amdaie_passes.patterns.fitting import fit
from amdaie_passes.patterns.strided import Dimension, Pattern
from amdaie_passes.target import Direction, DmaLimits

_Where = TypeVar("_Where", bound=Hashable)
_Action = TypeVar("_Action")


@dataclass(frozen=True)
class Move(Generic[_Where]):
    """A transfer whose numbers are all known."""

    channel: ShimChannel
    region: _Where
    """`words` count from the start of this."""
    words: Pattern[int]
    gap: int | None = None
    """A table gave this stride of the outermost dimension, for which `words` has a stand-in."""

    def shifted(self, words: int) -> "Move[_Where]":
        pattern = Pattern(self.words.offset + words, self.words.dimensions)
        return Move(self.channel, self.region, pattern, self.gap)

    def repeated(self, count: int, stride: int) -> "Move[_Where]":
        assert self.gap is None or count == 1, "the gap's dimension stays the outermost"
        return Move(self.channel, self.region, self.words.repeated(count, stride), self.gap)


class TaskShape(NamedTuple):
    words: Pattern[int]
    """One run of the BD visits these."""
    runs: int
    run_stride: int
    """The BD's iteration moves it this far from run to run, and a plain repeat by 0."""


@dataclass(frozen=True)
class _Cut:
    starts: Pattern[int]
    runs: Dimension[int]
    """These follow each start, in tasks of at most `most_runs`."""
    most_runs: int
    words: Pattern[int]


def count_tasks(move: Move[Any], limits: DmaLimits) -> int:
    cut = _cut(_dimensions_of(move), limits)
    return cut.starts.length * ceil_div(cut.runs.size, cut.most_runs)


def tasks(move: Move[Any], limits: DmaLimits) -> Iterator[tuple[int, TaskShape]]:
    """Gives the first word and the shape of each task, in order."""
    cut = _cut(_dimensions_of(move), limits)
    runs, stride = cut.runs
    for start in cut.starts.addresses():
        for first in range(0, runs, cut.most_runs):
            shape = TaskShape(cut.words, min(cut.most_runs, runs - first), stride)
            yield move.words.offset + start + first * stride, shape


def merged(actions: Sequence[_Action], limits: DmaLimits) -> list[_Action]:
    """Joins evenly spaced transfers that follow each other on a channel, where one task holds them.

    The joined transfer takes the place of the first. None moves past an action of another kind, or
    moves at all if its region is both read and written.
    """
    directions: dict[Hashable, set[Direction]] = defaultdict(set)
    turns: dict[tuple[int, ShimChannel], list[tuple[int, Move[Any]]]] = defaultdict(list)
    stretch = 0
    for position, action in enumerate(actions):
        if isinstance(action, Move):
            directions[action.region].add(action.channel.direction)
            turns[stretch, action.channel].append((position, action))
        else:
            stretch += 1
    result: dict[int, Any] = dict(enumerate(actions))
    for turn in turns.values():
        moves, first = [move for _, move in turn], 0
        while first < len(moves):
            count = 1
            if len(directions[moves[first].region]) == 1:
                count, result[turn[first][0]] = _joined(moves, first, limits)
            for position, _ in turn[first + 1 : first + count]:
                del result[position]
            first += count
    return list(result.values())


def _joined(moves: Sequence[Move[Any]], first: int, limits: DmaLimits) -> tuple[int, Move[Any]]:
    """Returns how many moves from `first` on make one task, and that task's move."""
    move, *others = moves[first : first + 2]
    if not others or others[0].region != move.region:
        return 1, move
    stride = others[0].words.offset - move.words.offset
    if count_tasks(move.repeated(2, stride), limits) > 1:
        return 1, move
    count = 1
    while first + count < len(moves) and moves[first + count] == move.shifted(count * stride):
        count += 1
    for length in (count, limits.max_repeats, limits.max_iterations, 2):
        if length <= count and count_tasks(move.repeated(length, stride), limits) == 1:
            return length, move.repeated(length, stride)
    return 1, move


def _dimensions_of(move: Move[Any]) -> tuple[Dimension[int], ...]:
    """They are plain integers even under a trace, since they go into a cache."""
    return tuple([Dimension(int(size), int(stride)) for size, stride in move.words.dimensions])


@lru_cache(maxsize=1024)
def _cut(dimensions: tuple[Dimension[int], ...], limits: DmaLimits) -> _Cut:
    starts, words = fit(Pattern(0, dimensions), limits)
    if not starts.dimensions or not 0 <= starts.dimensions[-1].stride <= limits.max_stride:
        return _Cut(starts, Dimension(1, 0), 1, words)
    *outer, runs = starts.dimensions
    most_runs = limits.max_iterations if runs.stride else limits.max_repeats
    return _Cut(Pattern(0, tuple(outer)), runs, most_runs, words)
