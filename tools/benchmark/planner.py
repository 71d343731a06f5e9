"""The planner's choice against a search that emulates its rivals."""

import time
from dataclasses import asdict, replace

import numpy as np

from amdaie_passes.kernels.matmul.cost import Estimate
from amdaie_passes.kernels.matmul.kernel import Matmul
from amdaie_passes.kernels.matmul.plan import MatmulPlan
from amdaie_passes.tile import Search
from tools.benchmark import table
from tools.benchmark.gemm import Gemm
from tools.benchmark.running import candidates, measure, planning

_MATMULS = (
    ("npu1", Gemm(768, 512, 1024, result="bf16", transposed_b=True)),
    ("npu2", Gemm(1024, 1024, 1024, "i8", "i32")),
)
_RIVALS = 4


def report() -> None:
    columns = ("Candidates", "Search, ms", "Error of the estimate", "Chosen against best")
    table.heading("The planner against an emulated search", "Machine", "Matmul", *columns)
    for target, gemm in _MATMULS:
        search, matmul = planning(gemm, target)
        started = time.process_time()
        chosen = search.best([matmul])
        searched = f"{(time.process_time() - started) * 1e3:.0f}"
        plans = candidates(search, matmul)
        for timing in (search.timing, *search.other_timings):
            rivals = _rivals(replace(search, timing=timing), matmul, plans)
            cycles = {
                plan: measure(gemm, target, timing.machine, plan=_as_overrides(plan)).derated_cycles
                for plan in dict.fromkeys([chosen, *rivals])
            }
            errors = [Estimate(matmul, p, timing).cycles / c - 1 for p, c in cycles.items()]
            spread = f"{min(errors):+.0%} to {max(errors):+.0%}"
            ratio = f"{cycles[chosen] / min(cycles.values()):.2f}"
            table.row(timing.machine, gemm, f"{plans.count:,}", searched, spread, ratio)


def _rivals(search: Search, matmul: Matmul, plans: MatmulPlan) -> list[MatmulPlan]:
    """The most promising plan for each of the most promising tiles, array shapes and residencies.

    Plans that pad an operand stay out, since the emulator does not count the host's copies.
    """
    estimate = Estimate(matmul, plans, search.timing)
    rivals: dict[tuple[int, ...], MatmulPlan] = {}
    for index in np.lexsort((estimate.cycles, estimate.staging_cycles)):
        plan = plans.at(index)
        rivals.setdefault((plan.m, plan.n, *plan.block, plan.resident), plan)
        if len(rivals) == _RIVALS:
            break
    return list(rivals.values())


def _as_overrides(plan: MatmulPlan) -> str:
    return " ".join(f"{name}={value}" for name, value in asdict(plan).items())
