"""Multiplies 32-bit integers with the 16-bit multiplier, in a 64-bit accumulator."""

from collections.abc import Sequence
from dataclasses import dataclass

from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes
from amdaie_flow.codegen.llvm import movement
from amdaie_flow.codegen.llvm.types import I32, I64, Value, constant, vector, vector_of_bits

# Bits of the MAC's configuration word.
_LANE_WISE_I16_TO_I64 = 90
_RIGHT_SIGNED, _LEFT_SIGNED, _SHIFT_ACCUMULATOR_BY_16 = 256, 512, 1024


@dataclass(frozen=True)
class Products:
    """Each accumulator holds 16 lanes of a sum of products."""

    lanes: Lanes
    _accumulators: tuple[Value, ...]

    def shifted(self, count: int) -> Ints:
        """Return the low 32 bits of the sum over `2 ** count`, rounded to nearest even."""
        srs = "I512.v16.acc64.srs"
        values = (self.lanes.builder.intrinsic(srs, each, count, 1) for each in self._accumulators)
        return Ints.of(self.lanes, 32, values)


def sum_products(pairs: Sequence[tuple[Ints, Ints]]) -> Products:
    """Return the sum of `left * right` over the pairs, which are signed."""
    lanes = pairs[0][0].lanes
    zero = Ints.constant(lanes, 0, 16)
    group = 16 if lanes.is_aie2 else 32
    sums = [lanes.builder.zeros(vector(group, I64))] * -(-lanes.count // group)
    has_begun = False
    # Horner's rule in base 2 ** 16. Half 1 of a factor is the high one, and has the sign.
    for halves in ([(1, 1)], [(1, 0), (0, 1)], [(0, 0)]):
        terms = [
            (left.halves()[i], right.halves()[j], i * _LEFT_SIGNED | j * _RIGHT_SIGNED)
            for left, right in pairs
            for i, j in halves
            if left.halves()[i].known() != 0 and right.halves()[j].known() != 0
        ]
        if has_begun and not terms:
            terms = [(zero, zero, 0)]
        for index, (left, right, signs) in enumerate(terms):
            shift = _SHIFT_ACCUMULATOR_BY_16 if has_begun and index == 0 else 0
            sums = _accumulate(sums, left, right, _LANE_WISE_I16_TO_I64 | signs | shift)
        has_begun = has_begun or bool(terms)
    parts = [part for each in sums for part in movement.split(lanes.builder, each, 16 * 64)]
    return Products(lanes, tuple(parts[: lanes.count // 16]))


def multiply(left: Ints, right: Ints | int) -> Ints:
    """Return the low 32 bits of the product."""
    return sum_products([(left, left.like(right))]).shifted(0)


def _accumulate(sums: Sequence[Value], left: Ints, right: Ints, conf: int) -> list[Value]:
    builder = left.lanes.builder
    name, size = (
        ("I512.I512.ACC1024.acc64.mac.conf", 256)
        if left.lanes.is_aie2
        else ("I1024.I1024.ACC2048.mac.conf", 512)
    )
    zeros = constant(vector_of_bits(size, I32), 0)

    def padded(factor: Value) -> Value:
        """Each lane also gains a product from the upper halves of the operands."""
        return movement.join(builder, [builder.bitcast(factor, zeros.type), zeros])

    rows = zip(left.cut(size), right.cut(size), sums, strict=True)
    return [builder.intrinsic(name, padded(a), padded(b), total, conf) for a, b, total in rows]
