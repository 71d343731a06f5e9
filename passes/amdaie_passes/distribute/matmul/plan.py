"""How a product is cut up and laid over the array."""

from dataclasses import dataclass
from enum import IntEnum

from amdaie_passes.distribute.plan_attribute import PlanAttribute


class Resident(IntEnum):
    """The factor whose panel, all of K, stays in the memory tiles while the other streams past."""

    NEITHER = 0
    LHS = 1
    RHS = 2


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
    columns_take_batches: int
    """1 if each column takes a batch of its own, 0 if the columns go along N."""
    result_bytes: int
    """The element size that the result's connections are set for. Wider ones take more objects."""
    result_strips: int
    """Strips of sums, each one MAC block wide, in an object that leaves a core."""
    result_depth: int
    """Result objects for each core in its memory tile."""
    stack_bytes: int

    @property
    def rows_along_n(self) -> int:
        return self.rows // self.rows_along_m

    @property
    def cores_along_batch(self) -> int:
        return 1 + (self.columns - 1) * self.columns_take_batches

    @property
    def cores_along_n(self) -> int:
        return self.rows_along_n * self.columns // self.cores_along_batch

    @property
    def block(self) -> tuple[int, int, int]:
        """The batches, rows and columns of the result that one pass makes."""
        return self.cores_along_batch, self.rows_along_m * self.m, self.cores_along_n * self.n
