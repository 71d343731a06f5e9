"""Convolutions and pools on the array, against NumPy."""

import numpy as np
import pytest

from e2e.convolutions import Layer, Network
from e2e.harness import npu_rows, targets_in_turn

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


def check(bench, network, target, seeds=(1,), **options):
    program = bench.compile(network.mlir(), target, **{"array": "2x2"} | options)
    inputs, want = network.draw()
    result = bench.run(program, inputs, seeds=seeds)
    np.testing.assert_array_equal(result.outputs[0], want)
    assert [row["kind"] for row in npu_rows(result.report)] == ["convolution"] * len(network.layers)
    return program


@pytest.mark.parametrize(("name", "target"), targets_in_turn(CHAINS))
def test_chains(bench, name, target):
    program = check(bench, network := CHAINS[name], target)
    for batch in (0, 3) if network.is_dynamic else ():
        inputs, want = network.draw(batch=batch)
        np.testing.assert_array_equal(
            program.run("main", inputs, device=bench.device).outputs[0], want
        )
