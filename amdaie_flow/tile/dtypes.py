"""Element types are NumPy's dtypes for the user, and MLIR's types in the trace."""

from typing import Any

import ml_dtypes
import numpy as np
from xdsl.dialects import builtin
from xdsl.ir import Attribute

from amdaie_passes.errors import Error

DType = np.dtype[Any]

bf16: DType = np.dtype(ml_dtypes.bfloat16)
f32: DType = np.dtype(np.float32)
i8: DType = np.dtype(np.int8)
i32: DType = np.dtype(np.int32)

DTYPES: dict[Attribute, DType] = {
    builtin.bf16: bf16,
    builtin.f32: f32,
    builtin.i8: i8,
    builtin.i32: i32,
    builtin.i1: np.dtype(np.bool_),
}


def element_type(dtype: object) -> Attribute:
    for element, known in DTYPES.items():
        if element != builtin.i1 and (
            dtype is known.type or (type(dtype), dtype) == (type(known), known)
        ):
            return element
    name = getattr(dtype, "__name__", dtype)
    raise Error(f"elements are tl.bf16, tl.f32, tl.i8 or tl.i32, not {name}")
