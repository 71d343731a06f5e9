"""The register map says what an address means."""

from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from amdaie_passes.errors import Error
from amdaie_passes.target import Direction, Target, Tile, TileKind, registers, switch
from amdaie_passes.target.description import WORD_BYTES

_SHIM_WIDTH_CONVERTERS = (0x33000, 0x3300C)
"""AMD's own streams set the width of the token port here, which the emulator ignores."""


class Role(Enum):
    DATA = auto()
    PROGRAM = auto()
    BD = auto()
    LOCK = auto()
    CHANNEL_CONTROL = auto()
    CHANNEL_QUEUE = auto()
    SWITCH = auto()
    CORE_CONTROL = auto()
    CASCADE_CONTROL = auto()
    INERT = auto()


class Register(NamedTuple):
    role: Role
    number: int = 0
    """This numbers the BD, the lock, the channel, or the word of a memory."""
    words: int = 1
    """This many words, from here on, belong to the same BD or memory."""
    word: int = 0
    """This is the word's place in its BD."""
    direction: Direction = Direction.S2MM
    """Only a channel's register has a direction."""


def register_at(target: Target, address: int) -> tuple[Tile, Register]:
    tile, offset = registers.locate(address)
    if tile not in target:
        raise Error(f"address {address:#x} is in tile {tile}, which {target.name} lacks")
    if register := _registers(target, tile.kind).get(offset):
        return tile, register
    if offset % WORD_BYTES:
        raise Error(f"offset {offset:#x} of tile {tile} is not aligned to a word")
    data_bytes = target.spec(tile).memory_bytes
    if offset < data_bytes:
        return tile, Register(Role.DATA, offset // WORD_BYTES, (data_bytes - offset) // WORD_BYTES)
    program_left = registers.PROGRAM_MEMORY + target.program_bytes - offset
    if tile.kind is TileKind.CORE and 0 <= program_left <= target.program_bytes:
        if not program_left:
            raise Error(f"the program of tile {tile} exceeds {target.program_bytes} bytes")
        index = (offset - registers.PROGRAM_MEMORY) // WORD_BYTES
        return tile, Register(Role.PROGRAM, index, program_left // WORD_BYTES)
    raise Error(
        f"offset {offset:#x} of tile {tile} is outside tile memory, "
        "and is no register that the emulator models"
    )


@cache
def _registers(target: Target, kind: TileKind) -> dict[int, Register]:
    """Maps each offset to its register."""
    spec = target.tiles[kind]
    table = dict.fromkeys(_switch_offsets(kind), Register(Role.SWITCH))
    for bd in range(spec.dma.bds):
        first = registers.BD_BASE[kind] + bd * registers.BD_SPACING
        words = registers.BD_WORDS[kind]
        for word in range(words):
            table[first + word * WORD_BYTES] = Register(Role.BD, bd, words - word, word)
    for lock in range(spec.locks):
        table[registers.LOCK_BASE[kind] + lock * registers.LOCK_SPACING] = Register(Role.LOCK, lock)
    for direction, base in registers.CHANNEL_BASE[kind].items():
        for channel in range(spec.dma.channels):
            offset = base + channel * registers.CHANNEL_SPACING
            control = Register(Role.CHANNEL_CONTROL, channel, direction=direction)
            table[offset] = control
            table[offset + registers.CHANNEL_QUEUE] = control._replace(role=Role.CHANNEL_QUEUE)
    if kind is TileKind.CORE:
        table[registers.CORE_CONTROL] = Register(Role.CORE_CONTROL)
        table[registers.CASCADE_CONTROL] = Register(Role.CASCADE_CONTROL)
    elif kind is TileKind.SHIM:
        table.update(dict.fromkeys(_SHIM_WIDTH_CONVERTERS, Register(Role.INERT)))
    return table


def _switch_offsets(kind: TileKind) -> list[int]:
    counts = {
        switch.MASTER_BASE[kind]: len(switch.MASTERS[kind]),
        switch.SLAVE_BASE[kind]: len(switch.SLAVES[kind]),
        switch.SLOT_BASE[kind]: len(switch.SLAVES[kind]) * switch.SLOTS,
    }
    ports = [base + WORD_BYTES * index for base, count in counts.items() for index in range(count)]
    return [*ports, switch.SHIM_MUX, switch.SHIM_DEMUX] if kind is TileKind.SHIM else ports
