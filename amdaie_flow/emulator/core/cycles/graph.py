"""Turns a block into a graph of machine ops, with the moves that the IR hides."""

from amdaie_flow.emulator.core.cycles import slots
from amdaie_flow.emulator.core.cycles.dataflow import (
    Dataflow,
    Use,
    is_vector,
    unit_of,
    wanted_file,
)
from amdaie_flow.emulator.core.cycles.selection import Selector, moves, result_bits
from amdaie_flow.emulator.core.cycles.slots import Cost, File, Isa, Op, Slot
from amdaie_flow.emulator.core.ir.program import Instruction, Operand
from amdaie_flow.emulator.core.ir.types import bits_of
from amdaie_flow.emulator.core.models.table import Unit

_FALL_THROUGH = Cost(Slot.ALU, 0, 0)


class Graph:
    """The ops of a run of instructions that Peano may reorder freely, in their written order."""

    def __init__(
        self, flow: Dataflow, selector: Selector, isa: Isa, run: list[Instruction], repeats: bool
    ) -> None:
        """If the run `repeats` as a loop, what is the same in every trip is done ahead of it."""
        self.ops: list[Op] = []
        self.carried: dict[Op, list[Op]] = {}
        """For what a trip starts with, the ops of the trip before that made it."""
        self.accesses: dict[Op, Instruction] = {}
        self.gathers: set[Op] = set()
        self._flow, self._selector, self._isa, self._repeats = flow, selector, isa, repeats
        self._run = set(run)
        self._made: dict[str, Op] = {}
        self._copies: dict[tuple[object, File], Op] = {}
        self._joined: set[str] = set()
        self._loads: dict[tuple[str, int], Op] = {}
        self._stores: dict[tuple[str, int], Op] = {}
        for instruction in run:
            if instruction in flow.renames:
                self._add_rename(instruction)
            elif instruction.opcode != "phi":
                self._add(instruction)
        for address, load in self._loads.items():
            if (
                address in self._stores
                and flow.function.definitions.get(address[0]) not in self._run
            ):
                self.carried[load] = [self._stores[address]]

    def hand_over(self, phi: Instruction, operand: Operand) -> None:
        """Leave `operand` where a phi of the next block, or of the next trip, wants it."""
        sources = self._fetch(operand, self._flow.file_of(phi))
        self.ops.append(Op(_FALL_THROUGH, sources))
        if phi in self._run:
            self.carried[self._roots(Operand(phi.type, phi.result))[0]] = sources

    def _add(self, instruction: Instruction) -> None:
        op = Op(self._selector.cost_of(instruction), bits=result_bits(instruction))
        unit = unit_of(instruction)
        for position, operand in enumerate(instruction.operands):
            if instruction.opcode == "shufflevector" and position == 2:
                continue
            is_folded = op.cost is not None and op.cost.latency == op.cost.issues == 0
            wanted = None if is_folded else wanted_file(Use(instruction, position))
            sources = self._fetch(operand, wanted)
            op.inputs += sources
            if wanted is File.ACCUMULATOR and unit in self._isa.accumulation_gap:
                op.gaps |= dict.fromkeys(sources, self._isa.accumulation_gap[unit])
        if op.bits:
            op.file = self._flow.file_of(instruction)
        if instruction.opcode in ("load", "store"):
            self._order_access(instruction, op)
        if unit is Unit.GATHER:
            self.gathers.add(op)
        self._made[instruction.result] = op
        self.ops.append(op)

    def _order_access(self, access: Instruction, op: Op) -> None:
        self.accesses[op] = access
        address = self._flow.function.base_and_offset(access.operands[-1].value)
        if access.opcode == "store":
            self._stores[address] = op
        elif address in self._stores:
            op.inputs.append(self._stores[address])
        else:
            self._loads.setdefault(address, op)

    def _add_rename(self, rename: Instruction) -> None:
        """A part can lie in only one larger register; to join it to another takes a copy."""
        parts = self._flow.renames[rename]
        if len(parts) < 2 or rename.opcode == "getelementptr":
            return
        copied = 0
        for part in parts:
            copied += bits_of(part.type) * (part.is_local and part.value in self._joined)
            self._joined.add(part.value)
        sources = [root for part in parts for root in self._roots(part)]
        if copied and sources:
            file = sources[0].file
            self._made[rename.result] = Op(moves(copied), sources, file, result_bits(rename))
            self.ops.append(self._made[rename.result])

    def _fetch(self, operand: Operand, wanted: File | None) -> list[Op]:
        if not is_vector(operand.type):
            return self._roots(operand)
        bits = bits_of(operand.type)
        if not (roots := self._roots(operand)):
            if operand.value in ("undef", "poison"):
                return []
            cost = slots.CLEAR if wanted is File.ACCUMULATOR else moves(bits)
            return [self._copy(operand, Op(cost, [], wanted or File.VECTOR, bits))]
        if wanted is None or all(root.file in (wanted, None) for root in roots):
            return roots
        # Of a larger value, only the part in use is moved.
        whole = sum(root.bits for root in roots)
        key = tuple(roots) if bits >= whole else operand
        return [self._copy(key, Op(moves(min(bits, whole)), roots, wanted, min(bits, whole)))]

    def _copy(self, key: object, copy: Op) -> Op:
        assert copy.file
        if (key, copy.file) not in self._copies:
            if self._repeats and not self._changes(copy.inputs):
                copy.cost, copy.inputs = None, []
            else:
                self.ops.append(copy)
            self._copies[key, copy.file] = copy
        return self._copies[key, copy.file]

    def _changes(self, ops: list[Op]) -> bool:
        """Tells whether one of them changes from one trip to the next."""
        definitions = self._flow.function.definitions
        return any(
            op in ops and definitions.get(name) in self._run for name, op in self._made.items()
        )

    def _roots(self, operand: Operand) -> list[Op]:
        """Lists the ops whose registers hold `operand`. Constants have none."""
        if not operand.is_local:
            return []
        if operand.value not in self._made:
            source = self._flow.function.definitions.get(operand.value)
            if source in self._flow.renames:
                return [root for part in self._flow.renames[source] for root in self._roots(part)]
            given = self._made[operand.value] = Op(None)
            if is_vector(operand.type):
                given.bits = result_bits(source) if source else bits_of(operand.type)
                given.file = self._flow.file_of(source) if source else None
        return [self._made[operand.value]]
