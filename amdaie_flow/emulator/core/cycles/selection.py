"""What each instruction costs once Peano has selected it."""

import re

from amdaie_flow.emulator.core.cycles import slots
from amdaie_flow.emulator.core.cycles.dataflow import Dataflow, Use, is_vector, unit_of
from amdaie_flow.emulator.core.cycles.slots import Cost, File, Slot
from amdaie_flow.emulator.core.ir.program import Instruction
from amdaie_flow.emulator.core.ir.reader import shuffle_mask
from amdaie_flow.emulator.core.ir.types import bits_of, size_of, type_of
from amdaie_flow.emulator.core.models.table import Unit

_LIBRARY_OPCODES = re.compile(r"[su](div|rem|itofp)|f(mul|div|cmp|pto[su]i|pext|ptrunc)")
_ON_WHOLE_VECTORS = ("add", "sub", "and", "or", "select", "icmp", "trunc")
_LEAST_VECTOR_ALIGNMENT = 32
_LARGEST_SPLAT_BITS = 64
_MOVES_PER_LANE = 2


def result_bits(instruction: Instruction) -> int:
    """Counts the result's bits in vector or accumulator registers."""
    operands, type_ = instruction.operands, instruction.type
    if instruction.opcode == "shufflevector":
        type_ = f"<{type_of(operands[2].type).lanes} x {type_of(operands[0].type).element}>"
    elif instruction.opcode in ("store", "alloca", "getelementptr", "icmp", "extractelement"):
        return 0
    elif not type_ and instruction.result:
        type_ = operands[instruction.opcode == "select"].type
    # What follows the first member of a struct, a mask or exponents, has registers of its own.
    type_ = type_.strip("{ }").split(", ")[0]
    return bits_of(type_) if is_vector(type_) else 0


def moves(bits: int) -> Cost:
    return slots.MOVE._replace(issues=-(-bits // slots.MOVE_BITS))


def is_library_call(instruction: Instruction) -> bool:
    if instruction.opcode == "call":
        return instruction.detail.startswith("llvm.mem")
    is_named = _LIBRARY_OPCODES.fullmatch(instruction.opcode) is not None
    return is_named and not is_vector(instruction.operands[0].type)


class Selector:
    def __init__(self, flow: Dataflow, port_bytes: int) -> None:
        self._flow = flow
        self._port_bytes = port_bytes
        self._block_of = {
            each: label for label, block in flow.function.blocks.items() for each in block
        }
        self._folded = {
            use.user
            for load in flow.function.instructions()
            if load.opcode == "load" and self._conversion_in(load)
            for use in flow.consumers(load.result)
        }

    def cost_of(self, instruction: Instruction) -> Cost:
        opcode = instruction.opcode
        if unit := unit_of(instruction):
            cost = slots.UNITS[unit]
            if instruction in self._folded:
                return cost._replace(latency=0, issues=0)
            return cost._replace(issues=0) if self._merges_into_user(instruction) else cost
        if opcode == "load":
            return self._load(instruction)
        if opcode == "store":
            if size_of(instruction.type) < 4:
                return slots.NARROW_STORE
            return Cost(Slot.ST, 1, self._accesses(instruction))
        if is_library_call(instruction):
            return slots.LIBRARY_CALL
        if opcode in ("br", "switch", "ret") or instruction.detail.isdigit():
            return slots.JUMP._replace(issues=max(1, len(instruction.labels) - 1))
        if opcode in ("getelementptr", "alloca"):
            return slots.POINTER_STEP._replace(issues=max(1, len(instruction.strides)))
        if opcode in ("fadd", "fsub"):
            return slots.UNITS[Unit.FLOAT_MAC]
        if result_bits(instruction) or any(is_vector(each.type) for each in instruction.operands):
            return self._vector_op(instruction)
        return slots.SCALAR_MULTIPLY if opcode == "mul" else slots.SCALAR

    def _accesses(self, access: Instruction) -> int:
        size = size_of(access.type)
        if access.alignment < min(size, _LEAST_VECTOR_ALIGNMENT):
            return type_of(access.type).lanes * _MOVES_PER_LANE
        return -(-size // min(access.alignment, self._port_bytes))

    def _load(self, load: Instruction) -> Cost:
        if not (cost := self._conversion_in(load)):
            either = is_vector(load.type) and self._flow.file_of(load) is File.VECTOR
            cost = Cost(Slot.LOAD if either else Slot.LDA, slots.LOAD_LATENCY)
        return cost._replace(issues=self._accesses(load))

    def _conversion_in(self, load: Instruction) -> Cost | None:
        """The cost of a load that converts, if conversions share out all that it reads."""
        uses = self._flow.consumers(load.result)
        units = {unit_of(use.user) for use in uses}
        if len(units) != 1 or not self._is_beside(load, uses) or any(use.position for use in uses):
            return None
        size, parts = size_of(load.type), [size_of(use.user.operands[0].type) for use in uses]
        fits = sum(parts) <= size and min(parts) >= min(size, self._port_bytes)
        unit = units.pop()
        return slots.FOLDED_INTO_LOADS.get(unit) if fits and unit else None

    def _merges_into_user(self, instruction: Instruction) -> bool:
        uses = self._flow.consumers(instruction.result)
        if len(uses) != 1 or not self._is_beside(instruction, uses):
            return False
        user = uses[0].user
        if unit_of(instruction) in slots.FOLDED_INTO_STORES and user.opcode == "store":
            return size_of(instruction.type) >= min(size_of(user.type), self._port_bytes)
        if instruction.opcode == "insertelement":
            return user.opcode == "shufflevector" and not instruction.operands[0].is_local
        return (
            instruction.detail.endswith(".vextract.broadcast128.I512")
            and user.detail.endswith(".vshuffle")
            and user.operands[1].value in ("undef", "poison")
        )

    def _is_beside(self, instruction: Instruction, uses: list[Use]) -> bool:
        block = self._block_of[instruction]
        return all(self._block_of[use.user] == block for use in uses)

    def _vector_op(self, op: Instruction) -> Cost:
        widest = max((each.type for each in op.operands), key=bits_of)
        whole = moves(bits_of(widest))
        if op.opcode == "shufflevector":
            if _is_one_move(op):
                return moves(result_bits(op))
            widest = op.operands[2].type
        elif op.opcode in ("extractelement", "insertelement"):
            return Cost(Slot.MV, 0, 0) if self._merges_into_user(op) else slots.MOVE
        elif op.opcode in _ON_WHOLE_VECTORS:
            return whole
        elif op.opcode == "xor":
            return whole._replace(issues=whole.issues * slots.XOR_MOVES)
        elif op.opcode == "fmul":  # A multiply, then conversions that hold the result up.
            return Cost(Slot.ST, 8, whole.issues)
        return slots.MOVE._replace(issues=type_of(widest).lanes * _MOVES_PER_LANE)


def _is_one_move(shuffle: Instruction) -> bool:
    """A blend, a small group's broadcast and a copy of registers take one move for 512 bits."""
    source = type_of(shuffle.operands[0].type)
    mask = shuffle_mask(shuffle.operands[2])
    if all(lane is None or lane % source.lanes == place for place, lane in enumerate(mask)):
        return True
    used = [lane for lane in mask if lane is not None]
    size = len(set(used))
    repeats = used == [*range(used[0], used[0] + size)] * (len(used) // size)
    bits = size * source.lane_bits
    return repeats and used[0] % size == 0 and not _LARGEST_SPLAT_BITS < bits < slots.MOVE_BITS
