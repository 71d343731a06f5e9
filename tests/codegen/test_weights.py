"""The cores read packed weights, at about the rates that the planner assumes."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from amdaie_flow.runtime.weight_packing import pack_block_floats
from amdaie_passes.target import target_named
from amdaie_passes.target.matmul_costs import kernel_cycles
from amdaie_passes.target.weight_costs import DOT_BYTES, gemv_cost, unpack_cost
from amdaie_passes.weight_formats import BlockFloatFormat
from tests.codegen.matmuls import Matmul
from tests.codegen.one_core import TARGETS
from tests.codegen.softmax import from_strips, routine_bytes, to_strips
from tests.codegen.weights import Quantised, run_op

SCHEMES = [
    {"packed_axis": 1},
    {"offset": None, "is_signed": True, "packed_axis": 0, "high_nibble_first": True},
    {"offset": "zero_point", "group": 128},
    {"bits": 8, "offset": "zero_point", "is_signed": True},
    {"bits": 8, "offset": None, "is_signed": True, "group": None, "scale_rows": 1},
]
each_scheme = pytest.mark.parametrize("scheme", SCHEMES, ids=str)


@each_scheme
@pytest.mark.parametrize("target", TARGETS)
def test_each_weight_is_rounded_once(target, scheme):
    matrix, width = Quantised(64, 128, **scheme), target_named(target).mac_shapes["bf16"].n
    tile = np.full((64 // width, 128, width), np.nan, bfloat16)
    buffers = {"blocks": matrix.blocks, "out": tile}
    run, program = run_op(target, "codes.unpack", matrix.core_attributes, buffers)
    got, want = from_strips(tile).T.astype(float), matrix.weights
    # The sum in f32 may move a weight that is nearly zero, or nearly a tie.
    np.testing.assert_allclose(got, want, rtol=2**-8, atol=2**-17)
    assert np.mean(got == want.astype(bfloat16)) > 0.99
    cost = unpack_cost(target_named(target), matrix.format)
    assert run.derated_cycles == pytest.approx(cost.on(want.size), rel=0.2)
    assert routine_bytes(target, program) <= cost.program_bytes


@each_scheme
@pytest.mark.parametrize("target", TARGETS)
def test_a_piece_of_a_matrix_times_a_vector(target, scheme):
    """The piece starts inside row 1, and runs on past the last row of sums."""
    matrix = Quantised(16 * 12, 256, **scheme)
    period, count = 256 // matrix.format.depth, 10240 // matrix.format.block_bytes
    x = np.random.default_rng(1).standard_normal(256).astype(bfloat16)
    sums = np.full((4, 16), np.nan, np.float32)
    sums[:2] = 100
    blocks = matrix.blocks[period + 1 :][:count].copy()
    format, partials = matrix.format, np.zeros(5120, np.int8)
    numbers = (
        period + 1,
        period,
        count * format.slabs,
        format.block_bytes,
        format.slabs,
        format.planes,
    )
    scalars = [(number, "index") for number in numbers]
    buffers = {"blocks": blocks.ravel(), "x": x, "partials": partials}
    dot, dot_program = run_op(target, "codes.dot", "", buffers, scalars)
    buffers = {"blocks": blocks, "partials": partials, "sums": sums[: 3 + (count >= 3 * period)]}
    run, program = run_op(target, "codes.gemv", matrix.core_attributes, buffers, scalars[:2])
    terms = (matrix.weights * x.astype(float)).reshape(-1, 16, 256)
    want = [np.full(16, 100), 100 + terms[1, :, matrix.format.depth :].sum(1), terms[2].sum(1)]
    whole = len(buffers["sums"]) - 1
    np.testing.assert_allclose(sums[:whole], want[:whole], atol=5e-3)
    cost, weights = gemv_cost(matrix.format), count * 16 * matrix.format.depth
    assert dot.derated_cycles + run.derated_cycles == pytest.approx(cost.on(weights), rel=0.2)
    assert routine_bytes(target, dot_program) <= DOT_BYTES
    assert routine_bytes(target, program) <= cost.program_bytes


@pytest.mark.parametrize("shape", [(64, 64, 96), (96, 32, 96), (32, 96, 32)])
def test_weights_packed_as_bfp16_give_what_the_cores_own_rounding_does(shape):
    converting = Matmul("npu2", "bfp16", shape, "transposed_b")
    a, b, c = converting.random_operands()
    b[:8, 0] = 1.9921875, -1.9921875, 1e-40, 0, 3 / 128, -3 / 128, 1e-20, 0.5
    b[8:16, 0] = -1.9921875, 1, 0, 0, 0, 0, 0, 0
    want, _ = converting.run(a, b, c)
    blocks = pack_block_floats(b.T.view(np.uint16)).view(np.int8)
    buffers = {"a": to_strips(a, 8).copy(), "b": blocks, "c": to_strips(c, 8).copy()}
    run, _ = run_op("npu2", "bfp16.matmul", "", buffers, [(0, "i1")])
    np.testing.assert_allclose(from_strips(buffers["c"]), want, rtol=1e-5, atol=1e-5)
    costs = kernel_cycles(target_named("npu2"), "packed bfp16")
    assert run.derated_cycles == pytest.approx(costs.on(*shape), rel=0.15)


def test_a_piece_of_a_bfp16_matrix_times_a_vector():
    converting = Matmul("npu2", "bfp16", (8, 352, 40), "transposed_b")
    a, b, c = converting.random_operands()
    want, _ = converting.run(a, b, c, clear=True)
    blocks = pack_block_floats(b.T.view(np.uint16)).view(np.int8).reshape(55, -1)
    sums = np.full((6, 8), np.nan, np.float32)
    for first in (0, 35):
        piece = np.resize(blocks[first:], (35, blocks.shape[1]))
        buffers = {"blocks": piece, "x": a[0].copy(), "sums": sums}
        run, _ = run_op("npu2", "bfp16.gemv", "", buffers, [(first, "index"), (11, "index")])
    np.testing.assert_allclose(sums[:5].ravel(), want[0], rtol=1e-5, atol=1e-4)
    assert run.derated_cycles == pytest.approx(gemv_cost(BlockFloatFormat()).on(35 * 256), rel=0.2)
