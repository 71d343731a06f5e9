"""Follows what is known about the array along an instruction stream."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from functools import lru_cache

from amdaie_passes.control.instructions import (
    AddressPatch,
    BlockWrite,
    Instruction,
    MaskedWrite,
    TokenWait,
    Write,
)
from amdaie_passes.control.verify.hazard import Finding, Hazard, Rule
from amdaie_passes.control.verify.host_memory import Access, HostMemory
from amdaie_passes.control.verify.register_map import (
    BdWord,
    Control,
    Nowhere,
    Queue,
    SwitchWord,
    register_at,
)
from amdaie_passes.control.verify.routes import Routes
from amdaie_passes.control.verify.sharing import Sharing
from amdaie_passes.control.verify.tasks import QueuedTask, awaited_channels
from amdaie_passes.control.verify.traffic import Traffic
from amdaie_passes.target import Direction, Target, Tile, TileKind, registers
from amdaie_passes.target.channel import Channel
from amdaie_passes.target.descriptor import BufferDescriptor

_decode = lru_cache(maxsize=4096)(BufferDescriptor.decode)

_BLANK_BD = (0,) * (registers.BD_SPACING // 4)

_ADDRESS_WORD = registers.BD_HOST_ADDRESS // 4
_ITERATION_WORD = 6
"""This word of a shim's BD holds its iteration."""


