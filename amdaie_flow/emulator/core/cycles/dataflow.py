"""Follows values through the instructions that cost nothing, and finds their register files."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from amdaie_flow.emulator.core.cycles.slots import File
from amdaie_flow.emulator.core.ir.program import Function, Instruction, Operand
from amdaie_flow.emulator.core.ir.reader import shuffle_mask
from amdaie_flow.emulator.core.ir.types import bits_of, type_of
from amdaie_flow.emulator.core.models import INTRINSICS
from amdaie_flow.emulator.core.models.table import Port, Unit

_RENAMES = ("bitcast", "freeze", "extractvalue", "ptrtoint", "inttoptr", "addrspacecast")
_LEAST_PART_BITS = 128
_FLOAT_ADDS = ("fadd", "fsub")


class Use(NamedTuple):
    user: Instruction
    position: int


def unit_of(instruction: Instruction) -> Unit | None:
    row = INTRINSICS.get(instruction.detail)
    return row.unit if row else None


def is_vector(type_: str) -> bool:
    """Masks and pairs of words live in scalar registers."""
    return "<" in type_ and bits_of(type_) >= _LEAST_PART_BITS


def wanted_file(use: Use) -> File | None:
    """It is None where either will do."""
    if row := INTRINSICS.get(use.user.detail):
        return _file_of(row.operands[use.position])
    if use.user.opcode in ("store", "call", "ret"):
        return None
    return File.ACCUMULATOR if use.user.opcode in _FLOAT_ADDS else File.VECTOR


def _file_of(port: Port) -> File:
    return File.ACCUMULATOR if port.role == "acc" else File.VECTOR


class Dataflow:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.uses: dict[str, list[Use]] = defaultdict(list)
        self.renames = {
            each: renamed for each in function.instructions() if (renamed := _renamed(each))
        }
        """The instructions that only give registers a new name, and which operands' registers."""
        for user in function.instructions():
            for position, operand in enumerate(user.operands):
                if user not in self.renames or operand in self.renames[user]:
                    self.uses[operand.value].append(Use(user, position))

    def consumers(self, value: str, through_phis: bool = False) -> list[Use]:
        found, pending, seen = [], [value], {value}
        while pending:
            for use in self.uses[pending.pop()]:
                if use.user not in self.renames and not (through_phis and use.user.opcode == "phi"):
                    found.append(use)
                elif use.user.result not in seen:
                    seen.add(use.user.result)
                    pending.append(use.user.result)
        return found

    def file_of(self, instruction: Instruction) -> File:
        """Tells where a vector result lives."""
        if row := INTRINSICS.get(instruction.detail):
            return _file_of(row.results[0])
        if instruction.opcode == "phi":
            for source in self._sources(instruction, set()):
                if source.opcode != "load":
                    return self.file_of(source)
        elif instruction.opcode != "load":
            return File.ACCUMULATOR if instruction.opcode in _FLOAT_ADDS else File.VECTOR
        wanted = map(wanted_file, self.consumers(instruction.result, through_phis=True))
        return File.ACCUMULATOR if File.ACCUMULATOR in wanted else File.VECTOR

    def _sources(self, instruction: Instruction, seen: set[Instruction]) -> Iterator[Instruction]:
        """The last first, which for a phi is the one that a loop carries."""
        seen.add(instruction)
        for operand in reversed(self.renames.get(instruction, instruction.operands)):
            source = self.function.definitions.get(operand.value)
            if source is None or source in seen:
                continue
            if source in self.renames or source.opcode == "phi":
                yield from self._sources(source, seen)
            else:
                yield source


def _renamed(instruction: Instruction) -> tuple[Operand, ...]:
    operands = instruction.operands
    if instruction.opcode in _RENAMES or (
        instruction.opcode == "getelementptr" and not instruction.strides
    ):
        return operands
    if unit_of(instruction) is Unit.RENAME:
        return tuple(operand for operand in operands if operand.type[0] == "<")
    if instruction.opcode != "shufflevector":
        return ()
    # Parts of registers, each whole, aligned and used once.
    lanes, element = type_of(operands[0].type)
    mask = shuffle_mask(operands[2])
    used = [lane for lane in mask if lane is not None]
    size = min(lanes, len(used), max(len(mask) // 4, 256 // type_of(element).bits))
    if size * type_of(element).bits < _LEAST_PART_BITS or len(set(used)) < len(used):
        return ()
    for start in range(0, len(mask), size):
        first, *_ = part = mask[start : start + size]
        if set(part) != {None} and (
            first is None or first % size or part != [*range(first, first + size)]
        ):
            return ()
    return tuple(operands[side] for side in sorted({lane // lanes for lane in used}))
