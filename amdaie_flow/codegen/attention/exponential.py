"""Computes e ** (scale * x) as bf16, for f32 lanes that are negative or not far above zero.

A bf16's bits, read as a fixed-point number, are nearly its logarithm. So `x` is scaled in an
accumulator whose last place is fixed, and integer MACs bend the straight line between two powers
of two into the curve.
"""

import math
from typing import NamedTuple

from amdaie_flow.codegen.elementwise.vector_math.floats import Floats, dot
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes
from amdaie_flow.codegen.llvm.movement import join, split
from amdaie_flow.codegen.llvm.types import Value

_LOG2_E = 1 / math.log(2)
_LEAST_DOUBLINGS = -120
_ORIGIN = 512.0 + 2 * 127
"""Plus 2 t, this has 127 + t in bits 15 to 22, the fraction of t below, and a clear bit 23."""
_LANE_WISE_I16 = 824


class Exponential(NamedTuple):
    scale: float
    is_fast: bool = False
    """On aie2p, this allows rounding `x` to bf16, and the coarse `exp2` instruction."""

    def argument_for(self, doublings: float) -> float:
        """Return the `x` at which the result is 2 ** doublings."""
        return doublings / (self.scale * _LOG2_E)

    def of(self, x: Floats) -> Floats:
        """The result is within 0.6% unless fast. It is 1 at zero, 0 if tiny, and NaN for NaN."""
        lanes, head = x.lanes, x.to_bf16()
        if self.is_fast and not lanes.is_aie2:
            doublings = _scaled([head], self.scale * _LOG2_E, None).bits.cut()
            powers = (lanes.builder.intrinsic("exp2", each) for each in doublings)
            return Floats(Ints.of(lanes, 16, powers))
        power = _power_of_two(_scaled(x.parts(2), 2 * self.scale * _LOG2_E, x.like(_ORIGIN)))
        least = x.like(self.argument_for(_LEAST_DOUBLINGS)).to_bf16()
        zero_or_nan = head.bits.picked_by("vmax.ltbf16", head.bits.like(0))
        return Floats(zero_or_nan.where(head.bits.mask_from("vgebf16", least.bits), power))


def _scaled(parts: list[Floats], factor: float, start: Floats | None) -> Floats:
    """Multiply to 15 bits. The parts of `factor` have one sign, so minus infinity stays so."""
    high, *low = parts[0].like(factor).parts(2)
    products = [(part, high) for part in parts] + [(parts[0], part) for part in low]
    return dot(products, start)


def _power_of_two(fixed: Floats) -> Ints:
    """2 ** f - 1 is f + f (f - 1) (39 + 10 f) / 128 within 0.0002, for f from 0 to 1."""
    lanes, values = fixed.lanes, fixed.bits.packed.values
    line = join(lanes.builder, values * 2 if lanes.count == 16 else values)
    fraction = _narrowed(lanes, line, 7) & 0xFF
    bow = _narrowed(lanes, _multiplied(fraction, fraction - 0x100), 8)
    depth = _narrowed(lanes, _multiplied(fraction, fraction.like(10)), 8) + 39
    return _narrowed(lanes, _multiplied(bow, depth, line), 8)


def _multiplied(left: Ints, right: Ints, *start: Value) -> Value:
    """Return an accumulator of i32 lanes."""
    lanes = left.lanes
    if lanes.is_aie2:
        name, bits = "I512.I512.ACC1024.acc32.mac" if start else "I512.I512.acc32.mul", 512
    else:
        name, bits = f"I1024.I1024.ACC2048.{'mac' if start else 'mul'}", 1024
    scales = (*left.cut(bits), *right.cut(bits))
    return lanes.builder.intrinsic(f"{name}.conf", *scales, *start, _LANE_WISE_I16)


def _narrowed(lanes: Lanes, accumulator: Value, shift: int) -> Ints:
    """Return the low 16 bits of each lane over 2 ** shift, rounded to nearest."""
    builder = lanes.builder
    parts = split(builder, accumulator, 1024)
    narrow = (builder.intrinsic("I512.v32.acc32.srs", part, shift, 1) for part in parts)
    return Ints.of(lanes, 16, narrow)
