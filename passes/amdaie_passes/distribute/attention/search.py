"""Find the cheapest plan that a set of attentions can share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product as combinations

from amdaie_passes.diagnostics import OpError
from amdaie_passes.distribute.attention.cost import Estimate
from amdaie_passes.distribute.attention.kernel import Attention
from amdaie_passes.distribute.attention.packets import suits_packets
from amdaie_passes.distribute.attention.plan import Plan
from amdaie_passes.distribute.attention.tiles import Tiles
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.target import TileKind
from amdaie_passes.target.timing import Timing

_QUERY_TILES = (64, 32, 16, 8, 4)
_KEY_TILES = (64, 32, 16)
_STAGES = (1, 2, 4, 8)
_MASK_STEPS = (1, 2, 4, 8, 32)
"""All powers of two, since a core divides by them."""


@dataclass(frozen=True)
class Search:
    rows: int
    columns: int
    """Of the cores that may be used."""
    timing: Timing
    overrides: Mapping[str, int]
    """Fields of the plan that are not to be searched."""
    way: ReuseStrategy = ReuseStrategy.COMBINE

    def best(self, attentions: Sequence[Attention]) -> Plan:
        """`attentions` have the same tiles under any plan."""
        if not (plans := self.candidates(attentions)):
            first = attentions[0]
            widths = f"keys of width {first.key.width} and values of width {first.value.width}"
            asked = "".join(f", {name}={value}" for name, value in self.overrides.items())
            raise OpError(first.op, f"no plan for {widths}{asked} fits the array")
        return min(plans, key=lambda plan: sum(self.cost(each, plan) for each in attentions))

    def candidates(self, attentions: Sequence[Attention]) -> list[Plan]:
        pairs = combinations(self._tiles(attentions[0]), self._grids(attentions))
        plans = [replace(tiles, **grid) for tiles, grid in pairs]
        plans = [plan for plan in plans if all(_suits_sharers(each, plan) for each in attentions)]
        if self.way is not ReuseStrategy.PACKET:
            return plans
        # The packet-switched design is one that splits the keys, wherever the array lets it.
        plans = [plan for plan in plans if all(suits_packets(each, plan) for each in attentions)]
        return [plan for plan in plans if plan.stages > 1] or plans

    def cost(self, attention: Attention, plan: Plan) -> float:
        estimate = Estimate(attention, plan, self.timing)
        return estimate.cycles + estimate.staging_cycles

    def _tiles(self, attention: Attention) -> Iterator[Plan]:
        """Each size of tile that fits, with as many buffers as fit."""
        room = attention.target.tiles[TileKind.CORE].memory_bytes
        one_core = Plan(**dict.fromkeys(Plan.names(), 1))
        for m, n, mask_steps in combinations(
            self._choices("m", _QUERY_TILES),
            self._choices("n", _KEY_TILES),
            self._choices("mask_steps", _MASK_STEPS if attention.mask else (1,)),
        ):
            for depth in self._choices("depth", (2, 1)):
                plan = replace(one_core, m=m, n=n, depth=depth, mask_steps=mask_steps)
                if m % attention.mac.m == 0 and Tiles(attention, plan).bytes <= room:
                    yield plan
                    break

    def _grids(self, attentions: Sequence[Attention]) -> list[dict[str, int]]:
        """The sharers of a stream fill whole columns."""
        heads = self.overrides.get("query_heads") or max(a.size(a.query_heads) for a in attentions)
        spans = range(1, self.columns + 1)
        # Masks cut a sweep into many transfers, so the firmware would serve one team at a time.
        team_counts = [1] if attentions[0].mask else spans
        return [
            {
                "teams": teams,
                "key_heads": key_heads,
                "stages": stages,
                "sharers": sharers,
                "query_heads": query_heads,
                "rows": rows,
            }
            for teams, key_heads, stages, rows in combinations(
                self._choices("teams", team_counts),
                self._choices("key_heads", spans),
                self._choices("stages", _STAGES),
                self._choices("rows", range(1, self.rows + 1)),
            )
            for sharers in self._choices("sharers", [rows * span for span in spans])
            if teams * key_heads * stages * sharers // rows <= self.columns
            and (sharers == rows or rows == self.rows)
            for query_heads in self._choices("query_heads", range(1, min(sharers + 1, 2 * heads)))
            if sharers % query_heads == 0
        ]

    def _choices(self, name: str, choices: Sequence[int]) -> list[int]:
        return [choice for choice in choices if self.overrides.get(name, choice) == choice]


def _suits_sharers(attention: Attention, plan: Plan) -> bool:
    """Their tiles travel together, so they must be evenly spaced, and divide where columns do."""
    if 1 in (plan.query_heads, plan.query_tiles):
        return True
    divides = max(plan.rows, plan.query_tiles) % min(plan.rows, plan.query_tiles) == 0
    is_alone = plan.teams == 1 and attention.mask is None
    return divides and is_alone and attention.lies_evenly(plan.team_queries)
