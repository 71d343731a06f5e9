"""Takes an op's arguments as arrays."""

from typing import Any

from numpy.typing import ArrayLike, NDArray

from amdaie_flow.runtime.arguments import array_of
from amdaie_flow.runtime.signature import DTYPES
from amdaie_passes.errors import Error

_TYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def as_array(name: str, value: ArrayLike) -> NDArray[Any]:
    try:
        return array_of(value)
    except (RuntimeError, TypeError, ValueError) as error:
        raise Error(f"{name} must be an array: {error}") from None


def element_of(array: NDArray[Any]) -> str:
    """Names the element type as MLIR does, if it has that type."""
    return _TYPE_NAMES.get(array.dtype, str(array.dtype))
