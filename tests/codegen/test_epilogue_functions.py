"""Approximate float ops keep within the errors that docs/epilogues.md states."""

import math

import numpy as np
import pytest

from amdaie_flow.codegen.elementwise.vector_math import functions
from amdaie_flow.codegen.elementwise.vector_math.arithmetic import Precision
from amdaie_flow.codegen.elementwise.vector_math.floats import Floats
from tests.codegen.epilogues import (
    BF16,
    ERF_GELU,
    RELU,
    SILU,
    SIZE,
    TANH_GELU,
    assert_same,
    every_pair,
    run_flat,
    run_lanes,
    spread,
    with_edges,
)
from tests.codegen.one_core import DTYPES, TARGETS

pytestmark = [pytest.mark.parametrize("target", TARGETS), pytest.mark.filterwarnings("ignore")]

SPECIALS = [0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 200, -200, 1e30, -1e30]
FINE_ERROR = 1e-6
BF16_ROUNDING = 2.0**-8

erf = np.vectorize(math.erf)


def uniform(rng, low, high):
    return rng.uniform(low, high, SIZE).astype(np.float32)


def mixed(rng, near, far):
    return np.where(rng.random(SIZE) < 0.6, near, far)


# The reference, where to try it, and the relative error for a bf16 result before its rounding.
FUNCTIONS = {
    "exp": (np.exp, lambda r: mixed(r, uniform(r, -85, 88.7), spread(r, -20, 3)), 2**-10),
    "exp2": (np.exp2, lambda r: mixed(r, uniform(r, -123, 128), spread(r, -20, 3)), 2**-10),
    "tanh": (np.tanh, lambda r: mixed(r, uniform(r, -3, 3), spread(r, -60, 8)), 2.5e-3),
    "erf": (erf, lambda r: mixed(r, uniform(r, -3, 3), spread(r, -60, 8)), 2.5e-3),
    "log": (np.log, lambda r: mixed(r, uniform(r, 0.3, 3), abs(spread(r, -126, 128))), 2.5e-3),
    "sqrt": (np.sqrt, lambda r: abs(spread(r, -100, 127.9)), 2**-12),
    "rsqrt": (lambda x: 1 / np.sqrt(x + 0.0), lambda r: abs(spread(r, -100, 127.9)), 2**-12),
}


def assert_close(actual, expected, error):
    """Relative to each value. `expected` overflows and underflows as an f32 would."""
    limits = expected.astype(np.float32)
    expected = np.where(np.isinf(limits), limits, np.where(abs(limits) < 2.0**-126, 0, expected))
    np.testing.assert_allclose(actual.astype(np.float64), expected, rtol=error, atol=0)


@pytest.mark.sampled
@pytest.mark.parametrize("name", FUNCTIONS)
def test_f32_functions(target, name):
    reference, draw, _ = FUNCTIONS[name]
    a = with_edges(SPECIALS, draw(np.random.default_rng(0)))
    (result,) = run_flat(target, f"%r0 = math.{name} %a : f32", [a], "f32").results
    assert_close(result, reference(a.astype(np.float64)), FINE_ERROR)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("type", ["f32", "bf16"])
def test_coarse_functions(target, name, type):
    reference, draw, error = FUNCTIONS[name]
    a = with_edges(SPECIALS, draw(np.random.default_rng(1))).astype(DTYPES[type])

    def compute(bits):
        return getattr(functions, name)(Floats(bits), Precision.COARSE).to_f32().bits

    result = run_lanes(target, 16, compute, [a], np.float32, hardware_floats=False)
    assert_close(result, reference(a.astype(np.float64)), error)


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("operands", "result", "error"),
    [
        ("f32", "f32", FINE_ERROR),
        ("f32", "bf16", BF16_ROUNDING + 2**-12),
        ("bf16", "bf16", BF16_ROUNDING + 2**-12),
    ],
)
def test_products_quotients_and_powers(target, operands, result, error):
    rng = np.random.default_rng(2)
    edges = every_pair([0.0, 1.1, -3, np.inf, -np.inf, np.nan, 1.1e30, -1.1e-25], np.float32)
    a, b = (with_edges(side, spread(rng, -14, 14, 1024)).astype(DTYPES[operands]) for side in edges)
    x, y, k = a.astype(np.float64), b.astype(np.float64), float(DTYPES[operands](-0.3))
    cases = {
        f"arith.mulf %a, %b : {operands}": x * y,
        f"arith.divf %a, %b : {operands}": x / y,
        f"arith.mulf %k, %a : {operands}": k * x,
        f"arith.divf %a, %k : {operands}": x / k,
        f"arith.divf %k, %a : {operands}": k / x,
        f"math.fpowi %a, %three : {operands}, i64": x**3,
        f"math.powf %a, %minus_two : {operands}": x**-2,
        f"math.fma %a, %a, %four : {operands}": x * x + 4,
    }
    lines = [f"%k = arith.constant -0.3 : {operands}", "%three = arith.constant 3 : i64"]
    lines += [f"%minus_two = arith.constant -2.0 : {operands}"]
    lines += [f"%four = arith.constant 4.0 : {operands}"]
    for n, text in enumerate(cases):
        if operands == result:
            lines.append(f"%r{n} = {text}")
        else:
            lines += [f"%v{n} = {text}", f"%r{n} = arith.truncf %v{n} : f32 to bf16"]
    outcome = run_flat(target, "\n".join(lines), [a, b], *[result] * len(cases))
    for actual, expected in zip(outcome.results, cases.values(), strict=True):
        assert_close(actual, expected, error)


