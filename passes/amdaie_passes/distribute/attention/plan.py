"""How an attention is cut up and laid over the array."""

from dataclasses import dataclass
from itertools import product as combinations
from typing import NamedTuple

from amdaie_passes.distribute.plan_attribute import PlanAttribute


class Seat(NamedTuple):
    """Which part of a pass a core takes."""

    team: int
    key_head: int
    sharer: int
    stage: int


@dataclass(frozen=True)
class Plan(PlanAttribute):
    """Each core holds `m` queries, and attends to `n` keys at a time."""

    m: int
    n: int
    teams: int
    """Groups of columns that take different queries, each at its own pace with its own streams."""
    key_heads: int
    """How many a team works on side by side."""
    stages: int
    """Cores that hold the same queries. They take the key tiles in turn, and merge at the end."""
    sharers: int
    """Cores that get the same key tiles, and hold different queries."""
    query_heads: int
    """How many the sharers take between them. Those with the same one take the next queries."""
    rows: int
    """Of cores in use."""
    depth: int
    """Tiles of K, and of V, in a core's memory."""
    mask_steps: int = 1
    """How many steps' tiles of a mask come at once."""

    @property
    def streams(self) -> int:
        """Of K, and of V. Each pair takes both input channels of a shim."""
        return self.teams * self.key_heads * self.stages

    @property
    def cores(self) -> int:
        return self.streams * self.sharers

    @property
    def chains(self) -> int:
        """Of stages. Each makes one tile of the result in each pass."""
        return self.teams * self.key_heads * self.sharers

    @property
    def query_tiles(self) -> int:
        """Of each query head, in a team."""
        return self.sharers // self.query_heads

    @property
    def team_queries(self) -> int:
        return self.m * self.query_tiles

    @property
    def block(self) -> tuple[int, int, int, int]:
        """The batches, key heads, query heads and queries of one pass."""
        return 1, self.key_heads, self.query_heads, self.teams * self.team_queries

    @property
    def keys_per_step(self) -> int:
        return self.stages * self.n

    @property
    def seats(self) -> list[Seat]:
        counts = (self.teams, self.key_heads, self.sharers, self.stages)
        return [Seat(*index) for index in combinations(*map(range, counts))]

    def chain_of(self, seat: Seat) -> int:
        return (seat.team * self.key_heads + seat.key_head) * self.sharers + seat.sharer

    def position(self, seat: Seat) -> tuple[int, int]:
        """The column, and the row among the cores. Stages run east, as the cascade does."""
        chains, row = divmod(self.chain_of(seat), self.rows)
        return chains * self.stages + seat.stage, row
