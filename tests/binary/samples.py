"""Small files of each format."""

import struct

from amdaie_flow.binary import pdi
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


def pack(*words):
    return struct.pack(f"<{len(words)}I", *words)


def stream(version, *operations):
    """Makes a TXN stream for npu2 from the words of each operation."""
    body = [word for operation in operations for word in operation]
    return pack(0x0604_0000 | version, 0x108, len(operations), 16 + 4 * len(body), *body)


# aie-rt puts a place above the opcode, pads its structures, and leaves junk in a patch.
AIE_RT_STREAM = stream(
    0x100,
    (0x0021_0200, 0, 0x0221_F000, 0, 2, 24),
    (0x0032_0203, 0, 0x0223_2000, 0, 1, 3, 32, 0),
    (0x0000_0101, 0, 0x001A_0000, 28, 1, 2, 3),
    (0x81, 48, 0xDEAD_BEEF, 0x7FFE, 0, 0x55, 0x1D044, 0, 2, 0, 12, 0),
    (5,),
    (0x0020_0004, 0, 0x1D220, 0, 0, 0xFFFF_FFFF, 32, 0),
    (0x82, 24, 1, 0, 0x0020_0400, 0),
)

COMPACT_STREAM = stream(
    0x001,
    (0, 0x0221_F000, 2),
    (3, 0x0223_2000, 1, 3),
    (1, 0x001A_0000, 24, 1, 2, 3),
    (0x81, 24, 0x0201_D024, 4, 64, 5),
    (0x80, 16, 0x0003_0101, 0x0502_0400),
    (0x106,),
)


def _packed_pdi():
    writes, masked = (3, 1, 0x0221_F000, 2), (2, 1, 0x0223_2000, 3, 1)
    blocks = (5, 2, 0, 0x001A_0000, 0, 3, 0, 0x0020_0400, 12, 1 << 16 | 2)
    commands, image = pack(*writes, *masked, *blocks), bytearray(pdi.encode([])[: 0x150 + 20])
    image[0x140:0x14C] = pack(1, len(commands), len(commands) << 16 | 0x8966)
    return bytes(image) + commands + pack(1, 2, 3, 0, 0)


PACKED_PDI = _packed_pdi()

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
