"""Count the same pattern in other units: elements, bytes or words."""

from typing import Protocol, Self, TypeVar

from amdaie_passes.patterns.strided import Dimension, Pattern


class _Divisible(Protocol):
    def __add__(self, other: Self | int, /) -> Self: ...
    def __sub__(self, other: Self, /) -> Self: ...
    def __mul__(self, other: int, /) -> Self: ...
    def __floordiv__(self, other: int, /) -> Self: ...
    def __mod__(self, other: int, /) -> Self: ...


N = TypeVar("N", bound=_Divisible)


def in_bytes(pattern: Pattern[N], unit: int) -> Pattern[N]:
    """Turn a pattern over items of `unit` bytes into a pattern over their bytes."""
    outer = (Dimension(size, stride * unit) for size, stride in pattern.dimensions)
    one = pattern.offset * 0 + 1
    return Pattern(pattern.offset * unit, (*outer, Dimension(unit, one))).coalesced()


def in_units(pattern: Pattern[N], unit: int) -> Pattern[N] | None:
    """Turn a pattern over bytes into one over items of `unit` bytes, unless it cuts through one."""
    pattern = pattern.coalesced()
    if unit == 1:
        return pattern
    if not pattern.dimensions:
        return None
    *outer, (run, step) = pattern.dimensions
    if step != 1 or run % unit or pattern.offset % unit != 0:
        return None
    if any(stride % unit != 0 for _, stride in outer):
        return None
    dimensions = (Dimension(size, stride // unit) for size, stride in outer)
    return Pattern(pattern.offset // unit, (*dimensions, Dimension(run // unit, step))).coalesced()
