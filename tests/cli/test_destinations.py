"""No file that a command writes replaces another that it reads or writes."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from amdaie_flow.destinations import check_distinct
from amdaie_flow.options import Options
from amdaie_flow.runtime import values
from amdaie_flow.runtime.signature import Signature, ValueType
from amdaie_passes.errors import Error

TWO_RESULTS = Signature("f", (), (ValueType("i8", (1,)),) * 2)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.mlir").touch()
    Path("link.mlir").symlink_to("model.mlir")


@pytest.mark.parametrize(
    ("reads", "writes"),
    [
        (["model.mlir"], ["link.mlir"]),
        ([], ["new.json", "./new.json"]),
        (["out/kernel/aie.mlir"], []),
        ([], ["out/kernel/symbols.json"]),
        ([], ["out"]),
    ],
)
def test_a_clash_is_refused(reads, writes):
    with pytest.raises(Error, match=r"also uses it|would overwrite"):
        check_distinct(Options(artifacts="out"), reads=reads, writes=writes)


def test_an_onnx_models_external_weights_are_among_its_inputs():
    weight = onnx.numpy_helper.from_array(np.ones(1024, np.float32), "w")
    model = onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [], [weight]))
    Path("sub").mkdir()
    onnx.save(model, "sub/model.onnx", save_as_external_data=True, location="weights.bin")
    check_distinct(Options(), reads=["sub/model.onnx"], writes=["model.mlir"])
    with pytest.raises(Error, match="also uses it"):
        check_distinct(Options(), reads=["sub/model.onnx"], writes=["sub/weights.bin"])


def test_a_device_takes_any_number_of_outputs(amdaie):
    flags = ("--input=1x8xi8=1", "--input=8x32xi8=2", "--output=@/dev/null", "--trace=/dev/null")
    assert amdaie("run", "model.vmfb", *flags).status == 0


def test_a_second_result_appends_or_is_refused():
    with pytest.raises(Error, match="would overwrite an earlier result"):
        values.check_outputs(["+y.bin", "@./y.bin"], TWO_RESULTS)
    values.write_outputs(["@y.bin", "+./y.bin"], np.int8([[1], [2]]), TWO_RESULTS)
    assert Path("y.bin").read_bytes() == b"\1\2"
