"""How a product is cut up and laid over the array."""

from dataclasses import dataclass
from enum import IntEnum

from amdaie_passes.distribute.plan_attribute import PlanAttribute


class Resident(IntEnum):
    """The factor whose panel, all of K, stays in the memory tiles while the other streams past."""

    NEITHER = 0
    LHS = 1
    RHS = 2


class Along(IntEnum):
    """What the array's columns divide among themselves."""

    N = 0
    BATCH = 1
    K = 2
    """Their sums are added up along the cascade, and the last column runs the tail."""


@dataclass(frozen=True)
class Plan(PlanAttribute):
    """One pass of the array gives each core an `m` x `n` tile of the result, `k` at a time.

    While the planner searches, each field is an array with a number for every candidate.
    """

    m: int
    k: int
    n: int
    k_run: int
    """How far along K an object in a memory tile reaches: DDR is read in runs this long."""
    resident: int
    """A `Resident`. It fixes K and the inner loop's length in the configuration."""
    rows: int
    columns: int
    """Of cores in use."""
    rows_along_m: int
    """How many of a column's cores take different rows of the result; the rest go along N."""
    columns_along: int
    """An `Along`."""
    result_bytes: int
    """The element size that the result's connections are set for. Wider ones take more objects."""
    result_strips: int
    """Strips of sums, each one MAC block wide, in an object that leaves a core."""
    result_depth: int
    """Result objects for each core in its memory tile."""
    stack_bytes: int

    def at(self, index: int) -> "Plan":
        """One candidate of a plan of arrays."""
        return Plan(*(int(getattr(self, name)[index]) for name in self.names()))

    @property
    def rows_along_n(self) -> int:
        return self.rows // self.rows_along_m

    @property
    def cores_along_batch(self) -> int:
        return 1 + (self.columns - 1) * (self.columns_along == Along.BATCH)

    @property
    def cores_along_k(self) -> int:
        return 1 + (self.columns - 1) * (self.columns_along == Along.K)

    @property
    def separate_columns(self) -> int:
        """How many sets of columns have both factors to themselves."""
        return self.cores_along_batch * self.cores_along_k

    @property
    def result_columns(self) -> int:
        return self.columns // self.cores_along_k

    @property
    def k_stride(self) -> int:
        """How far along K the array gets with one object in each memory tile."""
        return self.cores_along_k * self.k_run

    @property
    def cores_along_n(self) -> int:
        return self.rows_along_n * self.columns // self.separate_columns

    @property
    def block(self) -> tuple[int, int, int]:
        """The batches, rows and columns of the result that one pass makes."""
        return self.cores_along_batch, self.rows_along_m * self.m, self.cores_along_n * self.n
