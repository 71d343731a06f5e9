"""Gives a recogniser the module's ops, and records where it decides that they run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

from iree.compiler import ir

from amdaie_flow.frontend.partition import building, cpu
from amdaie_flow.frontend.partition.calls import Calls, plain_name
from amdaie_flow.frontend.partition.kernel import Kernel
from amdaie_flow.frontend.reading.extent import Extent
from amdaie_flow.frontend.reading.structured import host_ops
from amdaie_flow.options import Options
from amdaie_flow.runtime.dispatch import Kind


@dataclass(frozen=True)
class Placement:
    module: ir.Operation
    options: Options
    calls: Calls
    run_passes: Callable[[str], None]
    _numbers: Iterator[int] = field(default_factory=count)

    def ops(self) -> list[ir.Operation]:
        return host_ops(self.module)

    def launch(self, kernel: Kernel) -> None:
        """Replaces the kernel's ops by a call to the NPU."""
        self.calls.launch(_function_of(kernel.replaces[-1]), kernel)

    def keep_on_cpu(
        self, ops: Sequence[ir.Operation], kind: Kind, reason: str, macs: Sequence[Extent] = ()
    ) -> None:
        """Gives the ops one row of the report. `macs` are the terms of a sum."""
        self.explain(ops[-1], kind, reason, macs)
        for op in ops:
            cpu.mark_noted(op)

    def explain(
        self, op: ir.Operation, kind: Kind, reason: str, macs: Sequence[Extent] = ()
    ) -> None:
        """Adds a row for the CPU to the report, just before the op."""
        label = "window" if kind == "other" else kind
        name = f"{plain_name(_function_of(op))}_cpu_{label}_{next(self._numbers)}"
        with building.before(op):
            self.calls.note(name, kind, reason, macs)

    def drop_unused(self) -> None:
        """Erases the ops that nothing uses, and merges equal ones."""
        self.run_passes("util.func(resolve-shaped-type-result-dims, cse)")


def _function_of(op: ir.Operation) -> str:
    while op.name != "util.func":
        op = op.parent
    return str(op.attributes["sym_name"].value)
