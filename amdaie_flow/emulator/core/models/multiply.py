"""Multiply-accumulates and accumulator adds, as their conf words configure them."""

from collections.abc import Mapping, Sequence
from enum import IntFlag
from functools import partial, reduce
from operator import add
from typing import NamedTuple

from amdaie_flow.emulator.core.models import floats
from amdaie_flow.emulator.core.models.conversions import nibbles
from amdaie_flow.emulator.core.models.lanes import Body, Lanes
from amdaie_flow.emulator.core.models.table import (
    AIE2,
    AIE2P,
    NotModelledError,
    Unit,
    intrinsic,
)


class _Conf(IntFlag):
    B_SIGNED = 1 << 8
    A_SIGNED = 1 << 9
    SHIFT_16 = 1 << 10
    SUBTRACT_PRODUCT = 1 << 11
    SUBTRACT_FIRST = 1 << 12
    SUBTRACT_SECOND = 1 << 13


_SIGNS = _Conf.A_SIGNED | _Conf.B_SIGNED
_FLOAT_FLAGS = _SIGNS | _Conf.SUBTRACT_PRODUCT | _Conf.SUBTRACT_FIRST

_Pairs = Sequence[tuple[Sequence[int], Sequence[int]]]
"""For each term of the sum, the lanes of A and of B that meet in each lane of the result."""


class _Mode(NamedTuple):
    a: str
    b: str
    sums: str
    pairs: _Pairs


def _matrix(m: int, k: int, n: int, b_strides: tuple[int, int] | None = None) -> _Pairs:
    down, across = b_strides or (n, 1)
    return [
        (
            [row * k + step for row in range(m) for _ in range(n)],
            [step * down + column * across for _ in range(m) for column in range(n)],
        )
        for step in range(k)
    ]


def _lanewise(lanes: int, terms: int = 1) -> _Pairs:
    return [(range(lanes * term, lanes * (term + 1)),) * 2 for term in range(terms)]


def _mode(modes: Mapping[int, _Mode], conf: int, flags: int) -> _Mode:
    if (shape := conf & ~int(flags)) not in modes:
        raise NotModelledError(f"conf word {conf}")
    return modes[shape]


def _incoming(sums: Lanes, conf: int, zeroed: Lanes) -> Lanes:
    if conf & _Conf.SHIFT_16:
        sums <<= 16
    return zeroed.choose(sums.like(0), -sums if conf & _Conf.SUBTRACT_FIRST else sums)


def _factor(vector: Lanes, element: str, signed: bool, sums: str) -> Lanes:
    if element == "bf16":
        return floats.widen(vector)
    return (nibbles(vector, signed) if element == "i4" else vector.view(element)).to(sums, signed)


def _accumulate(
    mode: _Mode, subtracts: bool, a: Lanes, b: Lanes, sums: Lanes | None, conf: int, zeroed: Lanes
) -> Lanes:
    if subtracts != bool(conf & _Conf.SUBTRACT_PRODUCT):
        a = -a
    terms = [(a.take(of_a), b.take(of_b)) for of_a, of_b in mode.pairs]
    a.body.count("macs", len(terms) * len(terms[0][0]))
    incoming = [] if sums is None else [_incoming(sums.view(mode.sums), conf, zeroed)]
    if mode.sums == "float":
        return floats.total([*terms, *([each] for each in incoming)])
    if a.type.element == "float":
        return reduce(add, incoming, floats.ieee_sum(terms).to(mode.sums))
    return reduce(add, [*(x * y for x, y in terms), *incoming])


def _mac(
    modes: Mapping[int, _Mode],
    subtracts: bool,
    body: Body,
    a: Lanes,
    b: Lanes,
    sums: Lanes | None = None,
    *,
    conf: int,
    zeroed: Lanes,
) -> Lanes:
    mode = _mode(modes, conf, _FLOAT_FLAGS | (0 if _is_float(modes) else _Conf.SHIFT_16))
    a = _factor(a, mode.a, bool(conf & _Conf.A_SIGNED), mode.sums)
    b = _factor(b, mode.b, bool(conf & _Conf.B_SIGNED), mode.sums)
    if (
        mode.a == "i8"
    ):  # f32 holds these products and their sums exactly, and hosts are faster at it.
        a, b = a.to("float"), b.to("float")
    return _accumulate(mode, subtracts, a, b, sums, conf, zeroed)


def _is_float(modes: Mapping[int, _Mode]) -> bool:
    return any(mode.sums == "float" for mode in modes.values())


def _add_family(
    isas: Sequence[str], name: str, factors: str, sums: str, modes: Mapping[int, _Mode]
) -> None:
    """`name` has a place for mac, msc or mul. `modes` is keyed by bits 1 to 7 of the conf word."""
    row = partial(
        intrinsic, isas=isas, unit=Unit.FLOAT_MAC if _is_float(modes) else Unit.INTEGER_MAC
    )
    accumulating = f"{factors}, acc {sums}, conf -> acc {sums}"
    row(name.format("mac"), accumulating)(partial(_mac, modes, False))
    row(name.format("msc"), accumulating)(partial(_mac, modes, True))
    multiply = name.format("mul").replace(".ACC1024.acc", ".acc")
    row(multiply, f"{factors}, conf -> acc {sums}")(partial(_mac, modes, False))


