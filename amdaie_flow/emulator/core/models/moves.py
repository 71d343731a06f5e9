"""Intrinsics that only rearrange bits."""

from functools import partial

from amdaie_flow.emulator.core.ir.types import Type
from amdaie_flow.emulator.core.models.lanes import Body, Lanes, join
from amdaie_flow.emulator.core.models.table import (
    AIE2,
    AIE2P,
    NotModelledError,
    Unit,
    intrinsic,
)

# A mode transposes a matrix: (item bits, rows, columns). Those of 1024 bits take two modes.
# fmt: off
_TRANSPOSES = {
    0: (8, 64, 2), 2: (16, 32, 2), 4: (32, 16, 2), 6: (64, 8, 2), 8: (128, 4, 2), 10: (256, 2, 2),
    12: (128, 2, 4), 14: (64, 2, 8), 16: (32, 2, 16), 18: (16, 2, 32), 20: (8, 2, 64),
    22: (512, 1, 2), 24: (16, 16, 4), 26: (16, 4, 16), 28: (16, 8, 4), 29: (16, 4, 8),
    30: (32, 8, 4), 32: (32, 4, 8), 34: (32, 4, 4), 35: (8, 8, 8), 36: (8, 16, 4), 37: (8, 4, 16),
    39: (16, 4, 4), 40: (16, 4, 2), 41: (16, 2, 4), 42: (16, 8, 2), 43: (16, 2, 8),
    44: (16, 16, 2), 45: (16, 2, 16), 46: (8, 8, 4), 47: (8, 4, 8),
    48: (32, 8, 2), 49: (32, 2, 8), 50: (64, 4, 2), 51: (64, 2, 4), 52: (16, 8, 8),
}
# fmt: on
_SWAP_PAIRS = 38


