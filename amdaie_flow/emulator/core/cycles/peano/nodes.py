"""The instructions that a schedule places, with their dependences and their registers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from amdaie_flow.emulator.core.cycles.graph import Graph
from amdaie_flow.emulator.core.cycles.peano.pointers import Pointers
from amdaie_flow.emulator.core.cycles.slots import File, Isa, Op, Slot

UNIT_BITS = {File.VECTOR: 256, File.ACCUMULATOR: 512}
"""These are the smallest parts of a register that can be allocated."""
_STORE_TO_LOAD_CYCLES = 1


class Access(NamedTuple):
    pointer: str
    object: str
    is_store: bool


class Edge(NamedTuple):
    source: "Node"
    delay: int
    """The user issues at least this long after the source's last issue."""
    holds: int
    """The source's register is in use until this long after the user's last issue."""
    is_carried: bool
    """The source belongs to the trip before."""


@dataclass(eq=False, slots=True)
class Node:
    slot: Slot
    latency: int
    issues: int
    file: File | None = None
    units: int = 0
    access: Access | None = None
    loaded: str = ""
    """A load names the object that it reads."""
    edges: list[Edge] = field(default_factory=list)
    reads: list[Edge] = field(default_factory=list)
    """These are the edges that bring a vector or an accumulator."""


class Body:
    """A run of instructions as nodes, in the order in which registers are allocated."""

    def __init__(
        self, graph: Graph, order: Sequence[Op], pointers: Pointers, isa: Isa, repeats: bool
    ) -> None:
        self.nodes: list[Node] = []
        self.room = {file: bits // UNIT_BITS[file] for file, bits in isa.register_bits.items()}
        """The units of each register file that a loop's constants leave free."""
        self._graph, self._pointers = graph, pointers
        self._issued: dict[Op, list[Op]] = {}
        self._node_of: dict[Op, Node] = {}
        self._folded_units: dict[Op, int] = defaultdict(int)
        for op in order:
            self._add(op, isa)
        constants: set[Op] = set()
        for op, node in self._node_of.items():
            constants.update(self._connect(op, node))
        for constant in constants:
            if repeats and constant.file:
                self.room[constant.file] -= _units(constant.bits, constant.file)
        self._order_accesses(repeats)
        self._order_gathers(repeats)

    def _add(self, op: Op, isa: Isa) -> None:
        assert op.cost
        if not op.cost.issues:
            self._fold(op)
            return
        node = self._node_of[op] = Node(*op.cost)
        self.nodes.append(node)
        if op.file and op.bits:
            bits = max(op.bits, isa.least_result_bits) if op.cost.slot is Slot.VEC else op.bits
            node.file, node.units = op.file, _units(bits, op.file)
        if access := self._graph.accesses.get(op):
            pointer = access.operands[-1].value
            object_, is_store = self._pointers.object_of(pointer), access.opcode == "store"
            node.access = Access(pointer, object_, is_store)
            node.loaded = "" if is_store else object_

    def _fold(self, op: Op) -> None:
        """An op that is part of a load or a store needs no register between the two."""
        self._issued[op] = sources = [each for given in op.inputs for each in self._sources(given)]
        assert op.cost
        if op.file and not op.cost.latency:
            for source in sources:
                load = self._node_of.get(source)
                if load and load.file:
                    self._folded_units[source] += _units(op.bits, op.file)
                    load.file, load.units = op.file, self._folded_units[source]

    def _sources(self, op: Op) -> list[Op]:
        return self._issued.get(op, [op])

    def _connect(self, op: Op, node: Node) -> list[Op]:
        """Returns the inputs that no trip changes."""
        constants = []
        for given in dict.fromkeys(op.inputs):
            # An accumulator is read late, and stays in use until the sum replaces it.
            late = node.latency - op.gaps[given] if given in op.gaps else 0
            holds = node.latency - 1 if late else 0
            for source in self._sources(given):
                is_carried = source.cost is None
                lasts = self._graph.carried.get(source, ()) if is_carried else [source]
                made = [self._node_of.get(each) for last in lasts for each in self._sources(last)]
                for maker in filter(None, made):
                    node.edges.append(Edge(maker, _delay(maker, node) - late, holds, is_carried))
                if not any(made):
                    constants.append(source)
        node.edges = list(dict.fromkeys(node.edges))
        node.reads = [edge for edge in node.edges if edge.source.file]
        return constants

    def _order_accesses(self, repeats: bool) -> None:
        """A load stays behind each store that Peano cannot tell from it, even of the last trip."""
        written = [self._node_of[op] for op in self._graph.accesses if op in self._node_of]
        last_stores: dict[tuple[str, str], Node] = {}
        base_of = self._pointers.function.base_and_offset
        for is_carried in (False, True)[: 1 + repeats]:
            for node in written:
                assert node.access
                pointer, object_, is_store = node.access
                base = base_of(pointer)[0]
                if is_store:
                    last_stores[object_, base] = node
                    continue
                for (stored, stored_base), store in last_stores.items():
                    # Within a trip, the graph has already compared the offsets from one base.
                    is_known = stored_base == base and not is_carried
                    if not is_known and self._pointers.may_alias(stored, object_):
                        node.edges.append(Edge(store, _STORE_TO_LOAD_CYCLES, 0, is_carried))

    def _order_gathers(self, repeats: bool) -> None:
        """A gather names no object, so it and the stores keep their written order."""
        graph = self._graph
        written = [(op, self._node_of[op]) for op in graph.ops if op in self._node_of]
        stores = [
            at for at, (_, node) in enumerate(written) if node.access and node.access.is_store
        ]
        gathers = [at for at, (op, _) in enumerate(written) if op in graph.gathers]
        for store, gather in product(stores, gathers):
            writer, reader = written[store][1], written[gather][1]
            if store < gather or repeats:
                reader.edges.append(Edge(writer, _STORE_TO_LOAD_CYCLES, 0, store > gather))
            if store > gather:
                writer.edges.append(Edge(reader, 0, 0, False))


def _units(bits: int, file: File) -> int:
    return -(-bits // UNIT_BITS[file])


def _delay(source: Node, user: Node) -> int:
    """The move unit has a bypass to itself."""
    is_bypassed = source.slot is user.slot is Slot.MV and source.file is user.file is File.VECTOR
    return source.latency - is_bypassed
