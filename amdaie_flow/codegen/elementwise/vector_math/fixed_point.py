"""Multiplies 16-bit lanes exactly, which takes a quarter of the instructions that f32 lanes do."""

from dataclasses import dataclass

from amdaie_flow.codegen.elementwise.vector_math.floats import Floats
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes
from amdaie_flow.codegen.llvm.movement import join, split, widen
from amdaie_flow.codegen.llvm.types import Value

_LANE_WISE_I16 = 824
_CONVERSION_BITS = 1024


@dataclass(frozen=True)
class Accumulator:
    """Each value holds the i32 lanes of one instruction: 32 on aie2, and 64 on aie2p."""

    lanes: Lanes
    values: tuple[Value, ...]

    @staticmethod
    def holding(words: Ints) -> "Accumulator":
        lanes, size = words.lanes, 2 * _operand_bits(words.lanes)
        if not lanes.is_aie2 or words.known() is not None:
            return Accumulator(lanes, tuple(words.cut(size)))
        # aie2 joins accumulators with an intrinsic of their own, which `cut` does not use.
        parts = words.packed.values
        pairs = zip(parts[::2], parts[1::2] or parts, strict=True)
        return Accumulator(lanes, tuple(join(lanes.builder, pair) for pair in pairs))

    @staticmethod
    def widening(unsigned: Ints, shift: int) -> "Accumulator":
        """Return 16-bit lanes times 2 ** shift."""
        lanes, builder = unsigned.lanes, unsigned.lanes.builder
        parts = [builder.intrinsic("acc32.v32.I512.ups", each, shift, 0) for each in unsigned.cut()]
        if lanes.is_aie2:
            return Accumulator(lanes, tuple(parts))
        return Accumulator(lanes, (widen(builder, join(builder, parts), 2 * _CONVERSION_BITS),))

    def narrowed(self, shift: int) -> Ints:
        """Return the low 16 bits of each lane over 2 ** shift, rounded to nearest."""
        builder, parts = self.lanes.builder, self._parts(_CONVERSION_BITS)
        narrow = (builder.intrinsic("I512.v32.acc32.srs", part, shift, 1) for part in parts)
        return Ints.of(self.lanes, 16, narrow)

    def as_floats(self) -> Floats:
        return Floats(Ints.of(self.lanes, 32, self._parts(32 * self.lanes.native_floats)))

    def _parts(self, bits: int) -> list[Value]:
        parts = [part for each in self.values for part in split(self.lanes.builder, each, bits)]
        return parts[: -(-32 * self.lanes.count // bits)]


def multiplied(left: Ints, right: Ints | int, start: Accumulator | None = None) -> Accumulator:
    """Return `left * right + start`, for signed factors."""
    lanes, bits = left.lanes, _operand_bits(left.lanes)
    if lanes.is_aie2:
        name = "I512.I512.ACC1024.acc32.mac" if start else "I512.I512.acc32.mul"
    else:
        name = f"I1024.I1024.ACC2048.{'mac' if start else 'mul'}"
    columns = [left.cut(bits), left.like(right).cut(bits), *([start.values] if start else [])]
    rows = zip(*columns, strict=True)
    products = (lanes.builder.intrinsic(f"{name}.conf", *row, _LANE_WISE_I16) for row in rows)
    return Accumulator(lanes, tuple(products))


def _operand_bits(lanes: Lanes) -> int:
    return 512 if lanes.is_aie2 else 1024