def _shuffle(modes: int, body: Body, a: Lanes, b: Lanes, mode: int) -> Lanes:
    if mode not in range(modes):
        raise NotModelledError(f"shuffle mode {mode}")
    if mode == _SWAP_PAIRS:
        return a.view("i16").take(lane ^ 1 for lane in range(32))
    is_high_half = mode not in _TRANSPOSES
    bits, rows, columns = _TRANSPOSES[mode - is_high_half]
    lane_bits = min(bits, 32)
    width = bits // lane_bits
    order = [
        (block + row * columns + column) * width + lane
        for block in range(0, 1024 // bits, rows * columns)
        for column in range(columns)
        for row in range(rows)
        for lane in range(width)
    ]
    half = order[len(order) // 2 :] if is_high_half else order[: len(order) // 2]
    return a.view(f"i{lane_bits}").take(half, b.view(f"i{lane_bits}"))


intrinsic("vshuffle", "16xi32, 16xi32, const -> 16xi32", Unit.MOVE, AIE2)(partial(_shuffle, 48))
intrinsic("vshuffle", "16xi32, 16xi32, const -> 16xi32", Unit.MOVE, AIE2P)(partial(_shuffle, 54))


@intrinsic("vshift.I512.I512", "16xi32, 16xi32, const, i32 -> 16xi32", Unit.MOVE)
@intrinsic("vshift.bf512.bf512", "32xbf16, 32xbf16, const, i32 -> 32xbf16", Unit.MOVE)
def _slide(body: Body, a: Lanes, b: Lanes, step: int, count: Lanes) -> Lanes:
    if step != 0:
        raise NotModelledError(f"the step {step}")
    body.trap_if(count.above(63), "shifts a vector by {0} bytes, outside 0 to 63", count)
    both = join([a.view("i8"), b.view("i8")])
    for distance in (32, 16, 8, 4, 2, 1):
        moved = both.take((lane + distance) % 128 for lane in range(128))
        both = (count & distance).ne(0).choose(moved, both)
    return both.take(range(64))


def _checked(index: int, count: int) -> int:
    if index not in range(count):
        raise NotModelledError(f"part {index} of {count}")
    return index


def _extract(count: int, body: Body, whole: Lanes, index: int = 0) -> Lanes:
    return whole.split(count)[_checked(index, count)]


def _update(count: int, body: Body, whole: Lanes, part: Lanes, index: int) -> Lanes:
    parts = whole.split(count)
    parts[_checked(index, count)] = part
    return join(parts)


def _set(count: int, body: Body, part: Lanes, index: int = 0) -> Lanes:
    whole = body.undefined(Type(count * len(part), part.type.element))
    return _update(count, body, whole, part, index)


def _concatenate(body: Body, *parts: Lanes) -> Lanes:
    return join(parts)


def _add_parts(prefix: str, suffix: str, role: str, element: str) -> None:
    for small, large in ((256, 512), (512, 1024), (256, 1024)):
        count = large // small
        part, whole = (f"{role} {bits // int(element[-2:])}x{element}" for bits in (small, large))
        inward = f"{prefix}{large}.{prefix}{small}{suffix}"
        outward = f"{prefix}{small}.{prefix}{large}{suffix}"
        row = partial(intrinsic, unit=Unit.RENAME, isas=AIE2)
        row(f"ext.{outward}", f"{whole}, const -> {part}")(partial(_extract, count))
        row(f"set.{inward}", f"{part}, const -> {whole}")(partial(_set, count))
        row(f"concat.{inward}", f"{', '.join([part] * count)} -> {whole}")(_concatenate)
        if count == 2:  # Peano's patterns for updating a quarter seem to lose its neighbour.
            row(f"upd.{inward}", f"{whole}, {part}, const -> {whole}")(partial(_update, count))


_add_parts("I", "", "", "i32")
_add_parts("bf", "", "", "bf16")
_add_parts("", ".acc", "acc", "i64")
intrinsic("set.I512.I128", "4xi32 -> 16xi32", Unit.RENAME, AIE2)(partial(_set, 4))
intrinsic("extract.I128.I512", "16xi32 -> 4xi32", Unit.RENAME, AIE2)(partial(_extract, 4))


def _repeat(group: Lanes) -> Lanes:
    return group.take([*range(len(group))] * (512 // group.type.bits))


@intrinsic("vbroadcast16.bf512", "bf16 -> 32xbf16", Unit.MOVE, AIE2)
@intrinsic("vbroadcast64.I512", "2xi32 -> 16xi32", Unit.MOVE, AIE2)
def _broadcast_group(body: Body, group: Lanes) -> Lanes:
    return _repeat(group)


def _broadcast(bits: int, body: Body, value: Lanes) -> Lanes:
    return _repeat(value.to(f"i{bits}"))


def _check_index(index: Lanes, count: int) -> None:
    index.body.trap_if(index.above(count - 1), f"extracts item {{0}} of {count}", index)


def _lane(vector: Lanes, index: Lanes) -> Lanes:
    _check_index(index, len(vector))
    return vector.at(index)


def _broadcast_lane(body: Body, vector: Lanes, index: Lanes) -> Lanes:
    return _repeat(_lane(vector, index))


def _extract_lane(body: Body, vector: Lanes, index: Lanes, signed: Lanes) -> Lanes:
    return _lane(vector, index).to("i32", signed)


@intrinsic("vextract.broadcast128.I512", "16xi32, i32 -> 16xi32", Unit.MOVE, AIE2P)
def _broadcast_quarter(body: Body, vector: Lanes, index: Lanes) -> Lanes:
    _check_index(index, 4)
    half = (index & 2).eq(0).choose(*vector.split(2))
    return _repeat((index & 1).eq(0).choose(*half.split(2)))


for _bits in (8, 16, 32):
    _vector = f"{512 // _bits}xi{_bits}"
    _row = partial(intrinsic, unit=Unit.MOVE, isas=AIE2)
    _row(f"vbroadcast{_bits}.I512", f"i32 -> {_vector}")(partial(_broadcast, _bits))
    _row(f"vextract.broadcast{_bits}.I512", f"{_vector}, i32 -> {_vector}")(_broadcast_lane)
    _row(f"vextract.elem{_bits}.I512", f"{_vector}, i32, i32 -> i32")(_extract_lane)
