"""Cores clear what lies past the end of K, so an operand may come straight from another kernel.

Such an operand's padding holds anything, and zero times a NaN is no zero.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import MemRefType
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import SSAValue

from amdaie_passes.building import Writer, type_of
from amdaie_passes.kernels.matmul.kernel import Matmul, MatmulOperand
from amdaie_passes.kernels.matmul.plan import MatmulPlan
from amdaie_passes.patterns.polynomial import Index, Polynomial
from amdaie_passes.tile import Builder, Core
from amdaie_passes.tile.routines import zero_of
from amdaie_passes.views import window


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
                    routine = _clear_columns if operand.k_contiguous else _clear_rows
                    core.call("clear", routine, tile, valid)


def _clear_columns(writer: Writer, tile: SSAValue, first: SSAValue) -> None:
    strips, rows, width = type_of(tile).get_shape()
    with writer.when(writer.value(arith.CmpiOp(first, writer.index(strips * width), "slt"))):
        rounded = writer.index(Polynomial.of(first) + width - 1)
        whole = Polynomial.of(writer.value(arith.DivUIOp(rounded, writer.index(width)), "whole"))
        with writer.loop(whole, strips, "strip") as strip:
            _clear_run(writer, tile, Polynomial.of(strip) * (rows * width), rows * width)
        zero = writer.value(arith.ConstantOp(zero_of(type_of(tile).element_type)), "zero")
        with writer.loop(Polynomial.of(first) - (whole - 1) * width, width, "lane") as lane:
            strip = writer.index(whole - 1)
            with writer.loop(0, rows, "row") as row:
                writer.add(memref.StoreOp.get(zero, tile, [strip, row, lane]))


def _clear_rows(writer: Writer, tile: SSAValue, first: SSAValue) -> None:
    strips, rows, width = type_of(tile).get_shape()
    with writer.loop(first, rows, "row") as row, writer.loop(0, strips, "strip") as strip:
        _clear_run(writer, tile, (Polynomial.of(strip) * rows + row) * width, width)


def _clear_run(writer: Writer, tile: SSAValue, start: Polynomial, length: int) -> None:
    memory = type_of(tile)
    run = MemRefType(memory.element_type, [length], memory_space=memory.memory_space)
    zero = writer.value(arith.ConstantOp(zero_of(memory.element_type)), "zero")
    writer.add(FillOp([zero], [window(writer, tile, run, start)], []))
