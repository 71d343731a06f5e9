"""Computes e ** (scale * x) as bf16, for f32 lanes that are negative or not far above zero.

A bf16's bits, read as a fixed-point number, are nearly its logarithm. So `x` is scaled in an
accumulator whose last place is fixed, and integer MACs bend the straight line between two powers
of two into the curve.
"""

import math
from typing import NamedTuple

from amdaie_flow.codegen.elementwise.vector_math.fixed_point import Accumulator, multiplied
from amdaie_flow.codegen.elementwise.vector_math.floats import Floats, dot
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes

_LOG2_E = 1 / math.log(2)
_LEAST_DOUBLINGS = -120
_ORIGIN = 512.0 + 2 * 127
"""Plus 2 t, this has 127 + t in bits 15 to 22, the fraction of t below, and a clear bit 23."""


class Exponential(NamedTuple):
    scale: float
    is_fast: bool = False
    """On aie2p, this allows rounding `x` to bf16, and the coarse `exp2` instruction."""

    def argument_for(self, doublings: float) -> float:
        """Return the `x` at which the result is 2 ** doublings."""
        return doublings / (self.scale * _LOG2_E)

    def of(self, x: Floats) -> Floats:
        """The result is within 0.6% unless fast. It is 1 at zero, 0 if tiny, and NaN for NaN."""
        begun = self.begin(x)
        return Floats(begun) if self.is_one_step(x.lanes) else power_of_two(begun)

    def is_one_step(self, lanes: Lanes) -> bool:
        return self.is_fast and not lanes.is_aie2

    def begin(self, x: Floats) -> Ints:
        """Return the result's bits if that takes one step, and else what `power_of_two` takes."""
        lanes, head = x.lanes, x.to_bf16()
        zero_or_nan = head.bits.picked_by("vmax.ltbf16", head.bits.like(0))
        if self.is_one_step(lanes):
            doublings = _scaled([head], self.scale * _LOG2_E, None).bits.cut()
            usual = Ints.of(lanes, 16, (lanes.builder.intrinsic("exp2", d) for d in doublings))
        else:
            fixed = _scaled(x.parts(2), 2 * self.scale * _LOG2_E, x.like(_ORIGIN))
            usual = Accumulator.holding(fixed.bits).narrowed(7)
            zero_or_nan += zero_or_nan  # The exponent field lies one bit higher.
        # Nobody has measured what `exp2` gives for NaN or far below zero, so that is not used.
        least = x.like(self.argument_for(_LEAST_DOUBLINGS)).to_bf16()
        return zero_or_nan.where(head.bits.mask_from("vgebf16", least.bits), usual)


def power_of_two(logarithm: Ints) -> Floats:
    """Its high byte is a bf16's exponent field, and its low byte is a fraction f.

    2 ** f - 1 is f + f (f - 1) (39 + 10 f) / 128 within 0.0002.
    """
    fraction = logarithm & 0xFF
    bow = multiplied(fraction, fraction - 0x100).narrowed(1)
    depth = multiplied(fraction, 10).narrowed(8) + 39
    return Floats(multiplied(bow, depth, Accumulator.widening(logarithm, 14)).narrowed(15))


def _scaled(parts: list[Floats], factor: float, start: Floats | None) -> Floats:
    """Multiply to 15 bits. The parts of `factor` have one sign, so minus infinity stays so."""
    high, *low = parts[0].like(factor).parts(2)
    products = [(part, high) for part in parts] + [(parts[0], part) for part in low]
    return dot(products, start)
