"""Convolutions and pools on the array, against NumPy."""

import numpy as np
import pytest

from e2e.convolutions import Layer, Network
from e2e.harness import DTYPES, npu_rows

SAME = (1, 1, 1, 1)
CHAINS = {
    "residual": Network(
        (1, 3, 29, 27),
        (
            Layer(filters=20, window=(7, 7), strides=(2, 2), padding=(3, 3, 3, 3), addends=("c",)),
            Layer("max", strides=(2, 2), padding=SAME, fill=-50),
            Layer(filters=70, padding=SAME, addends=("nchw", "c")),
            Layer(filters=33, window=(1, 1), strides=(2, 2)),
            Layer("sum", window=(4, 4)),
        ),
    ),
    "bytes": Network(
        (2, 3, 18, 21),
        (
            Layer(filters=70, strides=(2, 2), padding=SAME, fill=-3),
            Layer(filters=1, groups=None, window=(5, 5), padding=(2, 2, 2, 2), fill=2),
            Layer(filters=3, groups=7, dilations=(2, 3), padding=(2, 0, 0, 4), addends=("nchw",)),
        ),
        "i8",
        "nhwc",
        is_dynamic=True,
    ),
    "depthwise": Network(
        (1, 40, 12, 19),
        (
            Layer(filters=1, groups=None, window=(9, 11), padding=(4, 4, 5, 5), addends=("c",)),
            Layer(filters=1, groups=None, strides=(2, 3), dilations=(3, 2), padding=(5, 5, 2, 2)),
        ),
        has_stored_filters=False,
    ),
    "words": Network(
        (1, 20, 1, 50),
        (Layer(window=(1, 5), padding=(0, 0, 2, 2)), Layer(filters=1, groups=None, window=(1, 3))),
        "i32",
    ),
}


@pytest.mark.sampled(every=7)
@pytest.mark.parametrize("name", CHAINS)
def test_chains(bench, name, target):
    network = CHAINS[name]
    program = bench.compile(network.mlir(), target, array="2x2")
    network.check(bench, program)
    assert {row["kind"] for row in npu_rows(program.report)} == {"convolution"}


NAMED = """
func.func @main(%x: tensor<2x14x14x32x{0}>, %w: tensor<{2}x{0}>) -> tensor<2x12x12x32x{1}> {{
  %zero = arith.constant dense<{3}> : tensor<2x12x12x32x{1}>
  %y = linalg.{4} {{dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>}}
    ins(%x, %w : tensor<2x14x14x32x{0}>, tensor<{2}x{0}>)
    outs(%zero : tensor<2x12x12x32x{1}>) -> tensor<2x12x12x32x{1}>
  return %y : tensor<2x12x12x32x{1}>
}}"""


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("op", "element", "wide"),
    [
        ("conv_2d_nhwc_hwcf", "bf16", "f32"),
        ("conv_2d_nhwc_hwcf", "i8", "i32"),
        ("conv_2d_nhwc_hwcf", "i32", "i32"),
        ("depthwise_conv_2d_nhwc_hwc", "i32", "i32"),
        ("depthwise_conv_2d_nhwc_hwc", "bf16", "f32"),
    ],
)
def test_named_ops(bench, op, element, wide):
    """A NaN and an infinity reach only the windows that hold them."""
    rng, loops = np.random.default_rng(0), op.rpartition("_")[2]
    shape = (3, 3, 32, 32)[: len(loops)]
    x, w = rng.integers(-9, 9, (2, 14, 14, 32)).astype(float), rng.integers(1, 9, shape)
    if wide == "f32":
        x[0, 0, 13, 31], x[1, 7, 7, 0] = np.nan, np.inf
    text = NAMED.format(element, wide, "x".join(map(str, shape)), 0.0 if wide == "f32" else 0, op)
    inputs = [each.astype(DTYPES[element]) for each in (x, w)]
    result = bench.run(bench.compile(text, array="2x2"), inputs, seeds=[])
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))
    want = np.einsum(f"nyxchw,{loops}->nyx{loops[-1]}", windows, w)
    np.testing.assert_array_equal(result.outputs[0], want)
    assert [row["kind"] for row in npu_rows(result.report)] == ["convolution"]
