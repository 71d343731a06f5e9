"""Views torch tensors as NumPy arrays and back, in the types that NumPy itself lacks too."""

from typing import Any

import ml_dtypes
import numpy as np
import torch
from numpy.typing import NDArray

_ML_TYPES = ("bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz")
_TO_NUMPY = {getattr(torch, name): np.dtype(getattr(ml_dtypes, name)) for name in _ML_TYPES}
_TO_TORCH = {numpy: dtype for dtype, numpy in _TO_NUMPY.items()}
_BITS = {1: torch.int8, 2: torch.int16}


def to_numpy(tensor: torch.Tensor) -> NDArray[Any]:
    dtype = _TO_NUMPY.get(tensor.dtype)
    bits = tensor.detach() if dtype is None else tensor.detach().view(_BITS[dtype.itemsize])
    array: NDArray[Any] = bits.numpy(force=True)
    return array if dtype is None else array.view(dtype)


def to_torch(array: NDArray[Any]) -> torch.Tensor:
    array = np.require(array, requirements="W")
    if array.dtype not in _TO_TORCH:
        return torch.from_numpy(array)
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(_TO_TORCH[array.dtype])


def bytes_of(tensor: torch.Tensor) -> NDArray[np.uint8]:
    """The elements in row-major order."""
    return np.ascontiguousarray(to_numpy(tensor)).reshape(-1).view(np.uint8)
