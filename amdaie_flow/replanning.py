"""Decides what to ask of the next plan when a core's program or stack does not fit.

More stack means smaller tiles. Too much code means fewer epilogues in a configuration or, where
there is only one, that the end of it runs on the CPU.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from amdaie_flow.codegen.peano.limits import CoreOverflowError
from amdaie_flow.options import Options
from amdaie_passes.core_budget import CoreBudget, budget_of
from amdaie_passes.integers import round_up
from amdaie_passes.pipeline import stage_of
from amdaie_passes.target.epilogue_costs import least_epilogue_bytes, op_cost

_STACK_STEP = 1024
_MOST_STACK_BYTES = 24 * 1024
_LEAST_EPILOGUE_BYTES = 1400
"""Moving less than this to the CPU gains nothing. A matmul's own ops and a cast count as much."""


class Overflow(NamedTuple):
    error: CoreOverflowError
    kernels: Sequence[str]
    """They share the configuration."""
    is_estimate: bool


class Replanner:
    def __init__(self, options: Options, *, can_partition: bool) -> None:
        self.options = options
        self._can_partition = can_partition
        self._budgets: dict[str, CoreBudget] = {}
        self._scalar_ops: dict[str, tuple[str, ...]] = {}

    def prepare(self, module: ModuleOp) -> None:
        """Give the kernels their budgets. IR that is planned already can be given none."""
        if stage_of(module) != "dispatch":
            return
        for kernel in (op for op in module.ops if isinstance(op, func.FuncOp)):
            name, budget = kernel.sym_name.data, budget_of(kernel)
            self._scalar_ops[name] = tuple(op.name for op in kernel.walk() if _is_scalar(op))
            if self._budgets.setdefault(name, budget) != budget:
                self._budgets[name].attach_to(kernel)

    def tighten(self, overflows: Sequence[Overflow]) -> bool:
        """Return whether there is something left to try for any of `overflows`."""
        planned = [
            each for each in overflows if each.kernels and set(each.kernels) <= self._budgets.keys()
        ]
        stuck = [each for each in planned if not self._tighten_budgets(each.error, each.kernels)]
        return self._cap_epilogues(stuck) or len(stuck) < len(planned)

    def _tighten_budgets(self, error: CoreOverflowError, kernels: Sequence[str]) -> bool:
        code, stack = zip(*(self._budgets[name] for name in kernels), strict=True)
        if error.is_stack:
            # Scratch arrays grow with the stack, so a step of the bare excess could fall short.
            needed = round_up(max(error.needed, *stack) * 5 // 4, _STACK_STEP)
            budget, can_help = CoreBudget(min(code), needed), needed <= _MOST_STACK_BYTES
        else:
            budget = CoreBudget(min(code) * error.room // error.needed * 3 // 4, max(stack))
            are_several = len({self._scalar_ops[name] for name in kernels}) > 1
            can_help = are_several and min(code) > _LEAST_EPILOGUE_BYTES
        if can_help:
            self._budgets |= dict.fromkeys(kernels, budget)
        return can_help

    def _cap_epilogues(self, overflows: Sequence[Overflow]) -> bool:
        sizes = [max(self._epilogue_bytes(name) for name in each.kernels) for each in overflows]
        cap = min((size for size in sizes if size > _LEAST_EPILOGUE_BYTES), default=None)
        if cap is None or not self._can_partition:
            return False
        self.options = replace(self.options, epilogue_bytes=cap * 2 // 3)
        self._budgets.clear()  # The new kernels may have other names.
        return True

    def _epilogue_bytes(self, kernel: str) -> int:
        size = sum(op_cost(name, exact=False).program_bytes for name in self._scalar_ops[kernel])
        size = least_epilogue_bytes(size)
        return min(size, self.options.epilogue_bytes or size)


def _is_scalar(op: Operation) -> bool:
    """Tell whether `op` is in the body of a linalg op or a score_mod."""
    return op.dialect_name() in ("arith", "math") and not isinstance(op.parent_op(), func.FuncOp)
