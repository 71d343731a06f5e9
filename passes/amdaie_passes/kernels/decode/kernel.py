"""A kernel of another kind, as the decode wiring runs it."""

from abc import abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property

from amdaie_passes.kernels.decode.wiring import DecodePlan
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.target.timing import Timing, timing_of
from amdaie_passes.tile import Builder, Kernel

_OBJECT_CYCLES = 200
"""A reader's locks, and the filling and draining of its loop, take this for each object."""


@dataclass(frozen=True, eq=False)
class DecodeKernel(Kernel):
    """Its `program` is that of the vector cores."""

    @property
    @abstractmethod
    def misfit(self) -> str | None:
        """Say why the wiring cannot run it, whatever the plan."""

    @abstractmethod
    def fits(self, plan: DecodePlan) -> bool:
        """Tell whether the plan's objects and buffers suit it."""

    @abstractmethod
    def cycles(self, plan: DecodePlan) -> float: ...

    @abstractmethod
    def emit(self, array: Builder, plan: DecodePlan) -> None: ...

    @property
    def reader_program(self) -> Mapping[Hashable, int]:
        return {}

    def family(self, strategy: ReuseStrategy) -> Hashable:
        return ()

    @cached_property
    def timing(self) -> Timing:
        return timing_of(self.target)

    def object_cycles(self, plan: DecodePlan) -> float:
        return plan.object_bytes / self.timing.stream_bytes_per_cycle

    def streaming_cycles(self, plan: DecodePlan, objects: int, busiest: int) -> float:
        """Count the time for so many objects, of which one reader gets `busiest`."""
        ddr = objects * plan.object_bytes * self.timing.ddr_cycles_per_byte(plan.object_bytes)
        return max(ddr, busiest * (self.object_cycles(plan) + _OBJECT_CYCLES))
