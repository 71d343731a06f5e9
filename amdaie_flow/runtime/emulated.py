"""The emulator as a device."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from amdaie_flow.emulator import Emulator
from amdaie_flow.emulator.counters import Counters
from amdaie_flow.emulator.timeline import Timeline
from amdaie_flow.runtime.executable import Configuration
from amdaie_passes.target import Target


@dataclass
class EmulatedDevice:
    """Like an NPU, it stays configured from one submission to the next.

    Two are equal if they emulate alike, whatever state they are in.
    """

    target: Target
    seed: int
    hardware_floats: bool
    timeline: Timeline | None
    _loaded: tuple[str, Emulator] | None = field(default=None, init=False, compare=False)

    def execute(
        self, configuration: Configuration, instructions: bytes, buffers: Sequence[NDArray[Any]]
    ) -> Counters:
        emulator = self._configured(configuration)
        self._loaded = None  # A submission that fails leaves the array in no known state.
        counters = emulator.execute(instructions, buffers)
        self._loaded = configuration.hash, emulator
        return counters

    def _configured(self, configuration: Configuration) -> Emulator:
        if self._loaded is not None and self._loaded[0] == configuration.hash:
            return self._loaded[1]
        emulator = Emulator(
            self.target.name,
            seed=self.seed,
            hardware_floats=self.hardware_floats,
            _timeline=self.timeline,
        )
        emulator.configure(configuration.pdi, configuration.cores)
        return emulator
