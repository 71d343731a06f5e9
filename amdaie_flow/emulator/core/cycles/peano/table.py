"""Keeps account of the issue slots that a schedule has taken."""

from collections import defaultdict

from amdaie_flow.emulator.core.cycles.peano.nodes import Node
from amdaie_flow.emulator.core.cycles.slots import Slot

Issues = dict[Node, list[int]]
"""These are the cycles in which each node issues, in rising order."""

_CHOICES = {slot: (slot,) for slot in Slot} | {Slot.LOAD: (Slot.LDB, Slot.LDA)}


class SlotTable:
    """Cycles that are a multiple of `period` apart count as the same."""

    def __init__(self, period: int = 1 << 30) -> None:
        self._period = period
        self._slots: dict[Slot, set[int]] = {slot: set() for slot in Slot}
        self._loads: dict[str, set[int]] = defaultdict(set)
        """Peano never puts two loads of one object in a bundle."""

    def find(self, node: Node, start: int, step: int) -> list[int]:
        """Gives the first free cycles from `start` on, up or down by `step`, or else none."""
        slots = [self._slots[slot] for slot in _CHOICES[node.slot]]
        first, last = slots[0], slots[-1]
        loads = self._loads[node.loaded] if node.loaded else ()
        found = []
        for cycle in range(start, start + step * self._period, step):
            turn = cycle % self._period
            if (turn not in first or turn not in last) and turn not in loads:
                found.append(cycle)
                if len(found) == node.issues:
                    return found[::step]
        return []

    def take(self, node: Node, cycles: list[int]) -> None:
        slots = [self._slots[slot] for slot in _CHOICES[node.slot]]
        for cycle in cycles:
            turn = cycle % self._period
            (slots[-1] if turn in slots[0] else slots[0]).add(turn)
            if node.loaded:
                self._loads[node.loaded].add(turn)


def length(issues: Issues) -> int:
    """Counts the cycles from the first issue to the last result."""
    start = min((cycles[0] for cycles in issues.values()), default=0)
    return max((cycles[-1] + node.latency for node, cycles in issues.items()), default=0) - start
