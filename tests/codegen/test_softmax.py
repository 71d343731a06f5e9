"""Attention's softmax ops against NumPy in float64, on both ISAs."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from amdaie_flow import Error
from tests.codegen.one_core import TARGETS, compile_body, memref
from tests.codegen.softmax import FAR, SoftmaxCore

QUERIES, KEYS, WIDTH = TILE = 16, 32, 16
SCALE = 0.3
LOWEST = np.finfo(np.float32).min


@pytest.fixture(params=TARGETS)
def target(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["ieee", "hardware"])
def hardware_floats(request):
    return request.param


@pytest.fixture(params=["npu1 exact", "npu2 exact", "npu2 fast"])
def new_core(request, hardware_floats):
    target, precision = request.param.split()
    options = {"scale": SCALE, "fast": precision == "fast", "hardware_floats": hardware_floats}

    def new():
        return SoftmaxCore(target, *TILE, **options)

    new.bound = 0.04 if options["fast"] else 0.01
    return new


def random_tiles(tiles, spread=1.0, tile=TILE):
    rng, (queries, keys, width) = np.random.default_rng(0), tile
    scores = rng.normal(0, spread / SCALE, (queries, tiles * keys)).astype(np.float32)
    return scores, rng.normal(size=(tiles * keys, width)).astype(np.float32)


def attend(core, scores, values):
    keys = core.buffers["probs"].shape[0] * 8
    for start in range(0, len(values), keys):
        core.step(scores[:, start : start + keys], values[start : start + keys])
    return core


def attention(scores, values):
    scores = scores.astype(np.float64)
    probs = np.exp(SCALE * (scores - scores.max(axis=1, keepdims=True)))
    return probs / probs.sum(axis=1, keepdims=True) @ values


def assert_near(result, expected, bound):
    """The mean error is under the bound, and no row's is far over it."""
    errors = np.abs(result - expected).mean(axis=1) / np.abs(expected).mean(axis=1)
    assert errors.mean() < bound
    assert errors.max() < 2 * bound


@pytest.mark.parametrize("spread", [0.1, 1, 4, 300, 1e6, 1e30])
def test_attention_over_several_tiles(new_core, spread):
    scores, values = random_tiles(5, spread)
    result = attend(new_core(), scores, values).finish()
    assert_near(result, attention(scores, values), new_core.bound)


@pytest.mark.parametrize("tile", [(8, 8, 8), (8, 64, 64), (24, 24, 48), (64, 16, 32)])
def test_other_tiles_and_a_bf16_result(target, tile):
    scores, values = random_tiles(4, 4, tile)
    own, other = (SoftmaxCore(target, *tile, scale=SCALE, output=bfloat16) for _ in range(2))
    half = len(values) // 2
    attend(own, scores[:, :half], values[:half])
    own.merge(attend(other, scores[:, half:], values[half:]))
    assert_near(own.finish(), attention(scores, values), 0.005)


@pytest.mark.parametrize("offset", [-1e9, -1e4, -500, 500, 1e4])
def test_only_the_differences_of_scores_count(new_core, offset):
    scores, values = random_tiles(3)
    scores += np.float32(offset)
    result = attend(new_core(), scores, values).finish()
    assert_near(result, attention(scores, values), new_core.bound)


@pytest.mark.parametrize("slope", [-1, 0.05, 0.5, 20])
def test_scores_that_keep_rising_or_falling(new_core, slope):
    scores, values = random_tiles(12)
    scores += slope * np.arange(len(values), dtype=np.float32)
    result = attend(new_core(), scores, values).finish()
    assert_near(result, attention(scores, values), new_core.bound)


@pytest.mark.parametrize("excess", [3, 7, 10])
def test_scores_that_all_lie_above_a_row_max_that_is_not_raised(new_core, excess):
    scores, values = random_tiles(5, 0.3)
    scores[:, KEYS:] += np.float32(excess / SCALE)
    result = attend(new_core(), scores, values).finish()
    assert_near(result, attention(scores, values), new_core.bound)


def test_one_large_score_anywhere_raises_the_row_maxima(new_core):
    core, scores = new_core(), np.zeros((QUERIES, KEYS), np.float32)
    core.step(scores)
    for turn, (row, column) in enumerate(np.ndindex(scores.shape), start=1):
        spiked = scores.copy()
        spiked[row, column] = 100 * turn
        assert core.step(spiked)[row, column] == 1


@pytest.mark.parametrize("scale", [2**-100, 1 / np.sqrt(96), 1, 2**99])
def test_each_exact_weight_is_within_its_bound(target, scale, hardware_floats):
    core = SoftmaxCore(target, 64, 64, 8, scale=scale, hardware_floats=hardware_floats)
    core.step(np.zeros((64, 64)))
    scores = (np.linspace(-100, 11, 64 * 64).reshape(64, 64) / scale).astype(np.float32)
    expected = np.exp(scores.astype(np.float64) * scale)
    np.testing.assert_allclose(core.step(scores), expected, rtol=0.006, atol=2**-119)


