"""The emulator as a device."""

from collections.abc import Sequence
from dataclasses import dataclass
from threading import Thread, current_thread
from typing import Any

from numpy.typing import NDArray

from amdaie_flow.emulator import Emulator
from amdaie_flow.emulator.counters import Counters
from amdaie_flow.emulator.timeline import Timeline
from amdaie_flow.runtime.executable import Configuration
from amdaie_passes.target import Target


@dataclass(frozen=True)
class Emulation:
    seed: int = 0
    hardware_floats: bool = False
    timeline: Timeline | None = None
    machine: str | None = None


class EmulatedDevice:
    """Like an NPU, it stays configured from one submission to the next."""

    def __init__(self, target: Target, emulation: Emulation) -> None:
        self.emulation = emulation
        self._emulator = Emulator(
            target.name,
            seed=emulation.seed,
            hardware_floats=emulation.hardware_floats,
            machine=emulation.machine,
            _timeline=emulation.timeline,
        )
        self._loaded: tuple[str, Thread] | None = None

    def execute(
        self, configuration: Configuration, instructions: bytes, buffers: Sequence[NDArray[Any]]
    ) -> Counters:
        wanted = configuration.hash, current_thread()  # Cores run only where they were started.
        # A submission that fails leaves the array in no known state.
        loaded, self._loaded = self._loaded, None
        if loaded != wanted:
            self._emulator.configure(configuration.pdi, configuration.cores)
        counters = self._emulator.execute(instructions, buffers)
        self._loaded = wanted
        return counters
