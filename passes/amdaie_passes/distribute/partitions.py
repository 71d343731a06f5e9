"""Give groups that take turns some columns each of one configuration, so that it never changes.

A small layer of a transformer takes less time than the changes between its matmuls, its attention
and its norms do. It is then quicker on a part of the array.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, combinations, product

from amdaie_passes.diagnostics import OpError
from amdaie_passes.distribute.group import Group

_MOST_PARTITIONS = 4
_LEAST_SHARE = 0.1
"""Giving up a column costs about this share of the time, so smaller savings get no search."""


def partitioned(groups: Sequence[Group], calls: Sequence[Sequence[str]]) -> list[list[Group]]:
    """Gather groups into configurations. `calls` has the kernels that each function launches."""
    planner = _Planner(calls)
    configurations: list[tuple[Group, ...]] = [(group,) for group in groups]
    while True:
        merges = [
            (planner.gain(parts), parts)
            for count in range(2, _MOST_PARTITIONS + 1)
            for parts in combinations(configurations, count)
            if sum(map(len, parts)) <= _MOST_PARTITIONS
        ]
        gain, parts = max(merges, key=lambda merge: merge[0], default=(0, ()))
        if gain <= 0:
            return [planner.side_by_side(each) for each in configurations]
        configurations = [each for each in configurations if each not in parts]
        configurations.append(tuple(group for part in parts for group in part))


@dataclass
class _Planner:
    calls: Sequence[Sequence[str]]
    _narrowed: dict[tuple[Group, int], tuple[float, Group]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._counts = Counter(name for names in self.calls for name in names)

    def gain(self, parts: Sequence[Sequence[Group]]) -> float:
        """Count the cycles that are saved if these configurations become one."""
        owners = {k.name: n for n, part in enumerate(parts) for g in part for k in g.kernels}
        # A function is called again and again, so its first kernel follows its last.
        steps = (
            pair for each in self.calls for pair in zip(each, [*each[1:], *each], strict=False)
        )
        changes = [{owners[a], owners[b]} for a, b in steps if a in owners and b in owners]
        changes = [change for change in changes if len(change) > 1]
        if len(set().union(*changes)) < len(parts):
            return 0
        saved = len(changes) * parts[0][0].search.timing.configuration_change_cycles
        before = sum(self._cheapest(part)[0] for part in parts)
        if saved < _LEAST_SHARE * before:
            return 0
        return saved + before - self._cheapest([group for part in parts for group in part])[0]

    def side_by_side(self, groups: Sequence[Group]) -> list[Group]:
        _, narrowed = self._cheapest(groups)
        if len(groups) == 1:
            return narrowed
        firsts = accumulate((group.search.columns for group in narrowed), initial=0)
        return [replace(g, first_column=first) for g, first in zip(narrowed, firsts, strict=False)]

    def _cheapest(self, groups: Sequence[Group]) -> tuple[float, list[Group]]:
        layouts = ([*map(self._on_columns, groups, widths)] for widths in self._widths(groups))
        totals = [(sum(cost for cost, _ in each), [group for _, group in each]) for each in layouts]
        return min(totals, key=lambda total: total[0], default=(float("inf"), []))

    def _widths(self, groups: Sequence[Group]) -> Iterator[list[int]]:
        """The dearest group takes what the others leave. They take powers of two."""
        columns, dearest = groups[0].search.columns, max(groups, key=self._cost)
        choices = [[0] if group is dearest else [1, 2, 4] for group in groups]
        for widths in product(*choices):
            if (rest := columns - sum(widths)) >= max(1, *widths):
                yield [width or rest for width in widths]

    def _on_columns(self, group: Group, columns: int) -> tuple[float, Group]:
        if columns == group.search.columns:
            return self._cost(group), group
        if (group, columns) not in self._narrowed:
            search = replace(group.search, columns=columns)
            try:
                narrow = Group(search, group.kernels, search.best(group.kernels))
                self._narrowed[group, columns] = self._cost(narrow), narrow
            except OpError:  # No plan fits, or the user asked for more columns.
                self._narrowed[group, columns] = float("inf"), group
        return self._narrowed[group, columns]

    def _cost(self, group: Group) -> float:
        return sum(max(1, self._counts[name]) * cost for name, cost in group.costs.items())
