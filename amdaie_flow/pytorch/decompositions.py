"""Which ATen ops reach IREE whole, and which PyTorch first takes apart."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch._decomp import get_decompositions

from amdaie_flow.pytorch.missing_ops import DECOMPOSITIONS
from amdaie_flow.pytorch.quantized_ops import quantized_decompositions

aten = torch.ops.aten

_WHOLE = (
    # The recognisers know these, and their parts would merge dynamic sizes or hide the pattern.
    aten.linear,
    aten.matmul,
    aten.scaled_dot_product_attention,
    aten._scaled_dot_product_flash_attention_for_cpu,
    aten._safe_softmax,
    # These are one cheap op in IREE, and a gather or a copy of the whole tensor when taken apart.
    aten.pixel_shuffle,
    aten.tril,
    aten.triu,
)
_BEYOND_CORE = (
    aten._adaptive_avg_pool2d,
    aten._log_softmax,
    aten._native_batch_norm_legit,
    aten._native_batch_norm_legit_functional,
    aten._native_batch_norm_legit_no_training,
    aten.addmm,
    aten.grid_sampler_2d,
    aten.native_group_norm,
    aten.native_layer_norm,
    aten.squeeze.dims,
    aten.upsample_bicubic2d,
    aten.upsample_bilinear2d,
    aten.upsample_linear1d,
    aten.upsample_nearest1d,
    aten.upsample_nearest2d,
    aten.upsample_nearest3d,
    aten.upsample_trilinear3d,
)
"""These are in PyTorch's core set, but IREE lacks them or some of their forms."""


def decompositions() -> dict[Any, Callable[..., Any]]:
    return _of_aten() | quantized_decompositions()


@cache
def _of_aten() -> dict[Any, Callable[..., Any]]:
    table = torch.export.default_decompositions().materialize() | get_decompositions(_BEYOND_CORE)
    return {
        op: rule for op, rule in table.items() if op.overloadpacket not in _WHOLE
    } | DECOMPOSITIONS
