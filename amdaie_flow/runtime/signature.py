"""What a function of the user's program takes and returns."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

DTYPES: dict[str, np.dtype[Any]] = {
    name: np.dtype(dtype)
    for name, dtype in {
        "i1": np.bool_,
        **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
        **{f"ui{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
        **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
        "bf16": ml_dtypes.bfloat16,
        "f8E4M3FN": ml_dtypes.float8_e4m3fn,
        "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
        "f8E5M2": ml_dtypes.float8_e5m2,
        "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
        "complex<f32>": np.complex64,
        "complex<f64>": np.complex128,
    }.items()
}
"""The element types that can cross between NumPy and a module, by their names in MLIR."""


@dataclass(frozen=True)
class ValueType:
    element_type: str
    """A key of `DTYPES`."""
    shape: tuple[int | None, ...]
    """None for a dynamic size."""
    is_scalar: bool = False
    """A plain number in the program. In Python it is an array of shape () all the same."""

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self.element_type]

    def __str__(self) -> str:
        """As iree-run-module spells it: `?x128xbf16`."""
        sizes = ("?" if size is None else str(size) for size in self.shape)
        return "x".join((*sizes, self.element_type))


@dataclass(frozen=True)
class Signature:
    name: str
    inputs: tuple[ValueType, ...]
    outputs: tuple[ValueType, ...]
    equal_sizes: tuple[tuple[tuple[int, int], ...], ...] = ()
    """Groups of (input, dimension) that the program needs to be equal."""
