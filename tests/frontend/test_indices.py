"""Indices that come from the data."""

import numpy as np
import pytest

from amdaie_flow import Error
from e2e.graphs import saved
from tests.frontend.numpy_npu import Model
from tests.frontend.test_exports import parsed

TABLE = np.arange(40, dtype=np.float32).reshape(10, 4)
ROWS = -np.ones((2, 4), np.float32).cumsum(0)
OUTSIDE = [10, -11, 2**32, 2**62]


def refused():
    return pytest.raises(Error, match="an index lies outside the tensor")


@pytest.mark.parametrize(
    ("function", "ids"), [("embedding", [9, 0, 9]), ("embedding", []), ("index", [-10, -1, 9])]
)
def test_reads_inside(program, function, ids):
    (got,), _ = program("indexing").run(function, TABLE, np.int64(ids))
    np.testing.assert_array_equal(got, TABLE[ids], strict=True)


@pytest.mark.parametrize("function", ["embedding", "index"])
@pytest.mark.parametrize("outside", OUTSIDE)
def test_reads_outside_are_refused(program, function, outside):
    with refused():
        program("indexing").run(function, TABLE, np.int64([*[3] * 100, outside, 3]))


def test_an_embedding_takes_no_negative_id(program):
    with refused():
        program("indexing").run("embedding", TABLE, np.int64([-1]))


@pytest.mark.parametrize("ids", [[9, 0], [-1, -10]])
def test_writes_inside(program, ids):
    (got,), _ = program("indexing").run("put", TABLE, np.int64(ids), ROWS)
    want = TABLE.copy()
    want[ids] = ROWS
    np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("outside", OUTSIDE)
def test_writes_outside_are_refused(program, outside):
    with refused():
        program("indexing").run("put", TABLE, np.int64([0, outside]), ROWS)


def test_each_axis_of_a_scatter_has_its_own_bound(program):
    ids, values = np.full((10, 1), 3), np.zeros((10, 1), np.float32)
    (got,), _ = program("indexing").run("scatter", TABLE, ids, values)
    np.testing.assert_array_equal(got, TABLE * [1, 1, 1, 0])
    with refused():
        program("indexing").run("scatter", TABLE, ids + 1, values)


def test_onnx_gather(tmp_path):
    graph = (
        "main (float[10,4] table, int64[b,n] ids) => (float[b,n,4] y) { y = Gather(table, ids) }"
    )
    model, ids = Model(saved(tmp_path, parsed(graph))), np.int64([[9, -10], [0, -1]])
    np.testing.assert_array_equal(model.run("main", TABLE, ids)[0][0], TABLE[ids])
    with refused():
        model.run("main", TABLE, ids + 1)


def test_stablehlo_clamps_a_gather(tmp_path):
    (path := tmp_path / "model.mlir").write_text("""
      func.func @main(%table: tensor<10x4xf32>, %ids: tensor<3x1xi32>) -> tensor<3x4xf32> {
        %y = "stablehlo.gather"(%table, %ids) <{
          dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0],
                                                start_index_map = [0], index_vector_dim = 1>,
          slice_sizes = array<i64: 1, 4>}> : (tensor<10x4xf32>, tensor<3x1xi32>) -> tensor<3x4xf32>
        return %y : tensor<3x4xf32>
      }""")
    (got,), _ = Model(path).run("main", TABLE, np.int32([[-5], [4], [2**30]]))
    np.testing.assert_array_equal(got, TABLE[[0, 4, 9]])
