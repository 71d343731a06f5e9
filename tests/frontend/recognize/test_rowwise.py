"""Row-wise ops between two kernels become kernels, and their near misses keep their values."""

import random

import pytest

from tests.frontend.recognize.near_misses import Compiled
from tests.frontend.recognize.row_programs import UNUSUAL, USUAL, Between

ONE_KERNEL = [
    *((name,) for name in USUAL),
    ("RMSNorm", "rotary halves"),
    ("RMSNorm", "rotary pairs"),
    ("rotary halves", "LayerNorm"),
    ("sum from one",),
    ("rotation by four",),
    ("outer transpose",),
    ("update",),
]
THREE_NORMS = ("RMSNorm", "LayerNorm", "LayerNorm")
OTHERS = [(name,) for name in UNUSUAL if (name,) not in ONE_KERNEL]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    cases = [*ONE_KERNEL, *OTHERS, THREE_NORMS]
    return Compiled(list(map(Between, cases)), tmp_path_factory.mktemp("rowwise"))


def letters(rows):
    """Gives a letter for each dispatch from the first kernel on: its kind's, or c for the CPU."""
    return "".join(x.kind[0].upper() if x.placement == "npu" else "c" for x in rows).lstrip("c")


@pytest.mark.parametrize("steps", ONE_KERNEL, ids=" and ".join)
def test_it_is_one_kernel(compiled, steps):
    assert letters(compiled.check(Between(steps))) == "MRM"


@pytest.mark.parametrize("steps", OTHERS, ids=" and ".join)
def test_a_near_miss_keeps_its_values(compiled, steps):
    compiled.check(Between(steps))


@pytest.mark.parametrize("name", ["rotation by five", "heads swapped", "rows rolled"])
def test_a_concatenation_becomes_transfers(compiled, name):
    assert "c" not in letters(compiled.check(Between((name,))))


def test_too_many_reductions_are_cut_between_norms(compiled):
    assert letters(compiled.check(Between(THREE_NORMS))) == "MRRM"


def test_what_the_cores_cannot_do_has_its_reason(compiled):
    rows = compiled.check(Between(("norm down the rows",)))
    assert any("whole of each row" in row.reason for row in rows if row.placement == "cpu")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_generated_sequences(seed, tmp_path):
    pick = random.Random(seed)
    cases = [Between.draw(pick) for _ in range(12)]
    compiled = Compiled(cases, tmp_path)
    for case in cases:
        compiled.check(case)
