"""Choose the tiles and the seats of a paged attention.

Each pass reads a head's whole prefix, and each core that holds queries unpacks its stage's share of
it. So a plan takes the most queries that fit a core, then the fewest passes, and gives the columns
that are left to stages.
"""

from dataclasses import dataclass
from math import gcd

from xdsl.dialects.builtin import DYNAMIC_INDEX

from amdaie_passes.building import type_of
from amdaie_passes.control.layout import padded
from amdaie_passes.diagnostics import OpError
from amdaie_passes.distribute.attention.plan import Plan, Seat
from amdaie_passes.distribute.attention.tiles import Tiles
from amdaie_passes.distribute.paged.kernel import PagedAttention
from amdaie_passes.distribute.paged.packed import HEADER_BYTES, PackedTile
from amdaie_passes.integers import ceil_div, round_up
from amdaie_passes.settings import PAGED_SCOPE, array_of, plan_overrides
from amdaie_passes.target import TileKind
from amdaie_passes.target.description import BUFFER_ALIGNMENT

_TILES = ((64, 64), (64, 32), (32, 32), (32, 16), (16, 16))
"""Queries and keys. The queries travel as whole tiles of keys."""
_USUAL_CHUNK = 32
"""What plans assume for a number of tokens that is known only at run time."""
_MOST_STAGES = 4
"""They unpack tiles as fast as the firmware can order them, and each needs its own copy of Q."""
_UNPACK_STACK_BYTES = 2048

PACKED_DEPTH = 2
"""The next tile arrives while a core unpacks this one."""


@dataclass(frozen=True)
class PagedPlan:
    kernel: PagedAttention
    cores: Plan
    """The sharers of a stage take `heads` query heads, and then the next queries."""

    @property
    def tiles(self) -> Tiles:
        return Tiles(self.kernel.attention, self.cores)

    @property
    def packed(self) -> PackedTile:
        return PackedTile(self.kernel.geometry, self.cores.n)

    @property
    def heads(self) -> int:
        return gcd(self.kernel.geometry.group, self.cores.sharers)

    @property
    def queries(self) -> int:
        """Tokens that the array holds at a time."""
        return self.cores.m * self.cores.sharers // self.heads

    def place_of(self, sharer: int) -> tuple[int, int]:
        """Its query head and its first query, among those that the array holds."""
        tile, head = divmod(sharer, self.heads)
        return head, tile * self.cores.m

    def seats_of(self, stage: int) -> list[Seat]:
        return [seat for seat in self.cores.seats if seat.stage == stage]

    @property
    def stack_bytes(self) -> int:
        return max(self.tiles.stack_bytes, _UNPACK_STACK_BYTES)

    @property
    def core_bytes(self) -> int:
        """The two dense tiles in `tiles` are the one that arrives and the one that is unpacked."""
        dense = self.tiles.bytes - self.tiles.stack_bytes
        packed = PACKED_DEPTH * round_up(self.packed.bytes, BUFFER_ALIGNMENT)
        return self.stack_bytes + dense + packed + HEADER_BYTES


def choose_plan(kernel: PagedAttention) -> PagedPlan:
    rows, columns = array_of(kernel.op)
    tokens = type_of(kernel.op.query).get_shape()[0]
    if tokens == DYNAMIC_INDEX:
        tokens = plan_overrides(kernel.op, ["chunk"], PAGED_SCOPE).get("chunk", _USUAL_CHUNK)

    def plan(m: int, n: int, sharers: int) -> PagedPlan:
        room = min(columns // ceil_div(sharers, rows), _MOST_STAGES)
        stages = 1 << room.bit_length() - 1  # A core divides by the keys of a step.
        grid = {"stages": stages, "sharers": sharers, "query_heads": sharers, "rows": rows}
        return PagedPlan(kernel, Plan(m=m, n=n, teams=1, key_heads=1, depth=1, **grid))

    def cost(plan: PagedPlan) -> tuple[int, ...]:
        passes = kernel.geometry.group // plan.heads * ceil_div(max(tokens, 1), plan.queries)
        return passes, -plan.cores.stages, plan.cores.sharers

    room = kernel.attention.target.tiles[TileKind.CORE].memory_bytes
    for m, n in _TILES:
        if m <= padded(tokens, _TILES[-1][0]) and plan(m, n, 1).core_bytes <= room:
            return min((plan(m, n, 1 + more) for more in range(rows * columns)), key=cost)
    raise OpError(kernel.op, "the smallest tiles of this paged attention do not fit a core")
