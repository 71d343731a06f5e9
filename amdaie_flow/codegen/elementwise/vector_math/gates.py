"""Computes activations such as GELU and SiLU in one piece, for bf16 results.

Each is x * gate(x), where the gate rises from 0 to 1 and gate(x) + gate(-x) = 1. So it is also
relu(x) - |x| * gate(-|x|), and the logarithm of that last gate is close to a short polynomial.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from numpy.typing import NDArray

from amdaie_flow.codegen.elementwise.vector_math.fixed_point import Accumulator, multiplied
from amdaie_flow.codegen.elementwise.vector_math.floats import ONE, ROUNDER, Floats, dot
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.llvm.types import nearest_bf16

Function = Callable[[NDArray[np.float64]], NDArray[np.float64]]

_LEAST_GATE = 2.0**-24
"""A smaller gate counts as zero, as it does in an f32 sum with 1."""
_FIT_ERROR = 1.2e-3
"""The polynomial may miss the gate's logarithm by this."""
_MOST_DEGREE = 10
_SAMPLES = np.geomspace(2.0**-10, 2.0**20, 1921)
_NODES = np.cos(np.linspace(0, math.pi, 130)[1:-1])
_STEPS = 2**16
_LOGARITHM_BITS = 10


class Gate(NamedTuple):
    reach: float
    """From this size of x on, the gate is 0 or 1."""
    steps_per_unit: float
    """Both are bf16 values. A size within reach makes fewer than 2 ** 16 steps."""
    logarithm: Polynomial
    """This is log2 gate(-|x|), in a variable that goes from -1 to 1 in 2 ** 16 steps."""


def fit_gate(activation: Function) -> Gate | None:
    """Return None unless `activation` has the form above, and a polynomial fits its gate."""

    def gate(x: NDArray[np.float64]) -> NDArray[np.float64]:
        return activation(x) / x

    lower = gate(-_SAMPLES)
    is_open = ~(abs(lower) < _LEAST_GATE)
    is_symmetric = np.all(abs(lower + gate(_SAMPLES) - 1) < _LEAST_GATE)
    if not is_symmetric or is_open[-1] or not is_open[0]:
        return None
    reach = nearest_bf16(float(_SAMPLES[is_open][-1]) * 1.02)
    steps_per_unit = nearest_bf16(0.99 * _STEPS / reach)
    logarithms = np.log2(gate(-(_NODES + 1) * _STEPS / 2 / steps_per_unit))
    if not np.all(abs(logarithms) < 2 ** (15 - _LOGARITHM_BITS) - 1):
        return None
    for degree in range(2, _MOST_DEGREE + 1):
        fit = Chebyshev.fit(_NODES, logarithms, degree, domain=(-1, 1))
        if abs(fit(_NODES) - logarithms).max() < _FIT_ERROR:
            return Gate(reach, steps_per_unit, fit.convert(kind=Polynomial))
    return None


def gated(x: Floats, gate: Gate) -> Floats:
    """Return x * gate(x), within 0.3%."""
    head, *rest = x.parts(2)
    # Out of reach a size counts as zero, so that relu(x) is all that is left.
    is_far = ~head.magnitude.less(x.like(gate.reach).bits, signed=False)
    lows = [low.where(is_far, 0.0) for low in rest]
    size = abs(head).where(is_far, 0.0)
    size_lows = [Floats(low.bits + head.sign) for low in lows]

    scaled = [(part, x.like(gate.steps_per_unit)) for part in (size, *size_lows)]
    steps = Accumulator.holding(dot(scaled, x.like(ROUNDER)).bits).narrowed(0)
    lower, *lower_rest = _power_of_two(_horner(steps - _STEPS // 2, gate.logarithm)).parts(2)

    # A product with 0 or 1 makes NaN of minus infinity, as the activation's own formula does.
    step = x.like(1.0).where(head.is_negative, 0.0)
    relu = dot([(part, step) for part in (head, *lows)])
    excess = [(size, part) for part in (lower, *lower_rest)] + [(low, lower) for low in size_lows]
    return dot(excess, relu, subtract=True)


def _horner(x: Ints, polynomial: Polynomial) -> Ints:
    """`x` has 15 fraction bits. Each partial result has as many as fit, and the last has 10."""
    coefficients = np.asarray(polynomial.coef, np.float64)
    partials = (Polynomial(coefficients[start:]) for start in range(1, len(coefficients)))
    bits = [_LOGARITHM_BITS]
    for partial in partials:
        fitting = math.floor(15 - math.log2(1.01 * abs(partial(_NODES)).max()))
        bits.append(min(fitting, bits[-1] + 15))
    words = [round(each * 2.0**count) for each, count in zip(coefficients, bits, strict=True)]
    total = x.like(words[-1])
    for degree in reversed(range(len(words) - 1)):
        total = multiplied(x, total).narrowed(15 + bits[degree + 1] - bits[degree]) + words[degree]
    return total


def _power_of_two(exponent: Ints) -> Floats:
    """2 ** f - 1 is f + f (f - 1) (39 + 10 f) / 128 within 0.0002, which gives an f32's bits."""
    one = 1 << _LOGARITHM_BITS
    fraction = exponent & one - 1
    bow = multiplied(fraction, fraction - one).narrowed(7)
    depth = multiplied(fraction, 80).narrowed(_LOGARITHM_BITS) + 312
    line = multiplied(exponent, 1 << 13, Accumulator.holding(Ints.constant(exponent.lanes, ONE)))
    return multiplied(bow, depth, line).as_floats()
