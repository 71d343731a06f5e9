"""Convert between access patterns and the `[offsets] [sizes] [strides]` lists that ops hold."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, IntegerAttr

from amdaie_passes.patterns.polynomial import Index, Polynomial
from amdaie_passes.patterns.strided import Pattern


@dataclass(frozen=True)
class Slice:
    """A slice visits the sum of `(offset + step) * stride`. An empty one visits everything."""

    offsets: Sequence[Index] = ()
    sizes: Sequence[Index] = ()
    strides: Sequence[Index] = ()

    def pattern(self, whole: int) -> Pattern[Polynomial] | None:
        """Return None where a size is unknown. `whole` is the number of elements in the memory."""
        if not self.sizes:
            return Pattern.of(Polynomial.of(0), (whole, Polynomial.of(1)))
        start = Polynomial.of(0)
        dimensions = []
        for offset, size, stride in zip(self.offsets, self.sizes, self.strides, strict=True):
            if (count := Polynomial.of(size).constant) is None:
                return None
            start += Polynomial.of(offset) * stride
            dimensions.append((count, Polynomial.of(stride)))
        return Pattern.of(start, *dimensions)

    def static_pattern(self, whole: int) -> Pattern[int] | None:
        pattern = self.pattern(whole)
        return None if pattern is None else as_static(pattern)

    @staticmethod
    def of(pattern: Pattern[int]) -> "Slice":
        return _with_offset(pattern.offset, list(pattern.dimensions))

    @staticmethod
    def materialize(pattern: Pattern[Polynomial], builder: Builder) -> "Slice":
        dimensions = [(size, listed(stride, builder)) for size, stride in pattern.dimensions]
        return _with_offset(listed(pattern.offset, builder), dimensions)


def listed(number: Index | Polynomial, builder: Builder) -> Index:
    """Spell a number for an op's lists, which hold a negative one only as an operand."""
    index = number.materialize(builder) if isinstance(number, Polynomial) else number
    if isinstance(index, int) and index < 0:
        return builder.insert(arith.ConstantOp(IntegerAttr(index, IndexType()))).result
    return index


def _with_offset(offset: Index, dimensions: list[tuple[int, Index]]) -> Slice:
    """The offset counts elements, so it needs a dimension of stride 1 to stand in."""
    if not dimensions or (dimensions[-1][1] != 1 and offset != 0):
        dimensions.append((1, 1))
    sizes, strides = zip(*dimensions, strict=True)
    return Slice((*[0] * (len(sizes) - 1), offset), sizes, strides)


def as_static(pattern: Pattern[Polynomial]) -> Pattern[int] | None:
    dimensions = []
    for size, stride in pattern.dimensions:
        if stride.constant is None:
            return None
        dimensions.append((size, stride.constant))
    offset = pattern.offset.constant
    return None if offset is None else Pattern.of(offset, *dimensions)
