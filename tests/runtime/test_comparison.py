import numpy as np
import pytest
from ml_dtypes import bfloat16

import amdaie_flow
from amdaie_flow.runtime.arguments import checked_inputs
from amdaie_flow.runtime.comparison import compare, random_inputs
from amdaie_flow.runtime.program import signature_of
from amdaie_flow.runtime.signature import DTYPES, Signature, ValueType


@pytest.mark.parametrize(
    ("result", "reference", "dtype", "matches"),
    [
        ([1000, 2], [1000, 2], np.int32, True),
        ([1001, 2], [1000, 2], np.int32, False),
        ([128, 1], [127, 0], bfloat16, True),
        ([128, 8], [128, 0], bfloat16, False),
        ([1, np.nan, np.inf], [1, np.nan, np.inf], np.float32, True),
        ([1, np.nan], [1, 1], np.float32, False),
        ([1, np.inf], [1, -np.inf], np.float32, False),
        ([np.nan], [np.nan], np.float32, False),
        ([1e-20], [0], np.float32, False),
        ([0], [0], np.float32, True),
        ([], [], np.float32, True),
        ([1, 1], [1], np.float32, False),
    ],
)
def test_compare(result, reference, dtype, matches):
    assert compare(np.array(result, dtype), np.array(reference, dtype)).matches == matches


def test_random_inputs_fit_the_signature():
    types = (ValueType("i8", (None, 5)), *(ValueType(name, (None,)) for name in DTYPES))
    signature = Signature("f", types, (), equal_sizes=(((1, 0), (0, 1)),))
    inputs = checked_inputs(signature, random_inputs(signature, seed=0))
    assert inputs[1].shape == (5,)
    assert all(len(set(array.ravel().tolist())) > 1 for array in inputs)


def test_wide_integers_take_their_whole_range_unless_they_may_be_indices(tmp_path):
    (tmp_path / "model.mlir").write_text("""
    func.func @main(%a: tensor<8x8xi32>, %at: tensor<64xi32>, %divisor: tensor<8x8xi32>)
        -> (tensor<8x8xi32>, tensor<8xi32>, tensor<8x8xi32>) {
      %square = stablehlo.dot %a, %a : (tensor<8x8xi32>, tensor<8x8xi32>) -> tensor<8x8xi32>
      %first = stablehlo.slice %at [0:1] : (tensor<64xi32>) -> tensor<1xi32>
      %start = stablehlo.reshape %first : (tensor<1xi32>) -> tensor<i32>
      %some = stablehlo.dynamic_slice %at, %start, sizes = [8]
        : (tensor<64xi32>, tensor<i32>) -> tensor<8xi32>
      %remainder = stablehlo.remainder %divisor, %divisor : tensor<8x8xi32>
      return %square, %some, %remainder : tensor<8x8xi32>, tensor<8xi32>, tensor<8x8xi32>
    }""")
    program = amdaie_flow.compile(tmp_path / "model.mlir", target="npu1", array="1x1")
    a, *others = random_inputs(signature_of(program, "main"), seed=0)
    assert a.min() < -(2**24) and a.max() > 2**24 and (abs(a) < 2**8).any()
    assert [(each.min(), each.max()) for each in others] == [(0, 7), (0, 7)]
