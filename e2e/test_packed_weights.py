"""Weights that travel packed give the results of their values, for less traffic."""

import pytest

from e2e.harness import npu_rows
from e2e.quantised import Linear, module
from tests.codegen.weights import Quantised

ERROR = 0.025
"""Rounding a result of five standard deviations to bf16 can move it by 0.02 of one."""
slow = pytest.mark.slow


def check(bench, linear, target, *, most_error=ERROR, **settings):
    program, inputs = bench.compile(module([linear], target, **settings), target), linear.inputs()
    result = bench.run(program, inputs, seeds=(1,))
    assert linear.error(result.outputs[0], inputs) < most_error
    (row,) = npu_rows(result.report)
    return row


@pytest.mark.parametrize(
    ("target", "rows", "matrix"),
    [
        ("npu1", 37, Quantised(75, 101, packed_axis=1)),
        ("npu2", 16, Quantised(33, 200, 8, 128, "zero_point", is_signed=True)),
        *(
            pytest.param(*case, marks=slow)
            for case in [
                ("npu1", 1, Quantised(301, 96, 4, 96, None, True, 0, high_nibble_first=True)),
                ("npu1", 8, Quantised(16, 1100, 8, None, "zero_point", scale_rows=1)),
                ("npu2", 70, Quantised(200, 512, 4, 256, "zero_point", is_signed=True)),
            ]
        ),
    ],
    ids=lambda each: f"{each.bits}bit-{each.offset}" if isinstance(each, Quantised) else each,
)
def test_schemes_on_ragged_shapes(bench, target, rows, matrix):
    check(bench, Linear(rows, matrix, has_bias=True), target)


def test_codes_are_all_that_is_read_of_the_weights(bench):
    matrix = Quantised(512, 1024, packed_axis=1)
    row = check(bench, Linear(1, matrix), "npu1")
    assert bench.counted(row, "ddr_bytes") < 1.2 * sum(each.nbytes for each in matrix.operands)


def test_fast_packs_constant_weights_as_bfp16(bench):
    matrix = Quantised(500, 270)
    linear = Linear(9, matrix, has_bias=True, is_quantised=False)
    row = check(bench, linear, "npu2", precision="fast", most_error=0.06)
    assert bench.counted(row, "ddr_bytes") < 2 * matrix.weights.size
