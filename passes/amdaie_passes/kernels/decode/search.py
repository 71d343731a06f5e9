"""Read a function as a kernel of decode, and list the plans that some of them can share."""

from collections.abc import Sequence

import numpy as np
from xdsl.dialects import func

from amdaie_passes.core_budget import budget_of
from amdaie_passes.kernels.attention.kernel import match_attention
from amdaie_passes.kernels.decode.attention import CacheAttention
from amdaie_passes.kernels.decode.kernel import DecodeKernel
from amdaie_passes.kernels.decode.packed_projection import PackedProjection
from amdaie_passes.kernels.decode.projection import Projection
from amdaie_passes.kernels.decode.rowwise import TokenRowwise
from amdaie_passes.kernels.decode.wiring import DecodePlan, shape_for
from amdaie_passes.kernels.matmul.match import match_matmul
from amdaie_passes.kernels.rowwise.kernel import match_rowwise
from amdaie_passes.tile import Batches, Builder, PerPlan, Search

DECODE_MARK = "amdaie.decode"
"""A kernel with this attribute takes the decode wiring, and not that of its own kind."""

_KIB = 1024
_OBJECT_BYTES = range(_KIB, 10 * _KIB + 1, _KIB // 2)
_OUTPUT_BYTES = range(8 * _KIB, 32 * _KIB, 8 * _KIB)
_STACK_BYTES = 3 * _KIB


def match(function: func.FuncOp) -> DecodeKernel | None:
    if matmul := match_matmul(function):
        return (PackedProjection if matmul.packed else Projection).of(matmul)
    if attention := match_attention(function):
        return CacheAttention.of(attention)
    return TokenRowwise.of(rowwise) if (rowwise := match_rowwise(function)) else None


def match_planned(function: func.FuncOp) -> DecodeKernel | None:
    return match(function) if DECODE_MARK in function.attributes else None


def plans(
    search: Search[DecodeKernel, DecodePlan], kernels: Sequence[DecodeKernel]
) -> Batches[DecodePlan]:
    target, shape = kernels[0].target, shape_for(search.rows, search.columns)
    stack = max(_STACK_BYTES, *(budget_of(kernel.function).stack_bytes for kernel in kernels))
    options = (
        shape | {"object_bytes": size, "output_bytes": room, "stack_bytes": stack, "vector_core": 0}
        for size in _OBJECT_BYTES
        for room in _OUTPUT_BYTES
    )

    def fits(plan: DecodePlan) -> bool:
        return (
            shape.items() <= vars(plan).items()
            and 0 <= plan.vector_core < plan.chains * plan.vector_cores
            and plan.object_bytes in _OBJECT_BYTES
            and plan.output_bytes in _OUTPUT_BYTES
            and plan.input_bytes(target) >= _OUTPUT_BYTES.start
            and all(kernel.misfit is None and kernel.fits(plan) for kernel in kernels)
        )

    candidates = search.varied(DecodePlan.ones(), options)
    yield 0, candidates.where(np.array([*map(fits, _each(candidates))]))


def cost(_: Search[DecodeKernel, DecodePlan], kernel: DecodeKernel, plan: DecodePlan) -> PerPlan:
    if isinstance(plan.chains, int):
        return kernel.cycles(plan)
    return np.array([*map(kernel.cycles, _each(plan))])


def emit(array: Builder, kernel: DecodeKernel, plan: DecodePlan) -> None:
    kernel.emit(array, plan)
    del kernel.function.attributes[DECODE_MARK]


def _each(plans: DecodePlan) -> list[DecodePlan]:
    return [plans.at(index) for index in range(plans.count)]
