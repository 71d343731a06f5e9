"""A published design, made again by our compiler from overrides of the plan."""

from dataclasses import dataclass, replace
from functools import cached_property

from amdaie_passes.distribute.matmul.cost import Estimate
from amdaie_passes.distribute.matmul.plan import Plan
from amdaie_passes.distribute.matmul.product import Product
from amdaie_passes.errors import Error
from amdaie_passes.target import target_named
from amdaie_passes.target.matmul_costs import KernelCycles
from amdaie_passes.target.timing import Timing
from tools.benchmark.gemm import Gemm
from tools.benchmark.published import Design
from tools.benchmark.running import Compiled, planning

_SAMPLED_PASSES = 3


@dataclass(frozen=True)
class _AtRate(Estimate):
    rate: float | None = None

    @property
    def kernel(self) -> KernelCycles:
        return KernelCycles(self.rate) if self.rate else self.product.kernel


@dataclass(frozen=True)
class Restated:
    design: Design
    target: str

    def estimated(self, timing: Timing) -> float:
        """Tera-operations a second, by the planner's formulas."""
        product, plan = self._planned
        estimate = _AtRate(product, plan, timing, rate=self.design.rate)
        return self._tera_ops(float(estimate.cycles / estimate.passes), timing)

    def emulated(self, timing: Timing) -> float:
        """The same from the emulator, which runs the first few passes: the rest are alike."""
        _, plan = self._planned
        _, rows, columns = plan.block
        one_pass = replace(self._gemm, m=rows, n=columns, dynamic="m")
        compiled = Compiled(one_pass.mlir(), self.target, **self._settings(f"k={plan.k}"))
        first = compiled.run(one_pass, timing, self.design.rate).cycles
        if not self.design.overlaps_passes:
            return self._tera_ops(first, timing)
        several = replace(one_pass, m=_SAMPLED_PASSES * rows)
        later = compiled.run(several, timing, self.design.rate).cycles - first
        later_pass = later / (_SAMPLED_PASSES - 1)
        return self._tera_ops(later_pass + (first - later_pass) / self._passes, timing)

    def _tera_ops(self, cycles_per_pass: float, timing: Timing) -> float:
        """The published times are the host's, so they include the launch."""
        seconds = self._passes * cycles_per_pass / timing.clock_hz + timing.launch_seconds
        return 2 * self._gemm.macs / seconds / 1e12

    @cached_property
    def _gemm(self) -> Gemm:
        """Of whole tiles: an ablation's own shape is not published."""
        gemm, target = self.design.gemm, target_named(self.target)
        m, _, n = self.design.tile
        steps = {"m": m * target.core_rows, "k": self.design.k_run, "n": n * target.columns}
        sizes = {axis: round(getattr(gemm, axis) / step) * step for axis, step in steps.items()}
        return replace(gemm, **sizes)

    @property
    def _passes(self) -> int:
        _, rows, columns = self._planned[1].block
        return self._gemm.m // rows * (self._gemm.n // columns)

    @cached_property
    def _planned(self) -> tuple[Product, Plan]:
        try:
            search, product = planning(
                self._gemm, self.target, **self._settings(f"k={self.design.tile[1]}")
            )
            return product, search.best([product])
        except Error:
            # Our cores also hold a stack and the results on their way out. A shorter step makes
            # room, and changes neither the traffic nor the forced rate.
            search, product = planning(self._gemm, self.target, **self._settings(""))
            return product, search.best([product])

    def _settings(self, step: str) -> dict[str, str]:
        design, target = self.design, target_named(self.target)
        m, _, n = design.tile
        plan = (
            f"m={m} {step} n={n} k_run={design.k_run} resident=0 result_depth=1 stack_bytes=1024"
            f" rows={target.core_rows} rows_along_m={target.core_rows} columns={target.columns}"
        )
        if design.double_c:  # Two objects of half a tile each, beside the sums.
            plan += f" result_strips={n // target.mac_shapes[design.gemm.element].n // 2}"
        return {"plan": plan, "precision": "fast"}
