"""The modelled cycles of each block of a function."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from amdaie_flow.emulator.core.cycles import ideal, slots
from amdaie_flow.emulator.core.cycles.dataflow import Dataflow, unit_of
from amdaie_flow.emulator.core.cycles.graph import Graph
from amdaie_flow.emulator.core.cycles.peano.banks import Stall
from amdaie_flow.emulator.core.cycles.peano.nodes import Body
from amdaie_flow.emulator.core.cycles.peano.pointers import Pointers
from amdaie_flow.emulator.core.cycles.peano.rules import Schedule, schedule_loop, schedule_run
from amdaie_flow.emulator.core.cycles.selection import Selector, is_library_call
from amdaie_flow.emulator.core.cycles.spills import count_spills, frugal_order
from amdaie_flow.emulator.core.ir.program import Function, Instruction, Operand
from amdaie_flow.emulator.core.models.table import Unit
from amdaie_passes.target import Target
from amdaie_passes.target.timing import timing_of

_SCALAR_CODE = Schedule(0, 0, (), is_backed=False, reason="it is scalar code")


class Cycles(NamedTuple):
    first: int
    """The block takes this long when it is entered from another."""
    again: int
    """It takes this long when it follows itself."""


class BlockCycles(NamedTuple):
    ideal: Cycles
    derated: Cycles
    """This is Peano's predicted schedule, without the stalls."""
    stalls: Sequence[Stall]
    reason: str
    """This says which rule set the derated cycles."""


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
        self._derating = timing_of(target).core_derating
        self._flow = Dataflow(function)
        self._selector = Selector(self._flow, target.vector_alignment)
        self._pointers = Pointers(function)

    def block(self, label: str, following: str | None) -> BlockCycles:
        block = self._function.blocks[label]
        if control := self._hardware_loop_control(label):
            return self._hardware_loop(label, control)
        falls_through = block[-1].labels == (following,) or block[-1].opcode == "unreachable"
        graphs = [self._graph(run) for run in _runs(block[:-1] if falls_through else block)]
        for successor in dict.fromkeys(block[-1].labels):
            self._hand_over(graphs[-1], label, successor)
        runs = [self._straight(graph) for graph in graphs]
        least = int(label in block[-1].labels)
        cycles = max(least, sum(run.ideal.first for run in runs))
        derated = max(least, sum(run.derated.first for run in runs))
        stalls = [stall for run in runs for stall in run.stalls]
        reason = max(runs, key=lambda run: run.derated).reason
        return BlockCycles(Cycles(cycles, cycles), Cycles(derated, derated), stalls, reason)

    def _straight(self, graph: Graph) -> BlockCycles:
        if _has_vectors(graph):
            order = frugal_order(graph.ops)
            spills = count_spills(order, None, self._isa, self._port_bits)
            body = Body(graph, order, self._pointers, self._isa, repeats=False)
            predicted = schedule_run(body, spills.total())
        else:
            spills, predicted = Counter(), _SCALAR_CODE
        cycles = ideal.length(graph.ops, spills)
        return self._derate(Cycles(cycles, cycles), predicted, setup=0)

    def _hardware_loop(self, label: str, control: list[Instruction]) -> BlockCycles:
        block = self._function.blocks[label]
        graph = self._graph([each for each in block if each not in control], repeats=True)
        self._hand_over(graph, label, label)
        order = frugal_order(graph.ops)
        spills = count_spills(order, graph.carried, self._isa, self._port_bits)
        interval = ideal.interval(graph.ops, spills, graph.carried)
        length = max(interval, ideal.length(graph.ops, spills))
        # Peano overlaps trips only where it knows that there are enough of them.
        is_bounded = any(operand.integer is not None for operand in control[1].operands)
        is_pipelined = is_bounded or bool(block[-1].trips)
        cycles = Cycles(slots.LOOP_SETUP + length, interval if is_pipelined else length)
        predicted = _SCALAR_CODE
        if _has_vectors(graph):
            if is_marked := block[-1].disables_pipeliner:  # Registers go by the written order.
                order = graph.ops
                spills = count_spills(order, graph.carried, self._isa, self._port_bits)
            body = Body(graph, order, self._pointers, self._isa, repeats=True)
            trips = self._least_trips(block, control[1])
            predicted = schedule_loop(body, spills.total(), trips, is_marked)
        return self._derate(cycles, predicted, slots.LOOP_SETUP)

    def _derate(self, cycles: Cycles, predicted: Schedule, setup: int) -> BlockCycles:
        """Code for which the rules have no evidence keeps the target's one derating factor."""
        factor, reason = 1.0, predicted.reason
        if not predicted.is_backed:
            factor = self._derating
            reason += f"; it takes at least {factor} times the ideal"
        derated = Cycles(
            max(setup + predicted.length, math.ceil(factor * cycles.first)),
            max(predicted.interval, math.ceil(factor * cycles.again)),
        )
        # The factor was measured with the stalls in it.
        is_floor = not predicted.is_backed and derated.again > predicted.interval
        return BlockCycles(cycles, derated, () if is_floor else predicted.stalls, reason)

    def _least_trips(self, block: list[Instruction], test: Instruction) -> int:
        """Gives what the loop promises, or else what its constants show."""
        if block[-1].trips:
            return block[-1].trips[0]
        varying, end = sorted(test.operands, key=lambda operand: operand.integer is not None)
        step = self._step_of(varying, block)
        if step is None or step.opcode == "getelementptr" or end.integer is None:
            return 1
        counter = self._function.definitions[step.operands[0].value]
        starts = [each.integer for each in counter.operands if each.value != step.result]
        stride = step.operands[1].integer
        if not stride or None in starts:
            return 1
        return min(abs(end.integer - (start or 0)) // abs(stride) for start in starts)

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
        """Finds what moves `value` by a constant in each trip, if anything does."""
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


def _has_vectors(graph: Graph) -> bool:
    return any(op.file or any(each.file for each in op.inputs) for op in graph.ops)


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
