"""Every part of an emulated array shares one simulation."""

from dataclasses import dataclass

from amdaie_flow.emulator.program_memory import ProgramFinder
from amdaie_flow.emulator.scheduler import Scheduler
from amdaie_flow.emulator.timeline import Timeline
from amdaie_passes.target.description import WORD_BYTES, Target
from amdaie_passes.target.timing import Timing


@dataclass(frozen=True, slots=True)
class Simulation:
    target: Target
    timing: Timing
    seed: int
    scheduler: Scheduler
    timeline: Timeline | None
    macs_per_cycle: float | None
    """This forces the cores' rate, to restate a design whose kernel was timed on silicon."""
    hardware_floats: bool
    find_program: ProgramFinder | None = None

    @property
    def word_cycles(self) -> float:
        """A word takes this long on a stream."""
        return WORD_BYTES / self.timing.stream_bytes_per_cycle
