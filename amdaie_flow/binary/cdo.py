"""A configuration data object (CDO) holds the register writes that configure the array."""

from collections.abc import Iterable, Sequence

from amdaie_flow.binary import words
from amdaie_passes.control.instructions import BlockWrite, MaskedWrite, RegisterWrite, Write
from amdaie_passes.errors import Error

_WHAT = "the CDO"
_IDENTITY = (4, 0x004F4443, 0x200)
_HEADER_WORDS = 5

_MASKED_WRITE = 0x102
_WRITE = 0x103
_BLOCK_WRITE = 0x105
_MASKED_WRITE_64 = 0x107
_WRITE_64 = 0x108
_NO_OP = 0x111

_MODULE = 0x100
"""A packed command leaves this part of its opcode out."""
_PACKED_WORDS = {_MASKED_WRITE: 3, _WRITE: 2, _BLOCK_WRITE: 4, _MASKED_WRITE_64: 4, _WRITE_64: 3}
_PACKED_ZEROS = 1 << 16
"""This flag in a packed block's length says that its data are all zero."""

_LONG = 255
"""A command with this length has its true length in the next word."""
_BLOCK_ALIGNMENT_WORDS = 4


def encode(writes: Iterable[RegisterWrite]) -> bytes:
    """Writes one CDO in the form that bootgen puts into a PDI."""
    body: list[int] = []
    for write in writes:
        match write:
            case Write(address, value):
                body += _command(_WRITE, [address, value])
            case MaskedWrite(address, value, mask):
                body += _command(_MASKED_WRITE, [address, mask, value])
            case BlockWrite(address, block):
                command = _command(_BLOCK_WRITE, [0, address, *block])
                # The firmware hands the data to a DMA, so AMD's tools start it on 16 bytes.
                data_at = _HEADER_WORDS + len(body) + len(command) - len(block)
                if gap := -data_at % _BLOCK_ALIGNMENT_WORDS:
                    body += _command(_NO_OP, [0] * (gap - 1))
                body += command
    return words.pack(words.with_checksum([*_IDENTITY, len(body)]) + body, _WHAT)


def _command(opcode: int, payload: Sequence[int]) -> list[int]:
    if len(payload) < _LONG:
        return [len(payload) << 16 | opcode, *payload]
    return [_LONG << 16 | opcode, len(payload), *payload]


def decode(data: bytes) -> list[RegisterWrite]:
    """Reads a CDO, as aie-rt or bootgen writes it."""
    stream = words.unpack(data, _WHAT)
    header = stream[:_HEADER_WORDS]
    if len(header) < _HEADER_WORDS or header[:3] != _IDENTITY or not words.checksum_holds(header):
        raise Error(f"{_WHAT} has no valid header")
    if header[3] != len(stream) - _HEADER_WORDS:
        raise Error(f"{_WHAT} is not as long as its header says")
    writes = []
    position = _HEADER_WORDS
    while position < len(stream):
        length, opcode = divmod(stream[position], 1 << 16)
        start = position + 1
        if length == _LONG and start < len(stream):
            length, start = stream[start], start + 1
        if start + length > len(stream):
            raise Error(f"{_WHAT} ends inside the command at byte {4 * position}")
        if opcode != _NO_OP:
            writes.append(_decode(opcode, stream[start : start + length], position))
        position = start + length
    return writes


def decode_packed(data: bytes, command_bytes: int) -> list[RegisterWrite]:
    """Reads what XRT's `aie-pdi-transform` makes of a CDO: runs of like commands, then all data."""
    stream = words.unpack(data, _WHAT)
    position, end = _HEADER_WORDS, _HEADER_WORDS + command_bytes // 4
    writes: list[RegisterWrite] = []
    while position < end:
        opcode, count, *_ = (*stream[position : position + 2], 0, 0)
        opcode |= _MODULE
        size, start = _PACKED_WORDS.get(opcode, 0), position + 2
        if not size or start + count * size > min(end, len(stream)):
            raise Error(f"{_WHAT} has a malformed run of packed commands at byte {4 * position}")
        position = start + count * size
        for at in range(start, position, size):
            payload = stream[at : at + size]
            if opcode == _BLOCK_WRITE:
                high, low, offset, length = payload
                first, length = end + offset // 4, length & ~_PACKED_ZEROS
                # The tool forgets the header when it cuts the file, so the last words are lost.
                if first + length > len(stream) + _HEADER_WORDS:
                    raise Error(f"{_WHAT} ends inside the data of the command at byte {4 * at}")
                payload = (high, low, *stream[first : first + length])
            writes.append(_decode(opcode, payload, at))
    return writes


def _decode(opcode: int, payload: Sequence[int], position: int) -> RegisterWrite:
    if opcode in (_WRITE, _MASKED_WRITE):
        payload = (0, *payload)
    match payload:
        case [0, address, value] if opcode in (_WRITE, _WRITE_64):
            return Write(address, value)
        case [0, address, mask, value] if opcode in (_MASKED_WRITE, _MASKED_WRITE_64):
            return MaskedWrite(address, value, mask)
        case [0, address, *block] if opcode == _BLOCK_WRITE:
            return BlockWrite(address, tuple(block))
    raise Error(f"{_WHAT} has an unsupported command, {opcode:#x}, at byte {4 * position}")
