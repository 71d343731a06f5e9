"""TXN is the instruction stream that the firmware executes for each submission.

We write version 0.1. Version 1.0 has the same operations in fewer words (aie-rt's `xaie_txn.h`).
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from amdaie_flow.binary import words
from amdaie_passes.control.instructions import (
    AddressPatch,
    BlockWrite,
    Instruction,
    MaskedWrite,
    TokenWait,
    Write,
)
from amdaie_passes.errors import Error
from amdaie_passes.target import Direction, Target, Tile

_WHAT = "the instruction stream"
_VERSION = 1 << 8
_COMPACT_VERSION = 1
_HEADER_WORDS = 4
_VALUE_WORD, _PATCH_OFFSET_WORD = 4, 10

_WRITE = 0
_BLOCK_WRITE = 1
_MASKED_WRITE = 3
_TOKEN_WAIT = 0x80
_ADDRESS_PATCH = 0x81

_POLL = 4
_NO_OP = 5
_PREEMPTION_POINT = 6
_OTHER_OPERATIONS = {
    _POLL: "poll",
    _NO_OP: "no-op",
    _PREEMPTION_POINT: "preemption point",
    0x82: "register read",
    0x83: "timer record",
    0x84: "merged token wait",
}

# Some operations have a fixed number of words. The others state their bytes, in the word given.
_ONE_WORD = {_NO_OP: 1, _PREEMPTION_POINT: 1}
_CUSTOM = dict.fromkeys(range(_TOKEN_WAIT, max(_OTHER_OPERATIONS) + 1), 1)
_SIZES = _ONE_WORD, {_WRITE: 5, _BLOCK_WRITE: 3, _MASKED_WRITE: 6, _POLL: 6, **_CUSTOM}
_COMPACT_SIZES = {_WRITE: 3, _MASKED_WRITE: 4, _POLL: 4, **_ONE_WORD}, {_BLOCK_WRITE: 2, **_CUSTOM}


@dataclass(frozen=True, slots=True)
class OtherOperation:
    """AMD's tools emit these operations, and our compiler does not."""

    name: str
    words: tuple[int, ...]

    @property
    def does_nothing(self) -> bool:
        """This holds as long as no other context wants the array."""
        return not self.words


def encode(instructions: Iterable[Instruction], target: Target) -> bytes:
    return encode_with_operands(instructions, target)[0]


def encode_with_operands(
    instructions: Iterable[Instruction], target: Target
) -> tuple[bytes, list[int]]:
    """Also tells which word of the stream holds each one's value, first word of data or offset."""
    body: list[int] = []
    operands = []
    for instruction in instructions:
        word = _PATCH_OFFSET_WORD if isinstance(instruction, AddressPatch) else _VALUE_WORD
        operands.append(_HEADER_WORDS + len(body) + word)
        body += _encode(instruction)
    return words.pack(_header(target, len(operands), len(body)) + body, _WHAT), operands


def _header(target: Target, operations: int, body_words: int) -> list[int]:
    return [
        target.rows << 24 | target.txn_generation << 16 | _VERSION,
        (target.first_core_row - 1) << 8 | target.columns,
        operations,
        4 * (_HEADER_WORDS + body_words),
    ]


def _encode(instruction: Instruction) -> tuple[int, ...]:
    match instruction:
        case Write():
            return _WRITE, 0, instruction.address, 0, instruction.value, 24
        case BlockWrite():
            size = 16 + 4 * len(instruction.words)
            return _BLOCK_WRITE, 0, instruction.address, size, *instruction.words
        case AddressPatch():
            high, low = divmod(instruction.offset, 1 << 32)
            address, buffer = instruction.address, instruction.buffer
            return _ADDRESS_PATCH, 48, 0, 0, 0, 0, address, 0, buffer, 0, low, high
        case MaskedWrite():
            return _MASKED_WRITE, 0, instruction.address, 0, instruction.value, instruction.mask, 28
        case TokenWait(tile, direction, channel, columns, rows):
            place = _from_bytes(direction, tile.row, tile.column, 0)
            return _TOKEN_WAIT, 16, place, _from_bytes(0, rows, columns, channel)


def _from_bytes(*fields: int) -> int:
    if not all(0 <= field <= 0xFF for field in fields):
        raise Error(f"a token wait has a field outside 0 to 255: {fields}")
    return int.from_bytes(bytes(fields), "little")


def join(streams: Sequence[bytes], target: Target) -> bytes:
    """Makes one stream that executes these in turn."""
    return b"".join(joined_pieces(streams, target))


