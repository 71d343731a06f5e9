"""Reads one trip of an elementwise loop as a graph of machine ops, and emits parts of it again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from llvmlite import ir

from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.machine import MachineOp, machine_op, operands_of
from amdaie_flow.codegen.llvm.types import POINTER, Value, bits_of, is_vector, known_integer
from amdaie_passes.target import Target

Trip = Callable[[Builder, Sequence[Address]], None]
"""This emits one trip, given where each operand's block lies."""


@dataclass(eq=False)
class Node:
    instruction: Value
    op: MachineOp
    value: Value
    """This is the part of its result that is used."""
    index: int = -1
    """This is its place in the trip. Loads have none, since any stage can repeat them."""
    inputs: dict["Node", bool] = field(default_factory=dict)
    """Each has whether it is wanted in an accumulator."""
    constants: dict[tuple[object, bool], int] = field(default_factory=dict)
    """Each has its bits, under its identity and whether it is wanted in an accumulator."""
    users: list["Node"] = field(default_factory=list)
    ancestors: int = 0
    """This has a bit for the index of each node that it depends on, and for its own."""
    access: tuple[int, int] | None = None
    """A load or a store has its operand, and its displacement in the block."""

    @property
    def bits(self) -> int:
        """Return what its value takes of the vector or accumulator registers."""
        return bits_of(self.value.type) if is_vector(self.value.type) else 0


class Trace:
    def __init__(self, target: Target, alignments: Sequence[int], trip: Trip) -> None:
        builder = Builder(target, "trace", [POINTER] * len(alignments))
        self._parameters = {id(each): at for at, each in enumerate(builder.function.args)}
        trip(builder, [*map(Address, builder.function.args, alignments)])
        instructions = builder.live_instructions()
        self._users: dict[int, list[Value]] = {id(each): [] for each in instructions}
        for user in instructions:
            for operand in operands_of(user):
                self._users.get(id(operand), []).append(user)
        self._node_of: dict[int, Node] = {}
        self.nodes: list[Node] = []
        for instruction in instructions:
            if op := machine_op(instruction, target.vector_alignment):
                self._add(instruction, op)

    def emit(
        self, builder: Builder, node: Node, places: dict[int, Address], made: dict[Node, Value]
    ) -> Value:
        """Emit `node`, given the addresses of the operands and the values of its inputs."""
        values = {id(source.value): made[source] for source in node.inputs}

        def copy(value: Value) -> Value:
            if isinstance(value, ir.Constant) or id(value) in values:
                return values.get(id(value), value)
            return builder.copy(value, [*map(copy, operands_of(value))])

        if node.access is None:
            return copy(node.value)
        address = places[node.access[0]] + node.access[1]
        if node.instruction.opname == "load":
            return builder.load(node.value.type, address)
        builder.store(stored := copy(node.instruction.operands[0]), address)
        return stored

    def _add(self, instruction: Value, op: MachineOp) -> None:
        node, operands = Node(instruction, op, instruction), operands_of(instruction)
        if instruction.opname in ("load", "store"):
            node.access = self._access(operands.pop())
        else:
            node.value = self._narrowed(instruction)
        self._node_of[id(node.value)] = node
        if instruction.opname == "load":
            return
        node.index = len(self.nodes)
        node.ancestors = 1 << node.index
        self.nodes.append(node)
        for position, operand in enumerate(operands):
            in_accumulator = position in op.accumulator_operands
            sources = dict.fromkeys(self._sources(operand), in_accumulator)
            node.inputs |= sources
            if not sources and is_vector(operand.type) and "poison" not in str(operand)[-6:]:
                node.constants[str(operand), in_accumulator] = bits_of(operand.type)
        for source in node.inputs:
            source.users.append(node)
            node.ancestors |= source.ancestors

    def _access(self, pointer: Value) -> tuple[int, int]:
        if id(pointer) in self._parameters:
            return self._parameters[id(pointer)], 0
        base, offset = pointer.operands
        return self._parameters[id(base)], known_integer(offset) or 0

    def _narrowed(self, value: Value) -> Value:
        """A struct or a wide result is followed to its one part that is used, if there is one."""
        while len(users := self._users[id(value)]) == 1:
            is_part = users[0].opname == "shufflevector" and users[0].type.count < value.type.count
            if not (is_part or users[0].opname == "extractvalue"):
                break
            value = users[0]
        return value

    def _sources(self, value: Value) -> Iterator[Node]:
        if id(value) in self._node_of:
            yield self._node_of[id(value)]
        elif not isinstance(value, ir.Constant):
            for operand in operands_of(value):
                yield from self._sources(operand)
