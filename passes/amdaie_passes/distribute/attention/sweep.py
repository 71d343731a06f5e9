"""Which keys a team goes through in a pass. The host and the cores work it out alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from xdsl.dialects import arith
from xdsl.ir import SSAValue

from amdaie_passes.building import Writer
from amdaie_passes.dialects.amdaie import ParameterOp
from amdaie_passes.distribute.attention.kernel import UNBOUNDED, Attention
from amdaie_passes.distribute.attention.plan import Plan
from amdaie_passes.patterns.polynomial import Index, Polynomial

_ZERO = Polynomial.of(0)


@dataclass(frozen=True)
class Bounds:
    """Query `i` sees key `j` if `lowest <= j - i <= highest` and `j < keys`."""

    lowest: Polynomial
    highest: Polynomial
    keys: Polynomial

    @staticmethod
    def of(attention: Attention, queries: Index | Polynomial, keys: Index) -> "Bounds":
        lowest, highest = attention.band or (-UNBOUNDED, UNBOUNDED)
        shift = _ZERO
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
    first: Index
    stop: Index
    first_key: Polynomial = _ZERO
    """Of step 0."""

    @staticmethod
    def of(writer: Writer, plan: Plan, bounds: Bounds, first_query: Polynomial) -> "Sweep":
        """The steps in which some query of the team sees some key."""
        first_key, stop_key = bounds.seen_keys(writer, first_query, plan.team_queries)
        return Sweep(
            bounds, first_query, *_covering(writer, first_key, stop_key, plan.keys_per_step)
        )

    def key_at(self, step: Index, plan: Plan) -> Polynomial:
        """The first key of the first stage."""
        return self.first_key + Polynomial.of(step) * plan.keys_per_step

    @contextmanager
    def runs(self, writer: Writer, plan: Plan) -> Iterator["Sweep"]:
        """A loop over parts of the sweep, which start at multiples of the plan's `mask_steps`."""
        length = plan.mask_steps
        with writer.loop(*_covering(writer, self.first, self.stop, length), "run") as run:
            start = Polynomial.of(run) * length
            part = replace(self, first=0, stop=length, first_key=start * plan.keys_per_step)
            if any(Polynomial.of(end) % length != 0 for end in (self.first, self.stop)):
                first, stop = (
                    writer.index(Polynomial.of(e) - start) for e in (self.first, self.stop)
                )
                first = writer.value(arith.MaxSIOp(first, writer.index(0)), "first")
                stop = writer.value(arith.MinSIOp(stop, writer.index(length)), "stop")
                part = replace(part, first=first, stop=stop)
            yield part


def _covering(writer: Writer, first: Index, stop: Index, length: int) -> tuple[Index, Index]:
    """The first and the past-the-last piece of `length` that the range touches."""

    def piece(position: Polynomial, name: str) -> Index:
        if position.constant is not None:
            return position.constant // length
        return writer.value(arith.FloorDivSIOp(writer.index(position), writer.index(length)), name)

    return piece(Polynomial.of(first), "first"), piece(Polynomial.of(stop) + (length - 1), "stop")
