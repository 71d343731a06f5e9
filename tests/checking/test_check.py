"""Errors are planted in NumPy versions of the models, and `--check` must notice each."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16

from amdaie_flow.checking.inputs import random_inputs
from amdaie_flow.checking.reference import Reference
from amdaie_flow.options import Options
from amdaie_flow.runtime.arguments import checked_inputs
from amdaie_flow.runtime.program import signature_of
from amdaie_flow.runtime.signature import DTYPES, Signature, ValueType


@pytest.fixture(scope="module")
def reference():
    return Reference(Path(__file__).with_name("models.mlir"), Options("npu1"))


def inputs_for(reference, function):
    signature = signature_of(reference._widened, function)
    return random_inputs(signature, partial(reference.run, function), seed=0)


def attend(scores, v):
    weights = np.exp(scores - scores.max(1, keepdims=True))
    return (weights / weights.sum(1, keepdims=True) @ v).astype(bfloat16)


PLANTED = {
    "linear": {
        "none": lambda x, w, bias: x @ w + bias,
        "the last 32 terms": lambda x, w, bias: x[:, :-32] @ w[:-32] + bias,
        "the last term": lambda x, w, bias: x[:, :-1] @ w[:-1] + bias,
        "one element of the bias": lambda x, w, bias: x @ w + np.append(bias[:-1], bias[0]),
        "a scale of 1.02": lambda x, w, bias: (x @ w + bias) * 1.02,
    },
    "residual": {
        "none": lambda x, w, c: x @ w + c,
        "one row of the residual": lambda x, w, c: x @ w + np.vstack([c[:-1], c[:1]]),
    },
    "attention": {
        "none": lambda q, kt, v: attend(q @ kt / 8, v),
        "Q and K": lambda q, kt, v: attend(q @ kt * 0, v),
        "the scale": lambda q, kt, v: attend(q @ kt / 9, v),
        "the last key": lambda q, kt, v: attend(q @ kt[:, :-1] / 8, v[:-1]),
    },
}


@pytest.mark.parametrize("function", PLANTED)
def test_each_planted_error_is_a_mismatch(reference, function):
    inputs = inputs_for(reference, function)
    wide = [each.astype(np.float32) for each in inputs.arrays]
    passed = [
        error
        for error, model in PLANTED[function].items()
        if reference.judge(function, inputs.arrays, [model(*wide)])[0].matches
    ]
    assert (passed, inputs.negligible) == (["none"], [])


def test_a_variance_is_positive_and_an_idle_input_is_named(reference):
    inputs = inputs_for(reference, "normalize")
    x, variance, _ = inputs.arrays
    assert x.min() < 0 < variance.min()
    assert inputs.negligible == [2]


def test_wide_integers_take_their_whole_range_unless_they_may_be_indices(reference):
    a, *others = inputs_for(reference, "integers").arrays
    assert a.min() < -(2**24) and a.max() > 2**24 and (abs(a) < 2**8).any()
    assert [(each.min(), each.max()) for each in others] == [(0, 7), (0, 7)]


def test_the_reference_computes_in_f32_from_the_initial_state(reference):
    x = np.array([0.5, 0.25], bfloat16)
    for _ in range(2):
        total, bits = reference.run("narrow", [x, np.int64(64)])
        assert total.tolist() == [288, 272]
        assert bits.tolist() == x.view(np.int16).tolist()


def test_random_inputs_fit_the_signature():
    types = (ValueType("i8", (None, 5)), *(ValueType(name, (None,)) for name in DTYPES))
    signature = Signature("f", types, (), equal_sizes=(((1, 0), (0, 1)),))
    inputs = checked_inputs(signature, random_inputs(signature, list, seed=0).arrays)
    assert inputs[1].shape == (5,)
    assert all(len(set(array.ravel().tolist())) > 1 for array in inputs)