def test_the_band_and_the_last_key_hide_even_nan(new_core):
    bounds = [-(2**31), -FAR, -QUERIES, 1 - QUERIES, 2 - QUERIES, -3, 0, 5]
    bounds += [KEYS - 2, KEYS - 1, KEYS, FAR, 2**31 - 1]
    rows, columns = np.indices((QUERIES, KEYS))
    core = new_core()
    for lowest in bounds:
        for highest in bounds:
            for keys in (-FAR, 0, 13, KEYS - 1, KEYS, FAR):
                seen = (lowest <= columns - rows) & (columns - rows <= highest) & (columns < keys)
                scores = np.where(seen, 7, np.where(columns % 2, np.nan, np.inf))
                probs = core.step(scores, None, lowest, highest, keys)
                assert np.array_equal(probs, seen), (lowest, highest, keys)


@pytest.mark.parametrize("nan_if_empty", [False, True])
def test_rows_that_are_partly_or_wholly_masked(new_core, nan_if_empty):
    scores, values = random_tiles(3)
    scores[0] = -np.inf
    scores[1] = LOWEST
    scores[2] = float(np.array(-3.38e38, bfloat16))
    scores[3, :-1] = -np.inf
    scores[4, 1:] = LOWEST
    scores[5, ::2] = -np.inf
    scores[-1, : 2 * KEYS] = -np.inf
    result = attend(new_core(), scores, values).finish(nan_if_empty)
    np.testing.assert_array_equal(result[0], np.nan if nan_if_empty else 0)
    assert_near(result[1:], attention(scores[1:], values), new_core.bound)


@pytest.mark.parametrize("bad", [np.nan, -np.nan, np.inf])
@pytest.mark.parametrize("column", [3, KEYS + 3])
def test_a_score_that_is_no_number_spoils_its_row_alone(new_core, bad, column):
    scores, values = random_tiles(3, 4)
    expected = attention(scores, values)
    scores[5, column] = bad
    core = new_core()
    core.merge(attend(new_core(), scores, values))
    result = core.finish()
    assert np.isnan(result[5]).all()
    assert_near(np.delete(result, 5, 0), np.delete(expected, 5, 0), new_core.bound)


@pytest.mark.parametrize("spread", [1, 4, 300])
@pytest.mark.parametrize("shares", [(1, 2, 1), (0, 4, 0), (0, 0, 4), (4, 0, 0)])
def test_a_chain_of_merges(new_core, spread, shares):
    scores, values = random_tiles(4, spread)
    before, stops = None, np.cumsum(shares) * KEYS
    for start, stop in zip([0, *stops], stops, strict=False):
        core = attend(new_core(), scores[:, start:stop], values[start:stop])
        if before:
            core.merge(before)
        before = core
    assert_near(before.finish(), attention(scores, values), new_core.bound)


def test_merging_nothing_with_nothing_gives_zeros(new_core):
    core = new_core()
    core.merge(new_core())
    assert not core.finish().any()


def test_sums_keep_more_bits_than_bf16_through_a_rescaling(target):
    """The probs' own errors cancel when every value is the same."""
    scores, _ = random_tiles(6, 4)
    scores += np.arange(6 * KEYS, dtype=np.float32)
    values = np.full((6 * KEYS, WIDTH), 1.2345678, np.float32)
    result = attend(SoftmaxCore(target, *TILE, scale=SCALE), scores, values).finish()
    np.testing.assert_allclose(result, 1.2345678, rtol=2**-13)


@pytest.mark.parametrize("fast", [False, True])
def test_only_fast_on_npu2_uses_the_coarse_exponential(target, fast):
    core = SoftmaxCore(target, *TILE, scale=SCALE, fast=fast)
    core.step(np.zeros((QUERIES, KEYS)))
    assert ("exp2" in core.programs["step"].ir) == (fast and target == "npu2")


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "message"),
    [
        ("accumulator", (2, 8, 8), np.float32, "the accumulator must be strips of 4 columns"),
        ("accumulator", (2, 4, 4), np.float32, "the accumulator must have 8 rows, not 4"),
        ("accumulator", (2, 8, 4), bfloat16, "the accumulator cannot have the element type"),
        ("rows", (2, 6, 4), np.float32, "the rows must have a multiple of 4 rows, not 6"),
        ("rows", (3, 8, 4), np.float32, "the rows must have two strips, not 3"),
        ("output", (3, 8, 4), np.float32, "the same number of strips"),
        ("probs", (2, 8, 8), bfloat16, "the same number of keys"),
    ],
)
def test_tiles_that_disagree_are_refused(name, shape, dtype, message):
    tiles = {
        each: np.zeros((2, 8, 4), np.float32)
        for each in ("scores", "accumulator", "rows", "output")
    }
    tiles |= {"probs": np.zeros((1, 8, 8), bfloat16)} | {name: np.zeros(shape, dtype)}
    scores, accumulator, rows, output, probs = map(memref, tiles.values())
    body = f"""
        amdaie.softmax.step (%scores, %probs, %accumulator, %rows) band(%c0, %c1) keys(%c4)
            {{scale = 1.0 : f32}} : {scores}, {probs}, {accumulator}, {rows}
        amdaie.softmax.normalize (%accumulator, %rows, %output) : {accumulator}, {rows}, {output}"""
    with pytest.raises(Error, match=message):
        compile_body("npu1", body, tiles)


@pytest.mark.parametrize("scale", [0, -1, 1e-35, 1e35])
def test_a_scale_out_of_range_is_refused(scale):
    with pytest.raises(Error, match="the scale must be from"):
        SoftmaxCore("npu1", *TILE, scale=scale).step(np.zeros((QUERIES, KEYS)))
