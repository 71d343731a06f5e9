"""Long bf16 and f16 sums are rounded once. test_torch_ops.py and test_onnx_ops.py have more."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

RNG = np.random.default_rng(0)
X = RNG.uniform(1, 2, (2, 600)).astype(bfloat16)
IMAGE = X.reshape(1, 20, 30, 2)
FILTER = RNG.uniform(1, 2, (20, 29, 2, 1)).astype(bfloat16)
ROWS = RNG.integers(0, 2, (600, 1), np.int32)
NEAR_ONE = RNG.uniform(0.99, 1.01, (2, 600)).astype(np.float16)


def windows(x, size):
    return np.lib.stride_tricks.sliding_window_view(x, size, 1)


def convolved(image, weights):
    return np.reshape([(image[0, :, j : j + 29] * weights[..., 0]).sum() for j in (0, 1)], -1)


def scattered(table, rows, values):
    np.add.at(table, rows[:, 0].astype(int), values)
    return table


CASES = {
    ("accumulators", "sum"): ([X], lambda x: [x.sum(1) + 3]),
    ("accumulators", "product"): ([NEAR_ONE], lambda x: [x.prod(1)]),
    ("accumulators", "moments"): ([X], lambda x: [x.sum(1), (x * x).sum(1), x.max(1)]),
    ("accumulators", "window"): ([X], lambda x: [windows(x, 599).sum(-1)]),
    ("accumulators", "cumsum"): ([X], lambda x: [x.cumsum(1)]),
    ("accumulators", "convolution"): ([IMAGE, FILTER], lambda *x: [convolved(*x)]),
    ("accumulators", "scatter"): ([X[:, 0], ROWS, X[1]], lambda *x: [scattered(*x)]),
    ("accumulators", "pool"): ([IMAGE], lambda x: [x.sum((1, 2))]),
    ("accumulators", "conditional"): ([X], lambda x: [np.where(x > 1.25, x, 0).sum(1)]),
    ("accumulators", "rounded_by_hand"): ([X], lambda x: [x.sum(1)]),
    ("accumulators_tosa", "sum"): ([X], lambda x: [x.sum(1)]),
    ("accumulators_tosa", "pool"): ([IMAGE.astype("f2") * 100], lambda x: [x.mean((1, 2))]),
}


@pytest.mark.parametrize(("file", "function"), CASES)
def test_a_result_is_rounded_once(program, file, function):
    inputs, reference = CASES[file, function]
    outputs, _ = program(file).run(function, *inputs)
    for got, want in zip(outputs, reference(*(x.astype(float) for x in inputs)), strict=True):
        rounding = 2**-8 if got.dtype == bfloat16 else 2**-11
        np.testing.assert_allclose(got.astype(float).ravel(), want.ravel(), rtol=1.05 * rounding)


def test_an_op_that_needs_the_narrow_type_still_gets_it(program):
    (total, bits), _ = program("accumulators").run("bits_before_last", np.ones(301, bfloat16))
    assert (total, bits.view(bfloat16)) == (bfloat16(301), bfloat16(300))
