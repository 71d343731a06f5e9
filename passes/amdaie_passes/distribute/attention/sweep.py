"""Which keys a team goes through in a pass. The host and the cores work it out alike."""

from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.ir import SSAValue

from amdaie_passes.building import Writer
from amdaie_passes.dialects.amdaie import ParameterOp
from amdaie_passes.distribute.attention.kernel import UNBOUNDED, Attention
from amdaie_passes.distribute.attention.plan import Plan
from amdaie_passes.patterns.polynomial import Index, Polynomial


@dataclass(frozen=True)
class Bounds:
    """Query `i` sees key `j` if `lowest <= j - i <= highest` and `j < keys`."""

    lowest: Polynomial
    highest: Polynomial
    keys: Polynomial

    @staticmethod
    def of(attention: Attention, queries: Index | Polynomial, keys: Index) -> "Bounds":
        lowest, highest = attention.band or (-UNBOUNDED, UNBOUNDED)
        shift = Polynomial.of(0)
        if attention.band and attention.op.from_end is not None:
            shift = Polynomial.of(keys) - queries
        return Bounds(shift + lowest, shift + highest, Polynomial.of(keys))

    def as_parameters(self, writer: Writer) -> "Bounds":
        """So that one program serves every length, with a band or without."""
        values = {"lowest": self.lowest, "highest": self.highest, "keys": self.keys}
        parameters = (writer.value(ParameterOp(writer.index(v)), n) for n, v in values.items())
        return Bounds(*map(Polynomial.of, parameters))

    def within(self, first_query: Polynomial, first_key: Polynomial) -> "Bounds":
        """For a tile that counts its rows and columns from these."""
        shift = first_query - first_key
        return Bounds(self.lowest + shift, self.highest + shift, self.keys - first_key)

    def seen_keys(self, writer: Writer, queries: Polynomial, count: int) -> tuple[SSAValue, ...]:
        """The first and the past-the-last key that the `count` queries from `queries` on see."""
        first, stop = queries + self.lowest, queries + count + self.highest
        return (
            writer.value(arith.MaxSIOp(writer.index(first), writer.index(0)), "first_key"),
            writer.value(arith.MinSIOp(writer.index(stop), writer.index(self.keys)), "stop_key"),
        )


@dataclass(frozen=True)
class Sweep:
    """In each step from `first` to before `stop`, every stage takes one tile of keys."""

    bounds: Bounds
    first_query: Polynomial
    first: SSAValue
    stop: SSAValue

    @staticmethod
    def of(writer: Writer, plan: Plan, bounds: Bounds, first_query: Polynomial) -> "Sweep":
        """The steps in which some query of the team sees some key."""
        first_key, stop_key = bounds.seen_keys(writer, first_query, plan.team_queries)
        length = writer.index(plan.keys_per_step)
        rounded_up = writer.index(Polynomial.of(stop_key) + (plan.keys_per_step - 1))
        first = writer.value(arith.FloorDivSIOp(first_key, length), "first_step")
        stop = writer.value(arith.FloorDivSIOp(rounded_up, length), "stop_step")
        return Sweep(bounds, first_query, first, stop)