class ArrayState:
    def __init__(self, target: Target) -> None:
        self.hazards: list[Hazard] = []
        self.started: list[QueuedTask] = []
        self._target = target
        self._instruction: int | None = None
        self._words: dict[int, int] = {}
        self._bds: dict[int, tuple[int, ...]] = {}
        self._queues: dict[Channel, list[QueuedTask]] = {}
        self._bd_users: Counter[int] = Counter()
        self._routes = Routes(target, self._words)
        self._sharing = Sharing(self._words, self._routes)
        self._traffic = Traffic(target, self._words, self._queues)
        self._host = HostMemory(target, None)

    def for_launch(self, buffer_bytes: Sequence[int | None] | None) -> "ArrayState":
        """Makes a copy of a configured array, to run one stream on."""
        state = copy(self)
        state.hazards, state.started = list(self.hazards), []
        state._words, state._bds = dict(self._words), dict(self._bds)
        state._queues = {channel: list(queue) for channel, queue in self._queues.items()}
        state._bd_users = self._bd_users.copy()
        state._routes = Routes(self._target, state._words)
        state._sharing = self._sharing.copy(state._words, state._routes)
        state._traffic = Traffic(self._target, state._words, state._queues)
        state._host = HostMemory(self._target, buffer_bytes)
        return state

    @property
    def buffers_moved(self) -> set[tuple[int, Direction]]:
        return self._host.moved

    @property
    def accesses(self) -> list[Access]:
        return self._host.accesses

    @property
    def words(self) -> Mapping[int, int]:
        return self._words

    def execute(self, step: Instruction, index: int | None) -> None:
        self._instruction = index
        match step:
            case Write(address, value):
                self._write(address, value)
            case BlockWrite(address, words):
                self._write_block(address, words)
            case AddressPatch():
                self._patch(step)
            case TokenWait():
                self.check_sharing()
                for channel in awaited_channels(step):
                    self._take_token(channel)
            case MaskedWrite(address, value, mask):
                if mask:
                    self._write(address, self._read(address) & ~mask | value & mask)

    def check_sharing(self) -> None:
        """Call this before any task finishes: that is when the most are under way."""
        for task, finding in self._sharing.check():
            self.hazards.append(Hazard(*finding, task.instruction))

    def check_idle(self) -> None:
        for channel, queue in self._queues.items():
            for task in queue:
                if task.instruction is not None and not task.is_endless:
                    message = f"no wait shows that this task on {channel} has finished by the end"
                    self.hazards.append(Hazard(Rule.UNFINISHED, message, False, task.instruction))

    def _report(self, rule: Rule, message: str, proved: bool = True) -> None:
        self.hazards.append(Hazard(rule, message, proved, self._instruction))

    def _report_all(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self._report(*finding)

    def _read(self, address: int) -> int:
        if isinstance(register := register_at(self._target, address), BdWord):
            return self._bd_words(register)[register.word]
        return self._words.get(address, 0)

    def _write(self, address: int, value: int) -> None:
        match register := register_at(self._target, address):
            case Queue(channel):
                self._push(channel, registers.Task.decode(value, channel.tile.kind))
            case Control(channel):
                if value & registers.CHANNEL_RESET and channel.tile.kind is not TileKind.SHIM:
                    self.check_sharing()
                    self._finish(channel, len(self._queues.get(channel, ())))
            case BdWord():
                self._write_bd(register, (value,))
            case SwitchWord(tile):
                if self._instruction is not None:
                    self._report_all(self._traffic.check_write(tile, address, value))
                self._routes.forget()
                self._sharing.reroute()
            case Nowhere(tile):
                self._report(Rule.PROGRAM, f"{self._target.name} has no tile {tile} to write to")
        self._words[address] = value

    def _write_block(self, address: int, words: tuple[int, ...]) -> None:
        register = register_at(self._target, address)
        if isinstance(register, BdWord) and register.word + len(words) <= len(_BLANK_BD):
            self._write_bd(register, words)
        else:
            for index, word in enumerate(words):
                self._write(address + 4 * index, word)

    def _bd_words(self, register: BdWord) -> tuple[int, ...]:
        return self._bds.get(register.first_address, _BLANK_BD)

    def _write_bd(self, register: BdWord, words: tuple[int, ...]) -> None:
        self._check_not_live(register)
        old, written = self._bd_words(register), range(register.word, register.word + len(words))
        self._bds[register.first_address] = old[: written.start] + words + old[written.stop :]
        if _ADDRESS_WORD in written:
            self._host.forget_address(register.first_address)
        if _ITERATION_WORD in written:
            self._host.restart_iteration(register.first_address)

    def _patch(self, patch: AddressPatch) -> None:
        match register := register_at(self._target, patch.address):
            case BdWord(tile=Tile(kind=TileKind.SHIM), word=word) if word == _ADDRESS_WORD:
                self._check_not_live(register)
                self._report_all(self._host.patch(register.first_address, patch))
            case _:
                self._report(Rule.PROGRAM, f"{patch.address:#x} is not the address of a shim's BD")

    def _check_not_live(self, register: BdWord) -> None:
        if self._bd_users[register.first_address]:
            tasks = (task for queue in self._queues.values() for task in queue)
            user = next(task for task in tasks if register.first_address in task.bds)
            message = f"BD {register.bd} is rewritten while {user.channel} may still be running it"
            self._report(Rule.LIVE_BD, message, proved=user.is_endless)

    def _push(self, channel: Channel, pushed: registers.Task) -> None:
        tile, limits = channel.tile, self._target.spec(channel.tile).dma
        task = QueuedTask(channel, {}, pushed.issues_token, False, self._instruction, pushed.runs)
        number: int | None = pushed.bd
        while number is not None:
            if (address := registers.bd_address(tile, number)) in task.bds:
                task.is_endless = True
                break
            descriptor = _decode(self._bds.get(address, _BLANK_BD), tile.kind)
            if not descriptor.valid or number not in limits.bds_of(channel.number):
                problem = "is not one of its own" if descriptor.valid else "has not been written"
                self._report(Rule.PROGRAM, f"{channel} runs BD {number}, which {problem}")
                break
            task.bds[address] = descriptor
            self._bd_users[address] += 1
            number = descriptor.next_bd
        queue = self._queues.setdefault(channel, [])
        if queue and queue[-1].is_endless:
            self._report(Rule.QUEUE, f"the task will never start: {channel} loops for ever")
        elif len(queue) >= limits.queue_depth:
            self._report(
                Rule.QUEUE,
                f"{channel} may still hold {len(queue)} tasks, and a full queue drops the next",
                proved=False,
            )
        queue.append(task)
        self.started.append(task)
        self._sharing.start(task)
        self._traffic.start(task)
        if tile.kind is TileKind.SHIM:
            self._report_all(self._host.start(task, pushed.runs))

    def _take_token(self, channel: Channel) -> None:
        for index, task in enumerate(self._queues.get(channel, ())):
            if task.is_endless:
                break
            if task.issues_token:
                if not self._routes.delivers_tokens(channel):
                    self._report(
                        Rule.TOKEN, f"the tokens of {channel} have no route to the firmware"
                    )
                for finished in self._queues[channel][: index + 1]:
                    self._traffic.complete(finished)
                self._finish(channel, index + 1)
                return
        self._report(Rule.TOKEN, f"the wait never ends: no task on {channel} will send a token")

    def _finish(self, channel: Channel, count: int) -> None:
        queue = self._queues.get(channel, [])
        for task in queue[:count]:
            for address in task.bds:
                self._bd_users[address] -= 1
            self._sharing.finish(task)
            self._host.finish(task)
        del queue[:count]
