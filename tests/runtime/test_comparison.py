import numpy as np
import pytest
from ml_dtypes import bfloat16

from amdaie_flow.runtime.arguments import checked_inputs
from amdaie_flow.runtime.comparison import compare, random_inputs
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
