"""Conversions between vectors and accumulators, and unpacking."""

from functools import partial

from amdaie_flow.emulator.core.models import floats, rounding
from amdaie_flow.emulator.core.models.lanes import Body, Lanes
from amdaie_flow.emulator.core.models.table import AIE2, AIE2P, BOTH, Unit, accumulator, intrinsic

# Lanes, the bits of each in a vector and in an accumulator, and who has the pair.
_WIDTHS = (
    (32, 8, 32, BOTH),
    (16, 16, 32, BOTH),
    (32, 16, 32, BOTH),
    (16, 16, 64, BOTH),
    (8, 32, 64, BOTH),
    (16, 32, 64, BOTH),
    (64, 8, 32, AIE2P),
    (32, 16, 64, AIE2P),
)
_BFP_BLOCK = 8
_BFP_DROPPED_BITS = 24 - 7


def _check_shift(shift: Lanes, least: int, greatest: int) -> None:
    message = f"shifts by {{0}} bits in a conversion, outside {least} to {greatest}"
    shift.body.trap_if((shift < least) | (shift > greatest), message, shift)


def _ups(wide: int, body: Body, vector: Lanes, shift: Lanes, signed: Lanes) -> Lanes:
    _check_shift(shift, 0, wide - 1)
    return rounding.shift_left(vector.to(f"i{wide}", signed), shift)


def _srs(narrow: int, wide: int, body: Body, sums: Lanes, shift: Lanes, signed: Lanes) -> Lanes:
    _check_shift(shift, 0, wide - 1)
    return rounding.narrow(rounding.shift_right(sums.view(f"i{wide}"), shift), narrow, signed)


def _add_integer_rows(isa: str, lanes: int, narrow: int, wide: int) -> None:
    vector, sums = f"{lanes}xi{narrow}", accumulator(isa, lanes, f"i{wide}")
    ups, srs = f"acc{wide}.v{lanes}.I{lanes * narrow}", f"I{lanes * narrow}.v{lanes}.acc{wide}"
    intrinsic(f"{ups}.ups", f"{vector}, i32, i32 -> {sums}", Unit.UPS, [isa])(partial(_ups, wide))
    intrinsic(f"{srs}.srs", f"{sums}, i32, i32 -> {vector}", Unit.SRS, [isa])(
        partial(_srs, narrow, wide)
    )


for _lanes, _narrow, _wide, _isas in _WIDTHS:
    for _isa in _isas:
        _add_integer_rows(_isa, _lanes, _narrow, _wide)


@intrinsic("v16bf16.to.v16accfloat", "16xbf16 -> acc 8xi64", Unit.TO_F32, AIE2)
@intrinsic("v16bf16.to.v16accfloat", "16xbf16 -> acc 16xf32", Unit.TO_F32, AIE2P)
@intrinsic("v32bf16.to.v32accfloat", "32xbf16 -> acc 32xf32", Unit.TO_F32, AIE2P)
def _to_f32(body: Body, vector: Lanes) -> Lanes:
    return floats.widen(vector)


@intrinsic("v16accfloat.to.v16bf16", "acc 8xi64 -> 16xbf16", Unit.TO_BF16, AIE2)
@intrinsic("v16accfloat.to.v16bf16", "acc 16xf32 -> 16xbf16", Unit.TO_BF16, AIE2P)
@intrinsic("v32accfloat.to.v32bf16", "acc 32xf32 -> 32xbf16", Unit.TO_BF16, AIE2P)
def _to_bf16(body: Body, sums: Lanes) -> Lanes:
    return floats.to_bf16(sums)


@intrinsic("v16bf16.to.v16i32", "16xbf16, i32 -> 16xi32", Unit.TO_I32)
def _to_i32(body: Body, vector: Lanes, shift: Lanes) -> Lanes:
    _check_shift(shift, -32, 31)
    scale = ((shift + 127) << 23).view("float")
    whole = (floats.widen(vector).to("double") * scale).apply("floor")
    # NaN goes to the limit of its sign, as if it were a large number.
    limit = (vector < 0).choose(whole.like(-(2.0**31)), 2.0**31 - 1)
    return (whole.apply("fabs") < 2.0**31).choose(whole, limit).to("i32")


def _largest_in_block(values: Lanes) -> Lanes:
    for distance in (1, 2, 4):
        values = values.apply("smax", values.take(lane ^ distance for lane in range(len(values))))
    return values


@intrinsic("v64accfloat.to.v64bfp16ebs8", "acc 64xf32 -> 64xi8, 8xi8", Unit.TO_BFP16, AIE2P)
def _to_bfp16(body: Body, sums: Lanes) -> tuple[Lanes, Lanes]:
    bits = sums.view("i32")
    exponents = (bits >> 23) & 0xFF
    magnitudes = exponents.eq(0).choose(bits.like(0), (bits & 0x7F_FFFF) | 0x80_0000)
    values = (bits < 0).choose(-magnitudes, magnitudes)

    # A value that rounds up to 128 by itself needs the next exponent, but -128 fits.
    alone = rounding.shift_right(values, _BFP_DROPPED_BITS)
    needed = (alone > 127).choose(exponents + 1, exponents)
    shared = _largest_in_block(needed).apply("smin", 0xFF)
    # Past 26 bits only the sign is left to round by.
    shifts = (shared - exponents + _BFP_DROPPED_BITS).apply("smin", 26)
    mantissas = rounding.shift_right(values, shifts)
    return mantissas.to("i8"), shared.take(range(0, 64, _BFP_BLOCK)).to("i8")


@intrinsic("unpack.I16.I8", "32xi8, i32 -> 32xi16", Unit.UNPACK, AIE2)
@intrinsic("unpack.I512.I16.I8", "32xi8, i32 -> 32xi16", Unit.UNPACK, AIE2P)
@intrinsic("unpack.I1024.I16.I8", "64xi8, i32 -> 64xi16", Unit.UNPACK, AIE2P)
def _unpack_bytes(body: Body, packed: Lanes, signed: Lanes) -> Lanes:
    return packed.to("i16", signed)


@intrinsic("unpack.I8.I4", "32xi8, i32 -> 32xi16", Unit.UNPACK, AIE2)
@intrinsic("unpack.I512.I8.I4", "32xi8, i32 -> 64xi8", Unit.UNPACK, AIE2P)
@intrinsic("unpack.I1024.I8.I4", "64xi8, i32 -> 128xi8", Unit.UNPACK, AIE2P)
def _unpack_nibbles(body: Body, packed: Lanes, signed: Lanes) -> Lanes:
    return signed.ne(0).choose(nibbles(packed, signed=True), nibbles(packed, signed=False))


def nibbles(packed: Lanes, signed: bool) -> Lanes:
    """As bytes, the low one first."""
    pairs = packed.view("i8").to("i16", signed=False)
    spread = ((pairs | (pairs << 4)) & 0x0F0F).view("i8")
    return (spread ^ 8) - 8 if signed else spread
