"""Rounding and saturation, by the modes in the control registers."""

from amdaie_flow.emulator.core.models.lanes import Lanes

# Whether a mode steps up from the floor: bit 2 * negative + odd of its entry.
_DOWN, _UP, _TO_ZERO, _FROM_ZERO, _TO_EVEN, _TO_ODD = 0b0000, 0b1111, 0b1100, 0b0011, 0b1010, 0b0101
_NEAREST = 8
"""Modes with this bit round to the nearest, and follow their entry only for ties."""
ROUNDING_MODES = {
    **dict(enumerate((_DOWN, _UP, _TO_ZERO, _FROM_ZERO))),
    **dict(enumerate((_DOWN, _UP, _TO_ZERO, _FROM_ZERO, _TO_EVEN, _TO_ODD), start=_NEAREST)),
}
_OFF, _ON, _SYMMETRIC = SATURATION_MODES = (0, 1, 3)


def shift_right(value: Lanes, shift: Lanes | int) -> Lanes:
    """Signed and rounded. `shift` is less than the width of a lane."""
    body = value.body
    mode = body.get("rounding")
    entries = sum(entry << 4 * number for number, entry in ROUNDING_MODES.items())
    entry = (mode.to("i64").like(entries) >> (mode << 2)) & 0b1111
    floor = value >> shift
    case = (value < 0).choose((floor & 1) | 2, floor & 1)
    steps_up = (value.like(entry) >> case) & 1
    unit = value.like(1) << shift
    half = unit.above(1).choose((unit - 1 >> 1) + 1 - steps_up, 0)
    threshold = (mode & _NEAREST).ne(0).choose(half, steps_up.ne(0).choose(value.like(0), unit - 1))
    return (value & (unit - 1)).above(threshold).choose(floor + 1, floor)


def narrow(value: Lanes, bits: int, signed: Lanes) -> Lanes:
    """Signed lanes to narrower ones, saturated or wrapped."""
    mode = value.body.get("saturation")
    half = 1 << (bits - 1)
    least = mode.eq(_SYMMETRIC).choose(value.like(1 - half), -half)
    least = signed.ne(0).choose(least, 0)
    greatest = signed.ne(0).choose(value.like(half - 1), 2 * half - 1)
    clamped = value.apply("smax", least).apply("smin", greatest)
    return mode.eq(_OFF).choose(value, clamped).to(f"i{bits}")


def shift_left(value: Lanes, shift: Lanes) -> Lanes:
    """Signed, and saturated or wrapped."""
    shifted = value << shift
    greatest = (1 << (value.type.lane_bits - 1)) - 1
    limit = (value < 0).choose(value.like(~greatest), greatest)
    clamped = (shifted >> shift).eq(value).choose(shifted, limit)
    return value.body.get("saturation").eq(_OFF).choose(shifted, clamped)
