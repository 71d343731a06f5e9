"""The modelled cycles of each block of a function."""

from collections.abc import Iterator
from typing import NamedTuple

from amdaie_flow.emulator.core.cycles import schedule, slots
from amdaie_flow.emulator.core.cycles.dataflow import Dataflow, unit_of
from amdaie_flow.emulator.core.cycles.graph import Graph
from amdaie_flow.emulator.core.cycles.selection import Selector, is_library_call
from amdaie_flow.emulator.core.cycles.spills import count_spills
from amdaie_flow.emulator.core.ir.program import Function, Instruction, Operand
from amdaie_flow.emulator.core.models.table import Unit
from amdaie_passes.target import Target


class BlockCycles(NamedTuple):
    first: int
    """When the block is entered from another."""
    again: int
    """When it follows itself."""


def model_cycles(function: Function, target: Target) -> dict[str, BlockCycles]:
    model = _Model(function, target)
    following = [*function.blocks, None][1:]
    return {
        label: model.block(label, after)
        for label, after in zip(function.blocks, following, strict=True)
    }


class _Model:
    def __init__(self, function: Function, target: Target) -> None:
        self._function = function
        self._isa = slots.ISAS[target.isa]
        self._port_bits = 8 * target.vector_alignment
        self._flow = Dataflow(function)
        self._selector = Selector(self._flow, target.vector_alignment)

    def block(self, label: str, following: str | None) -> BlockCycles:
        block = self._function.blocks[label]
        if control := self._hardware_loop_control(label):
            return self._hardware_loop(label, control)
        falls_through = block[-1].labels == (following,) or block[-1].opcode == "unreachable"
        graphs = [self._graph(run) for run in _runs(block[:-1] if falls_through else block)]
        for successor in dict.fromkeys(block[-1].labels):
            self._hand_over(graphs[-1], label, successor)
        cycles = sum(
            schedule.length(graph.ops, count_spills(graph.ops, None, self._isa, self._port_bits))
            for graph in graphs
        )
        cycles = max(cycles, int(label in block[-1].labels))
        return BlockCycles(cycles, cycles)

    def _hardware_loop(self, label: str, control: list[Instruction]) -> BlockCycles:
        block = self._function.blocks[label]
        graph = self._graph([each for each in block if each not in control], repeats=True)
        self._hand_over(graph, label, label)
        spills = count_spills(graph.ops, graph.carried, self._isa, self._port_bits)
        interval = schedule.interval(graph.ops, spills, graph.carried)
        length = max(interval, schedule.length(graph.ops, spills))
        # Peano overlaps trips only where it knows that there are enough of them.
        is_bounded = any(operand.integer is not None for operand in control[1].operands)
        is_pipelined = is_bounded or bool(block[-1].trips)
        return BlockCycles(slots.LOOP_SETUP + length, interval if is_pipelined else length)

    def _graph(self, run: list[Instruction], repeats: bool = False) -> Graph:
        return Graph(self._flow, self._selector, self._isa, run, repeats)

    def _hand_over(self, graph: Graph, label: str, successor: str) -> None:
        for phi in self._function.blocks[successor]:
            if phi.opcode == "phi":
                graph.hand_over(phi, phi.operands[phi.labels.index(label)])

    def _hardware_loop_control(self, label: str) -> list[Instruction]:
        """The branch, test and perhaps count that a hardware loop does for free, if it is one."""
        block, definitions = self._function.blocks[label], self._function.definitions
        branch = block[-1]
        if branch.opcode != "br" or len(branch.labels) != 2 or label not in branch.labels:
            return []
        if any(_is_barrier(each) or each.opcode in ("fadd", "fsub") for each in block):
            return []
        test = definitions.get(branch.operands[0].value)
        if test is None or test.opcode != "icmp":
            return []
        varying = [each for each in test.operands if definitions.get(each.value) in block]
        if len(varying) != 1 or not (step := self._step_of(varying[0], block)):
            return []
        counter = definitions[step.operands[0].value]
        users = {use.user for each in (step, counter) for use in self._flow.uses[each.result]}
        return [branch, test, *([step] if users <= {test, step, counter} else [])]

    def _step_of(self, value: Operand, block: list[Instruction]) -> Instruction | None:
        """What moves `value` by a constant in each trip, if anything does."""
        for step in block:
            if step.opcode not in ("add", "sub", "getelementptr"):
                continue
            counter = self._function.definitions.get(step.operands[0].value)
            if (
                counter is not None
                and counter.opcode == "phi"
                and value.value in (step.result, counter.result)
                and any(operand.value == step.result for operand in counter.operands)
                and all(operand.integer is not None for operand in step.operands[1:])
            ):
                return step
        return None


def _is_barrier(instruction: Instruction) -> bool:
    is_call = instruction.opcode == "call" and instruction.detail.isdigit()
    return is_call or is_library_call(instruction) or unit_of(instruction) is Unit.LOCK


def _runs(block: list[Instruction]) -> Iterator[list[Instruction]]:
    """Nothing is scheduled across a call or a lock."""
    start = 0
    for end, instruction in enumerate(block, start=1):
        if _is_barrier(instruction):
            yield block[start:end]
            start = end
    yield block[start:]
