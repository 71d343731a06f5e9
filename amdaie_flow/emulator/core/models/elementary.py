"""aie2p's elementary functions. They are known only in outline, so none is bit-exact."""

import math

from amdaie_flow.emulator.core.models.floats import SIGN
from amdaie_flow.emulator.core.models.lanes import Body, Lanes
from amdaie_flow.emulator.core.models.table import AIE2P, Unit, intrinsic

_LOG2_E = float.fromhex("0x1.715476p0")  # An IR constant must be exact in f32.


def _coarse_exp2(x: Lanes) -> Lanes:
    """Straight lines between the powers of two: the bits of the result are linear in `x`."""
    clamped = x.apply("maxnum", -127).apply("minnum", 128)
    bits = (clamped * 2.0**23).apply("floor").to("i32") + (127 << 23)
    return x.ne(x).choose(x.like(math.nan), (x < -126).choose(x.like(0), bits.view("float")))


def _truncated(value: Lanes) -> Lanes:
    return (value.view("i32") >> 16).to("i16")


@intrinsic("exp2", "acc 16xf32 -> 16xbf16", Unit.MOVE, AIE2P)
def _exp2(body: Body, x: Lanes) -> Lanes:
    return _truncated(_coarse_exp2(x))


@intrinsic("tanh", "acc 16xf32 -> 16xbf16", Unit.MOVE, AIE2P)
def _tanh(body: Body, x: Lanes) -> Lanes:
    """As coarse as `exp2` would make it."""
    decay = _coarse_exp2(x.apply("fabs") * (-2 * _LOG2_E))
    magnitude = ((-decay + 1) / (decay + 1)).apply("fabs")
    return _truncated(magnitude.view("i32") | (x.view("i32") & SIGN))


@intrinsic("inv", "f32 -> f32", Unit.SCALAR_FLOAT, AIE2P)
def _inverse(body: Body, x: Lanes) -> Lanes:
    return x.like(1) / x


@intrinsic("invsqrt", "f32 -> f32", Unit.SCALAR_FLOAT, AIE2P)
def _inverse_root(body: Body, x: Lanes) -> Lanes:
    return x.like(1) / x.apply("sqrt")


@intrinsic("sqrtf", "f32 -> f32", Unit.SCALAR_FLOAT, AIE2P)
def _root(body: Body, x: Lanes) -> Lanes:
    return x.apply("sqrt")
