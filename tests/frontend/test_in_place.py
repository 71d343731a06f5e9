"""An update of a tensor leaves its old value to those who still need it."""

import numpy as np
import pytest

from amdaie_flow import DeviceBuffer
from amdaie_flow.runtime.signature import DTYPES

RNG = np.random.default_rng(0)
A, B = RNG.integers(-6, 6, (2, 4, 4), np.int32)
ROW = RNG.integers(10, 19, (1, 4), np.int32)
COLUMNS = np.tile(np.arange(4), (4, 1))


def updated(tensor, index=1, values=ROW):
    tensor = tensor.copy()
    tensor[index] = values
    return tensor


def looped(x, w, steps):
    for step in range(steps):
        x, w = updated(x, step), x @ w
    return x, w


CASES = {
    "update_before": ([A, B, ROW], [(A + B) @ B, updated(A + B)]),
    "update_after": ([A, B, ROW], [(A + B) @ B, updated(A + B)]),
    "update_result": ([A, B, ROW], [A @ B, A @ B @ updated(A @ B)]),
    "update_argument": ([A, B, ROW], [A, updated(A) @ B]),
    "update_reshaped": ([A, B, ROW], [A @ B, updated(A @ B).ravel()]),
    "update_dynamic": ([A, B, ROW], [A @ B + A, updated(A @ B + A)]),
    "update_element": ([A, B, ROW], [A @ B, updated(A @ B, (1, 1), 7)]),
    "insert_elements": (
        [A, np.zeros(4, bool), np.int32(1), np.array(2), np.int32(7)],
        [updated(A, (2, 2), 7), np.arange(4) == 2, 7],
    ),
    "update_in_loop": ([A, B, ROW, np.array(3)], looped(A + B, B, 3)),
    "update_positions": (
        [A, B, ROW],
        [updated(COLUMNS), updated(COLUMNS) @ B, updated(COLUMNS, 2)],
    ),
    "two_scans": ([A.astype(DTYPES["bf16"])], [A.cumsum(0), A.cumsum(1)]),
    "accumulate_into_argument": ([A, ROW[0]], [ROW[0], ROW[0] + A.sum(axis=1)]),
}


@pytest.mark.parametrize("function", CASES)
def test_results_and_arguments_keep_their_values(program, function):
    inputs, wanted = CASES[function]
    buffers = list(map(DeviceBuffer, inputs))  # The host module gets these without a copy.
    outputs, _ = program("updates").run(function, *buffers)
    for got, want in zip([*outputs, *buffers], [*wanted, *inputs], strict=True):
        np.testing.assert_array_equal(got, want)


def test_a_product_reads_a_global_as_it_was_before_an_update(program):
    model, ones = program("updates"), np.ones((4, 4), np.int32)
    np.testing.assert_array_equal(model.run("update_state", B, ROW)[0][0], ones @ B)
    np.testing.assert_array_equal(model.run("update_state_after", B, -ROW)[0][0], updated(ones) @ B)
    np.testing.assert_array_equal(
        model.run("update_state", B, ROW)[0][0], updated(ones, values=-ROW) @ B
    )


def test_a_product_reads_an_argument_as_it_was_before_the_model_wrote_to_it(program):
    a, b = (each.astype(DTYPES["bf16"]) for each in (A, B))
    (y,), _ = program("overwrite").run("overwrite_argument", a, b)
    np.testing.assert_array_equal(y.astype(np.int32), A @ B)
