import numpy as np
import pytest
from ml_dtypes import bfloat16

from amdaie_flow.checking.comparison import BF16_BOUND, compare


def matches(result, reference, as_written=None, dtype=np.float32):
    rounded = np.array(reference if as_written is None else as_written, dtype)
    result, reference = np.array(result, dtype), np.array(reference, dtype)
    return compare(result, reference, lambda: rounded, BF16_BOUND).matches


@pytest.mark.parametrize(
    ("result", "reference", "dtype", "expected"),
    [
        ([1000, 2], [1000, 2], np.int32, True),
        ([1001, 2], [1000, 2], np.int32, False),
        ([128, 1], [127.5, 0.75], bfloat16, True),
        ([128, 8] + [128] * 99, [128, 0] + [128] * 99, bfloat16, False),
        ([1.02] * 9, [1] * 9, np.float32, False),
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
def test_a_model_that_rounds_nothing(result, reference, dtype, expected):
    assert matches(result, reference, dtype=dtype) == expected


@pytest.mark.parametrize(
    ("result", "as_written", "expected"),
    [
        (0.97, 1.02, True),
        (0.95, 1.02, False),
        (2.0, 2.0, True),
        (1.5, 2.0, False),
    ],
)
def test_the_models_own_rounding_excuses_twice_as_much_up_to_a_ceiling(
    result, as_written, expected
):
    assert matches([result], [1], [as_written]) == expected


def test_an_overflow_that_the_model_asks_for_matches():
    assert matches([1, np.inf], [1, 1e5], [1, np.inf])
