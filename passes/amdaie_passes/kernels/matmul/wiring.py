"""A matmul's cores, streams and buffers.

Each tile of an operand is broadcast to all the cores that need it. Strips follow each other along
the dimension that is contiguous in the host's memory.
"""

from math import prod

import numpy as np
from xdsl.dialects.builtin import i8

from amdaie_passes.integers import ceil_div
from amdaie_passes.kernels.matmul.kernel import Matmul, MatmulOperand, Need
from amdaie_passes.kernels.matmul.plan import Along, MatmulPlan, Resident
from amdaie_passes.tile import (
    LANES,
    Buffer,
    Grid,
    Operand,
    PerPlan,
    Stream,
    Tiling,
    Wiring,
    output_stream,
    strips,
)
from amdaie_passes.weight_formats import CodeFormat

_M, _N = ("m",), ("n_column", "n_row")


def wiring(matmul: Matmul, plan: MatmulPlan) -> Wiring:
    mac, m, n = matmul.mac, plan.m, plan.n
    axes = {
        "batch": plan.columns_on(Along.BATCH),
        "k": plan.columns_on(Along.K),
        "n_column": plan.columns_on(Along.N),
        "m": plan.rows_along_m,
        "n_row": plan.rows_along_n,
    }
    grid = Grid(axes, plan.rows, cascade="k")
    runs, repeats = k_runs(matmul, plan), repeat_count(matmul, plan)

    def multiplied(
        side: Resident, operand: MatmulOperand, width: int, block: int, split: tuple[str, ...]
    ) -> Stream:
        shape, part = (operand.oriented(width, depth) for depth in (plan.k, plan.k_run))
        element, strip = matmul.element_type, mac.k if operand.k_contiguous else block
        if matmul.packed and side is Resident.RHS:
            shape, part = (matmul.packed.in_bytes(width, depth) for depth in (plan.k, plan.k_run))
            element, strip = i8, shape[1]
        return Stream(
            strips(side.name.lower(), element, *shape, strip, depth=2),
            part=part,
            split=("batch", "k", *split),
            per_wave=runs,
            depth=np.where(plan.resident == side, runs, 2),
            repeat_count=np.where(plan.resident == side, repeats, 1),
        )

    inputs = [
        multiplied(Resident.LHS, matmul.lhs, m, mac.m, _M),
        multiplied(Resident.RHS, matmul.rhs, n, mac.n, _N),
        *(
            _epilogue_stream(matmul, plan, f"operand{number}", operand)
            for number, operand in enumerate(matmul.epilogue_operands)
        ),
    ]
    leaving = plan.result_strips, m, mac.n
    output = output_stream("result", grid, leaving, n, plan.result_bytes, plan.result_depth)
    private = [
        strips("accumulator", matmul.accumulator_type, m, n, mac.n),
        Buffer("received", matmul.accumulator_type, (m * n,), depth=1 * (axes["k"] > 1)),
    ]
    if isinstance(matmul.weight_format, CodeFormat):
        private.append(strips("unpacked", matmul.element_type, plan.k, n, mac.n))
    return Wiring(grid, inputs, output, private, plan.stack_bytes, prod(wave_counts(matmul, plan)))


def _epilogue_stream(matmul: Matmul, plan: MatmulPlan, name: str, operand: Operand) -> Stream:
    """A row or a column is repeated until it fills vectors."""
    m, n, width, element = plan.m, plan.n, strip_width(matmul, operand), operand.type.element_type
    shape, part, split = {
        Need.TILE: ((n // width, m, width), (m, n), _N[:1] + _M + _N[1:]),
        Need.ROW: ((n // width, LANES // width, width), (1, n), _N),
        Need.COLUMN: ((m, width), (m, 1), _M),
    }[matmul.need_of(operand)]
    return Stream(Buffer(name, element, shape), part, ("batch", *split), last_only=True)


def strip_width(matmul: Matmul, operand: Operand) -> int:
    """A whole tile takes the left operand's strips, so that connection can carry it as is."""
    if matmul.need_of(operand) is Need.TILE and matmul.lhs.k_contiguous:
        return matmul.mac.k * matmul.lhs.operand.element_bytes // operand.element_bytes
    return matmul.mac.n


def tilings(matmul: Matmul, plan: MatmulPlan) -> list[Tiling]:
    """Each operand becomes batches of matrices."""
    batches, *widths = plan.block
    multiplied = (
        Tiling(
            each.operand,
            [matmul.batch, *each.oriented(each.width, matmul.depth)],
            [batches, *each.oriented(width, plan.k_stride)],
        )
        for each, width in zip((matmul.lhs, matmul.rhs), widths, strict=True)
    )
    return [
        *multiplied,
        *(Tiling(o, matmul.result_loops, plan.block).broadcast() for o in matmul.epilogue_operands),
        *(Tiling(result, matmul.result_loops, plan.block) for result in matmul.results),
    ]


def wave_counts(matmul: Matmul, plan: MatmulPlan) -> list[PerPlan]:
    """Count the waves along the batch, M and N."""
    pairs = zip(matmul.result_loops, plan.block, strict=True)
    return [ceil_div(max(1, matmul.size(group)), step) for group, step in pairs]


def k_runs(matmul: Matmul, plan: MatmulPlan) -> PerPlan:
    return ceil_div(max(1, matmul.size(matmul.depth)), plan.k_stride)


def inner_waves(matmul: Matmul, plan: MatmulPlan) -> PerPlan:
    """The innermost loop goes along N, or along M if that lets the right operand stay."""
    _, along_m, along_n = wave_counts(matmul, plan)
    return np.where(plan.resident == Resident.RHS, along_m, along_n)


def repeat_count(matmul: Matmul, plan: MatmulPlan) -> PerPlan:
    """Count the waves that one fetch of a resident panel serves. A lock has to hold the number."""
    waves = inner_waves(matmul, plan)
    fetches = ceil_div(waves, matmul.target.max_lock_value)
    return np.where(plan.resident == Resident.NEITHER, 1, waves // fetches)
