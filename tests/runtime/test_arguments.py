import io

import numpy as np
import pytest
from ml_dtypes import bfloat16

from amdaie_flow import Error
from amdaie_flow.runtime.arguments import checked_inputs
from amdaie_flow.runtime.signature import Signature, ValueType

PRODUCT = Signature(
    "main",
    (ValueType("bf16", (2, None)), ValueType("f32", (None, 4))),
    (),
    equal_sizes=(((0, 1), (1, 0)),),
)
A, B = np.ones((2, 3), bfloat16), np.ones((3, 4), np.float32)


def checked(value, element_type):
    signature = Signature("f", (ValueType(element_type, np.shape(value)),), ())
    return checked_inputs(signature, [value])[0]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([A], "@main(2x?xbf16, ?x4xf32) takes 2 arguments, but got 1"),
        (A, "the inputs must be a list of arrays, not ndarray"),
        ([A, B.T], "argument 1 of @main must be ?x4xf32, not 4x3xf32"),
        ([A, B[0]], "argument 1 of @main must be ?x4xf32, not 4xf32"),
        ([A.astype(np.float16), B], "argument 0 of @main must be 2x?xbf16, not 2x3xf16"),
        ([A, None], "argument 1 of @main must be ?x4xf32, not object"),
        ([A, [[1], [2, 3]]], "argument 1 of @main must be ?x4xf32: "),
        (
            [A, B[:2]],
            "dimension 0 of argument 1 of @main is 2, "
            "but must equal dimension 1 of argument 0, which is 3",
        ),
    ],
)
def test_a_wrong_argument_is_named(inputs, message):
    with pytest.raises(Error) as error:
        checked_inputs(PRODUCT, inputs)
    assert str(error.value).startswith(message)


@pytest.mark.parametrize(("dtype", "name"), [(np.float32, "f32"), (bfloat16, "bf16")])
def test_big_endian_arrays_keep_their_values(dtype, name):
    native = np.array([1.5, -3], dtype)
    swapped = native.byteswap().view(native.dtype.newbyteorder(">"))
    assert checked(swapped, name).tobytes() == native.tobytes()


def test_bf16_comes_back_from_npy():
    file = io.BytesIO()
    np.save(file, np.array([1.5, -3], bfloat16))
    file.seek(0)
    assert checked(np.load(file), "bf16").tolist() == [1.5, -3]


def test_unsigned_arrays_give_their_bits_to_signless_types_only():
    assert checked(np.array([200], np.uint8), "i8").tolist() == [-56]
    with pytest.raises(Error, match="must be 1xui8, not 1xi8"):
        checked(np.array([-1], np.int8), "ui8")


def test_python_numbers_must_fit():
    assert checked(-128, "i8").dtype == np.int8
    assert checked(0.5, "bf16").dtype == bfloat16
    for value, element_type in [(128, "i8"), (0.5, "i32"), (2, "i1")]:
        with pytest.raises(Error, match=f"must be {element_type}"):
            checked(value, element_type)
