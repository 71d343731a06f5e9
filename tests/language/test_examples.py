"""Each example gives what NumPy gives: as its reference, and on the cores."""

import numpy as np
import pytest

from tests.language.examples import EXAMPLES
from tests.language.running import assert_close, compiled, run

_QUICK = {"integer_matmul", "gated_projection", "layer_norm_and_its_mean", "column_statistics"}


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_reference(name):
    example = EXAMPLES[name]
    inputs = example.draw()
    assert_close(example.kernel.reference(*inputs), example.expected(inputs))


def _cases():
    for number, name in enumerate(EXAMPLES):
        for side, target in enumerate(("npu1", "npu2")):
            is_quick = name in _QUICK and number % 2 == side
            yield pytest.param(name, target, marks=() if is_quick else pytest.mark.slow)


@pytest.mark.parametrize(("name", "target"), list(_cases()))
def test_on_the_cores(name, target):
    example = EXAMPLES[name]
    inputs = example.draw()
    assert_close(run(*compiled(example.kernel, inputs, target), inputs), example.expected(inputs))


def test_one_compile_serves_every_shape():
    example = EXAMPLES["integer_matmul"]
    program = compiled(example.kernel, example.draw(), "npu1")
    for m, k, n in [(1, 1, 1), (130, 3, 17), (16, 400, 64), (5, 0, 3)]:
        inputs = example._replace(arguments=((np.dtype("i1"), m, k), (np.dtype("i1"), k, n))).draw()
        assert_close(run(*program, inputs), example.expected(inputs))
