"""The NPU's controller executes one instruction stream against the array."""

from collections import deque
from collections.abc import Callable, Sequence

from amdaie_flow.binary.txn import OtherOperation
from amdaie_flow.emulator.array import Array
from amdaie_flow.emulator.fault import HardwareFault
from amdaie_flow.emulator.hang import Agent, Wait, explain_hang
from amdaie_flow.emulator.register_map import Role, decode_address
from amdaie_flow.emulator.scheduler import CYCLE, Time, later
from amdaie_passes.control.instructions import (
    AddressPatch,
    BlockWrite,
    Instruction,
    MaskedWrite,
    TokenWait,
)
from amdaie_passes.target import Direction, Tile, TileKind, registers
from amdaie_passes.target.channel import Channel
from amdaie_passes.target.description import WORD_BYTES

_HIGH_ADDRESS_MASK = 0xFFFF


class Firmware(Agent):
    """It calls `on_retire` with the number of instructions that are done, and the time."""

    def __init__(
        self,
        array: Array,
        instructions: Sequence[Instruction | OtherOperation],
        start: Time,
        on_retire: Callable[[int, Time], None],
    ) -> None:
        self._on_retire = on_retire
        self._array = array
        self._target = array.simulation.target
        self._timing = array.simulation.timing
        self._scheduler = array.simulation.scheduler
        self._timeline = array.simulation.timeline
        self._instructions = instructions
        self._position = 0
        self._awaited: deque[Channel] = deque()
        self._clock = start

    def __str__(self) -> str:
        return f"instruction {self._position}"

    def run(self) -> Time:
        """Runs the array until the last instruction is done, and says when that is."""
        deadline = self._clock + self._timing.watchdog_cycles * CYCLE
        if self._instructions:
            self._fetch()
            self._scheduler.run(deadline)
        if self._position < len(self._instructions):
            if self._scheduler.idle:
                raise HardwareFault(explain_hang(self, self._array.agents()))
            raise HardwareFault(
                f"the run passes the driver's watchdog of {self._timing.watchdog_seconds:g} s "
                f"(modelled, with derated cores) at {self}; split it into several"
            )
        self._check_shims_done(Direction.S2MM, "the host would read the buffer too soon")
        self._scheduler.run(self._clock + self._timing.launch_cycles * CYCLE)
        self._check_shims_done(Direction.MM2S, "it would read a buffer that the host has freed")
        return self._clock

    def _check_shims_done(self, direction: Direction, consequence: str) -> None:
        for (tile, its_direction, _), channel in self._array.channels.items():
            if tile.kind is TileKind.SHIM and its_direction is direction and channel.is_busy:
                raise HardwareFault(
                    f"the run ends while {channel.id} has an unfinished task, so {consequence}"
                )

    def _fetch(self) -> None:
        match instruction := self._instructions[self._position]:
            case BlockWrite():
                cycles = self._timing.block_write_cycles(len(instruction.words))
            case MaskedWrite():
                cycles = self._timing.masked_write_cycles
            case _:
                cycles = self._timing.instruction_cycles
        self._advance("issuing", self._clock + cycles * CYCLE)
        self._scheduler.at(self._clock, self._execute)

    def _advance(self, activity: str, time: Time) -> None:
        if self._timeline:
            self._timeline.record(None, "firmware", activity, self._clock.real, time.real)
        self._clock = time

    def _execute(self) -> None:
        match instruction := self._instructions[self._position]:
            case TokenWait():
                self._awaited.extend(self._senders(instruction))
                self._take_tokens()
                return
            case AddressPatch():
                self._patch(instruction)
            case OtherOperation():
                if not instruction.does_nothing:
                    raise HardwareFault(f"{self} is a {instruction.name}, which is not modelled")
            case _:
                self._array.apply(instruction, self._clock)
        self._retire()

    def _retire(self) -> None:
        self._position += 1
        self._on_retire(self._position, self._clock)
        if self._position < len(self._instructions):
            self._fetch()
        else:
            self._scheduler.stop()

    def _senders(self, wait: TokenWait) -> list[Channel]:
        column, row = wait.tile
        senders = [
            Channel(Tile(column + across, row + up), wait.direction, wait.channel)
            for across in range(wait.columns)
            for up in range(wait.rows)
        ]
        for sender in senders:
            if sender not in self._array.channels:
                raise HardwareFault(f"{self} waits for {sender}, which {self._target.name} lacks")
        return senders

    def _take_tokens(self) -> None:
        while self._awaited:
            arrival = self._array.token_queue.take(self._awaited[0], self._take_tokens)
            if arrival is None:
                return
            arrival += self._timing.token_latency_cycles * CYCLE
            self._advance("waiting", later(self._clock, arrival))
            self._advance("taking a token", self._clock + self._timing.token_cycles * CYCLE)
            self._awaited.popleft()
        self._array.host.order_writes()
        self._retire()

    def _patch(self, patch: AddressPatch) -> None:
        tile, register = decode_address(self._target, patch.address)
        is_bd = tile.kind is TileKind.SHIM and register.role is Role.BD
        if not is_bd or register.word * WORD_BYTES != registers.BD_HOST_ADDRESS:
            raise HardwareFault(
                f"{self} patches {patch.address:#x} in tile {tile}, which is no shim BD's address"
            )
        user = f"BD {register.number} of tile {tile}"
        if patch.buffer >= self._target.max_buffers:
            raise HardwareFault(
                f"{user} is patched with buffer {patch.buffer}, but the firmware translates only "
                f"the first {self._target.max_buffers} buffers: the transfer would land 2 GiB away"
            )
        high, low = divmod(self._array.host.address(patch.buffer, patch.offset, user), 1 << 32)
        high |= self._array.read(patch.address + WORD_BYTES) & ~_HIGH_ADDRESS_MASK
        self._array.apply(BlockWrite(patch.address, (low, high)), self._clock)

    def wait(self) -> Wait:
        sender = self._awaited[0]
        channel, source = self._array.channels[sender], self._array.token_sources[sender.tile]
        reason = f"waits for a token from {sender}"
        if source.is_sending:
            return Wait(reason, [source])
        if channel.is_busy:
            return Wait(reason, [channel])
        stuck = [port for port in self._array.packet_ports() if port.fifo.words]
        return Wait(f"{reason}, which has no task left: none is due, or it went astray", stuck)
