"""Chooses where to cut a long elementwise loop into stages, each of which Peano can pipeline.

A pipelined trip starts every so many cycles, its interval. Peano keeps each value in one register,
so the value must be used within one interval, and the loop's constants must stay in registers too.
A long chain of float ops breaks both rules, and then every trip pays its whole latency.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from amdaie_flow.codegen.elementwise.trace import Node
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.machine import LOAD_LATENCY, MOVE_BITS, MOVE_LATENCY, Slot, busiest
from amdaie_flow.codegen.llvm.sizes import PIPELINER_TRIES, loop_bytes
from amdaie_flow.codegen.llvm.types import bytes_of
from amdaie_passes.target import Target

_REGISTER_BITS = {"aie2": (12 * 512, 9 * 1024), "aie2p": (12 * 512, 5 * 2048)}
"""The vector registers and the accumulators hold this much."""
_LEAST_MAC_BITS = {"aie2": 512, "aie2p": 2048}
_LEAST_LIFE = (4, 6)
"""A value holds a vector register, or an accumulator, for about this many cycles at least."""
_MOST_INTERVAL = 40
_MOST_PIPELINE_STAGES = 6
_MOST_NODES = 48
_CALL_CYCLES = 30
_CYCLES_PER_BYTE = 0.003
"""Program memory has a price: 300 bytes more must save a cycle on each trip."""
_SPILLED_SLOWDOWN = 2
_SHARED_LOAD_REACH = 3


class Cost(NamedTuple):
    latency: int
    interval: float
    """This is infinite for a stage that Peano would not pipeline."""
    code_bytes: int
    spills: bool

    def on(self, trips: int) -> float:
        interval = min(self.interval, self.latency)
        cycles = _CALL_CYCLES + self.latency + (trips - 1) * interval
        return cycles * (_SPILLED_SLOWDOWN if self.spills else 1)


def shares_load(earlier: Node, user: Node, source: Node) -> bool:
    """Loading a value again is cheaper than keeping it, unless both users come at once."""
    is_near = user.index - earlier.index <= _SHARED_LOAD_REACH
    is_later = user.ancestors >> earlier.index & 1
    return is_near and not is_later and earlier.inputs[source] == user.inputs[source]


class Cutter:
    def __init__(self, builder: Builder, nodes: Sequence[Node]) -> None:
        self._count, self._byte_price = len(nodes), _CYCLES_PER_BYTE * builder.size_weight
        self._costs: dict[tuple[int, int], Cost] = {}
        for start in range(len(nodes)):
            stage = _Stage(builder.target, start)
            for node in nodes[start : start + _MOST_NODES if start else None]:
                stage.add(node)
                self._costs[start, node.index + 1] = cost = stage.cost()
                if start and cost.spills:
                    break
        self._crossing = [0] * (len(nodes) + 1)
        for node in filter(lambda node: node.users, nodes):
            for cut in range(node.index + 1, node.users[-1].index + 1):
                self._crossing[cut] += bytes_of(node.value.type)

    def best(self, trips: int, trip_bytes: int) -> tuple[float, list[range]]:
        """Return the price of one chunk, and its stages, which hand on at most `trip_bytes`."""
        best: dict[int, tuple[float, list[range]]] = {0: (0.0, [])}
        for (start, end), cost in self._costs.items():
            if start in best and self._crossing[end] <= trip_bytes:
                price = best[start][0] + cost.on(trips) + cost.code_bytes * self._byte_price * trips
                if price < best.get(end, (math.inf,))[0]:
                    best[end] = price, [*best[start][1], range(start, end)]
        return best[self._count]


class _Stage:
    """This estimates the nodes from `start` on as a loop of their own, one node more at a time."""

    def __init__(self, target: Target, start: int) -> None:
        self._target, self._start = target, start
        self._issues: Counter[Slot] = Counter()
        self._ready: dict[Node, int] = {}
        self._uses: dict[Node, range] = {}
        self._moved: set[Node] = set()
        self._loaded_for: dict[Node, Node] = {}
        self._constants: dict[tuple[object, bool], int] = {}
        self._room = list(_REGISTER_BITS[target.isa])
        self._held = [0, 0]
        """A trip holds this many bits times cycles of each register file."""
        self._latency = self._longest_life = self._scratch_loads = self._scratch_stores = 0

    def add(self, node: Node) -> None:
        issue = max((self._fetch(source, node) for source in node.inputs), default=0)
        for source in filter(self._ready.__contains__, node.inputs):
            old = self._uses.get(source, range(issue, issue))
            self._uses[source] = new = range(min(old.start, issue), max(old.stop, issue))
            if source.bits:
                self._longest_life = max(self._longest_life, len(new))
                self._held[source.op.gives_accumulator] += source.bits * (len(new) - len(old))
            if source.users[-1] is node:
                self._scratch_stores -= self._accesses(source)
        for key, bits in node.constants.items():
            self._room[key[1]] -= 0 if key in self._constants else bits
            self._constants[key] = bits
        self._issues[node.op.slot] += node.op.issues
        self._ready[node] = issue + node.op.latency
        self._latency = max(self._latency, self._ready[node] + 1)
        if node.users:
            self._scratch_stores += self._accesses(node)
            least_bits = _LEAST_MAC_BITS[self._target.isa] if node.op.slot is Slot.MAC else 0
            self._hold(max(node.bits, least_bits), node.op.gives_accumulator)

    def cost(self) -> Cost:
        issues = self._issues + Counter({Slot.STORE: self._scratch_stores})
        least = max(busiest(issues), self._scratch_loads, 1)
        latency = max(self._latency, least + LOAD_LATENCY) + least // 2
        # Half of each file must be left for the values of a trip.
        whole = _REGISTER_BITS[self._target.isa]
        spills = any(2 * room < bits for room, bits in zip(self._room, whole, strict=True))
        interval: float = max(
            least,
            self._longest_life + _LEAST_LIFE[0],
            -(-latency // _MOST_PIPELINE_STAGES),
            *(-(-held // max(room, 1)) for held, room in zip(self._held, self._room, strict=True)),
        )
        if spills or interval > min(_MOST_INTERVAL, least + PIPELINER_TRIES):
            return Cost(latency, math.inf, loop_bytes(issues, math.inf, latency), spills)
        code_bytes = loop_bytes(issues, interval, latency)
        # The scratch array lies in one bank, where a load and a store in one cycle stall the core.
        interval += 1 + self._scratch_loads * self._scratch_stores / interval
        return Cost(latency, interval, code_bytes, spills)

    def _fetch(self, source: Node, user: Node) -> int:
        """Return the cycle from which `user` can have `source`."""
        in_accumulator = user.inputs[source]
        if source not in self._ready:
            earlier = self._loaded_for.get(source)
            if earlier is None or not shares_load(earlier, user, source):
                self._loaded_for[source] = user
                self._issues[Slot.LOAD] += self._accesses(source)
                self._scratch_loads += self._accesses(source) * (source.access is None)
                self._hold(source.bits, in_accumulator)
            return LOAD_LATENCY
        if source.op.gives_accumulator == in_accumulator or user.access or not source.bits:
            # A MAC reads its accumulator late.
            return self._ready[source] - 2 * (source.op.slot is user.op.slot is Slot.MAC)
        moves = -(-source.bits // MOVE_BITS)
        if source not in self._moved:
            self._moved.add(source)
            self._issues[Slot.MOVE] += moves
            self._hold(source.bits, in_accumulator)
        return self._ready[source] + MOVE_LATENCY + moves - 1

    def _hold(self, bits: int, in_accumulator: bool) -> None:
        self._held[in_accumulator] += bits * _LEAST_LIFE[in_accumulator]

    def _accesses(self, node: Node) -> int:
        return -(-bytes_of(node.value.type) // self._target.vector_alignment)
