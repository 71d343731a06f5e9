"""What `amdaie-run --check` needs: random inputs, and a comparison with the CPU's results."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amdaie_flow.runtime.arguments import is_integer, type_of
from amdaie_flow.runtime.signature import Signature

_DYNAMIC_SIZE = 37
"""A prime, so that no tile divides it."""

_FLOAT_TOLERANCE = 2**-5
"""Of the largest magnitude in a result: a few roundings to bf16, which the two sides do apart."""


def random_inputs(signature: Signature, seed: int) -> list[NDArray[Any]]:
    shapes = [[*value.shape] for value in signature.inputs]
    for group in signature.equal_sizes:
        known = next((size for i, axis in group if (size := shapes[i][axis]) is not None), None)
        for index, axis in group:
            shapes[index][axis] = known
    generator = np.random.default_rng(abs(seed))
    return [
        _draw(
            generator,
            value.dtype,
            [_DYNAMIC_SIZE if size is None else size for size in shapes[place]],
            is_plain=place in signature.plain_integers,
        )
        for place, value in enumerate(signature.inputs)
    ]


def _draw(
    generator: np.random.Generator, dtype: np.dtype[Any], shape: list[int], *, is_plain: bool
) -> NDArray[Any]:
    if not is_integer(dtype):
        # At this scale a product keeps the size of its other operand, so deep models stay finite.
        scale = max(shape[-1], 1) ** -0.5 if len(shape) > 1 else 1.0
        return np.asarray(generator.standard_normal(shape, np.float32) * scale).astype(dtype)
    if dtype.kind == "b":
        low, high = 0, 1
    elif dtype.itemsize <= 2 or is_plain:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    else:
        low, high = 0, 7  # Wide integers may be indices, which the CPU does not check.
    values = generator.integers(low, high, shape, dtype, endpoint=True)
    if is_plain:  # Of every magnitude, or a clamp after a bias would hide the product.
        values = values >> generator.integers(0, 8 * dtype.itemsize, shape, dtype)
    return np.asarray(values)


@dataclass(frozen=True)
class Verdict:
    matches: bool
    detail: str


def compare(result: NDArray[Any], reference: NDArray[Any]) -> Verdict:
    """Integers must be equal, and so must NaNs and infinities; other floats must be close."""
    if (result.shape, result.dtype) != (reference.shape, reference.dtype):
        return Verdict(False, f"it is {type_of(result)}, but {type_of(reference)} on the CPU")
    if is_integer(result.dtype):
        wrong = np.count_nonzero(result != reference)
        return Verdict(not wrong, f"{wrong} of {result.size} elements differ")
    wide = np.complex128 if result.dtype.kind == "c" else np.float64
    ours, theirs = result.astype(wide), reference.astype(wide)
    finite = np.isfinite(ours) & np.isfinite(theirs)
    if not np.array_equal(ours[~finite], theirs[~finite], equal_nan=True):
        return Verdict(False, "its NaNs or infinities differ")
    if result.size and not finite.any():
        return Verdict(False, "no element is finite, so nothing was compared; give --input")
    difference = np.abs(ours[finite] - theirs[finite]).max(initial=0)
    error = float(difference / np.abs(theirs[finite]).max(initial=np.finfo(np.float32).tiny))
    detail = f"relative error {error:.2g}, at most {_FLOAT_TOLERANCE:.2g} allowed"
    return Verdict(error <= _FLOAT_TOLERANCE, detail)
