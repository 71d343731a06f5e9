"""Find the cheapest plan that a set of products can share."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product as combinations

import numpy as np

from amdaie_passes.diagnostics import OpError
from amdaie_passes.distribute.matmul.cost import Estimate
from amdaie_passes.distribute.matmul.footprint import (
    PerPlan,
    least_result_strips,
    suits_cores,
    suits_loops,
    suits_memory_tiles,
)
from amdaie_passes.distribute.matmul.plan import Along, Plan, Resident
from amdaie_passes.distribute.matmul.product import Product
from amdaie_passes.distribute.matmul.way_limits import suits_way
from amdaie_passes.integers import divisors
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.target.timing import Timing

_FIELDS = Plan.names()
_CHOICES = {
    "m": (4, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 256),
    "k": (8, 16, 24, 32, 48, 64, 96, 128),
    "n": (16, 32, 48, 64, 80, 96, 112, 128, 160, 192, 256),
}
_STEPS_PER_RUN = (1, 2, 3, 4, 5, 6, 7, 8, 12, 16)
_BATCH = 512

_IDLE_PENALTY = 0.25
"""Real cores are slower than modelled ones, so leaving some idle has to gain this much."""
_LOAD_PENALTY = 0.1
"""Whichever of the cores and DDR is not the limit in the model may be on silicon, so spare it."""


@dataclass(frozen=True)
class Search:
    rows: int
    columns: int
    """Of the cores that may be used."""
    timing: Timing
    overrides: Mapping[str, int]
    """Fields of the plan that are not to be searched."""
    way: ReuseStrategy = ReuseStrategy.COMBINE

    def best(self, products: Sequence[Product]) -> Plan:
        """Branch and bound: outlines are completed in order of the least that they could cost."""
        outlines = self._outlines(products)
        floors: PerPlan = sum(self._floor(product, outlines) for product in products)
        order = np.argsort(floors, kind="stable")
        best, least = None, np.inf
        for batch in np.split(order, range(_BATCH, len(order), _BATCH)):
            if not np.any(floors[batch] < least):
                break
            plans = self._completed(products, _keep(outlines, batch))
            costs = sum(self.cost(product, plans) for product in products)
            if np.any(costs < least):
                best, least = plans.at(int(np.argmin(costs))), np.min(costs)
        if best is None:
            asked = ", ".join(f"{name}={value}" for name, value in self.overrides.items())
            plan = f"plan with {asked}" if asked else "plan"
            raise OpError(products[0].function, f"no {plan} fits the tiles' memories")
        return best

    def cost(self, product: Product, plans: Plan) -> PerPlan:
        estimate = Estimate(product, plans, self.timing, self.way)
        idle = 1 - plans.rows * plans.columns / (self.rows * self.columns)
        cycles = estimate.cycles + _LOAD_PENALTY * estimate.load_cycles
        return cycles * (1 + _IDLE_PENALTY * np.sqrt(idle)) + estimate.staging_cycles

    def candidates(self, products: Sequence[Product]) -> Plan:
        """Every plan worth a look that fits, as one `Plan` of arrays."""
        return self._completed(products, self._outlines(products))

    def _floor(self, product: Product, outlines: Plan) -> PerPlan:
        """The cost if extra operands and short runs in DDR were free, and memory tiles endless."""
        timing = replace(self.timing, ddr_run_overhead_bytes=0, ddr_ragged_overhead_bytes=0)
        plans = replace(outlines, k_run=outlines.k, result_depth=2)
        return replace(self, timing=timing, way=ReuseStrategy.COMBINE).cost(
            replace(product, extras=()), plans
        )

    def _outlines(self, products: Sequence[Product]) -> Plan:
        """Plans as far as their tiles, their arrays and their loop orders."""
        self._check_overrides(products[0])
        result_bytes = min(r.element_bytes for product in products for r in product.results)
        plans = Plan(**{name: np.ones(1, np.int64) for name in _FIELDS})  # type: ignore[arg-type]
        for name, choices in _CHOICES.items():
            plans = self._vary(plans, [{name: choice} for choice in choices])
        stack_bytes = max(product.stack_bytes for product in products)
        plans = self._vary(plans, [{"result_bytes": result_bytes, "stack_bytes": stack_bytes}])
        strips = [least_result_strips(product, plans.m, result_bytes) for product in products]
        strips.append(self.overrides.get("result_strips", 1))
        plans = replace(plans, result_strips=reduce(np.maximum, strips))
        for product in products:
            plans = _keep(plans, suits_cores(product, plans))

        plans = self._vary(plans, self._grids(products))
        plans = _keep(
            plans, (plans.rows % plans.rows_along_m == 0) & self._is_snug(products, plans)
        )
        sides = list(Resident) if len(products) == 1 else [Resident.NEITHER]
        plans = self._vary(plans, [{"resident": side} for side in sides])
        return _keep(plans, suits_loops(products[0], plans))

    def _completed(self, products: Sequence[Product], plans: Plan) -> Plan:
        """Outlines with each way to buffer them in the memory tiles."""
        if "k_run" in self.overrides:
            plans = self._vary(plans, [{"k_run": 0}])
        else:
            plans = self._vary(plans, [{"k_run": steps} for steps in _STEPS_PER_RUN])
            plans = replace(plans, k_run=plans.k_run * plans.k)
            depth = max(product.size(product.depth) for product in products)
            plans = _keep(
                plans,
                (plans.k_run <= 2 * plans.k)
                | (plans.k_stride - plans.k * plans.cores_along_k < depth),
            )

        plans = self._vary(plans, [{"result_depth": 2}])
        if "result_depth" not in self.overrides:
            plans = replace(plans, result_depth=1 + self._fit(products, plans))
        return _keep(plans, self._fit(products, plans))

    def _check_overrides(self, product: Product) -> None:
        ranges = {
            "rows": range(1, self.rows + 1),
            "columns": range(1, self.columns + 1),
            "resident": range(len(Resident)),
            "columns_along": range(len(Along)),
        }
        for name, value in self.overrides.items():
            if value not in ranges.get(name, range(1, sys.maxsize)):
                raise OpError(product.function, f"{name}={value} in the plan is out of range")

    def _fit(self, products: Sequence[Product], plans: Plan) -> PerPlan:
        fits = suits_memory_tiles(products[0], plans)
        for product in products:
            fits = fits & suits_way(Estimate(product, plans, self.timing, self.way))
        return fits

    def _grids(self, products: Sequence[Product]) -> list[dict[str, int]]:
        directions = [Along.N]
        if any(product.batch for product in products):
            directions.append(Along.BATCH)
        if self.way is ReuseStrategy.COMBINE and any(map(_is_deep, products)):
            directions.append(Along.K)
        return [
            {
                "rows": rows,
                "columns": columns,
                "rows_along_m": along_m,
                "columns_along": direction,
            }
            for rows, columns in combinations(
                divisors(self.rows)[::-1], divisors(self.columns)[::-1]
            )
            for along_m in divisors(rows)[::-1]
            for direction in (directions if columns > 1 else [Along.N])
        ]

    def _is_snug(self, products: Sequence[Product], plans: Plan) -> PerPlan:
        """Drop tiles far larger than every product, and part arrays that need many passes."""
        if self.overrides:
            return np.ones_like(plans.m, bool)
        _, rows, columns = plans.block
        tallest = max(product.size(product.lhs.width) for product in products)
        widest = max(product.size(product.rhs.width) for product in products)
        is_whole = (plans.rows == self.rows) & (plans.columns == self.columns)
        least_n = plans.result_strips * products[0].mac.n
        return (
            ((plans.m <= 16) | (rows < 2 * tallest))
            & ((plans.n <= np.maximum(64, least_n)) | (columns < 2 * widest))
            & (is_whole | (min(tallest, widest) <= 256))
        )

    def _vary(self, plans: Plan, options: Sequence[Mapping[str, int]]) -> Plan:
        """Each of `plans` with each of `options`, but for fields that are overridden."""
        rows = {
            tuple(self.overrides.get(*item) for item in option.items()): 0 for option in options
        }
        values = {name: np.repeat(getattr(plans, name), len(rows)) for name in _FIELDS}
        for name, column in zip(options[0], zip(*rows, strict=True), strict=True):
            values[name] = np.tile(column, np.size(plans.m))
        return Plan(**values)  # type: ignore[arg-type]


def _is_deep(product: Product) -> bool:
    """Whether the result is too small to occupy the array, and K long enough to do so."""
    area = product.size(product.lhs.width) * product.size(product.rhs.width)
    return area <= 64 * 64 and product.size(product.depth) >= 512


def _keep(plans: Plan, which: PerPlan) -> Plan:
    return Plan(*(getattr(plans, name)[which] for name in _FIELDS))
