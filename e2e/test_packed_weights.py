"""Weights that travel packed give the results of their values, for less traffic."""

from dataclasses import replace

import pytest

from e2e.attentions import Attention, design
from e2e.harness import npu_rows
from e2e.quantised import Linear
from e2e.rows import Rows, rms_norm
from tests.codegen.weights import Quantised

NORM = Rows({"c": 64}, ("bf16 c",) * 2, ("bf16 c",), (("mul", rms_norm(0, 64), 1),), name="norm")
"""With a row-wise kernel beside them, one-row matmuls take the decode wiring."""
BFP16_ERROR = 0.06
SHAPES = (4500, 512), (260, 1100), (5, 20)
slow = pytest.mark.slow


def check(bench, linear, target, *limit, **settings):
    program = bench.compile(design([linear.mlir()], target, **settings), target)
    result = bench.run(program, inputs := linear.draw(), seeds=[1])
    linear.check(inputs, result.outputs, *limit)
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


@slow
def test_codes_are_all_that_is_read_of_the_weights(bench):
    matrix = Quantised(512, 1024, packed_axis=1)
    row = check(bench, Linear(1, matrix), "npu1")
    assert bench.counted(row, "ddr_bytes") < 1.2 * sum(each.nbytes for each in matrix.operands)


@slow
def test_fast_packs_constant_weights_as_bfp16(bench):
    matrix = Quantised(500, 270)
    linear = Linear(9, matrix, has_bias=True, is_quantised=False)
    row = check(bench, linear, "npu2", BFP16_ERROR, precision="fast")
    assert bench.counted(row, "ddr_bytes") < 2 * matrix.weights.size


@pytest.mark.parametrize(
    ("target", "precision", "linears"),
    [
        ("npu1", "exact", [Linear(1, Quantised(n, k, packed_axis=1), True) for n, k in SHAPES]),
        pytest.param(
            "npu2",
            "exact",
            [Linear(1, Quantised(n, k, 8, None, None)) for n, k in SHAPES],
            marks=slow,
        ),
        pytest.param(
            "npu2",
            "fast",
            [Linear(1, Quantised(n, k), is_quantised=False) for n, k in SHAPES[:2]],
            marks=slow,
        ),
    ],
    ids=["4bit", "8bit", "bfp16"],
)
def test_a_step_of_decode_reads_them_on_one_configuration(bench, target, precision, linears):
    linears = [replace(each, name=f"linear{at}") for at, each in enumerate(linears)]
    text = design([each.mlir() for each in (*linears, NORM)], target, precision=precision)
    program, reports = bench.compile(text, target), []
    assert len({row["configuration"] for row in npu_rows(program.report)}) == 1
    for linear in linears:
        result = bench.run(program, inputs := linear.draw(), linear.name, seeds=[1])
        linear.check(inputs, result.outputs, *[BFP16_ERROR] * (precision == "fast"))
        reports.append(result.report["dispatches"][0])
    bits = {True: 5 if target == "npu1" else 8.25, False: 9}[linears[0].is_quantised]
    assert bench.counted(reports[0], "ddr_bytes") < 1.2 * linears[0].macs * bits / 8


@slow
def test_two_formats_of_codes_fit_a_reader_beside_attention(bench):
    """A model of 4 bits often has a head of 8. npu1's readers are the fuller ones."""
    kernels = [
        Linear(1, Quantised(256, 256, packed_axis=1), name="layer"),
        Linear(1, Quantised(256, 256, 8, None, None, is_signed=True), name="head"),
        NORM,
    ]
    attention = Attention(1, 300, h=8, g=4, dynamic="j").kernel("attention")
    program = bench.compile(design([*(each.mlir() for each in kernels), attention], "npu1"))
    assert len({row["configuration"] for row in npu_rows(program.report)}) == 1
    for linear in kernels[:2]:
        result = bench.run(program, inputs := linear.draw(), linear.name, seeds=[])
        linear.check(inputs, result.outputs)
