"""Generated programs against NumPy. `python -m tools.sweep` is the long form."""

import pytest
from hypothesis import given, seed, settings

from e2e.generated import SETTINGS, attention_programs, product_programs
from e2e.products import Step, matmul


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
