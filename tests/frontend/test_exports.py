"""What exports of whole models hold beside their products."""

import sys

import numpy as np
import onnx.parser
import pytest

from amdaie_flow import Error
from amdaie_flow.frontend.onnx_import import import_onnx
from amdaie_flow.frontend.source import read_source
from e2e.graphs import SpelledAttention, saved
from e2e.harness import relative_error
from tests.frontend.numpy_npu import Model
from tests.frontend.test_inputs import AWKWARD, message_for
from tests.frontend.test_recognition import draw


def parsed(graph):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 18]> {graph}')


@pytest.mark.parametrize(
    ("function", "sizes", "reference"),
    [
        ("steps", (7,), lambda x, first: np.diff(x, prepend=first)),
        ("edges", (), lambda x: np.diff(x, axis=0)),
        ("joined_heads", (3, 5), lambda x: x.reshape(-1, 8)),
        ("pairs", (3, 5), lambda x: x.reshape(-1, 2)),
        ("frequencies", (3,), lambda x: x * np.float32([1, 0.5, 0.25, 0.125])),
        ("positioned", (6,), lambda x, table: x + table),
    ],
)
def test_numbers(program, function, sizes, reference):
    inputs = draw(model := program("exported"), function, *sizes)
    (got,), _ = model.run(function, *inputs)
    np.testing.assert_array_equal(got, reference(*inputs), strict=True)


def test_more_tokens_than_positions_are_refused(program):
    model = program("exported")
    with pytest.raises(Error, match="longer than the model allows"):
        model.run("positioned", *draw(model, "positioned", 7))


@pytest.mark.parametrize(
    "attention",
    [
        SpelledAttention(dynamic="bij", mask="added", result="flat"),
        SpelledAttention(dynamic="bij", group=3, shapes="inferred", batches="merged"),
    ],
)
def test_attention_of_run_time_sizes_is_fused(tmp_path, attention):
    inputs, want = attention.draw()
    (got,), rows = Model(saved(tmp_path, attention.model()), precision="fast").run("main", *inputs)
    assert relative_error(got, want) < 2**-6
    assert [row.kind for row in rows if row.placement == "npu"] == ["attention"]


def test_a_slice_of_one_row_is_still_broadcast(tmp_path):
    graph = """main (int64[b,n] ids) => (int64[b,n] y)
        <int64[1,4] positions = {5, 6, 7, 8}, int64[1] zero = {0}, int64[1] one = {1}> {
      length = Shape<start = 1>(ids)
      used = Slice(positions, zero, length, one)
      shape = Shape(ids)
      y = Expand(used, shape)
    }"""
    (got,), _ = Model(saved(tmp_path, parsed(graph))).run("main", np.zeros((2, 3), np.int64))
    assert got.tolist() == [[5, 6, 7]] * 2


def test_sizes_that_each_layer_takes_from_the_last_are_followed_at_any_depth(tmp_path):
    def layer(n):
        return f"""
        %a{n} = arith.muli %n{n}, %twelve : index
        %b{n} = arith.divsi %a{n}, %twelve : index
        %n{n + 1} = arith.maxui %b{n}, %n{n} : index"""

    (path := tmp_path / "model.mlir").write_text(f"""
      func.func @main(%x: tensor<?xi32>) -> tensor<?xi32> {{
        %zero = arith.constant 0 : index
        %twelve = arith.constant 12 : index
        %two = arith.constant 2 : i32
        %n0 = tensor.dim %x, %zero : tensor<?xi32> {"".join(map(layer, range(400)))}
        %empty = tensor.empty(%n400) : tensor<?xi32>
        %twos = linalg.fill ins(%two : i32) outs(%empty : tensor<?xi32>) -> tensor<?xi32>
        %y = arith.muli %x, %twos : tensor<?xi32>
        return %y : tensor<?xi32>
      }}""")
    assert Model(path).run("main", np.int32([1, 2, 3]))[0][0].tolist() == [2, 4, 6]


def test_an_op_that_iree_lacks_is_named(tmp_path):
    graph = "main (float[2,2] x) => (float[2,2] y) { y = Unheard(x) }"
    assert "cannot import this use of 'onnx.Unheard'" in message_for(saved(tmp_path, parsed(graph)))


def test_onnx_without_its_package_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(Error, match=r"this is an ONNX model.*iree-import-onnx"):
        import_onnx(read_source(AWKWARD / "model.onnx"))
