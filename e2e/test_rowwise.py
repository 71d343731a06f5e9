"""Row-wise kernels, written at stage `dispatch`, against NumPy."""

import numpy as np
import pytest

from amdaie_passes.kernels.rowwise.kernel import match_rowwise
from amdaie_passes.text import parse
from e2e.attentions import design
from e2e.rows import Rows, layer_norm, rms_norm, rotated, softmax

SUM = "add", 0, 1
KERNELS = [
    Rows(
        {"t": 37, "c": 96},
        ("bf16 tc", "f32 tc", "bf16 c"),
        ("f32 tc", "bf16 tc"),
        (SUM, ("mul", rms_norm(SUM, 96), 2)),
        dynamic="t",
        name="residual_and_norm",
    ),
    Rows(
        {"t": 19, "h": 3, "c": 32},
        ("bf16 th2c", "bf16 tc", "bf16 tc"),
        ("bf16 ht2c",),
        rotated(0, 1, 2, 3),
        name="halves",
    ),
    Rows(
        {"t": 5, "h": 3, "c": 8},
        ("bf16 thc2", "f32 tc", "f32 tc"),
        ("bf16 thc2",),
        rotated(0, 1, 2, 3),
        name="pairs",
    ),
]


def compiled(bench, kernels, target="npu1", array=(2, 2), **config):
    return bench.compile(design([each.mlir() for each in kernels], target, array, **config), target)


@pytest.mark.parametrize("target", ["npu1", pytest.param("npu2", marks=pytest.mark.slow)])
def test_a_layers_kernels_share_a_configuration_and_are_never_staged(bench, target):
    program = compiled(bench, KERNELS, target)
    assert len(program._executable.configurations) == 1
    calls = [(each, {}) for each in KERNELS] + [(KERNELS[0], {"t": t}) for t in (0, 1, 64)]
    for kernel, sizes in calls:
        inputs = kernel.draw(**sizes)
        result = bench.run(program, inputs, kernel.name, seeds=[1])
        kernel.check(inputs, result.outputs)
        assert result.report["dispatches"][0]["staged_bytes"] == 0


def test_a_layer_norms_statistics_are_f32(bench):
    formula = "add", ("mul", layer_norm(0, 192), 1), 2
    kernel = Rows({"t": 21, "c": 192}, ("f32 tc", "bf16 c", "bf16 c"), ("bf16 tc",), (formula,))
    x, *weights = kernel.draw()
    inputs = [x + 3000, *weights]  # In bf16, this would leave nothing of a row but its mean.
    kernel.check(inputs, bench.run(compiled(bench, [kernel]), inputs, seeds=[1]).outputs)


@pytest.mark.parametrize(
    ("sizes", "dynamic", "rows"),
    [
        ({"b": 1, "t": 1}, "bt", "t"),
        ({"b": 1, "t": 128}, "b", "t"),
        ({"t": 1, "h": 32}, "t", "t"),
        ({"t": 1, "h": 8}, "", "h"),
    ],
)
def test_a_tiles_rows_go_along_the_loop_that_is_likely_the_longest(sizes, dynamic, rows):
    loops = "".join(sizes)
    inputs = f"f32 {loops}c", "f32 tc"
    kernel = Rows(sizes | {"c": 16}, inputs, inputs[:1], (SUM,), dynamic)
    (function,) = parse(design([kernel.mlir()], "npu1")).ops
    assert match_rowwise(function).nest[0] == (loops.index(rows),)


def test_a_row_longer_than_a_cores_memory_is_streamed_and_its_padding_is_unseen(bench):
    kernel = Rows({"t": 2, "c": 17011}, ("f32 tc",), ("f32 tc",), (softmax(0),))
    inputs = [kernel.draw()[0] - 200]
    kernel.check(inputs, bench.run(compiled(bench, [kernel]), inputs, seeds=[1]).outputs)


def test_operands_may_lack_any_loops(bench):
    inputs = "bf16 btc", "bf16 bt", "f32", "f32 b"
    formulas = ("add", ("mul", 0, 1), ("mul", 2, 3)), ("sum", 1), 2.5
    kernel = Rows({"b": 2, "t": 13, "c": 7}, inputs, ("bf16 btc", "f32 tbc", "f32 cbt"), formulas)
    inputs = kernel.draw()
    kernel.check(inputs, bench.run(compiled(bench, [kernel]), inputs, seeds=[1]).outputs)


def test_maxima_treat_nan_as_their_ops_do_and_rows_stay_apart(bench):
    kernel = Rows({"t": 4, "c": 20}, ("f32 tc",), ("f32 tc",) * 2, (("max", 0), ("nanmax", 0)))
    x = -np.abs(kernel.draw()[0])
    x[0, 19], x[1], x[2] = np.nan, np.nan, -np.inf
    got = bench.run(compiled(bench, [kernel], array=(1, 1)), [x], seeds=[]).outputs
    np.testing.assert_array_equal(got, kernel.results([x]))


def test_a_scale_that_whole_numbers_depend_on_is_rounded_as_ieee_says(bench):
    codes = "round", ("div", 0, ("div", ("max", ("abs", 0)), 127.0))
    kernel = Rows({"t": 64, "c": 64}, ("f32 tc",), ("i8 tc",), (codes,))
    (x,) = kernel.draw()
    scale = np.abs(x).max(1, keepdims=True) / np.float32(127)
    x[:, :32] = (np.arange(32, dtype=np.float32) + 0.5) * scale  # These are ties, or nearly.
    scale = np.abs(x).max(1, keepdims=True) / np.float32(127)
    (got,) = bench.run(compiled(bench, [kernel], array=(1, 1)), [x], seeds=[]).outputs
    np.testing.assert_array_equal(got, np.round(x / scale))
