"""A published design, made again by our compiler from overrides of the plan."""

from dataclasses import dataclass, replace
from functools import cached_property

from amdaie_passes.errors import Error
from amdaie_passes.kernels.matmul.cost import Estimate
from amdaie_passes.kernels.matmul.kernel import Matmul
from amdaie_passes.kernels.matmul.plan import MatmulPlan
from amdaie_passes.target import target_named
from amdaie_passes.target.matmul_costs import KernelCycles
from amdaie_passes.target.timing import Timing
from tools.benchmark.gemm import Gemm
from tools.benchmark.published import Design
from tools.benchmark.running import Compiled, planning

_SAMPLED_WAVES = 3


@dataclass(frozen=True)
class _AtRate(Estimate):
    rate: float | None = None

    @property
    def microkernel(self) -> KernelCycles:
        return KernelCycles(self.rate) if self.rate else self.matmul.microkernel_cycles


@dataclass(frozen=True)
class Restated:
    design: Design
    target: str

    def estimated(self, timing: Timing) -> float:
        """Tera-operations a second, by the planner's formulas."""
        matmul, plan = self._planned
        estimate = _AtRate(matmul, plan, timing, rate=self.design.rate)
        return self._tera_ops(float(estimate.cycles / estimate.waves), timing)

    def emulated(self, timing: Timing) -> float:
        """The same from the emulator, which runs the first few waves: the rest are alike."""
        _, plan = self._planned
        _, rows, columns = plan.block
        one_wave = replace(self._gemm, m=rows, n=columns, dynamic="m")
        compiled = Compiled(one_wave.mlir(), self.target, **self._settings(f"k={plan.k}"))
        first = compiled.run(one_wave, timing, self.design.rate).cycles
        if not self.design.overlaps_waves:
            return self._tera_ops(first, timing)
        several = replace(one_wave, m=_SAMPLED_WAVES * rows)
        later = compiled.run(several, timing, self.design.rate).cycles - first
        later_wave = later / (_SAMPLED_WAVES - 1)
        return self._tera_ops(later_wave + (first - later_wave) / self._waves, timing)

    def _tera_ops(self, cycles_per_wave: float, timing: Timing) -> float:
        """The published times are the host's, so they include the launch."""
        seconds = self._waves * cycles_per_wave / timing.clock_hz + timing.launch_seconds
        return 2 * self._gemm.macs / seconds / 1e12

    @cached_property
    def _gemm(self) -> Gemm:
        """It has whole tiles, since an ablation's own shape is not published."""
        gemm, target = self.design.gemm, target_named(self.target)
        m, _, n = self.design.tile
        steps = {"m": m * target.core_rows, "k": self.design.k_run, "n": n * target.columns}
        sizes = {axis: round(getattr(gemm, axis) / step) * step for axis, step in steps.items()}
        return replace(gemm, **sizes)

    @property
    def _waves(self) -> int:
        _, rows, columns = self._planned[1].block
        return self._gemm.m // rows * (self._gemm.n // columns)

    @cached_property
    def _planned(self) -> tuple[Matmul, MatmulPlan]:
        try:
            search, matmul = planning(
                self._gemm, self.target, **self._settings(f"k={self.design.tile[1]}")
            )
            return matmul, search.best([matmul])
        except Error:
            # Our cores also hold a stack and the results on their way out. A shorter step makes
            # room, and changes neither the traffic nor the forced rate.
            search, matmul = planning(self._gemm, self.target, **self._settings(""))
            return matmul, search.best([matmul])

    def _settings(self, step: str) -> dict[str, str]:
        design, target = self.design, target_named(self.target)
        m, _, n = design.tile
        plan = (
            f"m={m} {step} n={n} k_run={design.k_run} resident=0 result_depth=1 stack_bytes=1024"
            f" rows={target.core_rows} rows_along_m={target.core_rows} columns={target.columns}"
        )
        if design.double_c:  # Two objects of half a tile each, beside the accumulator.
            plan += f" result_strips={n // target.mac_shapes[design.gemm.element].n // 2}"
        return {"plan": plan, "precision": "fast"}
