"""Kernels for the NPU, written in Python on tiles. docs/kernels.md teaches it.

import amdaie_flow.tile as tl

@tl.kernel
def row_sums(x):
    m, n = x.shape
    out = tl.empty((m,), tl.f32)
    for i in tl.tiles(m):
        total = tl.zeros((i,), tl.f32)
        for j in tl.tiles(n):
            total += tl.sum(x[i, j], 1)
        out[i] = total
    return out
"""

from amdaie_flow.tile.arrays import empty, full, tiles, zeros
from amdaie_flow.tile.dtypes import bf16, f32, i8, i32
from amdaie_flow.tile.functions import (
    exp,
    log,
    max,
    maximum,
    minimum,
    rsqrt,
    sqrt,
    sum,
    tanh,
    where,
)
from amdaie_flow.tile.kernels import Kernel, kernel

__all__ = [
    "Kernel",
    "bf16",
    "empty",
    "exp",
    "f32",
    "full",
    "i8",
    "i32",
    "kernel",
    "log",
    "max",
    "maximum",
    "minimum",
    "rsqrt",
    "sqrt",
    "sum",
    "tanh",
    "tiles",
    "where",
    "zeros",
]
