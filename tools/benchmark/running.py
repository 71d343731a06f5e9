"""Compile a kernel of stage `dispatch`, and run its bytes on the emulator. IREE takes no part."""

import time
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cache

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from amdaie_flow import backend
from amdaie_flow.emulator import Emulator
from amdaie_flow.emulator.counters import Counters
from amdaie_passes import pipeline
from amdaie_passes.dialects.hal import executable_target
from amdaie_passes.editing import ops_in
from amdaie_passes.kernels import KINDS
from amdaie_passes.kernels.matmul import MATMUL
from amdaie_passes.kernels.matmul.kernel import Matmul
from amdaie_passes.kernels.matmul.plan import MatmulPlan
from amdaie_passes.target import TARGETS, target_named
from amdaie_passes.target.timing import Timing, timing_of, timings_of
from amdaie_passes.text import parse
from amdaie_passes.tile import Search
from tests.runtime.direct import BareDevice, DirectKernel
from tools.benchmark.gemm import Array, Gemm


@dataclass(frozen=True)
class Run:
    """Modelled, from the first instruction to the last."""

    target: str
    timing: Timing
    macs: int
    cycles: int
    derated_cycles: int
    ddr_bytes: int
    host_seconds: float = 0
    """The processor time that emulating it took."""

    @staticmethod
    def of(
        target: str, timing: Timing, macs: int, parts: Sequence[Counters], host_seconds: float = 0
    ) -> "Run":
        cycles = sum(part.cycles for part in parts)
        derated = sum(part.derated_cycles for part in parts)
        ddr_bytes = sum(part.ddr_bytes for part in parts)
        return Run(target, timing, macs, cycles, derated, ddr_bytes, host_seconds)

    @property
    def derated_seconds(self) -> float:
        return self.derated_cycles / self.timing.clock_hz

    @property
    def derated_tera_ops(self) -> float:
        return 2 * self.macs / self.derated_seconds / 1e12

    @property
    def ideal_tera_ops(self) -> float:
        return self.derated_tera_ops * self.derated_cycles / self.cycles

    @property
    def rates(self) -> str:
        return f"{self.derated_tera_ops:.3g} ({self.ideal_tera_ops:.3g})"

    @property
    def microseconds(self) -> str:
        return f"{self.derated_seconds * 1e6:.0f} ({self.cycles / self.timing.clock_hz * 1e6:.0f})"

    def ddr_share(self, least_bytes: int) -> str:
        """Say how near it comes to reading `least_bytes` at DDR's peak."""
        return f"{least_bytes / self.timing.ddr_bytes_per_second / self.derated_seconds:.2f}"


MACHINES = [(target.name, timing.machine) for target in TARGETS for timing in timings_of(target)]
"""These are the names of each modelled machine's target, and of the machine."""


def _module_of(kernel: str, target: str, **settings: str) -> ModuleOp:
    module = parse(kernel, "benchmark")
    device = target_named(target)
    module.attributes["hal.executable.target"] = executable_target(
        target, num_rows=device.core_rows, num_cols=device.columns, **settings
    )
    return module


def planning(gemm: Gemm, target: str, **settings: str) -> tuple[Search, Matmul]:
    """Return the planner's search, and what to give it."""
    module = _module_of(gemm.mlir(), target, **settings)
    matmul = MATMUL.match(ops_in(module, FuncOp)[0])
    assert matmul is not None
    return Search.of(MATMUL, module, KINDS), matmul


def candidates(search: Search, matmul: Matmul) -> MatmulPlan:
    """Return every plan that fits, and not just those that the search's bound leaves."""
    batches = [search.fitting([matmul], plans) for _, plans in MATMUL.plans(search, [matmul])]
    return MatmulPlan(*map(np.concatenate, zip(*map(astuple, batches), strict=True)))


class Compiled:
    """`settings` are those of the target attribute, such as `precision` and `plan`."""

    def __init__(self, kernel: str, target: str, **settings: str) -> None:
        module = _module_of(kernel, target, **settings)
        attributes = enumerate(ops_in(module, FuncOp)[0].arg_attrs or ())
        self._constants = [at for at, each in attributes if "amdaie.constant" in each.data]
        pipeline.run(module)
        self._executable = executable = backend.build(module)
        self._target = executable.target
        (self._configuration,) = executable.configurations

    def bound(self, arrays: Sequence[Array]) -> DirectKernel:
        return DirectKernel(self._executable, arrays, self._constants)

    def execute(
        self,
        operands: Sequence[Array],
        macs: int,
        timing: Timing | None = None,
        rate: float | None = None,
    ) -> Run:
        """`rate` forces the cores' MACs per cycle."""
        timing = timing or timing_of(self._target)
        npu = Emulator(self._target.name, _timing=timing, _macs_per_cycle=rate)
        started = time.process_time()
        npu.configure(self._configuration.pdi, self._configuration.cores)
        self.bound(operands).run(device := BareDevice(npu))
        seconds = time.process_time() - started
        return Run.of(self._target.name, timing, macs, device.counters, seconds)

    def run(self, gemm: Gemm, timing: Timing | None = None, rate: float | None = None) -> Run:
        operands = gemm.operands()
        run = self.execute(operands, gemm.macs, timing, rate)
        gemm.check(operands)
        return run


compiled = cache(Compiled)
"""One module serves all the machines of its target."""


def machine_timing(target: str, machine: str | None) -> Timing:
    return timing_of(target_named(target), machine)


@cache
def measure(gemm: Gemm, target: str, machine: str | None = None, **settings: str) -> Run:
    return compiled(gemm.mlir(), target, **settings).run(gemm, machine_timing(target, machine))
