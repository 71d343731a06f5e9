"""Put the kernels that work on one token on the decode wiring, in as few configurations as fit.

    func.func @norm     ->    func.func @norm {amdaie.decode, amdaie.configuration = "qkv", ...}
    func.func @qkv            func.func @qkv {amdaie.decode, amdaie.configuration = "qkv", ...}

A function of the model is a step of decode if all its matmuls have one row, and it has an attention
or a row-wise kernel to go with them. Large ones go there alone too, where they need every shim
channel. `amdaie-plan` then plans the other kernels.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.passes import ModulePass

from amdaie_passes.core_budget import budget_of
from amdaie_passes.kernels import KINDS
from amdaie_passes.kernels.decode import DECODE
from amdaie_passes.kernels.decode.kernel import DecodeKernel
from amdaie_passes.kernels.decode.projection import Projection
from amdaie_passes.kernels.decode.rowwise import TokenRowwise
from amdaie_passes.kernels.decode.search import DECODE_MARK, match
from amdaie_passes.kernels.decode.wiring import DecodePlan
from amdaie_passes.kernels.matmul.match import match_matmul
from amdaie_passes.settings import (
    CONFIGURATION,
    ReuseStrategy,
    asked_strategy,
    calls_of,
    keep_apart,
)
from amdaie_passes.target.timing import timing_of
from amdaie_passes.tile import Search
from amdaie_passes.tile.plan import PLAN

_Search = Search[DecodeKernel, DecodePlan]

_COMMON_BYTES = 1800
"""The start-up code, and the routines that move bytes, take this much of every program."""
_LEAST_LONE_WEIGHTS = 1 << 20


class PlanDecode(ModulePass):
    name = "amdaie-plan-decode"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if not (steps := _decode_steps(op)):
            return
        search, configurations = Search.of(DECODE, op, KINDS), list[_Configuration]()
        kernels = {kernel.function: kernel for step in steps for kernel in step.kernels}
        if not search.overrides and not _suits(op, search):
            return
        for function in {each for step in steps for each in step.functions} - kernels.keys():
            keep_apart(function, "it has several queries for each head, or a dynamic shape")
        # Row-wise kernels go last, since only they can choose their vector core.
        for kernel in sorted(kernels.values(), key=lambda each: isinstance(each, TokenRowwise)):
            if reason := _misfit(search, kernel):
                keep_apart(kernel.function, reason)
                continue
            reasons = []
            for configuration in configurations:
                if (reason := configuration.admit(kernel)) is None:
                    break
                reasons.append(reason)
            else:
                configurations.append(_Configuration(search, {kernel: 0}))
            if reasons:
                keep_apart(kernel.function, reasons[0])
        for configuration in configurations:
            configuration.attach()


class _Step(NamedTuple):
    functions: Sequence[func.FuncOp]
    kernels: Sequence[DecodeKernel]
    """These of the functions work on one token."""


def _decode_steps(module: ModuleOp) -> list[_Step]:
    """A module that does not say which kernels are called together is one step, or none."""
    functions = {
        op.sym_name.data: op
        for op in module.ops
        if isinstance(op, func.FuncOp) and PLAN not in op.attributes
    }
    kernels = {function: match(function) for function in functions.values()}
    others = {f for f, kernel in kernels.items() if kernel is None and match_matmul(f)}
    steps = []
    for names in calls_of(module) or [list(functions)]:
        called = [functions[name] for name in dict.fromkeys(names) if name in functions]
        found = [kernel for function in called if (kernel := kernels[function])]
        projects = {isinstance(kernel, Projection) for kernel in found if kernel.misfit is None}
        is_step = projects == {True, False} or (
            projects == {True} and all(map(_needs_channels, found))
        )
        if is_step and others.isdisjoint(called):
            steps.append(_Step(called, found))
    return steps


def _needs_channels(kernel: DecodeKernel) -> bool:
    """A matmul's weights take one channel of each shim, which may carry less than DDR gives."""
    target, timing = kernel.target, timing_of(kernel.target)
    streams = target.columns * timing.stream_bytes_per_cycle * timing.clock_hz
    is_projection = isinstance(kernel, Projection) and kernel.misfit is None
    is_large = is_projection and kernel.size(tuple(kernel.usual_sizes)) >= _LEAST_LONE_WEIGHTS
    return is_large and streams < timing.ddr_bytes_per_second


def _suits(module: ModuleOp, search: _Search) -> bool:
    """A plan or a strategy that the user gave for the other kinds is meant to be used."""
    return (
        search.rows > 1
        and asked_strategy(module) in (None, ReuseStrategy.COMBINE)
        and not any(Search.of(kind, module, KINDS).overrides for kind in KINDS)
    )


def _misfit(search: _Search, kernel: DecodeKernel) -> str | None:
    if kernel.misfit:
        return kernel.misfit
    if (plan := search.cheapest([kernel])) is None:
        if search.overrides:
            search.best([kernel])  # This says which override does not fit.
        return f"a core of the decode wiring has no room for {kernel.limiting_sizes}"
    round_trip = 2 * search.timing.configuration_change_cycles
    is_slow = isinstance(kernel, TokenRowwise) and kernel.cycles(plan) > 2 * round_trip
    return "it is too large for one core" if is_slow else None


@dataclass
class _Configuration:
    search: _Search
    cores: dict[DecodeKernel, int]
    """Each row-wise kernel has its vector core here. The others use the first of each chain."""

    def admit(self, kernel: DecodeKernel) -> str | None:
        """Take the kernel in, or say why not."""
        kernels = [*self.cores, kernel]
        if (plan := self.search.cheapest(kernels)) is None:
            return "no size of objects suits both it and the other kernels of decode"
        if isinstance(kernel, TokenRowwise):
            choices = range(plan.chains * plan.vector_cores)
            size, core = min((self._bytes_with(kernel, core, plan), core) for core in choices)
        else:
            size, core = self._bytes_with(kernel, 0, plan), 0
        size = max(size, _program_bytes(each.reader_program for each in kernels))
        if size > (budget := min(budget_of(each.function).program_bytes for each in kernels)):
            return f"with it, a core's program for decode would take {size} of {budget} bytes"
        self.cores[kernel] = core
        return None

    def attach(self) -> None:
        plan, first = self.search.best(list(self.cores)), next(iter(self.cores))
        for kernel, core in self.cores.items():
            replace(plan, vector_core=core).attach_to(kernel.function)
            kernel.function.attributes[CONFIGURATION] = first.function.sym_name
            kernel.function.attributes[DECODE_MARK] = UnitAttr()

    def _bytes_with(self, kernel: DecodeKernel, core: int, plan: DecodePlan) -> int:
        is_first = core % plan.vector_cores == 0
        others = (
            each
            for each, own in self.cores.items()
            if (own == core if isinstance(each, TokenRowwise) else is_first)
        )
        return _program_bytes(each.program for each in (*others, kernel))


def _program_bytes(programs: Iterable[Mapping[Hashable, int]]) -> int:
    return _COMMON_BYTES + sum(
        {key: size for each in programs for key, size in each.items()}.values()
    )
