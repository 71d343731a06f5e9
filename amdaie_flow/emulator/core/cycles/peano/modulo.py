"""Schedules a loop so that a trip starts every so many cycles, before the last has ended."""

from collections import Counter, defaultdict
from typing import NamedTuple

from amdaie_flow.emulator.core.cycles.peano.nodes import Body, Edge, Node
from amdaie_flow.emulator.core.cycles.peano.table import Issues, SlotTable
from amdaie_flow.emulator.core.cycles.slots import File, Slot

_TOO_LONG = "a value that lives longer than one interval"


class Bound(NamedTuple):
    cycles: int
    cause: str


class NoScheduleError(Exception):
    """The message names what stands in the way, and `shortfall` by how many cycles, if known."""

    def __init__(self, obstacle: str, shortfall: int = 0) -> None:
        super().__init__(obstacle)
        self.shortfall = shortfall


def resource_bound(body: Body) -> Bound:
    slots: Counter[Slot] = Counter()
    loads: Counter[str] = Counter()
    for node in body.nodes:
        slots[node.slot] += node.issues
        if node.loaded:
            loads[node.loaded] += node.issues
    both = slots.pop(Slot.LOAD, 0) + slots[Slot.LDA] + slots[Slot.LDB]
    bounds = [
        *(Bound(count, f"the {slot.name.lower()} slot") for slot, count in slots.items()),
        Bound(-(-both // 2), "the two load slots"),
        Bound(max(loads.values(), default=1), "loads of one object, which never pair"),
    ]
    return max(bounds, key=lambda bound: bound.cycles)


class Pipeliner:
    """Works back from the end of a straight schedule, so that each value is made late."""

    def __init__(self, body: Body, once: Issues) -> None:
        self._body, self._once = body, once
        self._users: dict[Node, list[tuple[Node, int]]] = defaultdict(list)
        self._carried: list[tuple[Node, Edge]] = []
        for node in body.nodes:
            for edge in node.edges:
                if not edge.is_carried:
                    self._users[edge.source].append((node, edge.delay))
                elif edge.source.file or edge.source.access:
                    self._carried.append((node, edge))
        # Arithmetic on shared values stays early, since to delay it would keep them alive.
        self._pinned: set[Node] = set()
        for node in body.nodes:
            sources = [edge.source for edge in node.reads]
            is_shared = any(each in self._pinned or len(self._users[each]) > 1 for each in sources)
            if node.slot is Slot.VEC and is_shared:
                self._pinned.add(node)
        # What a loop carries has its registers throughout, and is updated in place.
        self._room = dict(body.room)
        self._resident: set[Node] = set()
        for node in dict.fromkeys(edge.source for _, edge in self._carried):
            if node.file:
                self._room[node.file] -= node.units
                self._resident.update(self._chain_to(node))

    def _chain_to(self, node: Node) -> list[Node]:
        chain = [node]
        while before := [
            edge.source
            for edge in chain[-1].reads
            if edge.holds and not edge.is_carried and len(self._users[edge.source]) == 1
        ]:
            chain.append(before[0])
        is_carried = any(edge.is_carried and edge.source is node for edge in chain[-1].reads)
        return chain if is_carried else [node]

    def schedule(self, interval: int) -> Issues:
        """Raises `NoScheduleError` if it finds none."""
        table, lives = SlotTable(interval), _Lives(interval, self._room, self._resident)
        issues: Issues = {}
        for node in reversed(self._body.nodes):
            limits = [
                issues[user][0] - delay for user, delay in self._users[node] if user in issues
            ]
            if not limits or node in self._pinned:
                limits.append(self._once[node][-1])
            latest = min(limits)
            if not (cycles := table.find(node, latest, -1)):
                raise NoScheduleError("the slots")
            while file := lives.lacks_room(node, cycles):
                cycles = table.find(node, cycles[-1] - 1, -1)
                if cycles[-1] <= latest - interval:
                    raise NoScheduleError(f"the {file.name.lower()} registers")
            table.take(node, cycles)
            lives.add(node, cycles)
            issues[node] = cycles
        self._check_recurrences(issues, interval)
        return issues

    def _check_recurrences(self, issues: Issues, interval: int) -> None:
        for node, (source, delay, _, _) in self._carried:
            shortfall = issues[source][-1] + delay - issues[node][0] - interval
            if shortfall > 0:
                cause = "a recurrence" if source.file else "a load that may alias a store"
                raise NoScheduleError(cause, shortfall)
            if source.file and issues[node][-1] >= issues[source][0] + source.latency:
                raise NoScheduleError(_TOO_LONG)


class _Lives:
    """Counts the registers in use in each cycle of the interval. A value never changes its own."""

    def __init__(self, interval: int, room: dict[File, int], resident: set[Node]) -> None:
        self._interval, self._resident = interval, resident
        self._free = {file: [units] * interval for file, units in room.items()}
        self._spans: dict[Node, range] = {}

    def lacks_room(self, node: Node, cycles: list[int]) -> File | None:
        """Gives the file that has no place for the inputs which `node` is the last to read."""
        wanted: Counter[tuple[File, int]] = Counter()
        fresh = [e for e in node.reads if e.source not in self._spans and self._counts(e)]
        for edge in fresh:
            assert edge.source.file
            end = cycles[-1] + edge.holds + 1
            # Inputs that come through one slot arrive one after another.
            arrival = sum(e.source.issues for e in fresh if e.source.slot is edge.source.slot)
            for cycle in range(end - min(arrival, self._interval), end):
                wanted[edge.source.file, cycle % self._interval] += edge.source.units
        for (file, turn), units in wanted.items():
            if units > self._free[file][turn]:
                return file
        return None

    def add(self, node: Node, cycles: list[int]) -> None:
        if node in self._spans:
            written = cycles[0] + node.latency
            self._cover(node, min(written, self._spans[node].stop - 1))
        for edge in node.reads:
            if self._counts(edge):
                self._cover(edge.source, cycles[-1] + edge.holds)

    def _counts(self, edge: Edge) -> bool:
        return not edge.is_carried and edge.source not in self._resident

    def _cover(self, node: Node, cycle: int) -> None:
        assert node.file
        old = self._spans.get(node, range(cycle, cycle))
        new = self._spans[node] = range(min(old.start, cycle), max(old.stop, cycle + 1))
        if len(new) > self._interval:
            raise NoScheduleError(_TOO_LONG, len(new) - self._interval)
        free = self._free[node.file]
        for each in (*range(new.start, old.start), *range(old.stop, new.stop)):
            free[each % self._interval] -= node.units
            if free[each % self._interval] < 0:
                raise NoScheduleError(f"the {node.file.name.lower()} registers")