def test_f32_sums_are_within_a_last_place_of_the_larger_term(target):
    rng = np.random.default_rng(3)
    a, b = spread(rng, -8, 8), spread(rng, -8, 8)
    body = "%r0 = arith.addf %a, %b : f32\n%r1 = arith.subf %a, %b : f32"
    total, difference = run_flat(target, body, [a, b], "f32", "f32").results
    allowed = 1.5 * np.spacing(np.maximum(abs(a), abs(b)))
    assert np.all(abs(total - (a.astype(np.float64) + b)) <= allowed)
    assert np.all(abs(difference - (a.astype(np.float64) - b)) <= allowed)


def gelu_by_tanh(x):
    return x * (1 + np.tanh(0.796875 * (x + 0.044677734375 * x**3))) / 2


ACTIVATIONS = {
    "relu": (RELU, lambda x: np.maximum(x, 0)),
    "silu": (SILU, lambda x: 1 / (1 + np.exp(-x)) * x),
    "erf_gelu": (ERF_GELU, lambda x: x * (1 + erf(x / math.sqrt(2))) / 2),
    "tanh_gelu": (TANH_GELU, gelu_by_tanh),
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations(target, name):
    body, reference = ACTIVATIONS[name]
    rng = np.random.default_rng(4)
    large = [*SPECIALS, 1e4, -1e4, 1e15, -1e15, 3e38, -3e38]
    a = with_edges(large, mixed(rng, uniform(rng, -6, 6), spread(rng, -20, 8)))
    b = with_edges([0] * len(large), rng.standard_normal(SIZE)).astype(BF16)
    (result,) = run_flat(target, body, [a, b], "bf16").results
    expected = reference((a + b.astype(np.float32)).astype(BF16).astype(np.float64))
    np.testing.assert_allclose(
        result.astype(np.float64), expected, rtol=3 * BF16_ROUNDING, atol=1e-3
    )


def test_a_product_of_bf16_values_is_exact_in_f32(target):
    rng = np.random.default_rng(6)
    a, b = (spread(rng, -20, 20).astype(BF16) for _ in "ab")
    body = """%x = arith.extf %a : bf16 to f32
    %y = arith.extf %b : bf16 to f32
    %r0 = arith.mulf %x, %y : f32"""
    outcome = run_flat(target, body, [a, b], "f32")
    assert_same(outcome.results[0], a.astype(np.float64) * b.astype(np.float64))
    assert ".mac" not in outcome.ir


@pytest.mark.parametrize(("result", "error"), [("f32", 2e-5), ("bf16", 2 * BF16_ROUNDING)])
def test_erfc_keeps_its_tiny_values(target, result, error):
    a = with_edges(SPECIALS, uniform(np.random.default_rng(0), -3, 8))
    body = "%r0 = math.erfc %a : f32"
    if result == "bf16":
        body = "%wide = math.erfc %a : f32\n%r0 = arith.truncf %wide : f32 to bf16"
    (got,) = run_flat(target, body, [a], result).results
    assert_close(got, np.vectorize(math.erfc)(a.astype(np.float64)), error)


def test_bitcasts_keep_every_bit(target):
    a = with_edges(SPECIALS, spread(np.random.default_rng(0), -140, 128))
    body = """%bits = arith.bitcast %a : f32 to i32
    %one = arith.constant 1 : i32
    %flipped = arith.xori %bits, %one : i32
    %r0 = arith.bitcast %flipped : i32 to f32"""
    (got,) = run_flat(target, body, [a], "f32").results
    np.testing.assert_array_equal(got.view(np.int32), a.view(np.int32) ^ 1)
