"""An access pattern is the addresses that a nest of strided loops visits, in order.

Offsets and strides are integers or, while sizes are unknown, polynomials. Sizes are integers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import prod
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

from amdaie_passes.integers import ceil_div


class _Number(Protocol):
    def __add__(self, other: Self, /) -> Self: ...
    def __sub__(self, other: Self, /) -> Self: ...
    def __mul__(self, other: int, /) -> Self: ...


N = TypeVar("N", bound=_Number)


class Dimension(NamedTuple, Generic[N]):
    size: int
    stride: N


@dataclass(frozen=True)
class Pattern(Generic[N]):
    offset: N
    dimensions: tuple[Dimension[N], ...]
    """The outermost comes first."""

    @staticmethod
    def of(offset: N, *dimensions: tuple[int, N]) -> "Pattern[N]":
        return Pattern(offset, tuple(Dimension(*dimension) for dimension in dimensions))

    @staticmethod
    def strided(offset: N, sizes: Sequence[int], strides: Sequence[N]) -> "Pattern[N]":
        return Pattern.of(offset, *zip(sizes, strides, strict=True))

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(size for size, _ in self.dimensions)

    @property
    def strides(self) -> tuple[N, ...]:
        return tuple(stride for _, stride in self.dimensions)

    @property
    def length(self) -> int:
        return prod(size for size, _ in self.dimensions)

    def addresses(self) -> Iterator[N]:
        if not self.dimensions:
            yield self.offset
            return
        (size, stride), *inner = self.dimensions
        for step in range(size):
            yield from Pattern(self.offset + stride * step, tuple(inner)).addresses()

    def repeated(self, count: int, stride: N) -> "Pattern[N]":
        return Pattern(self.offset, (Dimension(count, stride), *self.dimensions))

    def coalesced(self) -> "Pattern[N]":
        """Return the same addresses in the fewest dimensions."""
        merged: list[Dimension[N]] = []
        for size, stride in self.dimensions:
            if size == 1:
                continue
            if merged and merged[-1].stride == stride * size:
                size *= merged.pop().size
            merged.append(Dimension(size, stride))
        return Pattern(self.offset, tuple(merged))

    def reordered(self, order: "Pattern[int]") -> "Pattern[N] | None":
        """Return the addresses at the positions that `order` visits, if they form a pattern."""
        digits = self.coalesced().dimensions[::-1]
        first = _digits_of(order.offset, digits) if self.length > 0 else None
        if first is None:
            return None
        offset = self.offset
        for value, digit in zip(first, digits, strict=True):
            offset = offset + digit.stride * value

        reach = list(first)
        dimensions: list[Dimension[N]] = []
        for size, step in reversed(order.coalesced().dimensions):
            if step == 0:
                dimensions.append(Dimension(size, self.offset * 0))
                continue
            for index, digit in enumerate(digits):
                if size > 1 and step % digit.size == 0:
                    step //= digit.size
                elif size > 1:
                    count = min(size, ceil_div(digit.size, step))
                    if count < size and (size % count or digit.size % step):
                        return None
                    dimensions.append(Dimension(count, digit.stride * step))
                    reach[index] += (count - 1) * step
                    size, step = size // count, 1
            if size > 1:
                return None
        # A carry from one digit into the next would break the stride.
        if any(top >= digit.size for top, digit in zip(reach, digits, strict=True)):
            return None
        return Pattern(offset, tuple(reversed(dimensions))).coalesced()


def _digits_of(position: int, digits: Sequence[Dimension[N]]) -> list[int] | None:
    values = []
    for digit in digits:
        position, value = divmod(position, digit.size)
        values.append(value)
    return None if position else values


def contiguous(length: int, offset: int = 0) -> Pattern[int]:
    return Pattern.of(offset, (length, 1))


def row_major_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))


def row_major(shape: Sequence[int]) -> Pattern[int]:
    return Pattern.strided(0, shape, row_major_strides(shape))


def stacked(patterns: Sequence[Pattern[N]]) -> Pattern[N] | None:
    """Return one pattern that visits `patterns` in turn, if they are evenly spaced copies."""
    first = patterns[0]
    steps = [after.offset - before.offset for before, after in pairwise(patterns)]
    if any(pattern.dimensions != first.dimensions for pattern in patterns):
        return None
    if any(step != steps[0] for step in steps):
        return None
    return first.repeated(len(patterns), steps[0] if steps else first.offset * 0)


def inverse(pattern: Pattern[int]) -> Pattern[int] | None:
    """Return when a permutation of a contiguous range visits each address of the range."""
    ordered = sorted(
        zip(pattern.dimensions, row_major_strides(pattern.sizes), strict=True),
        key=lambda pair: -pair[0].stride,
    )
    visited = Pattern(0, tuple(dimension for dimension, _ in ordered))
    if visited.coalesced() != contiguous(pattern.length).coalesced():
        return None
    return Pattern.of(0, *((size, when) for (size, _), when in ordered)).coalesced()


def by_address(pattern: Pattern[int]) -> tuple[Pattern[int], Pattern[int]]:
    """Factor `pattern` into a walk in its longest runs, and the order in which it reads that."""
    walk = pattern.coalesced().dimensions
    axes = sorted((a for a, each in enumerate(walk) if each.stride), key=lambda a: -walk[a].stride)
    steps = dict(zip(axes, row_major_strides([walk[axis].size for axis in axes]), strict=True))
    order = ((size, steps.get(axis, 0)) for axis, (size, _) in enumerate(walk))
    return Pattern(pattern.offset, tuple(walk[axis] for axis in axes)), Pattern.of(0, *order)


class Bounds(NamedTuple):
    start: int
    stop: int


def bounds(pattern: Pattern[int]) -> Bounds:
    """Gives the lowest address, and the one past the highest."""
    spans = [(size - 1) * stride for size, stride in pattern.dimensions]
    low = pattern.offset + sum(span for span in spans if span < 0)
    return Bounds(low, low + sum(map(abs, spans)) + 1)


def extent(pattern: Pattern[int]) -> range:
    """Return the smallest range that holds every address."""
    return range(*bounds(pattern))


def run_length(pattern: Pattern[N]) -> int:
    """Count the consecutive addresses that are visited at a time."""
    dimensions = pattern.coalesced().dimensions
    return dimensions[-1].size if dimensions and dimensions[-1].stride == 1 else 1
