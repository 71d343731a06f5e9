"""MACs and accumulator adds, against NumPy and exact fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest

from tests.emulator.core.calls import BF16, intrinsic, random_integers
from tests.emulator.core.programs import run_main

ZERO, B_SIGNED, A_SIGNED, SHIFT_16, SUBTRACT_PRODUCT, SUBTRACT_FIRST, SUBTRACT_SECOND = (
    1 << bit for bit in (0, 8, 9, 10, 11, 12, 13)
)
BOTH_RULES = pytest.mark.parametrize("hardware_floats", [False, True])

ACC32 = ("aie2", "I512.I512.ACC1024.acc32.{}.conf", "64xi8, 16xi32", "16xi64")
ACC64 = ("aie2", "I512.I512.ACC1024.acc64.{}.conf", "64xi8, 16xi32", "16xi64")
NARROW = ("aie2p", "I512.I512.ACC2048.{}.conf", "16xi32, 32xi16", "32xi64")
WIDE = ("aie2p", "I1024.I1024.ACC2048.{}.conf", "32xi32, 64xi16", "32xi64")
BF16_AIE2 = ("aie2", "bf.{}16.conf", "32xbf16, 32xbf16", "8xi64")


def multiply(family, verb, a, b, sums, conf, **options):
    isa, name, factors, type_ = family
    if verb == "mul":
        name = name.replace(".ACC1024.acc", ".acc").format(verb)
        result = intrinsic(isa, name, f"{factors}, i32 -> {type_}", a, b, conf, **options)
    else:
        signature = f"{factors}, {type_}, i32 -> {type_}"
        result = intrinsic(isa, name.format(verb), signature, a, b, sums, conf, **options)
    return result.view(sums.dtype).reshape(sums.shape)


def product(a, b, lanewise):
    return (a * b).sum(0, a.dtype) if lanewise else a @ b


@pytest.mark.parametrize(
    ("family", "conf", "sizes", "shape"),
    [
        (ACC32, 8, (1, 1, 4), (4, 8, 8)),
        (ACC32, 16, (2, 1, 4), (4, 4, 8)),
        (ACC32, 24, (2, 2, 4), (4, 2, 8)),
        (ACC32, 56, (2, 2, 4), (1, 32)),
        (ACC64, 2, (4, 2, 8), (4, 2, 4)),
        (ACC64, 58, (2, 2, 8), (4, 4, 4)),
        (ACC64, 90, (2, 2, 8), (2, 16)),
        (NARROW, 8, (1, 1, 4), (8, 8, 8)),
        (NARROW, 2, (4, 2, 8), (4, 2, 8)),
        (NARROW, 26, (2, 2, 8), (4, 4, 8)),
        (WIDE, 24, (2, 2, 4), (8, 2, 8)),
        (WIDE, 56, (2, 2, 4), (1, 64)),
        (WIDE, 90, (2, 2, 8), (2, 32)),
    ],
)
def test_integer_macs(family, conf, sizes, shape):
    rng, lanewise = np.random.default_rng(conf), len(shape) == 2
    for verb, flags, meaning in (
        ("mac", A_SIGNED | B_SIGNED, lambda c, p: c + p),
        ("mac", A_SIGNED | SHIFT_16, lambda c, p: (c << 16) + p),
        ("mac", B_SIGNED | ZERO, lambda c, p: p),
        ("msc", SUBTRACT_FIRST, lambda c, p: -c - p),
        ("mul", A_SIGNED | SUBTRACT_PRODUCT, lambda c, p: -p),
    ):
        a = random_integers(rng, f"{'i' if flags & A_SIGNED else 'u'}{sizes[0]}", shape[:2])
        b = random_integers(rng, f"{'i' if flags & B_SIGNED else 'u'}{sizes[1]}", shape[-2:])
        products = product(a.astype(f"i{sizes[2]}"), b.astype(f"i{sizes[2]}"), lanewise)
        c = random_integers(rng, products.dtype, products.shape)
        result = multiply(family, verb, a, b, c, conf | flags)
        np.testing.assert_array_equal(result, meaning(c, products))


def test_bytes_by_nibbles():
    rng = np.random.default_rng(0)
    a, b = random_integers(rng, "i1", (4, 16)), rng.integers(-8, 8, (16, 8), "i1")
    packed, c = b[:, ::2] & 15 | b[:, 1::2] << 4, random_integers(rng, "i4", (4, 8))
    np.testing.assert_array_equal(multiply(ACC32, "mac", a, packed, c, 768), c + a.astype("i4") @ b)


def bf16_family(lanes, bits):
    factor = f"{bits // 16}xbf16"
    name = f"I{bits}.I{bits}.ACC{32 * lanes}.bf.{{}}.conf"
    return "aie2p", name, f"{factor}, {factor}", f"{lanes}xf32"


def exponent(x):
    return max(math.frexp(x)[1] - 1, -126)


def hardware_sum(terms):
    """Each term is a tuple of factors."""
    terms = [[float(factor) for factor in term] for term in terms if all(term)]
    unit = Fraction(2) ** (max(sum(map(exponent, term)) for term in terms) - 23)
    return np.float32(sum(round(math.prod(map(Fraction, term)) / unit) for term in terms) * unit)


@BOTH_RULES
@pytest.mark.parametrize(
    ("family", "conf", "shape"),
    [
        (BF16_AIE2, 28, (4, 8, 4)),
        (BF16_AIE2, 60, (2, 16)),
        (bf16_family(16, 512), 60, (1, 16)),
        (bf16_family(32, 512), 60, (1, 32)),
        (bf16_family(64, 1024), 60, (1, 64)),
    ],
)
def test_bf16_macs(family, conf, shape, hardware_floats):
    rng, lanewise = np.random.default_rng(conf), len(shape) == 2
    a, b = (rng.integers(-200, 200, size).astype(BF16) for size in (shape[:2], shape[-2:]))
    products = product(a.astype("f4"), b.astype("f4"), lanewise)
    c = rng.integers(-9999, 9999, products.shape).astype("f4")
    for verb, flags, sums, expected in (
        ("mac", 0, c, c + products),
        ("mac", ZERO, c * np.nan, products),
        ("msc", 0, c, c - products),
        ("mul", 0, c, products),
    ):
        result = multiply(family, verb, a, b, sums, conf | flags, hardware_floats=hardware_floats)
        np.testing.assert_array_equal(result, expected)


def test_the_hardware_aligns_each_term():
    rng = np.random.default_rng(0)
    differences = 0
    for _ in range(20):
        a, b, c = (
            rng.normal(size=s) * 2.0 ** rng.integers(-6, 6, s) for s in ((4, 8), (8, 4), (4, 4))
        )
        a, b, c = a.astype(BF16), b.astype(BF16), c.astype("f4")
        result = multiply(BF16_AIE2, "mac", a, b, c, 28, hardware_floats=True)
        for (i, j), given in np.ndenumerate(result):
            assert given == hardware_sum([(c[i, j],), *zip(a[i], b[:, j], strict=True)])
        differences += (result != multiply(BF16_AIE2, "mac", a, b, c, 28)).sum()
    assert differences > 20


@BOTH_RULES
def test_special_values(hardware_floats):
    cases = [
        (2.0**-130, 2.0**10, 0, 2.0**-120),  # A denormal input counts.
        (2.0**-100, 2.0**-30, 0, 0),  # A denormal result does not.
        (2.0**100, 2.0**100, 0, np.inf),
        (np.inf, 0, 1, np.nan),
        (np.inf, 1, -np.inf, np.nan),
        (-np.inf, 1, 1, -np.inf),
        (0, 0, 0, 0),
        (0, 2.0**120, 2.0**-100, 2.0**-100),
    ]
    a, b, c, expected = np.array(cases * 2, "f4").T.copy()
    operands = a.astype(BF16), b.astype(BF16), c
    result = multiply(bf16_family(16, 512), "mac", *operands, 60, hardware_floats=hardware_floats)
    np.testing.assert_array_equal(result, expected)


@BOTH_RULES
def test_bfp16_mac(hardware_floats):
    rng = np.random.default_rng(0)
    a, b = random_integers(rng, "i1", (2, 8, 8))
    a_exponents, b_exponents = rng.integers(131, 135, (2, 8), "u1")
    c = rng.integers(-99, 99, (8, 8)).astype("f4")
    operands = a, a_exponents, b, b_exponents, c, 780
    signature = "64xi8, 8xi8, 64xi8, 8xi8, 64xi32, i32 -> 64xi32"
    name = "BFP576.BFP576.ACC2048.mac.conf"
    result = intrinsic("aie2p", name, signature, *operands, hardware_floats=hardware_floats)
    scales = 2.0 ** (a_exponents[:, None].astype(int) + b_exponents - 266)
    np.testing.assert_array_equal(result.view("f4").reshape(8, 8), c + a.astype(int) @ b.T * scales)


@pytest.mark.parametrize(("conf", "dtype"), [(0, "i4"), (2, "i8")])
@pytest.mark.parametrize(
    ("isa", "name", "words"), [("aie2", "{}.acc", 16), ("aie2p", "ACC2048.{}.conf", 32)]
)
def test_integer_adds(isa, name, words, conf, dtype):
    a, b = random_integers(np.random.default_rng(0), "i8", (2, words)).view(dtype)
    signature = f"{words}xi64, {words}xi64, i32 -> {words}xi64"
    for verb, flags, expected in (
        ("add", 0, a + b),
        ("sub", 0, a - b),
        ("add", SHIFT_16, (a << 16) + b),
        ("add", ZERO | SUBTRACT_SECOND, -b),
    ):
        result = intrinsic(isa, name.format(verb), signature, a, b, conf | flags)
        np.testing.assert_array_equal(result.view(dtype), expected)


def test_float_adds_by_the_hardware_rule():
    a, b = np.random.default_rng(0).normal(size=(2, 64)).astype("f4")
    signature = "64xf32, 64xf32, i32 -> 64xf32"
    name = "ACC2048.accfloat.sub.conf"
    result = intrinsic("aie2p", name, signature, a, b, 60, hardware_floats=True)
    assert result.tolist() == [hardware_sum([(x,), (-y,)]) for x, y in zip(a, b, strict=True)]
    assert (result != a - b).any()


def test_generic_float_instructions_run_on_the_same_units():
    body = """%x = load <16 x float>, ptr @x, align 64
        %sum = fadd <16 x float> %x, splat (float 1.0)
        store <16 x float> %sum, ptr @x, align 64
        %y = load <32 x bfloat>, ptr @y, align 64
        %product = fmul <32 x bfloat> %y, splat (bfloat 3.0)
        store <32 x bfloat> %product, ptr @y, align 64"""
    x = np.random.default_rng(0).uniform(-1, 0, 16).astype("f4")
    buffers = {"x": x.copy(), "y": np.array([129, -129] * 16, BF16)}
    run_main(body, "aie2p", buffers=buffers, hardware_floats=True)
    assert buffers["x"].tolist() == [hardware_sum([(each,), (1,)]) for each in x]
    assert buffers["y"].tolist() == [386, -388] * 16  # Rounded downward.
