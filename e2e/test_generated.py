"""Generated programs against NumPy. `python -m tools.sweep` is the long form."""

import pytest
from hypothesis import given, seed, settings

from e2e.generated import KINDS, SETTINGS
from e2e.products import Step, matmul


@pytest.mark.parametrize(
    ("kind", "count"),
    [
        ("products", 7),
        ("attention", 3),
        ("graphs", 2),
        ("paged", 1),
        ("rows", 4),
        ("tokens", 1),
        ("weights", 2),
        ("convolutions", 2),
        pytest.param("chains", 3, marks=pytest.mark.slow),
    ],
)
def test_generated_programs(bench, kind, count):
    @seed(0)
    @settings(SETTINGS, max_examples=count)
    @given(KINDS[kind])
    def check(program):
        program.check(bench)

    check()


@pytest.mark.parametrize(("plan", "configurations"), [(None, 1), ("n=32", 2)])
def test_narrow_and_wide_results_share_a_plan_if_there_is_one(bench, plan, configurations):
    products = [
        matmul(3, 16, 48, "i32", Step("scale", "n", "i8"), result="i8", name="narrow"),
        matmul(8, 64, 64, "i32", Step("add", "n", "i8"), name="wide"),
    ]
    program = bench.compile("".join(each.mlir() for each in products), array="4x1", plan=plan)
    for product in products:
        inputs = product.inputs()
        product.check(inputs, bench.run(program, inputs, product.name, seeds=[]).outputs)
    assert len({row["configuration"] for row in program.report["dispatches"]}) == configurations
