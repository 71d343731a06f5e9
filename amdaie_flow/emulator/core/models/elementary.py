"""aie2p's elementary functions. docs/core-model.md says how much of each was measured."""

from amdaie_flow.emulator.core.models.floats import SIGN
from amdaie_flow.emulator.core.models.lanes import Body, Lanes
from amdaie_flow.emulator.core.models.table import AIE2P, Unit, intrinsic

_LOG2_E = float.fromhex("0x1.715476p0")  # An IR constant must be exact in f32.
_BF16_STEPS = 1 << 7
"""This many bf16 values lie between two powers of two."""
_TANH_IS_LINEAR_BELOW = 0.5


def _cut_to_bf16(x: Lanes) -> Lanes:
    return (x.view("i32") & ~0xFFFF).view("float")


def _exp2_bits(x: Lanes) -> Lanes:
    """The bits of the bf16 result are `x` in fixed point, negated by one's complement."""
    magnitude = (x.apply("fabs").apply("minnum", 128) * _BF16_STEPS).to("i32")
    bits = (x < 0).choose(~magnitude, magnitude) + 127 * _BF16_STEPS
    return (bits < _BF16_STEPS).choose(bits.like(0), bits)


def _result(x: Lanes, bits: Lanes) -> Lanes:
    return x.ne(x).choose(bits.like(-1), bits).to("i16")


@intrinsic("exp2", "acc 16xf32 -> 16xbf16", Unit.MOVE, AIE2P)
def _exp2(body: Body, x: Lanes) -> Lanes:
    return _result(x, _exp2_bits(_cut_to_bf16(x)))


@intrinsic("tanh", "acc 16xf32 -> 16xbf16", Unit.MOVE, AIE2P)
def _tanh(body: Body, x: Lanes) -> Lanes:
    """Only the linear part was measured. The rest is as coarse as `exp2` would make it."""
    size = _cut_to_bf16(x).apply("fabs")
    decay = (_exp2_bits(size * (-2 * _LOG2_E)) << 16).view("float")
    curve = ((-decay + 1) / (decay + 1)).apply("maxnum", _TANH_IS_LINEAR_BELOW)
    magnitude = (size < _TANH_IS_LINEAR_BELOW).choose(size, curve)
    return _result(x, (magnitude.view("i32") | (x.view("i32") & SIGN)) >> 16)


@intrinsic("inv", "f32 -> f32", Unit.SCALAR_FLOAT, AIE2P)
def _inverse(body: Body, x: Lanes) -> Lanes:
    return x.like(1) / x


@intrinsic("invsqrt", "f32 -> f32", Unit.SCALAR_FLOAT, AIE2P)
def _inverse_root(body: Body, x: Lanes) -> Lanes:
    return x.like(1) / x.apply("sqrt")


@intrinsic("sqrtf", "f32 -> f32", Unit.SCALAR_FLOAT, AIE2P)
def _root(body: Body, x: Lanes) -> Lanes:
    return x.apply("sqrt")
