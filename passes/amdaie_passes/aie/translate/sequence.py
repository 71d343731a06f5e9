"""Runtime sequences to firmware instructions, and back."""

from collections.abc import Iterable
from itertools import count
from struct import pack, unpack

from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    BytesAttr,
    DenseIntOrFPElementsAttr,
    MemRefType,
    StringAttr,
    TensorType,
    UnitAttr,
    i32,
)
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from amdaie_passes.aie.resources import address_of, named
from amdaie_passes.control.instructions import (
    AddressPatch,
    BlockWrite,
    Instruction,
    MaskedWrite,
    TokenWait,
    Write,
)
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects import aiex
from amdaie_passes.dialects.aie import BufferOp, DeviceOp, RuntimeSequenceOp
from amdaie_passes.target import Tile, registers
from amdaie_passes.target.description import WORD_BYTES

InstructionOp = aiex.RegisterWriteBase | aiex.AddressPatchOp | aiex.SyncOp

_WORD_MASK = 2**32 - 1


def is_static(sequence: RuntimeSequenceOp) -> bool:
    """Tell whether the sequence is a plain list of instructions."""
    return all(isinstance(op, InstructionOp | memref.GetGlobalOp) for op in sequence.body.ops)


def instructions(sequence: RuntimeSequenceOp) -> list[Instruction]:
    return [instruction(op) for op in sequence.body.ops if not isinstance(op, memref.GetGlobalOp)]


def instruction(op: Operation) -> Instruction:
    match op:
        case aiex.Write32Op():
            return Write(_address(op, words=1), op.value.value.data)
        case aiex.MaskWrite32Op():
            return MaskedWrite(_address(op, words=1), op.value.value.data, op.mask.value.data)
        case aiex.BlockWriteOp():
            words = _words(op)
            return BlockWrite(_address(op, len(words)), words)
        case aiex.AddressPatchOp():
            offset = op.arg_plus.value.data & _WORD_MASK
            return AddressPatch(op.addr.value.data, op.arg_idx.value.data, offset)
        case aiex.SyncOp():
            return op.wait
    raise OpError(op, f"the firmware has no instruction for {op.name}")


def buffer_address(user: Operation, buffer: BufferOp, first_word: int, words: int) -> int:
    """Return the absolute address of some words of a tile's buffer, which must hold them."""
    offset = first_word * WORD_BYTES
    if not 0 <= offset <= buffer.size_bytes - words * WORD_BYTES:
        raise OpError(user, f"the write does not fit in the buffer's {buffer.size_bytes} bytes")
    return registers.address(buffer.position, registers.DATA_MEMORY + address_of(buffer) + offset)


def _address(op: aiex.RegisterWriteBase, words: int) -> int:
    address = op.address.value.data
    if op.buffer is not None:
        return buffer_address(op, named(op, op.buffer, BufferOp), address, words)
    if op.column is None or op.row is None:
        return address
    tile = Tile(op.column.value.data, op.row.value.data)
    implied_tile, offset = registers.locate(address)
    if tile not in DeviceOp.around(op).target or implied_tile not in (tile, Tile(0, 0)):
        raise OpError(op, f"the array has no address {address:#x} in tile {tile}")
    return registers.address(tile, offset)


def _words(op: aiex.BlockWriteOp) -> tuple[int, ...]:
    if isinstance(source := op.data.owner, memref.GetGlobalOp):
        value = named(op, source.name_, memref.GlobalOp).initial_value
        if isinstance(value, DenseIntOrFPElementsAttr) and value.get_element_type() == i32:
            return unpack(f"<{len(value)}I", value.data.data)
    raise OpError(op, "a block write takes an initialised memref.global of i32")


def instruction_ops(sequence: RuntimeSequenceOp, stream: Iterable[Instruction]) -> list[Operation]:
    """Ops to insert in `sequence`. The words of block writes become globals in front of it."""
    return InstructionBuilder(sequence).ops(stream)


class InstructionBuilder:
    """Makes the ops of one sequence, with one global for each distinct block of words."""

    def __init__(self, sequence: RuntimeSequenceOp) -> None:
        self._sequence = sequence
        self._globals: dict[tuple[int, ...], memref.GlobalOp] = {}
        taken = {op.get_attr_or_prop("sym_name") for op in DeviceOp.around(sequence).body.ops}
        names = (StringAttr(f"blockwrite_data_{number}") for number in count())
        self._free_names = (name for name in names if name not in taken)

    def ops(self, stream: Iterable[Instruction]) -> list[Operation]:
        ops: list[Operation] = []
        for step in stream:
            match step:
                case Write():
                    ops.append(aiex.Write32Op(step.address, step.value))
                case MaskedWrite():
                    ops.append(aiex.MaskWrite32Op(step.address, step.value, step.mask))
                case BlockWrite():
                    words = self._global(step.words)
                    data = memref.GetGlobalOp(words.sym_name.data, words.type)
                    ops += [data, aiex.BlockWriteOp(step.address, data)]
                case AddressPatch():
                    if step.offset > _WORD_MASK:
                        raise OpError(self._sequence, "aiex.npu.address_patch reaches only 4 GiB")
                    ops.append(aiex.AddressPatchOp(step))
                case TokenWait():
                    ops.append(aiex.SyncOp(step))
        return ops

    def _global(self, words: tuple[int, ...]) -> memref.GlobalOp:
        if words not in self._globals:
            shape = [len(words)]
            image = BytesAttr(pack(f"<{len(words)}I", *words))
            op = memref.GlobalOp.get(
                next(self._free_names),
                MemRefType(i32, shape),
                DenseIntOrFPElementsAttr(TensorType(i32, shape), image),
                constant=UnitAttr(),
            )
            Rewriter.insert_op(op, InsertPoint.before(self._sequence))
            self._globals[words] = op
        return self._globals[words]
