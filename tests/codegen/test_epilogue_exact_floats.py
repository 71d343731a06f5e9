"""Float ops that round as IEEE says, whichever rule the emulator's adder follows."""

import numpy as np
import pytest

from amdaie_flow.codegen.elementwise.vector_math import ieee
from amdaie_flow.codegen.elementwise.vector_math.floats import Floats
from tests.codegen.epilogues import (
    BF16,
    REQUANTISE,
    SIZE,
    assert_same,
    every_pair,
    run_flat,
    run_lanes,
    spread,
    with_edges,
)
from tests.codegen.one_core import DTYPES, TARGETS

pytestmark = [pytest.mark.parametrize("target", TARGETS), pytest.mark.filterwarnings("ignore")]
either_rule = pytest.mark.parametrize("hardware_floats", [False, True])

F32 = np.finfo(np.float32)
SPECIALS = [0.0, -0.0, 1, -1, 1.5, -2, np.inf, -np.inf, np.nan, F32.max, -F32.max, F32.tiny]
EDGES = [
    *SPECIALS,
    -F32.tiny * 1.5,
    1 + F32.eps,
    F32.epsneg - 1,
    2 - F32.eps,
    2.0**-24,
    -(2.0**-25),
]


def flushed(x):
    return np.where(np.abs(x) < F32.tiny, 0, x)


def hard_pairs(rng, size=4096):
    """Any exponents; close ones; few bits, which make ties; and near opposites, which cancel."""
    quarter = size // 4
    far = [spread(rng, -126, 127.9, quarter) for _ in "ab"]
    near = [spread(rng, -2, 2, quarter), spread(rng, -28, 4, quarter)]
    short = [spread(rng, -7, 7, quarter).view(np.int32) & -(2**11) for _ in "ab"]
    base = spread(rng, -3, 3, quarter)
    steps = rng.integers(-(2**24), 2**24, quarter) >> rng.integers(0, 25, quarter)
    opposite = [base, (-base).view(np.int32) + steps.astype(np.int32)]
    sides = zip(far, near, short, opposite, every_pair(EDGES, np.float32), strict=True)
    return [
        with_edges(edges, np.concatenate([part.view(np.float32) for part in parts]))
        for *parts, edges in sides
    ]


@either_rule
@pytest.mark.parametrize("name", ["add", "multiply", "divide"])
def test_arithmetic_is_correctly_rounded(target, hardware_floats, name):
    a, b = hard_pairs(np.random.default_rng(1))

    def compute(left, right):
        return getattr(ieee, name)(Floats(left), Floats(right)).bits

    result = run_lanes(target, 16, compute, [a, b], np.float32, hardware_floats=hardware_floats)
    expected = getattr(np, name)(a, b)
    # Whether a result that rounds up to the smallest normal is flushed is left open.
    is_clear = np.abs(expected) != F32.tiny
    assert_same(result[is_clear], flushed(expected)[is_clear])


@either_rule
def test_requantisation(target, hardware_floats):
    rng = np.random.default_rng(2)
    ties = np.arange(-131, 131) * 4096 + 2048
    edges = [*ties, *(ties + 1), *(ties - 1), 2**31 - 1, -(2**31)]
    a = with_edges(edges, rng.integers(-200_000, 200_000, SIZE, np.int32))
    b = with_edges([0] * len(edges), rng.integers(-50_000, 50_000, SIZE, np.int32))
    outcome = run_flat(target, REQUANTISE, [a, b], "i8", hardware_floats=hardware_floats)
    scaled = (a + b).astype(np.float32) * np.float32(7.32421875e-4)
    assert_same(outcome.results[0], np.clip(np.rint(scaled) - 5, -128, 127))


@pytest.mark.sampled
@pytest.mark.parametrize("type", ["f32", "bf16"])
def test_every_step_to_an_integer_is_rounded(target, type):
    rng = np.random.default_rng(3)
    a = rng.integers(-(2**28), 2**28, SIZE, np.int32)
    b, c, d = (spread(rng, *span).astype(DTYPES[type]) for span in ((0, 2), (1, 3), (10, 28)))
    body = f"""%k = arith.constant 0.3 : {type}
    %0 = arith.sitofp %a : i32 to {type}
    %1 = arith.mulf %0, %b : {type}
    %2 = arith.divf %1, %c : {type}
    %3 = arith.addf %2, %d : {type}
    %4 = arith.mulf %3, %k : {type}
    %5 = arith.subf %4, %d : {type}
    %6 = arith.divf %5, %k : {type}
    %r0 = arith.fptosi %6 : {type} to i32"""
    k = DTYPES[type](0.3)
    expected = ((a.astype(np.float32).astype(b.dtype) * b / c + d) * k - d) / k
    (result,) = run_flat(target, body, [a, b, c, d], "i32").results
    assert_same(result, np.trunc(expected.astype(np.float64)))


