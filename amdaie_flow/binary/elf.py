"""A core's linked program becomes the register writes that load it."""

import io
from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.constants import P_FLAGS
from elftools.elf.elffile import ELFFile

from amdaie_flow.binary import words
from amdaie_passes.control.instructions import BlockWrite, MaskedWrite, RegisterWrite
from amdaie_passes.errors import Error
from amdaie_passes.target import Direction, Target, Tile, TileKind, registers


class _Segment(NamedTuple):
    address: int
    """The core sees the segment at this address."""
    size: int
    contents: bytes
    """Zeros make up the rest of `size`."""
    is_code: bool


def program_writes(target: Target, tile: Tile, elf: bytes) -> list[RegisterWrite]:
    """Stops the core and its DMAs, fills its memories, and lets the DMAs go, in aie-rt's order."""
    controls = [
        registers.channel_control_address(tile, direction, channel)
        for direction in (Direction.MM2S, Direction.S2MM)
        for channel in range(target.spec(tile).dma.channels)
    ]
    reset = registers.CHANNEL_RESET
    return [
        MaskedWrite(registers.address(tile, registers.CORE_CONTROL), 0, registers.CORE_ENABLE),
        *(MaskedWrite(control, reset, reset) for control in controls),
        *(_load(target, tile, segment) for segment in _segments(elf, tile)),
        *(MaskedWrite(control, 0, reset) for control in controls),
    ]


def _segments(elf: bytes, tile: Tile) -> list[_Segment]:
    problem = f"the program of core {tile} is not a linked ELF file"
    try:
        file = ELFFile(io.BytesIO(elf))
        headers = [segment.header for segment in file.iter_segments("PT_LOAD")]
    except (ELFError, OverflowError, ValueError) as error:
        raise Error(f"{problem}: {error}") from None
    segments = []
    for header in headers:
        contents = elf[header.p_offset : header.p_offset + header.p_filesz]
        if not len(contents) == header.p_filesz <= header.p_memsz:
            raise Error(f"{problem}: a segment is cut short")
        if header.p_memsz:
            is_code = bool(header.p_flags & P_FLAGS.PF_X)
            segments.append(_Segment(header.p_paddr, header.p_memsz, contents, is_code))
    if not any(segment.is_code for segment in segments):
        raise Error(f"{problem}: it has no code")
    return segments


def _load(target: Target, tile: Tile, segment: _Segment) -> BlockWrite:
    if segment.address % 4:
        raise Error(f"the program of core {tile} has a segment that does not start on a word")
    address = (_code_address if segment.is_code else _data_address)(target, tile, segment)
    image = segment.contents.ljust(segment.size + -segment.size % 4, b"\0")
    return BlockWrite(address, words.unpack(image, "a segment"))


def _code_address(target: Target, tile: Tile, segment: _Segment) -> int:
    end = segment.address + segment.size
    if end > target.program_bytes:
        raise Error(
            f"the program of core {tile} takes {end} bytes; a core holds {target.program_bytes}"
        )
    return registers.address(tile, registers.PROGRAM_MEMORY + segment.address)


def _data_address(target: Target, tile: Tile, segment: _Segment) -> int:
    for window in registers.CORE_WINDOWS:
        owner, offset = window.tile_from(tile), segment.address - window.memory_base
        fits = 0 <= offset <= target.spec(tile).memory_bytes - segment.size
        if fits and owner in target and owner.kind is TileKind.CORE:
            return registers.address(owner, registers.DATA_MEMORY + offset)
    raise Error(f"the program of core {tile} has data at {segment.address:#x}, outside its memory")
