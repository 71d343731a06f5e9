"""The emulator serves as a device, and is handed the same runs as an NPU."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from threading import Thread, current_thread
from time import perf_counter
from typing import Any

from numpy.typing import NDArray

from amdaie_flow.binary import elf, words
from amdaie_flow.binary.core_program import CoreProgram
from amdaie_flow.counters import Counters
from amdaie_flow.emulator import Emulator
from amdaie_flow.emulator.timeline import Timeline
from amdaie_flow.runtime.device import Outcome, Part
from amdaie_flow.runtime.executable import Configuration
from amdaie_flow.runtime.resident import Allocation, place_of
from amdaie_flow.runtime.sequencer import Context, Run, Sequencer
from amdaie_flow.runtime.xrt_footprint import footprint
from amdaie_passes.control.instructions import BlockWrite, RegisterWrite
from amdaie_passes.errors import Error
from amdaie_passes.target import Target, Tile, registers
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.timing import timing_of

_KEPT_PARTS = 4096


@dataclass(frozen=True)
class Emulation:
    seed: int = 0
    hardware_floats: bool = False
    timeline: Timeline | None = None
    machine: str | None = None


class EmulatedDevice:
    """Like an undisturbed NPU, it stays configured from one submission to the next.

    `configurations` share one context, and any other has its own.
    """

    def __init__(
        self, target: Target, emulation: Emulation, configurations: Sequence[Configuration] = ()
    ) -> None:
        self.emulation = emulation
        self._target = target
        self._timing = timing_of(target, emulation.machine)
        programs = _Programs(target)
        self._sequencer = Sequencer(target, configurations, programs.writes, {})
        self._footprint = lru_cache(_KEPT_PARTS)(footprint)
        self._emulator = Emulator(
            target.name,
            seed=emulation.seed,
            hardware_floats=emulation.hardware_floats,
            machine=emulation.machine,
            _timeline=emulation.timeline,
            _find_program=programs.find,
        )
        self._loaded: tuple[Context, int] | None = None
        self._thread: Thread | None = None

    def allocate(self, size: int) -> Allocation:
        try:
            return Allocation.on_host(size)
        except MemoryError:
            raise Error(f"out of memory for {size} bytes on the emulated device") from None

    def begin_call(self) -> None:
        self._sequencer.starts_call = True

    def submit(self, parts: Sequence[Part], buffers: Sequence[NDArray[Any]]) -> Outcome:
        is_free = self._sequencer.starts_call
        counters: list[Counters] = []
        changing = 0
        try:
            runs = self._sequencer.runs(parts)
            start = perf_counter()
            for run in runs:
                loading = self._load(run)
                changing += 0 if is_free else loading
                for index, counted in enumerate(self._emulator.execute_all(run.streams, buffers)):
                    if index not in run.changes:
                        counters.append(counted)
                    elif not is_free:
                        changing += counted.cycles
                    is_free = False
        except BaseException:
            # A submission that fails leaves the array in no known state.
            self._sequencer.forget()
            self._loaded = None
            raise
        seconds, launching = perf_counter() - start, len(runs) * self._timing.launch_cycles
        copied = self._copied(parts, buffers)
        return Outcome(counters, len(runs), copied, launching, changing, seconds)

    def execute(
        self, configuration: Configuration, instructions: bytes, buffers: Sequence[NDArray[Any]]
    ) -> Counters:
        counters = self.submit([Part(configuration, instructions)], buffers).counters
        assert counters is not None
        return counters[0]

    def _load(self, run: Run) -> int:
        """Loads the run's PDI if the firmware would, and gives the cycles that this takes."""
        configuration = run.context.configurations[run.kernel]
        if self._loaded is None or self._loaded[0] is not run.context:
            cycles = self._timing.context_switch_cycles
        elif self._loaded[1] != run.kernel:
            cycles = self._timing.pdi_load_cycles(len(configuration.cores))
        else:
            cycles = 0
        if (timeline := self.emulation.timeline) and timeline.end:
            timeline.record(None, "firmware", "loading a PDI", timeline.end, timeline.end + cycles)
        # Cores run only in the thread where they were started.
        if cycles or self._thread is not current_thread():
            self._emulator.configure(configuration.pdi, configuration.cores)
        self._loaded, self._thread = (run.context, run.kernel), current_thread()
        return cycles

    def _copied(self, parts: Sequence[Part], buffers: Sequence[NDArray[Any]]) -> int:
        """The emulator works in place, so this counts what the NPU's device would copy."""
        loose = {index: each.nbytes for index, each in enumerate(buffers) if not place_of(each)}
        if not loose:
            return 0
        footprints = (self._footprint(part.instructions, self._target) for part in parts)
        written = {index for each in footprints for index in each.written}
        return sum(size * (2 if index in written else 1) for index, size in loose.items())


class _Programs:
    """This knows the machine code that streams load, and which IR each image stands for."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._known: defaultdict[Tile, list[tuple[dict[int, bytes], CoreProgram]]]
        self._known = defaultdict(list)

    def writes(self, configuration: Configuration) -> list[RegisterWrite]:
        writes: list[RegisterWrite] = []
        for tile, program in sorted(configuration.cores.items()):
            if tile in configuration.elfs:
                loads = elf.program_writes(self._target, tile, configuration.elfs[tile])
            else:
                loads = [self._placeholder(tile, program)]
            segments = {
                load.address - registers.address(tile, 0): words.pack(load.words, "a segment")
                for load in loads
                if isinstance(load, BlockWrite) and registers.locate(load.address)[0] == tile
            }
            self._known[tile].append((segments, program))
            writes += loads
        return writes

    def find(self, tile: Tile, code: bytes, data: bytes) -> CoreProgram | None:
        """A short program leaves the end of a longer one in memory, but not its start."""
        memory = data.ljust(registers.PROGRAM_MEMORY, b"\0") + code
        matches = [
            (sum(map(len, segments.values())), program)
            for segments, program in self._known[tile]
            if all(memory.startswith(segment, offset) for offset, segment in segments.items())
        ]
        return max(matches, key=lambda match: match[0])[1] if matches else None

    def _placeholder(self, tile: Tile, program: CoreProgram) -> BlockWrite:
        """Without Peano, a digest of the IR stands in for the code, at the code's likely size."""
        identity = repr((program.ir, sorted(program.symbols.items()), program.stack_bytes))
        most = self._target.program_bytes
        size = min(program.code_bytes or most, most)
        image = hashlib.shake_128(identity.encode()).digest(size + -size % WORD_BYTES)
        address = registers.address(tile, registers.PROGRAM_MEMORY)
        return BlockWrite(address, words.unpack(image, "a program"))
