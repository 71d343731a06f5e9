"""A signature says what a function of the user's program takes and returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

_NUMPY_TYPES = {
    "i1": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
}
_ML_TYPES = {
    "bf16": "bfloat16",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E4M3FNUZ": "float8_e4m3fnuz",
    "f8E5M2": "float8_e5m2",
    "f8E5M2FNUZ": "float8_e5m2fnuz",
}


class _Dtypes(Mapping[str, np.dtype[Any]]):
    """Loading ml_dtypes takes as long as a small compile, which needs only the names."""

    def __getitem__(self, name: str) -> np.dtype[Any]:
        if name in _ML_TYPES:
            scalar: type[np.generic] = getattr(import_module("ml_dtypes"), _ML_TYPES[name])
            return np.dtype(scalar)
        return np.dtype(_NUMPY_TYPES[name])

    def __contains__(self, name: object) -> bool:
        return name in _NUMPY_TYPES or name in _ML_TYPES

    def __iter__(self) -> Iterator[str]:
        return iter([*_NUMPY_TYPES, *_ML_TYPES])

    def __len__(self) -> int:
        return len(_NUMPY_TYPES) + len(_ML_TYPES)


DTYPES = _Dtypes()
"""The element types that can cross between NumPy and a module, by their names in MLIR."""


@dataclass(frozen=True)
class ValueType:
    element_type: str
    """This is a key of `DTYPES`."""
    shape: tuple[int | None, ...]
    """A dynamic size is None."""
    is_scalar: bool = False
    """It is a plain number in the program, and in Python an array of shape ()."""

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self.element_type]

    def __str__(self) -> str:
        """Spells it as iree-run-module does: `?x128xbf16`."""
        sizes = ("?" if size is None else str(size) for size in self.shape)
        return "x".join((*sizes, self.element_type))


@dataclass(frozen=True)
class SizeRule:
    """A size must be `multiple * n + offset`, with one `n` in a range for each `symbol`."""

    input: int
    axis: int | None
    """None stands for the value of an integer input."""
    symbol: str
    multiple: int
    offset: int
    least: int
    most: int | None

    def size_at(self, n: int) -> int:
        return self.multiple * n + self.offset


@dataclass(frozen=True)
class Signature:
    name: str
    inputs: tuple[ValueType, ...]
    outputs: tuple[ValueType, ...]
    equal_sizes: tuple[tuple[tuple[int, int], ...], ...] = ()
    """Groups of (input, dimension) that the program needs to be equal."""
    plain_integers: tuple[int, ...] = ()
    """The inputs of 32- or 64-bit integers that may hold any values, being no indices or such."""
    size_rules: tuple[SizeRule, ...] = ()
    """The exporter traced the model on these assumptions."""
    structure: str | None = None
    """This maps nested arguments and results to the flat ones, as `pytorch.structure` says."""
    paged_inputs: tuple[tuple[int, ...], ...] = ()
    """These inputs are a paged prefill's q, k_codes, block_table, prefix_length and any starts."""
    paged_scales: tuple[tuple[int, int], ...] = ()
    """Each of these inputs is an interleaved cache, whose slots have scales from this byte on."""

    @property
    def is_dynamic(self) -> bool:
        return any(None in each.shape for each in self.inputs)
