import numpy as np
import pytest
from ml_dtypes import bfloat16

from amdaie_flow import Error
from amdaie_flow.runtime import values
from amdaie_flow.runtime.signature import Signature, ValueType
from tests.binary.damage import damage_outcomes


def signature(*element_types):
    types = tuple(ValueType(name, ()) for name in element_types)
    return Signature("main", types, types)


def read(spelling, element_type="f32"):
    return values.read_inputs([spelling], signature(element_type))[0]


@pytest.mark.parametrize(
    ("spelling", "expected"),
    [
        ("2x2xi32=1 2 3 4", np.array([[1, 2], [3, 4]], np.int32)),
        ("2x2xsi8=[[1 -2][3, 0x10]]", np.array([[1, -2], [3, 16]], np.int8)),
        ("3xbf16=1.5", np.full(3, 1.5, bfloat16)),
        ("2xui8", np.zeros(2, np.uint8)),
        ("2xi1=1,0", np.array([True, False])),
        ("0x3xf32=", np.zeros((0, 3), np.float32)),
        ("f16=-inf", np.array(-np.inf, np.float16)),
        ("+2.5", np.array(2.5, np.float32)),
    ],
)
def test_input_spellings(spelling, expected):
    array = read(spelling)
    assert (array.dtype, array.shape) == (expected.dtype, expected.shape)
    assert array.tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("2x2xf32=1 2 3", "3 values, not 1 or 4"),
        ("2xi8=300", "out of bounds"),
        ("2xi32=1.5", "'1.5' is not a value"),
        ("2xi1=2", "neither 0 nor 1"),
        ("2xfloat=1", "'float' is not one of the types"),
        ("a.npy", "or @FILE.npy"),
        ("@missing.npy", "cannot read missing.npy"),
        ("999999999999x999999999999xf32=1", "--input=9"),
    ],
)
def test_bad_input_spellings(spelling, message):
    with pytest.raises(Error, match=message):
        read(spelling)


def test_an_npy_file_may_hold_several_arrays(tmp_path):
    path = tmp_path / "all.npy"
    arrays = [np.array([n], np.int32) for n in range(3)]
    three = signature("i32", "i32", "i32")
    values.write_outputs([f"@{path}", f"+{path}"], arrays[:2], three)
    values.write_outputs([f"+{path}"], arrays[2:], three)
    assert values.read_inputs([f"*{path}"], three) == arrays
    assert values.read_inputs([f"@{path}", f"+{path}", f"@{path}"], three) == [0, 1, 0]


def test_raw_bytes(tmp_path):
    path = tmp_path / "y.bin"
    values.write_outputs([f"@{path}"], [np.array([1, -2], np.int16)], signature("i16"))
    assert read(f"2xi16=@{path}").tolist() == [1, -2]
    with pytest.raises(Error, match="has 4 bytes, not 6"):
        read(f"3xi16=@{path}")


def test_f32_in_npy_is_rounded_to_bf16(tmp_path):
    np.save(tmp_path / "a.npy", np.array([1 + 3 / 512], ">f4"))
    assert read(f"@{tmp_path}/a.npy", "bf16").tolist() == [1 + 1 / 128]


def test_a_pickle_in_npy_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}]))
    with pytest.raises(Error, match="cannot read"):
        read(f"@{tmp_path}/a.npy")


@pytest.mark.filterwarnings("ignore")
def test_damaged_npy_gives_an_array_or_our_error(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, np.zeros((2, 3), np.float32))

    def read_bytes(data):
        path.write_bytes(data)
        read(f"@{path}")

    outcomes = damage_outcomes(read_bytes, path.read_bytes(), 300)
    assert outcomes["refused"] and outcomes["read"]


def test_results_print_as_iree_run_module_prints_them():
    arrays = [
        np.array([[[1.23456789, 1e20], [np.nan, -np.inf]]], np.float32),
        np.array([0.1], bfloat16),
        np.array(5, np.int32),
        np.ones((3, 1023), np.int8),
    ]
    tensor, scalar = ValueType("f32", ()), ValueType("i32", (), is_scalar=True)
    text = values.write_outputs([], arrays, Signature("f", (), (tensor, tensor, scalar, tensor)))
    assert text.splitlines() == [
        "result[0]: hal.buffer_view",
        "1x2x2xf32=[[1.23457 1E+20][NAN -INF]]",
        "result[1]: hal.buffer_view",
        "1xbf16=0.100098",
        "result[2]: i32=5",
        "result[3]: hal.buffer_view",
        f"3x1023xi8=[{' '.join('1' * 1023)}][1...][...]",
    ]
