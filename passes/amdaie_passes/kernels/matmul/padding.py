"""Cores clear what lies past the end of K, so an operand may come straight from another kernel.

Such an operand's padding holds anything, and zero times a NaN is no zero.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.ir import SSAValue

from amdaie_passes.kernels.matmul.kernel import Matmul, MatmulOperand
from amdaie_passes.kernels.matmul.plan import MatmulPlan
from amdaie_passes.patterns.polynomial import Index, Polynomial
from amdaie_passes.tile import Builder, Core


def masked_dimensions(operand: MatmulOperand) -> tuple[int, ...]:
    """The host pads a constant with zeros once, which costs the cores nothing."""
    return (0, operand.oriented(1, 2)[0]) if operand.operand.is_constant else (0, 1, 2)


@dataclass(frozen=True)
class RaggedK:
    matmul: Matmul
    plan: MatmulPlan
    last_run: Polynomial
    """This much of K is left for the last object in the memory tiles."""

    @staticmethod
    def of(
        array: Builder,
        matmul: Matmul,
        plan: MatmulPlan,
        sizes: Mapping[int, Index],
        runs: Polynomial,
    ) -> "RaggedK | None":
        """Gives None if K is known to be whole tiles."""
        depth = Polynomial.of(1)
        for loop in matmul.depth:
            depth *= Polynomial.of(sizes[loop])
        last_run = depth - (runs - 1) * plan.k_stride
        if last_run.constant == plan.k_stride:
            return None
        return RaggedK(matmul, plan, array.parameter(last_run, "k_last_run"))

    def clear(self, core: Core, lhs: SSAValue, rhs: SSAValue, steps_left: Polynomial) -> None:
        """`steps_left` counts this step too."""
        plan, per_run = self.plan, self.plan.k_run // self.plan.k
        is_last = arith.CmpiOp(core.index(steps_left), core.index(per_run), "sle")
        with core.when(core.value(is_last, "is_last_run")):
            behind = steps_left * -plan.k + (core["k"] + 1) * plan.k_run
            valid = core.index(core.maximum(self.last_run - behind, 0, "k_valid"))
            operands = (self.matmul.lhs, lhs), (self.matmul.rhs, rhs)
            for operand, tile in operands[: 1 if self.matmul.packed else 2]:
                if not operand.operand.is_constant:
                    core.clear(tile, valid, along_rows=operand.k_contiguous)
