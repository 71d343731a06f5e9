"""An emulated NPU is configured once, and then executes instruction streams."""

import math
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from amdaie_flow.binary import pdi as pdi_format
from amdaie_flow.binary import txn
from amdaie_flow.binary.core_program import CoreProgram, read_core_programs
from amdaie_flow.counters import Counters
from amdaie_flow.emulator.array import Array
from amdaie_flow.emulator.firmware import Firmware
from amdaie_flow.emulator.meter import Meter
from amdaie_flow.emulator.program_memory import ProgramFinder
from amdaie_flow.emulator.scheduler import CYCLE, Scheduler, Time
from amdaie_flow.emulator.simulation import Simulation
from amdaie_flow.emulator.timeline import Timeline
from amdaie_passes.errors import Error
from amdaie_passes.target import Tile, TileKind, target_named
from amdaie_passes.target.timing import Timing, timing_of

_TAKING_TURNS = threading.Lock()
"""All emulators share the caches of compiled cores, where a race would free code that is in use."""


class Emulator:
    """The emulator models an `npu1` or an `npu2`.

    Seed 0 follows the timing model's own schedule. Any other delays agents at random, and starts
    memories as noise. `hardware_floats` rounds float MACs as the hardware does, which is slower
    than IEEE f32. `machine` names the measured machine whose timing is modelled. Parameters that
    start with `_` are private.
    """

    def __init__(
        self,
        target: str,
        *,
        seed: int = 0,
        hardware_floats: bool = False,
        machine: str | None = None,
        _timeline: Timeline | None = None,
        _timing: Timing | None = None,
        _macs_per_cycle: float | None = None,
        _find_program: ProgramFinder | None = None,
    ) -> None:
        description = target_named(target)
        self._simulation = Simulation(
            target=description,
            timing=_timing or timing_of(description, machine),
            seed=seed,
            scheduler=Scheduler(seed),
            timeline=_timeline,
            macs_per_cycle=_macs_per_cycle,
            hardware_floats=hardware_floats,
            find_program=_find_program,
        )
        self._array: Array | None = None
        self._clock: Time = 0j
        if _timeline:
            _timeline.clock_hz = self._simulation.timing.clock_hz

    def configure(
        self, pdi: bytes, cores: str | os.PathLike[str] | Mapping[Tile, CoreProgram] | None = None
    ) -> None:
        """Resets the array and loads a PDI.

        `cores` is a dispatch's `--artifacts` folder, for the IR and the symbols of its cores.
        """
        writes = pdi_format.decode(pdi)
        programs = self._programs(cores or {})
        self._power_down()
        simulation, timing = self._simulation, self._simulation.timing
        if simulation.timeline:
            self._clock = simulation.timeline.end * CYCLE
        self._array = array = Array(simulation, programs)
        with _TAKING_TURNS, self._lost_on_failure():
            simulation.scheduler.reseed()
            for write in writes:
                array.apply(write, self._clock, configuring=True)
            simulation.scheduler.run(self._clock + timing.launch_cycles * CYCLE)
        for processor in array.processors.values():
            processor.take_counts()  # Starting up is no part of the first run.

    def execute(self, instructions: bytes, buffers: Sequence[NDArray[Any]]) -> Counters:
        """Runs an instruction stream on contiguous arrays, in place.

        The array keeps its state for the next run. After a `HardwareFault`, configure it again.
        """
        return self._execute(instructions, [instructions], buffers)[0]

    def execute_all(
        self, streams: Sequence[bytes], buffers: Sequence[NDArray[Any]]
    ) -> list[Counters]:
        """Runs the join of several streams as one run, and counts each apart."""
        if len(streams) == 1:
            return [self.execute(streams[0], buffers)]
        return self._execute(txn.join(streams, self._simulation.target), streams, buffers)

    def _execute(
        self, instructions: bytes, parts: Sequence[bytes], buffers: Sequence[NDArray[Any]]
    ) -> list[Counters]:
        array, simulation = self._array, self._simulation
        if array is None:
            raise Error("the emulator needs configure() before execute(), and after a fault")
        decoded = txn.decode_any(instructions, simulation.target)
        launched = self._clock + simulation.timing.launch_cycles * CYCLE
        start = complex(math.ceil(launched.real), math.ceil(launched.imag))
        array.host.attach(buffers, start)
        meter = Meter(array, parts, start)
        with _TAKING_TURNS, self._lost_on_failure():
            simulation.scheduler.reseed()
            self._clock = Firmware(array, decoded, start, meter.note).run()
        array.host.detach()
        return meter.finish(self._clock)

    def _programs(
        self, cores: str | os.PathLike[str] | Mapping[Tile, CoreProgram]
    ) -> Mapping[Tile, CoreProgram]:
        programs = cores if isinstance(cores, Mapping) else read_core_programs(Path(cores))
        target = self._simulation.target
        for tile in programs:
            if tile not in target or tile.kind is not TileKind.CORE:
                raise Error(f"there is a program for tile {tile}, where {target.name} has no core")
        return programs

    @contextmanager
    def _lost_on_failure(self) -> Iterator[None]:
        """A fault stops the array between two steps, in a state that nothing can go on from."""
        try:
            yield
        except BaseException:
            self._power_down()
            raise

    def _power_down(self) -> None:
        self._simulation.scheduler.clear()
        if self._array is not None:
            self._array.close()
        self._array = None
        self._clock = 0j
