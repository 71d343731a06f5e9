"""The planner's choice against a search that emulates its rivals."""

import time
from dataclasses import asdict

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
    ("npu1", Gemm(512, 1536, 768, "i8", "i32", transposed_b=True)),
    ("npu2", Gemm(1024, 1024, 1024, "i8", "i32")),
)
_RIVALS = 7


def report() -> None:
    columns = (
        "Candidates",
        "Search, ms",
        "Emulated",
        "Error of the estimate",
        "Chosen against best",
    )
    table.heading("The planner against an emulated search", "Target", "Matmul", *columns)
    for target, gemm in _MATMULS:
        search, matmul = planning(gemm, target)
        started = time.process_time()
        chosen = search.best([matmul])
        seconds = time.process_time() - started
        plans = candidates(search, matmul)
        cycles = {
            plan: measure(gemm, target, plan=_as_overrides(plan)).cycles
            for plan in dict.fromkeys([chosen, *_rivals(search, matmul, plans)])
        }
        errors = [Estimate(matmul, p, search.timing).cycles / c - 1 for p, c in cycles.items()]
        table.row(
            target,
            gemm,
            f"{plans.count:,}",
            f"{seconds * 1e3:.0f}",
            len(cycles),
            f"{min(errors):+.0%} to {max(errors):+.0%}",
            table.at_most(cycles[chosen] / min(cycles.values()), 1.1),
        )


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
