"""A kernel's budget limits its plan. The driver tightens it when a core's program overflows.

func.func @up(...) attributes {amdaie.program_bytes = 9000, amdaie.stack_bytes = 4096}
"""

from typing import NamedTuple

from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import Operation

from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.hal import target_of
from amdaie_passes.target.program_costs import planned_program_bytes


class CoreBudget(NamedTuple):
    program_bytes: int
    """Kernels share a configuration only while their estimated program is no larger."""
    stack_bytes: int
    """The plan reserves at least this much stack."""

    def attach_to(self, kernel: Operation) -> None:
        for name, size in self._asdict().items():
            kernel.attributes[f"amdaie.{name}"] = IntegerAttr(size, i64)


def budget_of(kernel: Operation) -> CoreBudget:
    sizes = CoreBudget(planned_program_bytes(target_of(kernel)), 0)._asdict()
    for name in sizes:
        if (given := kernel.attributes.get(f"amdaie.{name}")) is not None:
            if not isinstance(given, IntegerAttr) or not 0 <= given.value.data < 2**31:
                raise OpError(kernel, f"amdaie.{name} must be a number of bytes, not {given}")
            sizes[name] = given.value.data
    return CoreBudget(**sizes)
