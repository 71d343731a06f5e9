"""Comparisons, selection and extremes. Lane i is bit i of a mask."""

from collections.abc import Callable
from functools import partial

from amdaie_flow.emulator.core.models.lanes import Body, Lanes
from amdaie_flow.emulator.core.models.table import Unit, intrinsic

_row = partial(intrinsic, unit=Unit.MOVE)


def _mask(flags: Lanes) -> Lanes:
    return flags.view(f"i{len(flags)}").to(f"i{max(32, len(flags))}", signed=False)


def _flags(mask: Lanes, lanes: int) -> Lanes:
    return mask.view(f"i{mask.type.bits}").to(f"i{lanes}").view("i1")


def _less(a: Lanes, b: Lanes, signed: Lanes) -> Lanes:
    return signed.ne(0).choose(a < b, b.above(a))


def _at_least(a: Lanes, b: Lanes, signed: Lanes) -> Lanes:
    return ~_less(a, b, signed)


def _rank(bf16: Lanes) -> Lanes:
    """Integers in the order of the floats, with -0 below +0."""
    return bf16 ^ ((bf16 >> 15) & 0x7FFF)


def _ordered(a: Lanes, b: Lanes) -> Lanes:
    return ~((a & 0x7FFF).apply("smax", b & 0x7FFF) > 0x7F80)


def _less_bf16(a: Lanes, b: Lanes) -> Lanes:
    return (_rank(a) < _rank(b)) & _ordered(a, b)


def _at_least_bf16(a: Lanes, b: Lanes) -> Lanes:
    return ~(_rank(a) < _rank(b)) & _ordered(a, b)


def _compare(test: Callable[..., Lanes], body: Body, *operands: Lanes) -> Lanes:
    return _mask(test(*operands))


def _extreme(test: Callable[..., Lanes], body: Body, *operands: Lanes) -> tuple[Lanes, Lanes]:
    holds = test(*operands)
    return holds.choose(operands[1], operands[0]), _mask(holds)


def _is_zero(body: Body, a: Lanes) -> Lanes:
    return _mask(a.eq(0))


def _select(body: Body, a: Lanes, b: Lanes, mask: Lanes) -> Lanes:
    return _flags(mask, len(a)).choose(b, a)


def _add_or_subtract(body: Body, a: Lanes, b: Lanes, mask: Lanes) -> Lanes:
    return _flags(mask, len(a)).choose(a - b, a + b)


def _add_rows(bits: int) -> None:
    vector, mask = f"{512 // bits}xi{bits}", "2xi32" if bits == 8 else "i32"
    pair = f"{vector}, {vector}"
    for name, extreme, test in (("lt", "vmax", _less), ("ge", "vmin", _at_least)):
        _row(f"v{name}{bits}", f"{pair}, i32 -> {mask}")(partial(_compare, test))
        _row(f"{extreme}.{name}{bits}", f"{pair}, i32 -> {vector}, {mask}")(partial(_extreme, test))
    _row(f"veqz{bits}", f"{vector} -> {mask}")(_is_zero)
    _row(f"vsel{bits}", f"{pair}, {mask} -> {vector}")(_select)
    _row(f"vaddsub{bits}", f"{pair}, {mask} -> {vector}")(_add_or_subtract)


for _bits in (8, 16, 32):
    _add_rows(_bits)
_row("vltbf16", "32xbf16, 32xbf16 -> i32")(partial(_compare, _less_bf16))
_row("vgebf16", "32xbf16, 32xbf16 -> i32")(partial(_compare, _at_least_bf16))
_row("vmax.ltbf16", "32xbf16, 32xbf16 -> 32xbf16, i32")(partial(_extreme, _less_bf16))
_row("vmin.gebf16", "32xbf16, 32xbf16 -> 32xbf16, i32")(partial(_extreme, _at_least_bf16))
