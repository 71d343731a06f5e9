"""Which keys a group of cores goes through in a wave. The host and the cores work it out alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

from amdaie_passes.building import Number, Writer
from amdaie_passes.kernels.attention.plan import AttentionPlan
from amdaie_passes.patterns.polynomial import Polynomial

_ZERO = Polynomial.of(0)


class Bounds(NamedTuple):
    """Query `i` sees key `j` if `lowest <= j - i <= highest` and `j < keys`."""

    lowest: Polynomial
    highest: Polynomial
    keys: Polynomial

    def within(self, first_query: Polynomial, first_key: Polynomial) -> "Bounds":
        """Return the bounds for a tile that counts its rows and columns from these."""
        shift = first_query - first_key
        return Bounds(self.lowest + shift, self.highest + shift, self.keys - first_key)

    def seen_keys(
        self, writer: Writer, query: Polynomial, count: int
    ) -> tuple[Polynomial, Polynomial]:
        """Return the first and the past-the-last key that `count` queries from `query` on see."""
        first, stop = query + self.lowest, query + count + self.highest
        return writer.maximum(first, 0, "first_key"), writer.minimum(stop, self.keys, "stop_key")


@dataclass(frozen=True)
class Sweep:
    """In each step from `first` to before `stop`, every split takes one tile of keys."""

    bounds: Bounds
    first_query: Polynomial
    first: Number
    stop: Number
    first_key: Polynomial = _ZERO
    """Step 0 starts at this key."""

    @staticmethod
    def of(writer: Writer, plan: AttentionPlan, bounds: Bounds, query: Polynomial) -> "Sweep":
        """Take the steps in which some query of the group, from `query` on, sees some key."""
        keys = bounds.seen_keys(writer, query, plan.group_queries)
        return Sweep(bounds, query, *_covering(writer, *keys, plan.keys_per_step))

    def key_at(self, step: Number, plan: AttentionPlan, split: int) -> Polynomial:
        return self.first_key + Polynomial.of(step) * plan.keys_per_step + split * plan.n

    @contextmanager
    def runs(self, writer: Writer, plan: AttentionPlan) -> Iterator["Sweep"]:
        """Loop over parts of the sweep, which start at multiples of the plan's `mask_steps`."""
        length, (first, stop) = plan.mask_steps, map(Polynomial.of, (self.first, self.stop))
        with writer.loop(*_covering(writer, first, stop, length), "run") as run:
            start = Polynomial.of(run) * length
            part = replace(self, first=0, stop=length, first_key=start * plan.keys_per_step)
            if first % length != 0 or stop % length != 0:
                first = writer.maximum(first - start, 0, "first")
                part = replace(part, first=first, stop=writer.minimum(stop - start, length, "stop"))
            yield part


def _covering(
    writer: Writer, first: Polynomial, stop: Polynomial, length: int
) -> tuple[Polynomial, Polynomial]:
    """Return the first and the past-the-last piece of `length` that the range touches."""
    last = stop + (length - 1)
    return writer.floor_div(first, length, "first"), writer.floor_div(last, length, "stop")
