"""How a matmul is tiled and laid over the array."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol

from amdaie_passes.tile import Plan


class Resident(IntEnum):
    """This operand's panel, all of K, stays in the memory tiles while the other streams past."""

    NEITHER = 0
    LHS = 1
    RHS = 2


class Along(IntEnum):
    """The array's columns divide this dimension among themselves."""

    N = 0
    BATCH = 1
    K = 2
    """Their accumulators are added up along the cascade, and the last column runs the epilogue."""


class ResultTiling(Protocol):
    """Any kind that ends in a matmul's epilogue has these in its plan."""

    @property
    def m(self) -> int: ...
    @property
    def n(self) -> int: ...
    @property
    def result_bytes(self) -> int: ...
    @property
    def result_strips(self) -> int: ...


@dataclass(frozen=True)
class MatmulPlan(Plan):
    """One wave gives each core an `m` x `n` tile of the result, which it sums `k` at a time."""

    m: int
    k: int
    n: int
    k_run: int
    """An object in a memory tile reaches this far along K, so DDR is read in runs this long."""
    resident: int
    """This is a `Resident`. It fixes K and the inner loop's length in the configuration."""
    rows: int
    columns: int
    """The plan uses this many rows and columns of cores."""
    rows_along_m: int
    """This many of a column's cores take different rows of the result. The rest go along N."""
    columns_along: int
    """This is an `Along`."""
    result_bytes: int
    """The result's connections are set for this element size. Wider ones take more objects."""
    result_strips: int
    """An object that leaves a core holds this many strips, each one MAC block wide."""
    result_depth: int
    """A memory tile holds this many tiles of the result for each core."""
    stack_bytes: int

    @property
    def rows_along_n(self) -> int:
        return self.rows // self.rows_along_m

    def columns_on(self, along: Along) -> int:
        return 1 + (self.columns - 1) * (self.columns_along == along)

    @property
    def k_stride(self) -> int:
        """The array gets this far along K with one object in each memory tile."""
        return self.columns_on(Along.K) * self.k_run

    @property
    def block(self) -> tuple[int, int, int]:
        """One wave makes this many batches, rows and columns of the result."""
        cores_along_n = self.columns_on(Along.N) * self.rows_along_n
        return self.columns_on(Along.BATCH), self.rows_along_m * self.m, cores_along_n * self.n