def joined_pieces(streams: Sequence[bytes], target: Target) -> list[bytes | memoryview]:
    """Gives the header of their `join`, and then each one's operations, which are not copied."""
    bodies = list(map(operations_of, streams))
    count = sum(map(operation_count, streams))
    for stream in streams:
        _check_generation(stream[2], target)
    return [words.pack(_header(target, count, sum(map(len, bodies)) // 4), _WHAT), *bodies]


def operations_of(stream: bytes) -> memoryview:
    return memoryview(stream)[4 * _HEADER_WORDS :]


def is_alike(first: bytes, second: bytes) -> bool:
    """Tells whether one can take the other's place in a join, under the same header."""
    return len(first) == len(second) and first.startswith(second[: 4 * _HEADER_WORDS])


def operation_count(data: bytes) -> int:
    header = words.unpack(data[: 4 * _HEADER_WORDS], _WHAT)
    if len(header) < _HEADER_WORDS or header[0] & 0xFFFF != _VERSION or header[3] != len(data):
        raise Error(f"{_WHAT} does not start with a TXN 0.1 header that states its size")
    return header[2]


def decode(data: bytes, target: Target | None = None) -> list[Instruction]:
    """Reads a stream of the operations that the compiler emits, and refuses any other."""
    instructions = []
    for operation in decode_any(data, target):
        if isinstance(operation, OtherOperation):
            raise Error(f"{_WHAT} has a {operation.name} operation, which is unsupported here")
        instructions.append(operation)
    return instructions


def decode_any(data: bytes, target: Target | None = None) -> list[Instruction | OtherOperation]:
    """Reads TXN 0.1 or 1.0. Given a target, it refuses a stream for another generation."""
    stream = words.unpack(data, _WHAT)
    version = stream[0] & 0xFFFF if len(stream) >= _HEADER_WORDS else None
    if version not in (_VERSION, _COMPACT_VERSION):
        raise Error(f"{_WHAT} does not start with a TXN 0.1 or 1.0 header")
    count, size = stream[2:4]
    if target is not None:
        _check_generation(data[2], target)
    if size != len(data):
        raise Error(f"{_WHAT} has {len(data)} bytes, but its header says {size}")
    operations = []
    position, is_compact = _HEADER_WORDS, version == _COMPACT_VERSION
    while position < len(stream):
        # aie-rt keeps a column and a row above the opcode, which the firmware ignores.
        opcode = stream[position] & 0xFF
        rest = stream[position + 1 : _operation_end(stream, position, is_compact)]
        operation = (_decode_compact if is_compact else _decode)(opcode, rest)
        if operation is None and opcode not in _OTHER_OPERATIONS:
            raise Error(f"{_WHAT} has a malformed operation at byte {4 * position}")
        operations.append(operation or OtherOperation(_OTHER_OPERATIONS[opcode], rest))
        position += 1 + len(rest)
    if len(operations) != count:
        raise Error(f"{_WHAT} has {len(operations)} operations, but its header says {count}")
    return operations


def _check_generation(generation: int, target: Target) -> None:
    if generation != target.txn_generation:
        raise Error(
            f"{_WHAT} is for devices of generation {generation}, "
            f"but {target.name} is of generation {target.txn_generation}"
        )


def _operation_end(stream: tuple[int, ...], position: int, is_compact: bool) -> int:
    opcode = stream[position] & 0xFF
    fixed_words, size_word = _COMPACT_SIZES if is_compact else _SIZES
    if opcode in fixed_words:
        size_at, size = position, 4 * fixed_words[opcode]
    elif opcode in size_word:
        size_at = position + size_word[opcode]
        size = stream[size_at] if size_at < len(stream) else 0
    else:
        raise Error(f"{_WHAT} has the unsupported operation {opcode:#x} at byte {4 * position}")
    end = position + size // 4
    if size % 4 or not size_at < end <= len(stream):
        raise Error(f"{_WHAT} has an operation of a wrong size at byte {4 * position}")
    return end


def _decode(opcode: int, rest: Sequence[int]) -> Instruction | None:
    # aie-rt pads its structures, and leaves junk in a patch's unused words.
    match rest:
        case [_, address, 0, value, _] if opcode == _WRITE:
            return Write(address, value)
        case [_, address, _, *block] if opcode == _BLOCK_WRITE:
            return BlockWrite(address, tuple(block))
        case [_, address, 0, value, mask, _, *padding] if opcode == _MASKED_WRITE:
            return MaskedWrite(address, value, mask) if len(padding) <= 1 else None
        case [_, _, _, 0, _, address, 0, buffer, 0, low, high] if opcode == _ADDRESS_PATCH:
            return AddressPatch(address, buffer, high << 32 | low)
        case [_, place, extent] if opcode == _TOKEN_WAIT and place & 0xFF <= max(Direction):
            direction, row, column, _ = place.to_bytes(4, "little")
            _, rows, columns, channel = extent.to_bytes(4, "little")
            return TokenWait(Tile(column, row), Direction(direction), channel, columns, rows)
    return None


def _decode_compact(opcode: int, rest: Sequence[int]) -> Instruction | None:
    match rest:
        case [address, value] if opcode == _WRITE:
            return Write(address, value)
        case [address, _, *block] if opcode == _BLOCK_WRITE:
            return BlockWrite(address, tuple(block))
        case [address, value, mask] if opcode == _MASKED_WRITE:
            return MaskedWrite(address, value, mask)
        case [_, address, buffer, low, high] if opcode == _ADDRESS_PATCH:
            return AddressPatch(address, buffer & 0xFF, high << 32 | low)
    return _decode(opcode, rest) if opcode == _TOKEN_WAIT else None
