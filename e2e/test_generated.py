"""Generated programs against NumPy. `python -m tools.sweep` is the long form."""

import pytest
from hypothesis import given, seed, settings

from e2e.generated import SETTINGS, attention_programs, product_programs


@pytest.mark.parametrize(
    ("programs", "count"),
    [(product_programs(), 14), (attention_programs(), 6)],
    ids=["products", "attention"],
)
def test_generated_programs(bench, programs, count):
    @seed(0)
    @settings(SETTINGS, max_examples=count)
    @given(programs)
    def check(program):
        program.check(bench)

    check()
