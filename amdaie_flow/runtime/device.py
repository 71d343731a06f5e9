"""What the runtime asks of a device, be it the emulator or an NPU."""

from collections.abc import Sequence
from typing import Any, Protocol

from numpy.typing import NDArray

from amdaie_flow.emulator.counters import Counters
from amdaie_flow.runtime.executable import Configuration


class Device(Protocol):
    def execute(
        self, configuration: Configuration, instructions: bytes, buffers: Sequence[NDArray[Any]]
    ) -> Counters | None:
        """Run one submission on `buffers`, in place, first loading `configuration` if need be.

        Only the emulator counts what it does. After an exception the device must still be usable.
        """
