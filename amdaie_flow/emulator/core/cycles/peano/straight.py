"""Schedules one run of nodes from the top, within the registers that there are."""

from bisect import bisect_right, insort
from collections import Counter, defaultdict

from amdaie_flow.emulator.core.cycles.peano.nodes import Body, Node
from amdaie_flow.emulator.core.cycles.peano.table import Issues, SlotTable

_Value = tuple[Node, bool]
"""This is a node's result, and whether it comes from the trip before."""


def schedule_once(body: Body) -> Issues:
    """Each node issues as soon as its inputs, a slot and a register for its result are there."""
    table, registers = SlotTable(), _Registers(body)
    issues: Issues = {}
    for node in body.nodes:
        ready = 0
        for source, delay, _, is_carried in node.edges:
            if not is_carried and source in issues:
                ready = max(ready, issues[source][-1] + delay)
        dying = registers.read_by(node)
        ready = max(ready, registers.allocate(node, dying, ready + node.latency) - node.latency)
        issues[node] = cycles = table.find(node, ready, 1)
        table.take(node, cycles)
        registers.release(node, dying, cycles[-1])
    return issues


def trip_cycles(issues: Issues) -> int:
    """Counts a trip that overlaps the next only by the results that are still under way."""
    cycles = max((each[-1] + 1 for each in issues.values()), default=1)
    for node, own in issues.items():
        for source, delay, _, is_carried in node.edges:
            if is_carried:
                cycles = max(cycles, issues[source][-1] + delay - own[0])
    return cycles


class _Registers:
    """Allocates in the nodes' order. Where none is free it goes on, as spills are counted apart."""

    def __init__(self, body: Body) -> None:
        self._readers = Counter(
            (edge.source, edge.is_carried) for node in body.nodes for edge in node.reads
        )
        self._busy_until: dict[_Value, int] = defaultdict(int)
        carried = [node for node, is_carried in self._readers if is_carried]
        self._readers.update((node, False) for node in carried)  # These outlive the trip.
        self._free = {
            file: [0] * (room - sum(node.units for node in carried if node.file is file))
            for file, room in body.room.items()
        }
        """For each file, these are the cycles from which its free units can be written."""

    def read_by(self, node: Node) -> list[_Value]:
        """Gives the values that nothing reads after `node`."""
        dying = []
        for edge in node.reads:
            value = edge.source, edge.is_carried
            self._readers[value] -= 1
            if not self._readers[value]:
                dying.append(value)
        return dying

    def allocate(self, node: Node, dying: list[_Value], cycle: int) -> int:
        """Gives the first cycle, from `cycle` on, in which the result has a place."""
        if node.file is None:
            return cycle
        units = node.units
        for value in dying:
            if value[0].file is node.file and units > 0:
                units -= value[0].units
                cycle = max(cycle, self._busy_until[value] + 1)
        if units <= 0:
            return cycle
        # The units that came free last leave the others to the nodes that follow.
        free = self._free[node.file]
        end = min(max(bisect_right(free, cycle), units), len(free))
        cycle = max([cycle, *free[:end]])
        del free[max(0, end - units) : end]
        return cycle

    def release(self, node: Node, dying: list[_Value], last_issue: int) -> None:
        for edge in node.reads:
            value = edge.source, edge.is_carried
            self._busy_until[value] = max(self._busy_until[value], last_issue + edge.holds)
        reused = node.units
        for value in dying:
            file, units = value[0].file, value[0].units
            assert file
            if file is node.file:
                units, reused = max(0, units - reused), max(0, reused - units)
            for _ in range(units):
                insort(self._free[file], self._busy_until[value] + 1)
