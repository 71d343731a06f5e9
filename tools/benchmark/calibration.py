"""Fit the timing table to published results, and hold it against those left out of the fit."""

from dataclasses import replace
from statistics import geometric_mean

import numpy as np

from amdaie_passes.target import TARGETS
from amdaie_passes.target.timing import Timing, timing_of
from tests.codegen.matmuls import Matmul
from tools.benchmark import table
from tools.benchmark.gemm import Array
from tools.benchmark.published import MACHINES, PEANO_KERNELS, Machine
from tools.benchmark.restating import Restated
from tools.benchmark.transfers import TRANSFERS

_PEANO_TILE = (64, 64, 64)
_FIT_ROUNDS = 12
_NUDGE = 0.02
_LONGEST_STEP = 0.3


def report() -> None:
    _report_transfers()
    for machine in MACHINES:
        _report_machine(machine)
    _report_derating()


def fit(machine: Machine) -> Timing:
    """Least squares on the logarithms of rates and constants, by Gauss and Newton's method."""
    start = machine.timing
    designs = [Restated(each, machine.target) for each in machine.designs if each.is_fitted]

    def timing_at(logarithms: Array) -> Timing:
        return replace(start, **dict(zip(machine.constants, np.exp(logarithms), strict=True)))

    def errors(logarithms: Array) -> Array:
        timing = timing_at(logarithms)
        return np.log([each.estimated(timing) / each.design.tera_ops for each in designs])

    point = np.log([getattr(start, name) for name in machine.constants])
    for _ in range(_FIT_ROUNDS):
        nudges = _NUDGE * np.eye(len(point))
        slopes = [(errors(point + each) - errors(point - each)) / (2 * _NUDGE) for each in nudges]
        step = np.linalg.lstsq(np.transpose(slopes), errors(point))[0]
        point -= np.clip(step, -_LONGEST_STEP, _LONGEST_STEP)
    return timing_at(point)


def _report_transfers() -> None:
    columns = ("Machine", "Measurement", "Use", "Published", "Modelled", "Error")
    table.heading("Calibration: transfers and tokens", *columns)
    for each in TRANSFERS:
        modelled = each.modelled()
        figures = (f"{figure:.3g} {each.unit}" for figure in (each.published, modelled))
        use = "sets the table" if each.is_fitted else "held out"
        table.row(each.machine, each.name, use, *figures, f"{modelled / each.published - 1:+.1%}")


def _report_machine(machine: Machine) -> None:
    fitted, timing = fit(machine), machine.timing
    title = f"Calibration: matmuls on {machine.name}"
    table.heading(title, "Design", "Tile", "Use", "Published T", "Modelled T", "Error", "Order")
    modelled = {}
    for design in machine.designs:
        modelled[design] = rate = Restated(design, machine.target).emulated(timing)
        error, order = rate / design.tera_ops - 1, ""
        if base := design.ablates:
            is_right = (rate < modelled[base]) == (design.tera_ops < base.tera_ops)
            order = "right" if is_right else "WRONG"
        table.row(
            f"... with {design.name}" if base else design.name,
            "x".join(map(str, design.tile)),
            "fitted" if design.is_fitted else "held out",
            f"{design.tera_ops:.4g}",
            f"{rate:.4g}",
            f"{error:+.1%}",
            order,
        )
    print()
    for name in machine.constants:
        print(f"- `{name}`: fitted {getattr(fitted, name):.3g}, used {getattr(timing, name):.3g}")


def _report_derating() -> None:
    columns = ("Kernel under Peano", "Target", "Operands", "MACs a cycle", "Ours, ideal", "Ratio")
    table.heading("Calibration: the cores' derating", *columns)
    ratios: dict[str, list[float]] = {target.name: [] for target in TARGETS}
    for name, target, kind, rate in PEANO_KERNELS:
        matmul = Matmul(target, kind, _PEANO_TILE)
        ideal = np.prod(_PEANO_TILE) / matmul.run(*matmul.random_operands())[1].cycles
        ratios[target].append(ideal / rate)
        table.row(name, target, kind, f"{rate:.0f}", f"{ideal:.0f}", f"{ideal / rate:.2f}")
    print()
    for each in TARGETS:
        fitted, used = geometric_mean(ratios[each.name]), timing_of(each).core_derating
        print(f"- `core_derating` of {each.name}: fitted {fitted:.2f}, used {used:.2f}")
