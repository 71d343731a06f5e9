"""A rewrite fires on its usual spellings, and changes no value on their near misses."""

import pytest

from tests.frontend.recognize.near_misses import (
    INF,
    LOWEST,
    MASKS,
    Attention,
    Compiled,
    Matmul,
    NearMisses,
)

CAUSAL, PADDED = ("fill", "causal", -INF), ("add", "empty row", -INF)
FUSED = {
    "plain": Attention(),
    "causal by the lowest float": Attention((("add", "causal", LOWEST),)),
    "causal by -1e4": Attention((("fill", "causal", -1e4),)),
    "finite masks and left padding": Attention(
        (("add", "causal", -1e4), ("add", "left padding", -1e4))
    ),
    "fills over left padding": Attention(
        (("add", "left padding", LOWEST), ("fill", "causal", -1e4))
    ),
    "scores larger than the mask": Attention((("add", "causal", -1e4),), scale=2.0**13),
    "positions that wrap": Attention((("fill", "wrapping", -INF),)),
    "guard on the sum": Attention((PADDED,), shift="from lowest", guard="sum is zero"),
    "guard on NaN": Attention((PADDED,), guard="NaN"),
    "guard on the scores": Attention((PADDED,), guard="all scores hidden"),
    "guard on the mask": Attention((PADDED,), guard="max addend hidden"),
    "no guard": Attention((PADDED,)),
    **{
        f"{mask}, hidden by {value}": Attention((("fill", mask, value),), shape=(3, 9))
        for mask in MASKS
        if mask.startswith("from ")
        for value in (-INF, LOWEST)
    },
    "late division": Attention((CAUSAL,), divides_late=True),
}
NOT_FUSED = {
    "shift by a constant": Attention(shift="large"),
    "shift before the mask": Attention((CAUSAL,), scale=2.0**13, shift="before the masks"),
    "maximum from zero": Attention(scale=2.0**13, shift="from zero"),
    "sum from one": Attention(denominator="from one"),
    "guard on another row": Attention((PADDED,), guard="first row hidden"),
    "guard on one of two masks": Attention((CAUSAL, PADDED), guard="max addend hidden"),
    "guard on any score": Attention((CAUSAL,), guard="any score hidden"),
}
ERFC = Matmul(("bf16",), ("bf16",), "f32", "x erfc(x)")


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    cases = [*FUSED.values(), *NOT_FUSED.values(), ERFC]
    return Compiled(cases, tmp_path_factory.mktemp("near_misses"))


def kernels(rows):
    return [row.kind for row in rows if row.placement == "npu"]


@pytest.mark.parametrize("name", FUSED)
def test_a_usual_spelling_is_fused(compiled, name):
    assert kernels(compiled.check(FUSED[name])) == ["attention"]


@pytest.mark.parametrize("name", NOT_FUSED)
def test_a_near_miss_keeps_its_meaning(compiled, name):
    assert "attention" not in kernels(compiled.check(NOT_FUSED[name]))


@pytest.mark.parametrize("value", [-INF, LOWEST])
def test_keys_after_a_position_are_not_read(compiled, value):
    *_, row = compiled.check(FUSED[f"from a position, hidden by {value}"])
    assert row.macs == 2 * 3 * (2 + 3) * 32


def test_erfc_keeps_its_small_values_in_an_epilogue(compiled):
    assert len(compiled.check(ERFC)) == 1


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 9))]
)
def test_generated_near_misses(seed, tmp_path):
    NearMisses(seed).check(tmp_path)
