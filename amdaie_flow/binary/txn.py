"""TXN 0.1, the instruction stream that the firmware executes for each submission."""

from collections.abc import Iterable, Sequence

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
_HEADER_WORDS = 4

_WRITE = 0
_BLOCK_WRITE = 1
_MASKED_WRITE = 3
_TOKEN_WAIT = 0x80
_ADDRESS_PATCH = 0x81

_SIZE_WORD = {_WRITE: 5, _BLOCK_WRITE: 3, _MASKED_WRITE: 6, _TOKEN_WAIT: 1, _ADDRESS_PATCH: 1}
"""Where each operation states its own size in bytes."""


def encode(instructions: Iterable[Instruction], target: Target) -> bytes:
    body: list[int] = []
    count = 0
    for instruction in instructions:
        body += _encode(instruction)
        count += 1
    header = [
        target.rows << 24 | target.txn_generation << 16 | _VERSION,
        (target.first_core_row - 1) << 8 | target.columns,
        count,
        4 * (_HEADER_WORDS + len(body)),
    ]
    return words.pack(header + body, _WHAT)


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


def decode(data: bytes, target: Target | None = None) -> list[Instruction]:
    """Read a stream. Given a target, refuse one that was made for another generation."""
    stream = words.unpack(data, _WHAT)
    if len(stream) < _HEADER_WORDS or stream[0] & 0xFFFF != _VERSION:
        raise Error(f"{_WHAT} does not start with a TXN 0.1 header")
    generation, count, size = stream[0] >> 16 & 0xFF, stream[2], stream[3]
    if target is not None and generation != target.txn_generation:
        raise Error(
            f"{_WHAT} is for devices of generation {generation}, "
            f"but {target.name} is of generation {target.txn_generation}"
        )
    if size != len(data):
        raise Error(f"{_WHAT} has {len(data)} bytes, but its header says {size}")
    instructions = []
    position = _HEADER_WORDS
    while position < len(stream):
        operation = _operation_at(stream, position)
        instructions.append(_decode(operation, position))
        position += len(operation)
    if len(instructions) != count:
        raise Error(f"{_WHAT} has {len(instructions)} operations, but its header says {count}")
    return instructions


def _operation_at(stream: tuple[int, ...], position: int) -> tuple[int, ...]:
    opcode = stream[position]
    if opcode not in _SIZE_WORD:
        raise Error(f"{_WHAT} has the unsupported operation {opcode:#x} at byte {4 * position}")
    size_at = position + _SIZE_WORD[opcode]
    size = stream[size_at] if size_at < len(stream) else 0
    end = position + size // 4
    if size % 4 or not size_at < end <= len(stream):
        raise Error(f"{_WHAT} has an operation of a wrong size at byte {4 * position}")
    return stream[position:end]


def _decode(operation: Sequence[int], position: int) -> Instruction:
    opcode, *rest = operation
    match rest:
        case [_, address, 0, value, _] if opcode == _WRITE:
            return Write(address, value)
        case [_, address, _, *block] if opcode == _BLOCK_WRITE:
            return BlockWrite(address, tuple(block))
        case [_, address, 0, value, mask, _] if opcode == _MASKED_WRITE:
            return MaskedWrite(address, value, mask)
        case [_, 0, 0, 0, 0, address, 0, buffer, 0, low, high] if opcode == _ADDRESS_PATCH:
            return AddressPatch(address, buffer, high << 32 | low)
        case [_, place, extent] if opcode == _TOKEN_WAIT and place & 0xFF <= max(Direction):
            direction, row, column, _ = place.to_bytes(4, "little")
            _, rows, columns, channel = extent.to_bytes(4, "little")
            return TokenWait(Tile(column, row), Direction(direction), channel, columns, rows)
    raise Error(f"{_WHAT} has a malformed operation at byte {4 * position}")
