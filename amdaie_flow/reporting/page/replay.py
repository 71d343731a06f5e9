"""Follows register writes, to learn what they ask of the DMAs."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from amdaie_passes.control.instructions import BlockWrite, Instruction, MaskedWrite, Write
from amdaie_passes.control.verify.register_map import Queue, register_at
from amdaie_passes.target import Target, Tile, TileKind, registers
from amdaie_passes.target.channel import Channel
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.descriptor import BufferDescriptor

_decode = lru_cache(maxsize=4096)(BufferDescriptor.decode)


class Replay:
    def __init__(self, target: Target) -> None:
        self.words: dict[int, int] = {}
        """The registers, by address."""
        self.descriptors: dict[Channel, set[BufferDescriptor]] = defaultdict(set)
        """All that each channel was given to run."""
        self.bds: dict[Tile, set[int]] = defaultdict(set)
        """The numbers of the BDs that held them."""
        self.ddr_bytes = 0
        self._target = target

    def execute(self, instructions: Iterable[Instruction]) -> None:
        for instruction in instructions:
            match instruction:
                case Write(address, value):
                    self._write(address, value)
                case MaskedWrite(address, value, mask) if mask:
                    self._write(address, self.words.get(address, 0) & ~mask | value & mask)
                case BlockWrite(address, words):
                    for index, word in enumerate(words):
                        self._write(address + WORD_BYTES * index, word)

    def _write(self, address: int, value: int) -> None:
        self.words[address] = value
        if isinstance(register := register_at(self._target, address), Queue):
            self._push(register.channel, registers.Task.decode(value, register.channel.tile.kind))

    def _push(self, channel: Channel, task: registers.Task) -> None:
        chain: dict[int, BufferDescriptor] = {}
        number: int | None = task.bd
        while number is not None and number not in chain:
            chain[number] = self._descriptor(channel.tile, number)
            number = chain[number].next_bd
        self.descriptors[channel].update(chain.values())
        self.bds[channel.tile].update(chain)
        if channel.tile.kind is TileKind.SHIM:
            self.ddr_bytes += task.runs * sum(bd.length for bd in chain.values()) * WORD_BYTES

    def _descriptor(self, tile: Tile, number: int) -> BufferDescriptor:
        first = registers.bd_address(tile, number)
        addresses = (first + WORD_BYTES * word for word in range(registers.BD_WORDS[tile.kind]))
        return _decode(tuple(self.words.get(address, 0) for address in addresses), tile.kind)
