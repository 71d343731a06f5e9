"""The array lies behind its registers: it decodes an address, and hands the write to its owner."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial

import numpy as np

from amdaie_flow.binary.core_program import CoreProgram
from amdaie_flow.emulator.bds import BdTable
from amdaie_flow.emulator.channel import Dma, DmaChannel
from amdaie_flow.emulator.fault import HardwareFault
from amdaie_flow.emulator.hang import Agent
from amdaie_flow.emulator.host import Host
from amdaie_flow.emulator.packets import PacketPort
from amdaie_flow.emulator.processor import Cascade, Processor
from amdaie_flow.emulator.program_memory import ProgramMemory
from amdaie_flow.emulator.receiver import Receiver
from amdaie_flow.emulator.register_map import Register, Role, decode_address
from amdaie_flow.emulator.scheduler import Time
from amdaie_flow.emulator.sender import Sender
from amdaie_flow.emulator.simulation import Simulation
from amdaie_flow.emulator.storage import Storage
from amdaie_flow.emulator.switches import Switches
from amdaie_flow.emulator.tokens import TokenQueue, TokenSink, TokenSource
from amdaie_passes.control.instructions import BlockWrite, MaskedWrite, RegisterWrite, Write
from amdaie_passes.target import Direction, Tile, TileKind, registers, switch
from amdaie_passes.target.channel import Channel
from amdaie_passes.target.description import WORD_BYTES

_DMA_ROLES = (Role.BD, Role.CHANNEL_CONTROL, Role.CHANNEL_QUEUE)


class Array:
    def __init__(self, simulation: Simulation, programs: Mapping[Tile, CoreProgram]) -> None:
        self.simulation = simulation
        self.host = Host(simulation.timing)
        self.token_queue = TokenQueue(simulation.scheduler)
        self.channels: dict[Channel, DmaChannel] = {}
        self.processors: dict[Tile, Processor] = {}
        self.token_sources: dict[Tile, TokenSource] = {}
        self._target = simulation.target
        self._stored: dict[int, int] = {}
        self._storage = Storage(simulation)
        self._switches = Switches(simulation, self._stored)
        self._bds: dict[Tile, BdTable] = {}
        self._channels_of: dict[Tile, list[DmaChannel]] = {}
        self._code: dict[Tile, ProgramMemory] = {}
        cascade = cache(partial(Cascade, simulation))
        for tile in self._target.all_tiles():
            self._add_dma(tile)
            if tile.kind is TileKind.SHIM:
                self._switches.inlets[tile, switch.TOKEN_SINK] = TokenSink(self.token_queue, tile)
            elif tile.kind is TileKind.CORE:
                program = programs.get(tile)
                self.processors[tile] = Processor(simulation, self._storage, tile, program, cascade)
                self._code[tile] = ProgramMemory(self._target, tile, simulation.find_program)

    def _add_dma(self, tile: Tile) -> None:
        bds = self._bds[tile] = BdTable(self._target, tile.kind)
        tokens = self.token_sources[tile] = TokenSource(self._switches, tile)
        dma = Dma(self.simulation, self._storage, self.host, self._switches, bds, tokens)
        channels = self._channels_of[tile] = []
        for index in range(self._target.spec(tile).dma.channels):
            receiver = Receiver(dma, Channel(tile, Direction.S2MM, index))
            port = switch.dma_port(tile.kind, Direction.S2MM, index)
            self._switches.inlets[tile, port] = receiver
            channels += [receiver, Sender(dma, Channel(tile, Direction.MM2S, index))]
        self.channels.update((channel.id, channel) for channel in channels)

    def agents(self) -> list[Agent]:
        """Gives every agent. Routes are otherwise traced on first use, so this traces the rest."""
        for channel in self.channels.values():
            if isinstance(channel, Sender):
                channel.route.claim()
        self._switches.trace_packet_routes()
        return [*self.channels.values(), *self.processors.values(), *self.packet_ports()]

    def packet_ports(self) -> Iterator[PacketPort]:
        return iter(self._switches.packet_ports.values())

    def close(self) -> None:
        for processor in self.processors.values():
            processor.close()

    def apply(self, write: RegisterWrite, time: Time, *, configuring: bool = False) -> None:
        address = write.address
        words: Sequence[int]
        match write:
            case Write():
                words = [write.value]
            case MaskedWrite():
                words = [self.read(address) & ~write.mask | write.value & write.mask]
            case BlockWrite():
                words = write.words
        while words:
            tile, register = decode_address(self._target, address)
            if not configuring:
                self._check_safe_in_a_run(tile, register)
            count = min(len(words), register.words)
            if register.role is Role.PROGRAM:
                self._code[tile].write(register.number, words[:count], configuring=configuring)
            else:
                self._write(tile, register, address, words[:count], time)
            words, address = words[count:], address + count * WORD_BYTES

    def read(self, address: int) -> int:
        tile, register = decode_address(self._target, address)
        match register.role:
            case Role.DATA:
                return int(self._storage.memories[tile].view(np.uint32)[register.number])
            case Role.BD:
                return self._bds[tile].read(register.number, register.word)
            case Role.LOCK:
                return self._storage.locks[tile][register.number].value
        return self._stored.get(address, 0)

    def _check_safe_in_a_run(self, tile: Tile, register: Register) -> None:
        is_fragile = tile.kind is TileKind.MEMORY and not self._target.reprograms_memory_tiles
        if is_fragile and register.role in _DMA_ROLES:
            raise HardwareFault(
                f"the instruction stream programs the DMA of memory tile {tile}, which hangs "
                f"{self._target.name}; program it in the configuration"
            )

    def _write(
        self, tile: Tile, register: Register, address: int, words: Sequence[int], time: Time
    ) -> None:
        index, word = register.number, words[0]
        match register.role:
            case Role.DATA:
                self._storage.memories[tile].view(np.uint32)[index : index + len(words)] = words
            case Role.BD:
                self._check_not_live(tile, index)
                self._bds[tile].write(index, register.word, words)
            case Role.LOCK:
                lock = self._storage.locks[tile][index]
                if word > self._target.max_lock_value:
                    raise HardwareFault(f"{lock.name} is set to {word}, which is out of range")
                lock.release(word - lock.value, time, "a register write")
            case Role.CHANNEL_CONTROL:
                self._stored[address] = word
                self.channels[Channel(tile, register.direction, index)].control(word)
            case Role.CHANNEL_QUEUE:
                task = registers.Task.decode(word, tile.kind)
                self.channels[Channel(tile, register.direction, index)].push(task, time)
            case Role.SWITCH:
                self._stored[address] = word
                self._switches.changed(tile)
            case Role.CORE_CONTROL:
                self._stored[address] = word
                if word & registers.CORE_ENABLE and self._code[tile].is_new:
                    data = self._storage.memories[tile]
                    self.processors[tile].load(self._code[tile].take_program(data))
                self.processors[tile].control(word, time)
            case Role.CASCADE_CONTROL:
                self._stored[address] = word
                self.processors[tile].steer_cascades(word)
            case Role.INERT:
                self._stored[address] = word

    def _check_not_live(self, tile: Tile, index: int) -> None:
        for channel in self._channels_of[tile]:
            if channel.is_busy and any(bd.index == index for bd in channel.live_bds()):
                raise HardwareFault(
                    f"BD {index} of tile {tile} is rewritten while it is live: "
                    f"a task of {channel.id} has not finished with it"
                )