# fmt: off
_add_family(AIE2, "I512.I512.ACC1024.acc32.{}.conf", "64xi8, 16xi32", "16xi64", {
    0: _Mode("i8", "i4", "i32", _matrix(4, 16, 8)),
    8: _Mode("i8", "i8", "i32", _matrix(4, 8, 8)),
    16: _Mode("i16", "i8", "i32", _matrix(4, 4, 8)),
    24: _Mode("i16", "i16", "i32", _matrix(4, 2, 8)),
    56: _Mode("i16", "i16", "i32", _lanewise(32)),
})
_add_family(AIE2, "I512.I512.ACC1024.acc64.{}.conf", "64xi8, 16xi32", "16xi64", {
    2: _Mode("i32", "i16", "i64", _matrix(4, 2, 4)),
    58: _Mode("i16", "i16", "i64", _matrix(4, 4, 4)),
    90: _Mode("i16", "i16", "i64", _lanewise(16, terms=2)),
})
_add_family(AIE2, "bf.{}16.conf", "32xbf16, 32xbf16", "8xi64", {
    28: _Mode("bf16", "bf16", "float", _matrix(4, 8, 4)),
    60: _Mode("bf16", "bf16", "float", _lanewise(16, terms=2)),
})
_add_family(AIE2P, "I512.I512.ACC2048.{}.conf", "16xi32, 32xi16", "32xi64", {
    2: _Mode("i32", "i16", "i64", _matrix(4, 2, 8)),
    8: _Mode("i8", "i8", "i32", _matrix(8, 8, 8)),
    26: _Mode("i16", "i16", "i64", _matrix(4, 4, 8)),
})
_add_family(AIE2P, "I1024.I1024.ACC2048.{}.conf", "32xi32, 64xi16", "32xi64", {
    24: _Mode("i16", "i16", "i32", _matrix(8, 2, 8)),
    56: _Mode("i16", "i16", "i32", _lanewise(64)),
    90: _Mode("i16", "i16", "i64", _lanewise(32, terms=2)),
})
for _lanes, _bits in ((16, 512), (32, 512), (64, 1024)):
    _add_family(
        AIE2P, f"I{_bits}.I{_bits}.ACC{32 * _lanes}.bf.{{}}.conf",
        f"{_bits // 16}xbf16, {_bits // 16}xbf16", f"{_lanes}xf32",
        {60: _Mode("bf16", "bf16", "float", _lanewise(_lanes))},
    )
# fmt: on

_BLOCK_MODES = {12: _Mode("i8", "i8", "float", _matrix(8, 8, 8, b_strides=(1, 8)))}


def _block_mac(subtracts: bool, body: Body, *operands: Lanes, conf: int, zeroed: Lanes) -> Lanes:
    a, a_exponents, b, b_exponents, *sums = operands
    mode = _mode(_BLOCK_MODES, conf, _FLOAT_FLAGS)
    if conf & _SIGNS != _SIGNS:
        raise NotModelledError(f"conf word {conf}, whose mantissas are unsigned")
    a, b = _from_bfp16(a, a_exponents), _from_bfp16(b, b_exponents)
    return _accumulate(mode, subtracts, a, b, sums[0] if sums else None, conf, zeroed)


def _from_bfp16(mantissas: Lanes, exponents: Lanes) -> Lanes:
    scales = (exponents.to("i32", signed=False) << 23).view("float")
    return mantissas.to("float") * 2.0**-6 * scales.take(lane // 8 for lane in range(64))


for _verb, _sums in (("mac", "acc 64xi32,"), ("msc", "acc 64xi32,"), ("mul", "")):
    intrinsic(
        f"BFP576.BFP576.ACC2048.{_verb}.conf",
        f"64xi8, 8xi8, 64xi8, 8xi8, {_sums} conf -> acc 64xi32",
        Unit.FLOAT_MAC,
        AIE2P,
    )(partial(_block_mac, _verb == "msc"))


def _add(
    elements: Mapping[int, str],
    subtracts: bool,
    body: Body,
    first: Lanes,
    second: Lanes,
    conf: int,
    zeroed: Lanes,
) -> Lanes:
    shape = conf & ~int(_Conf.SUBTRACT_FIRST | _Conf.SUBTRACT_SECOND)
    if shape not in elements:
        raise NotModelledError(f"conf word {conf}")
    first, second = (
        _incoming(first.view(elements[shape]), conf, zeroed),
        second.view(elements[shape]),
    )
    if subtracts != bool(conf & _Conf.SUBTRACT_SECOND):
        second = -second
    return floats.total([[first], [second]]) if elements[shape] == "float" else first + second


_INTEGER_SUMS = {0: "i32", 2: "i64", _Conf.SHIFT_16: "i32", _Conf.SHIFT_16 | 2: "i64"}
for _isas, _name, _sums, _unit, _elements in (
    (AIE2, "{}.acc", "16xi64", Unit.INTEGER_MAC, _INTEGER_SUMS),
    (AIE2P, "ACC2048.{}.conf", "32xi64", Unit.INTEGER_MAC, _INTEGER_SUMS),
    # Peano's own patterns pass 28 on aie2, and mlir-aie passes 0.
    (AIE2, "{}.accfloat", "8xi64", Unit.FLOAT_MAC, {0: "float", 28: "float"}),
    (AIE2P, "ACC2048.accfloat.{}.conf", "64xf32", Unit.FLOAT_MAC, {60: "float"}),
):
    for _verb in ("add", "sub"):
        intrinsic(
            _name.format(_verb), f"acc {_sums}, acc {_sums}, conf -> acc {_sums}", _unit, _isas
        )(partial(_add, _elements, _verb == "sub"))
