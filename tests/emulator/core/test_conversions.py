"""Conversions in every rounding and saturation mode, against exact fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest

from tests.emulator.core.calls import BF16, TARGETS, intrinsic, random_integers
from tests.emulator.core.programs import run_main

ISAS = pytest.mark.parametrize("isa", TARGETS)
MODES = pytest.mark.parametrize("mode", [0, 1, 2, 3, 8, 9, 10, 11, 12, 13])
WIDTHS = [(32, 8, 32), (16, 16, 32), (32, 16, 32), (16, 16, 64), (8, 32, 64), (16, 32, 64)]
EVERY_WIDTH = pytest.mark.parametrize(
    ("isa", "lanes", "narrow", "wide"),
    [
        *((isa, *widths) for isa in TARGETS for widths in WIDTHS),
        ("aie2p", 64, 8, 32),
        ("aie2p", 32, 16, 64),
    ],
)


def rounded(x, mode):
    below, above = math.floor(x), math.ceil(x)
    if mode >= 8 and x - below != Fraction(1, 2):
        return round(x)
    inward, outward = sorted((below, above), key=abs)
    even, odd = (above, below) if below % 2 else (below, above)
    return (below, above, inward, outward, even, odd)[mode % 8]


def sums_type(isa, lanes, wide):
    return f"{lanes * wide // 64}xi64" if isa == "aie2" else f"{lanes}xi{wide}"


def srs(isa, lanes, narrow, wide, sums, shift, signed, **modes):
    name = f"I{lanes * narrow}.v{lanes}.acc{wide}.srs"
    signature = f"{sums_type(isa, lanes, wide)}, i32, i32 -> {lanes}xi{narrow}"
    result = intrinsic(isa, name, signature, sums, np.int32(shift), np.int32(signed), **modes)
    return result.view(f"{'ui'[signed]}{narrow // 8}").tolist()


@ISAS
@MODES
def test_srs_rounds(isa, mode):
    sums = np.array([*range(-15, 15), -(2**31), 2**31 - 1], "i4")
    for shift in (0, 1, 2, 31):
        expected = [rounded(Fraction(int(x), 2**shift), mode) for x in sums]
        result = srs(isa, 32, 16, 32, sums, shift, 1, rounding=mode)
        assert result == np.array(expected).astype("i2").tolist()


@EVERY_WIDTH
def test_srs_saturates(isa, lanes, narrow, wide):
    rng = np.random.default_rng(lanes)
    sums = random_integers(rng, f"i{wide // 8}", lanes) >> rng.integers(0, wide, lanes, "i1")
    sums[:2] = np.iinfo(sums.dtype).min, np.iinfo(sums.dtype).max
    half, shifted = 2 ** (narrow - 1), sums >> 3
    for saturation, signed, expected in (
        (0, 1, shifted.astype(f"i{narrow // 8}")),
        (1, 1, shifted.clip(-half, half - 1)),
        (3, 1, shifted.clip(1 - half, half - 1)),
        (1, 0, shifted.clip(0, 2 * half - 1)),
    ):
        result = srs(isa, lanes, narrow, wide, sums, 3, signed, saturation=saturation)
        assert result == expected.tolist()


@EVERY_WIDTH
def test_ups(isa, lanes, narrow, wide):
    name = f"acc{wide}.v{lanes}.I{lanes * narrow}.ups"
    signature = f"{lanes}xi{narrow}, i32, i32 -> {sums_type(isa, lanes, wide)}"
    half = 2 ** (wide - 1)
    for signed, shift, saturation in (
        (1, 0, 0),
        (0, 5, 0),
        (1, wide - 5, 0),
        (1, wide - narrow + 1, 1),
    ):
        vector = random_integers(np.random.default_rng(0), f"{'ui'[signed]}{narrow // 8}", lanes)
        flags = np.int32(shift), np.int32(signed)
        result = intrinsic(isa, name, signature, vector, *flags, saturation=saturation)
        exact = [x << shift for x in vector.tolist()]
        wrapped = [(x + half) % (2 * half) - half for x in exact]
        clamped = [min(max(x, -half), half - 1) for x in exact]
        assert result.view(f"i{wide // 8}").tolist() == (clamped if saturation else wrapped)


@ISAS
@MODES
def test_f32_to_bf16(isa, mode):
    magnitudes = [
        0,
        0x3F800000,
        0x3F808000,
        0x3F818000,
        0x3F807FFF,
        0x3F808001,
        0x7F7FFFFF,
        0x7F800000,
    ]
    bits = np.array([sign << 31 | each for sign in (0, 1) for each in magnitudes], "u4")
    signature = f"{'8xi64' if isa == 'aie2' else '16xf32'} -> 16xbf16"
    result = intrinsic(isa, "v16accfloat.to.v16bf16", signature, bits, rounding=mode)
    assert result.view("u2").tolist() == [
        sign << 15 | abs(rounded(Fraction((-1) ** sign * each, 2**16), mode))
        for sign in (0, 1)
        for each in magnitudes
    ]
    nans = np.array([0x7F800001, 0xFFFFFFFF] * 8, "u4")
    result = intrinsic(isa, "v16accfloat.to.v16bf16", signature, nans, rounding=mode)
    assert np.isnan(result.astype("f4")).all()


@pytest.mark.parametrize(("isa", "register"), [("aie2", 6), ("aie2p", 1)])
def test_modes_start_as_floor_without_saturation(isa, register):
    sums = sums_type(isa, 32, 32).replace("x", " x ")
    convert = f"""%x = load <{sums}>, ptr @x, align 64
        %y = call <32 x i8> @llvm.{isa}.I256.v32.acc32.srs(<{sums}> %x, i32 2, i32 1)
        store <32 x i8> %y, ptr @y, align 32"""
    buffers = {"x": np.full(32, 4 * 300 + 3, "i4"), "y": np.zeros(32, "i1")}
    run_main(convert, isa, buffers=buffers)
    assert set(buffers["y"]) == {300 - 256}
    run_main(
        f"call void @llvm.{isa}.set.ctrl.reg(i32 {register}, i32 9)\n{convert}",
        isa,
        buffers=buffers,
    )
    assert set(buffers["y"]) == {301 - 256}


@ISAS
@pytest.mark.parametrize("shift", [-32, -1, 0, 7, 31])
def test_bf16_to_i32(isa, shift):
    x = np.array(
        [0, 1, -1, 2.5, -2.5, 1e-38, -1e-38, 3e9, -3e9, 1e30, np.inf, -np.inf] + [77] * 4, BF16
    )
    result = intrinsic(isa, "v16bf16.to.v16i32", "16xbf16, i32 -> 16xi32", x, np.int32(shift))
    expected = np.floor(x.astype("f8") * 2.0**shift).clip(-(2**31), 2**31 - 1)
    assert result.tolist() == expected.tolist()


@MODES
def test_to_bfp16(mode):
    rng = np.random.default_rng(mode)
    blocks = (rng.normal(size=(8, 8)) * 2.0 ** rng.integers(-20, 20, (8, 8))).astype("f4")
    blocks[0] = 0
    blocks[1] = [1.999, -1.999, 1, 0.5, 3 / 128, -3 / 128, 1e-40, 0]  # May round to 128.
    blocks[2] = np.arange(120, 128) - 0.5
    blocks[3] = [-1.999, 1, 0.5, 3 / 128, 0, 0, 0, 0]  # May round to -128, which fits.
    signature = "64xf32 -> 64xi8, 8xi8"
    name = "v64accfloat.to.v64bfp16ebs8"
    mantissas, exponents = intrinsic("aie2p", name, signature, blocks, rounding=mode)
    for block, given, given_exponent in zip(
        blocks, mantissas.reshape(8, 8), exponents, strict=True
    ):
        values = [Fraction(float(x)) if abs(x) >= 2.0**-126 else 0 for x in block]
        largest = int((block.view("u4") >> 23 & 0xFF).max())
        for exponent in (largest, largest + 1):
            expected = [rounded(x * Fraction(2) ** (133 - exponent), mode) for x in values]
            if max(expected) < 128:
                break
        assert (given.tolist(), int(given_exponent) & 0xFF) == (expected, exponent)


@pytest.mark.parametrize("signed", [0, 1])
@pytest.mark.parametrize(
    ("isa", "name", "signature"),
    [
        ("aie2", "I16.I8", "32xi8, i32 -> 32xi16"),
        ("aie2", "I8.I4", "32xi8, i32 -> 32xi16"),
        ("aie2p", "I512.I16.I8", "32xi8, i32 -> 32xi16"),
        ("aie2p", "I512.I8.I4", "32xi8, i32 -> 64xi8"),
        ("aie2p", "I1024.I16.I8", "64xi8, i32 -> 64xi16"),
        ("aie2p", "I1024.I8.I4", "64xi8, i32 -> 128xi8"),
    ],
)
def test_unpack(isa, name, signature, signed):
    packed = random_integers(np.random.default_rng(0), f"{'ui'[signed]}1", int(signature[:2]))
    result = intrinsic(isa, f"unpack.{name}", signature, packed, signed)
    if name.endswith("I4"):
        result, packed = result.view("i1"), np.stack([packed << 4 >> 4, packed >> 4], 1).ravel()
    assert result.tolist() == packed.tolist()


def assert_values(name, pairs):
    x, expected = np.resize(np.array(pairs), (16, 2)).T
    result = intrinsic("aie2p", name, "16xf32 -> 16xbf16", x.astype("f4"))
    np.testing.assert_array_equal(result.astype("f8"), expected)


def test_exp2_draws_straight_lines_from_its_argument_cut_to_bf16():
    whole = [(0, 1), (1, 2), (127, 2.0**127)]
    between = [(0.25, 1.25), (0.4427, 1.4375), (2.75, 7), (16.12, 2.0**16), (16.2, 1.125 * 2**16)]
    assert_values("exp2", whole + between)


def test_exp2_is_one_step_low_at_negative_integers():
    assert_values("exp2", [(n, 2.0**n * (1 - 2**-8)) for n in (-1, -3, -20, -125)])


def test_exp2_at_the_ends_of_its_range():
    large = [(128, np.inf), (300, np.inf), (np.inf, np.inf)]
    assert_values("exp2", [*large, (-127, 0), (-200, 0), (-np.inf, 0), (np.nan, np.nan)])


def test_tanh_gives_back_small_arguments_cut_to_bf16():
    small = [(0, 0), (2.0**-40, 2.0**-40), (-0.25, -0.25), (0.4999, 0.5 - 2**-9)]
    assert_values("tanh", [*small, (50, 1), (-np.inf, -1), (np.nan, np.nan)])


@pytest.mark.parametrize(("name", "expected"), [("inv", 1 / 16), ("invsqrt", 1 / 4), ("sqrtf", 4)])
def test_scalar_functions(name, expected):
    assert intrinsic("aie2p", name, "f32 -> f32", np.float32(16)) == expected
