"""DMA channels of both directions take tasks, walk chains of BDs, and use locks."""

from abc import abstractmethod
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from amdaie_flow.emulator.bds import Bd, BdTable
from amdaie_flow.emulator.fault import HardwareFault
from amdaie_flow.emulator.hang import Agent, Wait
from amdaie_flow.emulator.host import Host
from amdaie_flow.emulator.lock import Lock
from amdaie_flow.emulator.pattern import Region
from amdaie_flow.emulator.scheduler import CYCLE, Time, later
from amdaie_flow.emulator.simulation import Simulation
from amdaie_flow.emulator.storage import ChannelView, Storage
from amdaie_flow.emulator.switches import Switches
from amdaie_flow.emulator.tokens import TokenSource
from amdaie_passes.target import Direction, TileKind, registers
from amdaie_passes.target.channel import Channel
from amdaie_passes.target.descriptor import LockUse
from amdaie_passes.target.registers import Task


@dataclass(frozen=True)
class Dma:
    """The channels of one tile are wired to these."""

    simulation: Simulation
    storage: Storage
    host: Host
    switches: Switches
    bds: BdTable
    tokens: TokenSource


@dataclass(slots=True)
class _Step:
    """A channel looks these up once for each BD, and not each time that it runs it."""

    bd: Bd
    acquired: Lock | None
    acquired_value: int
    released: Lock | None
    released_value: int
    region: Region | None = None
    """This is kept only where it is the same each time."""


