"""A trial runs one rung on the NPU and on the emulator, and compares results and times."""

from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amdaie_flow import compiler
from amdaie_flow.doctor.designs import Rung
from amdaie_flow.frontend.source import Source
from amdaie_flow.runtime.program import Program, signature_of, vmfb_of
from amdaie_passes.errors import Error

_RUNS = 5
"""The first loads the design. The others show faults that come and go, and the best is timed."""


@dataclass
class Trial:
    name: str
    problem: str | None = None
    seconds: float | None = None
    modelled_seconds: float | None = None
    reports: dict[str, Any] = field(default_factory=dict)
    """The key is the device."""
    module: bytes | None = None
    """It holds the machine code that this machine's Peano made."""


def attempt(rung: Rung) -> Trial:
    trial = Trial(rung.name)
    try:
        program = compiler.build(Source(rung.name, "text", rung.mlir.encode()), rung.options)
        trial.module = vmfb_of(program)
        _compare(program, trial)
    except Error as error:
        trial.problem = str(error)
    return trial


def _compare(program: Program, trial: Trial) -> None:
    random = np.random.default_rng(0)
    inputs = [
        random.integers(-1, 2, [size or 1 for size in kind.shape]).astype(kind.dtype)
        for kind in signature_of(program, "main").inputs
    ]
    expected = program.run("main", inputs, device="emulator")
    trial.reports["emulator"] = modelled = expected.report
    trial.modelled_seconds = modelled["total_derated_cycles"] / modelled["clock_hz"]
    times = []
    for number in range(1, _RUNS + 1):
        start = perf_counter()
        result = program.run("main", inputs, device="npu")
        times.append(perf_counter() - start - result.report["host_seconds"])
        trial.reports["npu"] = result.report
        if difference := _difference(result.outputs[0], expected.outputs[0]):
            raise Error(f"in run {number} of {_RUNS}, {difference}")
    trial.seconds = min(times)


def _difference(actual: NDArray[Any], expected: NDArray[Any]) -> str | None:
    if not len(places := np.argwhere(actual != expected)):
        return None
    first = tuple(places[0].tolist())
    return (
        f"{len(places)} of {actual.size} elements differ from the emulator's; "
        f"the first, at {first}, is {actual[first]} and should be {expected[first]}."
    )
