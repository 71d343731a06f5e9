"""Guesses the machine instruction that Peano selects for an op, for sizing and shaping loops.

The slots and latencies are those of Peano's AIE2Schedule.td. aie2p is taken to be the same.
"""

import re
from collections import Counter
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from llvmlite import ir

from amdaie_flow.codegen.llvm.types import Value, bits_of, bytes_of, is_vector, known_integer

LOAD_LATENCY = 7
MOVE_LATENCY = 2
MOVE_BITS = 512


class Slot(Enum):
    LOAD = auto()
    """A bundle has two of these."""
    STORE = auto()
    MOVE = auto()
    MAC = auto()
    SCALAR = auto()


class MachineOp(NamedTuple):
    slot: Slot
    latency: int
    issues: int = 1
    accumulator_operands: tuple[int, ...] = ()
    """These operands must be in accumulators, and any other vector in a vector register."""
    gives_accumulator: bool = False


# The first pattern that is found in an intrinsic's name gives its row. None only renames registers.
_INTRINSICS: tuple[tuple[str, MachineOp | None], ...] = (
    (r"\.(ext|concat|set|extract)\.[I\d]", None),
    (r"BFP576", MachineOp(Slot.MAC, 6, 1, (4,), True)),
    (r"\.(mac|msc)\d*\.conf", MachineOp(Slot.MAC, 6, 1, (2,), True)),
    (r"\.mul\d*\.conf", MachineOp(Slot.MAC, 6, 1, (), True)),
    (r"\.(add|sub)\.(acc|conf)", MachineOp(Slot.MAC, 6, 1, (0, 1), True)),
    (r"\.srs|bfp16", MachineOp(Slot.STORE, 4, 1, (0,))),
    (r"accfloat\.to", MachineOp(Slot.STORE, 2, 1, (0,))),
    (r"to\.v16i32", MachineOp(Slot.STORE, 2)),
    (r"\.ups|to\.v\d+accfloat", MachineOp(Slot.MOVE, 3, 1, (), True)),
    (r"\.exp2", MachineOp(Slot.MOVE, MOVE_LATENCY, 1, (0,))),
    (r"\.(acquire|release|set\.ctrl)", MachineOp(Slot.SCALAR, 1)),
    (r"", MachineOp(Slot.MOVE, MOVE_LATENCY)),
)
_RENAMES = ("bitcast", "phi", "alloca", "extractvalue", "trunc")


def machine_op(instruction: Value, port_bytes: int) -> MachineOp | None:
    """Return None for an instruction that costs nothing. A load moves `port_bytes` at a time."""
    opcode, operands = instruction.opname, operands_of(instruction)
    if opcode == "call" and instruction.callee.name.startswith("llvm."):
        return _intrinsic(instruction.callee.name)
    if opcode == "load":
        return MachineOp(Slot.LOAD, LOAD_LATENCY, -(-bytes_of(instruction.type) // port_bytes))
    if opcode == "store":
        return MachineOp(Slot.STORE, 1, -(-bytes_of(operands[0].type) // port_bytes))
    if opcode == "getelementptr":
        return MachineOp(Slot.LOAD, 1) if known_integer(operands[1]) is None else None
    if opcode in _RENAMES or (opcode == "shufflevector" and not _is_broadcast(instruction)):
        return None
    if any(is_vector(operand.type) for operand in operands):
        return MachineOp(Slot.MOVE, MOVE_LATENCY)
    return MachineOp(Slot.SCALAR, 1)


def busiest(issues: Counter[Slot]) -> int:
    """Return the cycles that the fullest slot takes."""
    return max(
        (-(-count // 2) if slot is Slot.LOAD else count for slot, count in issues.items()),
        default=0,
    )


def operands_of(instruction: Value) -> list[Value]:
    return list(instruction.args if instruction.opname == "call" else instruction.operands)


def vector_constants(instruction: Value) -> Iterator[tuple[str, int]]:
    """Yield the text and the bits of each operand that Peano must first put in registers."""
    operands = operands_of(instruction)
    for operand in operands[:2] if instruction.opname == "shufflevector" else operands:
        is_constant = isinstance(operand, ir.Constant) and is_vector(operand.type)
        if is_constant and not (text := str(operand)).endswith("poison"):
            yield text, max(bits_of(operand.type), MOVE_BITS)


@cache
def _intrinsic(name: str) -> MachineOp | None:
    return next(row for pattern, row in _INTRINSICS if re.search(pattern, name))


def _is_broadcast(shuffle: Value) -> bool:
    first, second = shuffle.operands[2].constant[:2]
    return bool(known_integer(first) == known_integer(second))
