"""Estimates the code and the stack frame that Peano makes of a function.

A bundle takes from 2 bytes for a no-op to 16 for all six slots. The figures for control code come
from the IR and ELF files of six aie2 cores in Unicorn-Commander/Unicorn-Amanuensis. Those for
vector code follow from the encoding, and have not been compared with Peano's output.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from llvmlite import ir

from amdaie_flow.codegen.llvm.machine import (
    Slot,
    busiest,
    machine_op,
    operands_of,
    vector_constants,
)
from amdaie_flow.codegen.llvm.types import Value, is_vector

START_UP_BYTES = 400

_LEAST_BYTES_PER_OP = 2
_BYTES_PER_VECTOR_OP = 4
_BYTES_PER_CONTROL_OP = 8
_BYTES_PER_IDLE_CYCLE = 2
_BYTES_PER_JUMP = 36
_BYTES_PER_CONSTANT = 12
_HARDWARE_LOOP_BYTES = 132
"""A hardware loop needs three moves, and 112 bytes between them and its end."""
_MOST_PIPELINE_STAGES = 6
_MOST_INTERVAL = 60
PIPELINER_TRIES = 20
"""Peano looks this far above the busiest slot for an interval."""
_SAVED_REGISTER_BYTES = 64
_SPILL_BYTES = 256
"""A function with vectors is allowed this much for spills other than its constants."""


class Sizes(NamedTuple):
    least_code: int
    """No schedule is shorter."""
    code: int
    frame: int


def sizes_of(blocks: Sequence[Sequence[Value]], port_bytes: int) -> Sizes:
    """Peano makes each vector constant on entry, and spills it, so all count toward the frame."""
    instructions = [instruction for block in blocks for instruction in block]
    constants = dict(pair for each in instructions for pair in vector_constants(each))
    least, code, frame = 0, len(constants) * _BYTES_PER_CONSTANT, _SAVED_REGISTER_BYTES
    has_vectors = False
    for block in blocks:
        issues, chain, longest_life = _demands(block, port_bytes)
        least += issues.total() * _LEAST_BYTES_PER_OP
        has_vectors = has_vectors or bool(issues[Slot.MAC] or issues[Slot.MOVE])
        code += _code_bytes(block, issues, chain, longest_life)
    frame += sum(each.allocated_type.count for each in instructions if each.opname == "alloca")
    return Sizes(least, code, frame + has_vectors * _SPILL_BYTES + sum(constants.values()) // 8)


def loop_bytes(issues: Counter[Slot], interval: float, chain: int) -> int:
    """A pipelined loop has a copy of each op for each of its stages."""
    if interval > min(busiest(issues) + PIPELINER_TRIES, _MOST_INTERVAL):
        return _HARDWARE_LOOP_BYTES + _straight_bytes(issues, chain)
    stages = min(max(math.ceil(chain / interval), 2), _MOST_PIPELINE_STAGES)
    return _HARDWARE_LOOP_BYTES + issues.total() * stages * _BYTES_PER_VECTOR_OP


def _straight_bytes(issues: Counter[Slot], chain: int) -> int:
    if not (issues[Slot.MAC] or issues[Slot.MOVE]):
        return issues.total() * _BYTES_PER_CONTROL_OP
    idle = max(chain - busiest(issues), 0)
    return issues.total() * _BYTES_PER_VECTOR_OP + idle * _BYTES_PER_IDLE_CYCLE


def _code_bytes(block: Sequence[Value], issues: Counter[Slot], chain: int, life: int) -> int:
    calls = [each.callee.name for each in block if each.opname == "call"]
    jumps = sum(not name.startswith("llvm.") for name in calls)
    end = block[-1]
    if not jumps and end.opname == "br" and any(each is end.parent for each in end.operands):
        return loop_bytes(issues, max(busiest(issues), life), chain)
    # A branch to the next block takes no code.
    if isinstance(end, ir.Branch) and _follows(end.operands[0], end.parent):
        issues = issues - Counter({Slot.SCALAR: 1})
    else:
        jumps += 1
    return _straight_bytes(issues, chain) + jumps * _BYTES_PER_JUMP


def _follows(block: Value, earlier: Value) -> bool:
    blocks = earlier.parent.blocks
    return bool(blocks.index(block) == blocks.index(earlier) + 1)


def _demands(block: Sequence[Value], port_bytes: int) -> tuple[Counter[Slot], int, int]:
    """Return the issues, the longest chain, and the longest wait between two uses of a value."""
    issues: Counter[Slot] = Counter()
    ready: dict[int, int] = {}
    uses: dict[int, list[int]] = defaultdict(list)
    for instruction in block:
        operands = [each for each in operands_of(instruction) if id(each) in ready]
        start = max((ready[id(each)] for each in operands), default=0)
        for operand in operands:
            if is_vector(operand.type):
                uses[id(operand)].append(start)
        if op := machine_op(instruction, port_bytes):
            issues[op.slot] += op.issues
            # A MAC reads its accumulator late, so those of a chain overlap.
            start += op.latency // 2 if op.slot is Slot.MAC else op.latency
        ready[id(instruction)] = start
    longest_life = max((max(each) - min(each) for each in uses.values()), default=0)
    return issues, max(ready.values()), longest_life
