"""Small files of each format."""

import struct

from amdaie_passes.control.instructions import (
    AddressPatch,
    BlockWrite,
    MaskedWrite,
    TokenWait,
    Write,
)
from amdaie_passes.target import Direction, Tile

WRITES = [
    Write(0x0221_F000, 2),
    MaskedWrite(0x0223_2000, value=1, mask=3),
    BlockWrite(0x001A_0000, (1, 2, 3)),
    BlockWrite(0x0222_0000, tuple(range(253))),
    BlockWrite(0x0222_0400, tuple(range(252))),
]

INSTRUCTIONS = [
    *WRITES[:3],
    AddressPatch(0x0201_D024, buffer=4, offset=5 << 32 | 64),
    TokenWait(Tile(3, 1), Direction.MM2S, channel=5, columns=2, rows=4),
]

CODE, DATA = 0b101, 0b110


def elf_file(*segments):
    """Each segment is (flags, address, contents, size in memory)."""
    identity = b"\x7fELF\1\1\1"
    header = (identity, 2, 0x108, 1, 0, 52, 0, 0, 52, 32, len(segments), 40, 0, 0)
    file, offset = struct.pack("<16s2H5I6H", *header), 52 + 32 * len(segments)
    for flags, address, contents, size in segments:
        file += struct.pack("<8I", 1, offset, address, address, len(contents), size, flags, 4)
        offset += len(contents)
    return file + b"".join(contents for _, _, contents, _ in segments)