class DmaChannel(Agent):
    _step: _Step

    def __init__(self, dma: Dma, identity: Channel) -> None:
        self.id = identity
        self._dma = dma
        self._bds = dma.bds
        self._scheduler = dma.simulation.scheduler
        self._timeline = dma.simulation.timeline
        self._limits = dma.simulation.target.spec(identity.tile).dma
        self._pool = self._limits.bds_of(identity.number)
        self._writes = identity.direction is Direction.S2MM
        kind, timing = identity.tile.kind, dma.simulation.timing
        self._host = dma.host if kind is TileKind.SHIM else None
        self._word_time = dma.simulation.word_cycles * CYCLE
        self._bd_time = timing.bd_cycles * CYCLE
        shim_cycles = (
            timing.shim_write_task_cycles if self._writes else timing.shim_read_task_cycles
        )
        self._task_time = shim_cycles * CYCLE if kind is TileKind.SHIM else 0j
        self._release_time = (
            timing.memory_tile_release_cycles * CYCLE if kind is TileKind.MEMORY else 0j
        )

        self._control = 0
        self._queue: deque[tuple[Task, Time]] = deque()
        self._task: Task | None = None
        self._runs_left = 0
        self._bd: Bd | None = None
        self._steps: dict[int, _Step] = {}
        self._awaited: Lock | None = None
        self._clock: Time = 0j
        self._first_word: Time | None = None
        """The current BD began to move words at this time, if it has."""

    def __str__(self) -> str:
        return str(self.id) if self._bd is None else f"{self.id}, at BD {self._bd.index},"

    @property
    def name(self) -> str:
        return str(self.id)

    @cached_property
    def _view(self) -> ChannelView:
        return ChannelView(self._dma.storage, self.id.tile, self.id.number)

    @property
    def is_busy(self) -> bool:
        return self._task is not None

    def live_bds(self) -> Iterator[Bd]:
        """Yields the BDs that the channel runs now, or is still to load."""
        if self._task is None:
            return
        if self._bd is not None:
            yield from self._bds.chain(self._bd.index)
        if self._bd is None or self._runs_left > 1:
            yield from self._bds.chain(self._task.bd)
        for task, _ in self._queue:
            yield from self._bds.chain(task.bd)

    def push(self, task: Task, time: Time) -> None:
        if self._control & registers.CHANNEL_RESET:
            raise HardwareFault(f"a task is pushed to {self.id} while it is held in reset")
        if len(self._queue) == self._limits.queue_depth:
            raise HardwareFault(
                f"a task is pushed to the full queue of {self.id}, and is lost: "
                f"one task runs and {len(self._queue)} wait"
            )
        self._queue.append((task, time))
        if self._task is None:
            self._take_task()

    def control(self, word: int) -> None:
        # Bit 0 is reserved, though aie-rt names it the enable bit.
        modelled = 1 | registers.CONTROLLER_ID_MASK | (0 if self._host else registers.CHANNEL_RESET)
        if word & ~modelled:
            raise HardwareFault(
                f"the control word {word:#x} of {self.id} asks for what the emulator does not "
                "model: out-of-order mode, compression, finish on TLAST or a pause"
            )
        self._control = word
        if word & registers.CHANNEL_RESET:
            self._reset()

    def _reset(self) -> None:
        if self._is_moving():
            raise HardwareFault(f"{self} is reset in the middle of a transfer")
        if self._awaited is not None:
            self._awaited.forget(self._acquire)
        self._scheduler.cancel(self._start_task, self._acquire, self._finish)
        self._queue.clear()
        self._task = self._bd = self._awaited = None

    def _take_task(self) -> None:
        self._task, pushed = self._queue.popleft()
        self._runs_left = self._task.runs
        self._clock = later(self._clock, pushed) + self._task_time
        self._scheduler.at(self._clock, self._start_task)

    def _start_task(self) -> None:
        assert self._task is not None
        self._load(self._task.bd)

    def _load(self, index: int) -> None:
        step = self._steps.get(index)
        if step is None or not step.bd.is_current:
            step = self._steps[index] = self._prepare(index)
        self._step, self._bd = step, step.bd
        self._clock += self._bd_time
        self._acquire()

    def _prepare(self, index: int) -> _Step:
        if index not in self._pool:
            raise HardwareFault(
                f"{self.id} is sent to BD {index}, "
                f"but reaches only BDs {self._pool[0]} to {self._pool[-1]}"
            )
        self._bd = bd = self._bds[index]
        if not bd.fields.valid:
            raise HardwareFault(f"{self} finds that the BD is not valid")
        if bd.fields.compressed or (self._writes and bd.pattern.is_padded):
            raise HardwareFault(f"{self} compresses, or pads as it receives: neither is modelled")
        return _Step(bd, *self._resolve(bd.fields.acquire), *self._resolve(bd.fields.release))

    def _resolve(self, use: LockUse | None) -> tuple[Lock | None, int]:
        if use is None:
            return None, 0
        locks = self._view.locks
        if use.lock not in locks:
            raise HardwareFault(
                f"{self} uses lock id {use.lock}, out of range: "
                f"it reaches ids {min(locks)} to {max(locks)}"
            )
        return locks[use.lock], use.value

    def _acquire(self) -> None:
        step = self._step
        if lock := step.acquired:
            granted = lock.acquire(step.acquired_value, self._acquire)
            if granted is None:
                self._awaited = lock
                return
            self._awaited = None
            self._clock = later(self._clock, granted)
        self._transfer(step.bd, step.region or self._locate(step))

    def _locate(self, step: _Step) -> Region | None:
        address = step.bd.next_address()
        if not step.bd.fields.length:
            return None
        memory = self._host or self._view
        region = memory.region(address, step.bd.pattern, self, writing=self._writes)
        if self._host is None and step.bd.fields.iterations == 1 and not step.bd.iteration:
            step.region = region
        return region

    @abstractmethod
    def _transfer(self, bd: Bd, region: Region | None) -> None:
        """Moves the BD's words, of which an empty BD has none, and schedules `_finish`."""

    @abstractmethod
    def _is_moving(self) -> bool:
        """Says whether hardware would have moved some of the current BD's words."""

    @abstractmethod
    def _stream_wait(self) -> Wait: ...

    def _finish(self) -> None:
        step, task = self._step, self._task
        bd = step.bd
        assert task is not None
        if self._timeline and self._first_word is not None:
            track = f"{self.id.direction.name} {self.id.number}"
            start, end = self._first_word.real, self._clock.real
            self._timeline.record(self.id.tile, track, f"BD {bd.index}", start, end)
        self._first_word = None
        if lock := step.released:
            lock.release(step.released_value, self._clock + self._release_time, self)
        if bd.fields.next_bd is not None:
            self._load(bd.fields.next_bd)
        elif self._runs_left > 1:
            self._runs_left -= 1
            self._load(task.bd)
        else:
            self._end_task(task)

    def _end_task(self, task: Task) -> None:
        self._task = self._bd = None
        if task.issues_token:
            controller_id = self._control >> registers.CONTROLLER_ID_SHIFT
            self._dma.tokens.issue(self.id, controller_id, self._clock)
        if self._queue:
            self._take_task()

    def may_release(self, lock: Lock) -> bool:
        releases = (bd.fields.release for bd in self.live_bds())
        return any(use and self._view.locks.get(use.lock) is lock for use in releases)

    def wait(self) -> Wait:
        if self._bd is None:
            return Wait("has no task")
        if lock := self._awaited:
            return Wait(lock.describe_wait(self._step.acquired_value), lock=lock)
        return self._stream_wait()
