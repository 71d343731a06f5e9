"""A kind of kernel, and the search for the cheapest plan that some kernels of it can share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Generic, TypeVar

import numpy as np
from xdsl.dialects import func
from xdsl.ir import Operation

from amdaie_passes.core_budget import budget_of
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.hal import target_of
from amdaie_passes.settings import ReuseStrategy, array_of, plan_overrides
from amdaie_passes.target import Target
from amdaie_passes.target.timing import Timing, timings_of
from amdaie_passes.tile import account
from amdaie_passes.tile.builder import Builder
from amdaie_passes.tile.kernel import Kernel
from amdaie_passes.tile.plan import PerPlan, Plan
from amdaie_passes.tile.wiring import Wiring

K = TypeVar("K", bound=Kernel)
P = TypeVar("P", bound=Plan)

Batches = Iterable[tuple[float, P]]
"""Candidates in batches, each with a cost that none of it or of the later batches is below."""


@dataclass(frozen=True, eq=False)
class Kind(Generic[K, P]):
    """All that the passes know of a kind of kernel."""

    name: str
    """The kind's overrides in a target's `plan` begin with this and a dot."""
    plan: type[P]
    match: Callable[[func.FuncOp], K | None]
    plans: Callable[["Search[K, P]", Sequence[K]], Batches[P]]
    wiring: Callable[[K, P], Wiring]
    cost: Callable[["Search[K, P]", K, P], PerPlan]
    """The cost is in cycles of the array."""
    emit: Callable[[Builder, K, P], None]
    hints: Sequence[str] = ()
    """Overrides may set these besides the plan's fields."""


@dataclass(frozen=True)
class Search(Generic[K, P]):
    kind: Kind[K, P]
    rows: int
    columns: int
    """Plans may use this many rows and columns of cores."""
    timing: Timing
    overrides: Mapping[str, int]
    """These fields of the plan are not to be searched."""
    strategy: ReuseStrategy = ReuseStrategy.COMBINE
    beside: Sequence[Wiring] = ()
    """The plan must have the connections of these kernels, and leave them their room."""
    other_timings: Sequence[Timing] = ()
    """The module may also run on these machines, so a plan's cost is its mean over all."""

    @staticmethod
    def of(kind: Kind[K, P], op: Operation, kinds: Iterable[Kind[Any, Any]]) -> "Search[K, P]":
        """Search as the target of `op` asks."""
        names = [*kind.plan.names(), *kind.hints]
        scopes = [each.name for each in kinds]
        overrides = plan_overrides(op, kind.name, scopes, names, kind.plan.former_names)
        timing, *others = timings_of(target_of(op))
        return Search(kind, *array_of(op), timing, overrides, other_timings=others)

    def best(self, kernels: Sequence[K]) -> P:
        if (plan := self.cheapest(kernels)) is None:
            sizes, asked = kernels[0].limiting_sizes, self.overrides.items()
            about = f" for {sizes}" if sizes else ""
            about += " with " + ", ".join(f"{name}={n}" for name, n in asked) if asked else ""
            raise OpError(kernels[0].function, f"no plan{about} fits the array")
        return plan

    def cheapest(self, kernels: Sequence[K], below: float = np.inf) -> P | None:
        """Branch and bound. Return None if no plan that fits costs less than `below`."""
        best = None
        for floor, batch in self.kind.plans(self, kernels) if below > 0 else ():
            if floor >= below:
                break
            if (plans := self.fitting(kernels, batch)).count:
                costs: PerPlan = sum(self.cost(kernel, plans) for kernel in kernels)
                if costs.min() < below:
                    best, below = plans.at(int(np.argmin(costs))), costs.min()
        return best

    def cost(self, kernel: K, plans: P) -> PerPlan:
        searches = [self, *(replace(self, timing=each) for each in self.other_timings)]
        return sum(self.kind.cost(each, kernel, plans) for each in searches) / len(searches)

    def fitting(self, kernels: Sequence[K], plans: P) -> P:
        plans = plans.where(self._fits(kernels, plans))
        if not self.beside:
            return plans
        wirings = (self.kind.wiring(kernels[0], plans.at(index)) for index in range(plans.count))
        agrees = [wiring.connections == self.beside[0].connections for wiring in wirings]
        return plans.where(np.array(agrees, bool))

    def wirings(self, kernels: Sequence[K], plans: P) -> list[Wiring]:
        """The kernels get one stack, which is the largest that any needs or was told to reserve."""
        wirings = [self.kind.wiring(kernel, plans) for kernel in kernels]
        reserved = max(budget_of(kernel.function).stack_bytes for kernel in kernels)
        stack = reduce(np.maximum, (wiring.stack_bytes for wiring in wirings), reserved)
        return [replace(wiring, stack_bytes=stack) for wiring in wirings]

    def _fits(self, kernels: Sequence[K], plans: P) -> PerPlan:
        target, fits = kernels[0].target, np.ones(plans.count, bool)
        for number, wiring in enumerate(self.wirings(kernels, plans)):
            fits &= self._fits_cores(wiring, target)
            # Under `combine`, the memory tiles hold the same for all kernels.
            if number == 0 or self.strategy is not ReuseStrategy.COMBINE:
                fits &= account.fits_memory_tiles(wiring, target, self.strategy)
        return fits

    def _fits_cores(self, wiring: Wiring, target: Target) -> PerPlan:
        fits = account.fits_cores(wiring, target, self.beside)
        for other in self.beside[:1]:
            for ours, theirs in zip(wiring.connected, other.connected, strict=False):
                fits = fits & (ours.tile.bytes == theirs.tile.bytes)
        return fits

    # A kind's `plans` builds its candidates with these.

    def fits_cores(self, kernels: Sequence[K], plans: P) -> PerPlan:
        """This rules out tiles early, before they are combined with grids."""
        fits = (self._fits_cores(each, kernels[0].target) for each in self.wirings(kernels, plans))
        return np.logical_and.reduce([np.ones(plans.count, bool), *fits])

    def varied(self, plans: P, options: Iterable[Mapping[str, int]]) -> P:
        """Combine each of `plans` with each of `options`, but for the overridden fields."""
        chosen = (
            tuple((name, self.overrides.get(name, value)) for name, value in option.items())
            for option in options
        )
        return plans.varied([*map(dict, dict.fromkeys(chosen))])

    def allowed(self, name: str, choices: Iterable[int]) -> list[int]:
        """Keep those of `choices` that no override rules out."""
        return [choice for choice in choices if self.overrides.get(name, choice) == choice]

    def double_buffered(self, kernels: Sequence[K], plans: P, depth: str) -> P:
        """Set the field `depth` to 2 where that fits, and to 1 elsewhere."""
        plans = self.varied(plans, [{depth: 2}])
        if depth in self.overrides:
            return plans
        return replace(plans, **{depth: 1 + self._fits(kernels, plans)})
