"""A core as the array sees it: its control register, and the locks and cascades that it uses."""

from collections import deque
from collections.abc import Callable
from functools import cached_property

from amdaie_flow.binary.core_program import CoreProgram
from amdaie_flow.emulator.core import Core, Request, RequestKind
from amdaie_flow.emulator.fault import HardwareFault
from amdaie_flow.emulator.hang import Agent, Wait
from amdaie_flow.emulator.lock import Lock
from amdaie_flow.emulator.scheduler import Time, later
from amdaie_flow.emulator.simulation import Simulation
from amdaie_flow.emulator.storage import Storage
from amdaie_passes.target import Tile, registers

_CASCADE_DEPTH = 4
_ACQUIRE, _RELEASE = RequestKind.ACQUIRE, RequestKind.RELEASE


class Cascade:
    """The link from one core to its neighbour."""

    def __init__(self, simulation: Simulation, source: Tile, sink: Tile) -> None:
        name = f"the cascade from tile {source} to tile {sink}"
        self.transfers: deque[bytes] = deque()
        self.filled = Lock(simulation, f"data on {name}")
        self.free = Lock(simulation, f"room on {name}", _CASCADE_DEPTH)


class Processor(Agent):
    """`cascade` gives the link between two tiles, the same one to the cores at both ends."""

    def __init__(
        self,
        simulation: Simulation,
        storage: Storage,
        tile: Tile,
        program: CoreProgram | None,
        cascade: Callable[[Tile, Tile], Cascade],
    ) -> None:
        self.tile = tile
        self._simulation = simulation
        self._scheduler = simulation.scheduler
        self._is_watched = bool(simulation.macs_per_cycle or simulation.timeline)
        self._requests_per_turn = 1 if self._scheduler.is_random else 16
        self._lock_limit = simulation.target.max_lock_value
        self._storage = storage
        self._program = program
        self._cascade = cascade
        self.steer_cascades(0)

        self._core: Core | None = None
        self._request: Request | None = None
        self._awaited: Lock | None = None
        self._released: set[Lock] = set()
        self._enabled = False
        self._parked = True
        """No step is scheduled, and no lock will schedule one."""
        self._clock: Time = 0j
        self._macs_counted = 0
        self._has_run = False

    def __str__(self) -> str:
        return f"the core of tile {self.tile}"

    @cached_property
    def _locks(self) -> dict[int, Lock]:
        windows = self._storage.visible(self.tile, registers.CORE_WINDOWS)
        return self._storage.locks_through(self.tile, windows)

    def steer_cascades(self, word: int) -> None:
        column, row = tile = self.tile
        from_west, to_east = word & registers.CASCADE_FROM_WEST, word & registers.CASCADE_TO_EAST
        source = Tile(column - 1, row) if from_west else Tile(column, row + 1)
        sink = Tile(column + 1, row) if to_east else Tile(column, row - 1)
        self._input, self._output = self._cascade(source, tile), self._cascade(tile, sink)

    def load(self, program: CoreProgram | None) -> None:
        """Replaces the program, which takes effect when the core next starts from reset."""
        self._program = program

    def control(self, word: int, time: Time) -> None:
        if word & registers.CORE_RESET:
            self.close()
        self._enabled = bool(word & registers.CORE_ENABLE and not word & registers.CORE_RESET)
        if self._enabled and self._parked:
            self._parked = False
            self._clock = later(self._clock, time)
            self._scheduler.at(self._clock, self._step)

    def close(self) -> None:
        """Ends the program wherever it is."""
        if self._core is not None:
            self._macs_counted -= self._core.macs
            self._core.close()
        if self._awaited is not None:
            self._awaited.forget(self._step)
        self._scheduler.cancel(self._step)
        self._core = self._request = self._awaited = None
        self._parked = True

    def take_counts(self) -> tuple[int, bool]:
        """Gives the MACs executed since the last call, and whether it has run at all."""
        total = self._core.macs if self._core else 0
        counts = total - self._macs_counted, self._has_run
        self._macs_counted, self._has_run = total, False
        return counts

    def _step(self) -> None:
        """Serves the core's requests, and runs it on, until it has to wait or to give way."""
        if not self._enabled:
            self._parked = True
            return
        core, request = self._core or self._start(), self._request
        for _ in range(self._requests_per_turn):
            answer = b"" if request is None else self._serve(request)
            if answer is None:
                return
            if self._is_watched:
                request = self._watch(core, answer)
            else:
                request = core.resume(answer)
                self._clock += request.cycles + request.derated_cycles * 1j
            self._request, self._has_run = request, True
        self._scheduler.at(self._clock, self._step)

    def _watch(self, core: Core, answer: bytes) -> Request:
        """Runs the core at the forced rate, if there is one, and records it on any timeline."""
        simulation, start, macs_before = self._simulation, self._clock, core.macs
        request = core.resume(answer)
        if simulation.macs_per_cycle and core.macs > macs_before:
            cycles = (core.macs - macs_before) / simulation.macs_per_cycle
            self._clock += cycles * complex(1, simulation.timing.core_derating)
        else:
            self._clock += complex(request.cycles, request.derated_cycles)
        if timeline := simulation.timeline:
            timeline.record(self.tile, "core", "running", start.real, self._clock.real)
        return request

    def _start(self) -> Core:
        if self._program is None:
            raise HardwareFault(
                f"{self} is enabled but has no program; the emulator runs core IR, not machine "
                "code, so pass the dispatch's artifacts folder as `cores`"
            )
        self._core = Core(
            self._simulation.target,
            self.tile,
            self._program,
            self._storage.memories,
            hardware_floats=self._simulation.hardware_floats,
        )
        return self._core

    def _serve(self, request: Request) -> bytes | None:
        """Gives what to resume the core with, or None if it cannot go on."""
        kind, _, lock_id, value, data, _ = request
        if kind is _ACQUIRE or kind is _RELEASE:
            lock = self._locks.get(lock_id)
            if lock is None or not ~self._lock_limit <= value <= self._lock_limit:
                raise self._misuse(lock_id, value)
            if kind is _ACQUIRE:
                return b"" if self._acquire(lock, value) else None
            self._released.add(lock)
            lock.release(value, self._clock, self)
            return b""
        if kind is RequestKind.CASCADE_GET and self._acquire(self._input.filled, -1):
            self._input.free.release(1, self._clock, self)
            return self._input.transfers.popleft()
        if kind is RequestKind.CASCADE_PUT and self._acquire(self._output.free, -1):
            self._output.transfers.append(data)
            self._output.filled.release(1, self._clock, self)
            return b""
        return None

    def _misuse(self, lock_id: int, value: int) -> HardwareFault:
        if lock_id not in self._locks:
            return HardwareFault(
                f"{self} uses lock id {lock_id}, out of range: it names no neighbour's lock"
            )
        return HardwareFault(
            f"{self} uses {self._locks[lock_id].name} with the value {value}, "
            f"out of the range {~self._lock_limit} to {self._lock_limit}"
        )

    def _acquire(self, lock: Lock, operand: int) -> bool:
        granted = lock.acquire(operand, self._step)
        if granted is None:
            self._awaited = lock
            return False
        self._awaited = None
        self._clock = later(self._clock, granted)
        return True

    def may_release(self, lock: Lock) -> bool:
        """A guess, since only the program knows."""
        if self._program is None or lock is self._awaited:
            return False
        own = (*self._storage.locks[self.tile], self._input.free, self._output.filled)
        return lock in self._released or lock in own

    def wait(self) -> Wait:
        if not self._enabled:
            return Wait("is not enabled")
        if self._request is None or self._awaited is None:
            return Wait("has returned from its program, and stays dead until it is reset")
        if self._request.kind is RequestKind.ACQUIRE:
            return Wait(self._awaited.describe_wait(self._request.value), lock=self._awaited)
        return Wait(f"waits for {self._awaited.name}", lock=self._awaited)
