"""Measures how far a result is from its reference, and judges whether rounding explains that."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amdaie_flow.runtime.arguments import is_integer, type_of

Array = NDArray[Any]


@dataclass(frozen=True)
class Distance:
    unequal: float
    """The share of elements that are integers, NaN or infinite on either side, and differ."""
    mean: float
    """The mean difference of the other elements, over the reference's mean magnitude."""
    largest: float
    """Their largest difference, over the reference's largest magnitude."""

    @staticmethod
    def between(result: Array, reference: Array) -> "Distance":
        if is_integer(reference.dtype):
            return Distance(np.count_nonzero(result != reference) / max(result.size, 1), 0, 0)
        wide = np.complex128 if reference.dtype.kind == "c" else np.float64
        ours, theirs = result.astype(wide), reference.astype(wide)
        finite = np.isfinite(ours) & np.isfinite(theirs)
        unequal = ~finite & (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
        difference, magnitude = np.abs(ours[finite] - theirs[finite]), np.abs(theirs[finite])
        tiny = np.finfo(np.float32).tiny
        return Distance(
            np.count_nonzero(unequal) / max(result.size, 1),
            float(difference.sum() / max(magnitude.sum(), tiny)),
            float(difference.max(initial=0) / magnitude.max(initial=tiny)),
        )

    def is_within(self, bound: "Distance") -> bool:
        return all(own <= most for own, most in zip(astuple(self), astuple(bound), strict=True))


BF16_BOUND = Distance(0, 2**-7, 2**-5)
"""A few roundings to bf16 stay within this."""
BFP16_BOUND = Distance(0, 2**-4, 2**-3)
"""In bfp16 eight values share an exponent, which costs the small ones their digits."""
_CEILING = Distance(2**-3, 2**-3, 1)
"""No bound grows past this, since a model that rounds so badly would excuse any result."""


@dataclass(frozen=True)
class Verdict:
    matches: bool
    detail: str


def compare(
    result: Array, reference: Array, as_written: Callable[[], Array], bound: Distance
) -> Verdict:
    """Judge a result against `reference`, which the model gives when widened to f32.

    `as_written` gives the CPU's result in the model's own types. It costs a compile, so it is
    asked only when the result is out of bounds, to learn how much the model's own rounding does.
    """
    if result.shape == reference.shape:
        verdict = _judge(result, reference, bound)
        if verdict.matches:
            return verdict
    rounded = as_written()
    if result.shape != rounded.shape:
        return Verdict(False, f"it is {type_of(result)}, but {type_of(rounded)} on the CPU")
    if (verdict := _judge(result, rounded, bound)).matches or result.shape != reference.shape:
        return Verdict(verdict.matches, f"{verdict.detail}, against the model's own types")
    noise = astuple(Distance.between(rounded, reference))
    limits = zip(astuple(bound), noise, astuple(_CEILING), strict=True)
    allowed = Distance(*(max(least, min(2 * own, most)) for least, own, most in limits))
    return _judge(result, reference, allowed)


def _judge(result: Array, reference: Array, bound: Distance) -> Verdict:
    distance = Distance.between(result, reference)
    matches = distance.is_within(bound)
    if is_integer(result.dtype) or distance.unequal > bound.unequal:
        what = "elements" if is_integer(result.dtype) else "elements, which are NaN or infinite,"
        count = round(distance.unequal * result.size)
        return Verdict(matches, f"{count} of {result.size} {what} differ")
    if result.size and not np.isfinite(result).any():
        return Verdict(False, "no element is finite, so nothing was compared; give --input")
    return Verdict(
        matches,
        f"mean error {distance.mean:.2g} (at most {bound.mean:.2g}), "
        f"largest {distance.largest:.2g} (at most {bound.largest:.2g})",
    )
