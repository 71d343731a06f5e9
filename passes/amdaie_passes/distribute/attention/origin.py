"""Which rows a pass of the array takes, and where they lie in the host's memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import mul

from xdsl.dialects import affine
from xdsl.dialects.builtin import AffineMapAttr
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineMap

from amdaie_passes.building import Writer
from amdaie_passes.distribute.attention.plan import Plan
from amdaie_passes.distribute.fabric import Axis
from amdaie_passes.distribute.operand import StagedOperand
from amdaie_passes.patterns.polynomial import Polynomial


@dataclass(frozen=True)
class Origin:
    """The first row of the first team."""

    plan: Plan
    batch: Polynomial
    key_head: Polynomial
    query_head: Polynomial
    query: Polynomial
    team_step: Polynomial
    """From one team's first query to the next team's."""

    @staticmethod
    def of(writer: Writer, plan: Plan, passes: Sequence[SSAValue]) -> "Origin":
        """In every other pass the teams take their queries in reverse order.

        Under a causal band, later queries see more keys. This way each team gets as many.
        """
        starts = (Polynomial.of(i) * size for i, size in zip(passes, plan.block, strict=True))
        batch, key_head, query_head, query = starts
        step = Polynomial.of(plan.team_queries)
        if plan.teams > 1:
            total = writer.index(sum(map(Polynomial.of, passes), Polynomial.of(0)))
            parity = AffineMapAttr(AffineMap.from_callable(lambda number: (number % 2,)))
            is_reversed = writer.value(affine.ApplyOp([total], parity), "is_reversed")
            query += step * is_reversed * (plan.teams - 1)
            step -= step * is_reversed * 2
        return Origin(plan, batch, key_head, query_head, query, step)

    def query_of(self, team: int) -> Polynomial:
        return self.query + self.team_step * team

    def start_in(self, staged: StagedOperand) -> Polynomial:
        position = (self.batch, self.key_head, self.query_head, self.query)
        return sum(map(mul, position, staged.strides), Polynomial.of(0))

    def chains_in(self, staged: StagedOperand) -> list[Axis]:
        """From the rows of one chain of stages to those of the next."""
        plan, (_, key_head, query_head, query, _) = self.plan, staged.strides
        return [
            (0, plan.teams, query * self.team_step),
            (0, plan.key_heads, key_head),
            (0, plan.query_heads, query_head),
            (0, plan.query_tiles, query * plan.m),
        ]
