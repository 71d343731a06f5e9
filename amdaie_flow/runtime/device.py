"""The runtime asks the same of every device, be it the emulator or an NPU."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from amdaie_flow.counters import Counters
from amdaie_flow.runtime.executable import Configuration
from amdaie_flow.runtime.resident import Allocation


class Part(NamedTuple):
    """A part is one kernel's piece of a submission, as a whole instruction stream.

    It writes every shim BD that it pushes. It may leave transfers and tokens to the next part, if
    that has the same configuration.
    """

    configuration: Configuration
    instructions: bytes
    original: bytes | None = None
    """The caller has proved this stream, and patched only its values to get `instructions`.

    The device then checks no bounds, and the caller fetches the results that it wants to see.
    """


@dataclass(frozen=True)
class Outcome:
    counters: Sequence[Counters] | None
    """The emulator gives one for each part, and an NPU gives none."""
    submissions: int
    """The driver was handed work, and waited for, this many times."""
    copied_bytes: int
    """The device copied this much in and out, for buffers that lie in no allocation."""
    launch_cycles: int = 0
    configuration_cycles: int = 0
    seconds: float = 0.0
    """This much of the time went on waiting for the NPU, or on emulating it."""


class Device(Protocol):
    def allocate(self, size: int) -> Allocation:
        """Gives zeroed memory that submissions use where it lies."""

    def begin_call(self) -> None:
        """Says that a call starts. Its first configuration is not charged to it."""

    def submit(self, parts: Sequence[Part], buffers: Sequence[NDArray[Any]]) -> Outcome:
        """Runs the parts in turn on `buffers`, in place, changing configuration between them.

        Nothing on the array outlasts it. After an exception the device is still usable, and the
        buffers that the parts write may hold anything.
        """

    def execute(
        self, configuration: Configuration, instructions: bytes, buffers: Sequence[NDArray[Any]]
    ) -> Counters | None:
        """Submits one part."""