def test_quantising_and_back_picks_the_same_level(target):
    scale = np.float32(0.0371)
    ties = ((np.arange(SIZE) // 4 + 0.5) * scale).astype(np.float32)
    a = (ties.view(np.int32) + np.arange(SIZE, dtype=np.int32) % 4 - 2).view(np.float32)
    body = """%scale = arith.constant 0.0371 : f32
    %0 = arith.divf %a, %scale : f32
    %1 = math.roundeven %0 : f32
    %r0 = arith.mulf %1, %scale : f32"""
    (result,) = run_flat(target, body, [a], "f32").results
    np.testing.assert_allclose(result, np.rint(a / scale) * scale, rtol=1e-6)


BINARY = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.maximumf": np.maximum,
    "arith.minnumf": np.fmin,
}
UNARY = {"math.roundeven": np.rint, "math.floor": np.floor, "arith.negf": np.negative}


@pytest.mark.sampled
@pytest.mark.parametrize("seed", range(6))
def test_random_chains(target, seed):
    """What is known of a value lets later ops skip work, which must not change a result."""
    rng = np.random.default_rng([seed, TARGETS.index(target)])
    a = rng.integers(-(2**31), 2**31, SIZE, np.int32) >> rng.integers(0, 31, SIZE, np.int32)
    b = rng.integers(-128, 128, SIZE, np.int8)
    lines = ["%v0 = arith.sitofp %a : i32 to f32", "%v1 = arith.sitofp %b : i8 to f32"]
    values = [a.astype(np.float32), b.astype(np.float32)]
    for constant in np.float32([rng.normal() * 2.0 ** rng.integers(-14, 8), rng.integers(1, 200)]):
        lines.append(f"%v{len(values)} = arith.constant {constant:.9e} : f32")
        values.append(np.full(SIZE, constant))
    last = rng.integers(2)
    for name in rng.choice([*BINARY, *UNARY], 5):
        operands = [last] if name in UNARY else [last, rng.integers(4)]
        last = len(values)
        lines.append(f"%v{last} = {name} {', '.join(f'%v{n}' for n in operands)} : f32")
        values.append((BINARY | UNARY)[name](*(values[n] for n in operands)))
    lines += ["%low = arith.constant -2.0e9 : f32", "%high = arith.constant 2.0e9 : f32"]
    lines += [f"%x = arith.maxnumf %v{last}, %low : f32", "%y = arith.minimumf %x, %high : f32"]
    lines += ["%r0 = arith.fptosi %y : f32 to i32"]
    (result,) = run_flat(target, "\n".join(lines), [a, b], "i32").results
    assert_same(result, np.trunc(np.minimum(np.fmax(values[last], -2e9), 2e9)))


@either_rule
def test_integers_convert_to_nearest_even(target, hardware_floats):
    rng = np.random.default_rng(4)
    edges = [s * (2**n + d) for s in (1, -1) for n in (16, 22, 24, 25, 30) for d in range(-3, 4)]
    a = rng.integers(-(2**31), 2**31, SIZE, np.int32) >> rng.integers(0, 12, SIZE, np.int32)
    a = with_edges([*edges, 0, -1, 2**31 - 1, -(2**31)], a)
    body = """%r0 = arith.sitofp %a : i32 to f32
    %r1 = arith.uitofp %a : i32 to f32
    %short = arith.trunci %a : i32 to i16
    %r2 = arith.sitofp %short : i16 to f32
    %r3 = arith.uitofp %short : i16 to f32"""
    outcome = run_flat(target, body, [a], *["f32"] * 4, hardware_floats=hardware_floats)
    for result, dtype in zip(outcome.results, ("i4", "u4", "i2", "u2"), strict=True):
        assert_same(result, a.astype(dtype).astype(np.float32))


@either_rule
def test_floats_convert_toward_zero(target, hardware_floats):
    rng = np.random.default_rng(5)
    a = with_edges([-(2.0**31), 2.0**31 - 128, 2**24 - 1, 0.999, -0.999], spread(rng, -3, 30.9))
    b = with_edges([255.9, 0.5], np.abs(spread(rng, -3, 7.9)))
    body = """%r0 = arith.fptosi %a : f32 to i32
    %r1 = arith.fptoui %b : f32 to i8
    %negative = arith.negf %b : f32
    %r2 = arith.fptosi %negative : f32 to i16"""
    outcome = run_flat(target, body, [a, b], "i32", "i8", "i16", hardware_floats=hardware_floats)
    assert_same(outcome.results[0], np.trunc(a))
    assert_same(outcome.results[1].view(np.uint8), np.trunc(b))
    assert_same(outcome.results[2], np.trunc(-b))


@either_rule
@pytest.mark.parametrize("type", ["f32", "bf16"])
def test_rounding_to_whole_numbers(target, hardware_floats, type):
    edges = [*SPECIALS, *np.arange(-4, 4, 0.5), 0.49999997, 2**23 - 0.5, 2**23 + 1, -(2**22) - 0.5]
    a = with_edges(edges, spread(np.random.default_rng(6), -4, 26)).astype(DTYPES[type])
    x = a.astype(np.float64)
    expected = {
        "roundeven": np.rint(x),
        "round": np.trunc(x + np.copysign(0.5, x)),
        "floor": np.floor(x),
        "ceil": np.ceil(x),
        "trunc": np.trunc(x),
    }
    body = "\n".join(f"%r{n} = math.{name} %a : {type}" for n, name in enumerate(expected))
    outcome = run_flat(target, body, [a], *[type] * 5, hardware_floats=hardware_floats)
    for result, values in zip(outcome.results, expected.values(), strict=True):
        assert_same(result, values)


def test_narrowing_rounds_to_nearest_even(target):
    ties = 1 + np.arange(16) * 2.0**-8
    a = with_edges([*SPECIALS, *ties, *-ties], spread(np.random.default_rng(7), -120, 120))
    body = "%r0 = arith.truncf %a : f32 to bf16\n%r1 = arith.extf %r0 : bf16 to f32"
    for result in run_flat(target, body, [a], "bf16", "f32").results:
        assert_same(result, a.astype(BF16))


def sides(type, constant):
    """Pairs of names and values: two operands, or an operand and a constant both ways round."""
    rng = np.random.default_rng(8)
    a, b = (
        with_edges(edges, spread(rng, -2, 2, 256)).astype(DTYPES[type])
        for edges in every_pair(SPECIALS, np.float32)
    )
    k = np.full_like(a, constant or 0)
    return [a, b], [("%a, %b", a, b)] if constant is None else [("%a, %k", a, k), ("%k, %a", k, a)]


@pytest.mark.parametrize("constant", [None, 0.0, 1.5, -2.0])
@pytest.mark.parametrize("type", ["f32", "bf16"])
def test_comparisons_and_extremes(target, type, constant):
    inputs, pairs = sides(type, constant)
    relations = {"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal"}
    relations |= {"gt": "greater", "ge": "greater_equal"}
    extremes = {"maximumf": np.maximum, "minimumf": np.minimum}
    extremes |= {"maxnumf": np.fmax, "minnumf": np.fmin}
    lines, types, expected = [f"%k = arith.constant {constant or 0.0} : {type}"], [], []
    for names, *values in pairs:
        left, right = (value.astype(np.float64) for value in values)
        unordered = np.isnan(left) | np.isnan(right)
        masks = {"ord": ~unordered, "uno": unordered}
        for relation, function in relations.items():
            holds = getattr(np, function)(left, right)
            masks |= {f"o{relation}": holds & ~unordered, f"u{relation}": holds | unordered}
        for predicate, mask in masks.items():
            n = len(types)
            lines.append(f"%m{n} = arith.cmpf {predicate}, {names} : {type}")
            lines.append(f"%r{n} = arith.extui %m{n} : i1 to i8")
            types, expected = [*types, "i8"], [*expected, mask]
        for name, function in extremes.items():
            lines.append(f"%r{len(types)} = arith.{name} {names} : {type}")
            types, expected = [*types, type], [*expected, function(left, right)]
    results = run_flat(target, "\n".join(lines), inputs, *types).results
    for result, values in zip(results, expected, strict=True):
        assert_same(result, values)


@pytest.mark.parametrize("type", ["f32", "bf16"])
def test_signs(target, type):
    (a, b), _ = sides(type, None)
    body = f"""%r0 = arith.negf %a : {type}
    %r1 = math.absf %a : {type}
    %r2 = math.copysign %a, %b : {type}"""
    results = run_flat(target, body, [a, b], *[type] * 3).results
    for result, expected in zip(results, (-a, np.abs(a), np.copysign(a, b)), strict=True):
        assert_same(result, expected)
