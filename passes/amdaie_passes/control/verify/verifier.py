"""Runs instruction streams over a configuration, to list or refuse their hazards."""

from collections.abc import Iterable, Sequence

from amdaie_passes.control.instructions import Instruction, RegisterWrite
from amdaie_passes.control.verify.array_state import ArrayState
from amdaie_passes.control.verify.hazard import Hazard
from amdaie_passes.errors import Error
from amdaie_passes.target import Direction, Target


class Verifier:
    """Make one for each configuration: every stream is judged from the state that it leaves."""

    def __init__(self, target: Target, configuration: Iterable[RegisterWrite]) -> None:
        self._configured = ArrayState(target)
        for write in configuration:
            self._configured.execute(write, None)
        self._configured.check_sharing()

    def hazards(
        self, stream: Iterable[Instruction], buffer_bytes: Sequence[int | None] | None = None
    ) -> list[Hazard]:
        """Lists the configuration's hazards, then the stream's. A size of None goes unchecked."""
        state = self._after(stream, buffer_bytes)
        state.check_sharing()
        state.check_idle()
        return state.hazards

    def check(
        self, stream: Iterable[Instruction], buffer_bytes: Sequence[int | None] | None = None
    ) -> None:
        """Raise `Error` unless the stream is proved safe."""
        for hazard in self.hazards(stream, buffer_bytes):
            index = hazard.instruction
            place = "the configuration" if index is None else f"instruction {index}"
            raise Error(f"{place} is not safe: {hazard.message}")

    def buffers_moved(self, stream: Iterable[Instruction]) -> set[tuple[int, Direction]]:
        """Gives each buffer that a queued shim BD points into, and its channel's direction."""
        return self._after(stream, None).buffers_moved

    def _after(
        self, stream: Iterable[Instruction], buffer_bytes: Sequence[int | None] | None
    ) -> ArrayState:
        state = self._configured.for_launch(buffer_bytes)
        for index, instruction in enumerate(stream):
            state.execute(instruction, index)
        return state
