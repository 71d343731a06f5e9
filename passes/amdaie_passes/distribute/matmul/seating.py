"""Which core makes which of a pass's tiles."""

from dataclasses import dataclass
from itertools import product as combinations
from typing import NamedTuple

from amdaie_passes.distribute.matmul.plan import Plan
from amdaie_passes.target import Target, Tile


class Seat(NamedTuple):
    column: int
    along_m: int
    along_n: int
    """Within its column."""


@dataclass(frozen=True)
class Seating:
    plan: Plan
    target: Target

    @property
    def grid(self) -> tuple[int, int, int]:
        """Of the cores that run the tail."""
        return self.plan.result_columns, self.plan.rows_along_m, self.plan.rows_along_n

    @property
    def seats(self) -> list[Seat]:
        grid = (self.plan.columns, *self.grid[1:])
        return [Seat(*index) for index in combinations(*map(range, grid))]

    @property
    def finishers(self) -> dict[tuple[int, ...], Seat]:
        """The cores that run the tail, which are the last ones, by their place in its grid."""
        places = list(combinations(*map(range, self.grid)))
        return dict(zip(places, self.seats[-len(places) :], strict=True))

    def tile(self, seat: Seat) -> Tile:
        row = seat.along_m * self.plan.rows_along_n + seat.along_n
        return Tile(seat.column, self.target.first_core_row + row)
