"""Which bytes of its host buffers an instruction stream touches. XRT checks no size."""

from collections import defaultdict
from dataclasses import dataclass, field

from amdaie_flow.binary import txn
from amdaie_flow.emulator.bds import BdTable
from amdaie_flow.emulator.register_map import Role, decode_address
from amdaie_passes.control.instructions import AddressPatch, BlockWrite, Write
from amdaie_passes.target import Direction, Target, Tile, TileKind, registers
from amdaie_passes.target.description import WORD_BYTES


@dataclass
class Footprint:
    sizes: dict[int, int] = field(default_factory=dict)
    """The bytes that each buffer must have, by its index."""
    written: set[int] = field(default_factory=set)


def footprint(instructions: bytes, target: Target) -> Footprint:
    result = Footprint()
    tables: defaultdict[Tile, BdTable] = defaultdict(lambda: BdTable(target, TileKind.SHIM))
    patches: dict[tuple[Tile, int], AddressPatch] = {}

    def add_task(tile: Tile, task: registers.Task, direction: Direction) -> None:
        for bd in tables[tile].chain(task.bd):
            patch = patches.get((tile, bd.index))
            if patch is None or not bd.fields.length:
                continue
            last = max(bd.next_address() for _ in range(task.runs)) - bd.fields.address
            end = patch.offset + last + bd.pattern.extent * WORD_BYTES
            result.sizes[patch.buffer] = max(end, result.sizes.get(patch.buffer, 0))
            if direction is Direction.S2MM:
                result.written.add(patch.buffer)

    for instruction in txn.decode(instructions, target):
        if not isinstance(instruction, Write | BlockWrite | AddressPatch):
            continue
        tile, register = decode_address(target, instruction.address)
        if tile.kind is not TileKind.SHIM:
            continue
        match instruction, register.role:
            case AddressPatch() as patch, Role.BD:
                patches[tile, register.number] = patch
            case Write(_, word), Role.BD:
                tables[tile].write(register.number, register.word, [word])
            case BlockWrite(_, words), Role.BD:
                tables[tile].write(register.number, register.word, words[: register.words])
            case Write(_, word), Role.CHANNEL_QUEUE:
                add_task(tile, registers.Task.decode(word, tile.kind), register.direction)
    return result
