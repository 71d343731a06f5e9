"""Which host buffers a written-out instruction stream reads, and which it writes."""

from collections.abc import Iterable

from amdaie_passes.control.instructions import AddressPatch, BlockWrite, Instruction, Write
from amdaie_passes.target import Direction, TileKind, registers
from amdaie_passes.target.descriptor import BufferDescriptor


def buffers_moved(instructions: Iterable[Instruction]) -> set[tuple[int, Direction]]:
    """Each buffer that a queued shim BD points into, with the direction of its channel."""
    buffer_of: dict[int, int] = {}
    next_of: dict[int, int | None] = {}
    moved = set()
    for instruction in instructions:
        match instruction:
            case AddressPatch(address, buffer):
                buffer_of[address - registers.BD_HOST_ADDRESS] = buffer
            case BlockWrite(address, words) if len(words) == registers.BD_WORDS[TileKind.SHIM]:
                next_of[address] = BufferDescriptor.decode(words, TileKind.SHIM).next_bd
            case Write(address, value) if (direction := _shim_queue_direction(address)) is not None:
                tile, _ = registers.locate(address)
                chain: list[int] = []
                bd: int | None = registers.Task.decode(value, TileKind.SHIM).bd
                while bd is not None and registers.bd_address(tile, bd) not in chain:
                    chain.append(registers.bd_address(tile, bd))
                    bd = next_of.get(chain[-1])
                moved |= {(buffer_of[link], direction) for link in chain if link in buffer_of}
    return moved


def _shim_queue_direction(address: int) -> Direction | None:
    tile, _ = registers.locate(address)
    for direction in Direction if tile.kind is TileKind.SHIM else ():
        if address in (registers.channel_queue_address(tile, direction, n) for n in range(2)):
            return direction
    return None
