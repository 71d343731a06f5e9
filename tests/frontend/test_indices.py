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


@pytest.mark.parametrize(
    ("function", "ids", "rows"),
    [
        ("gather", np.int32([-5, 4, 2**30]), [0, 4, 9]),
        ("gather_by_bytes", np.uint8([200, 1]), [9, 1]),
    ],
)
def test_stablehlo_clamps_a_gather(program, function, ids, rows):
    (got,), _ = program("scatters").run(function, TABLE, ids[:, None])
    np.testing.assert_array_equal(got, TABLE[rows])


@pytest.mark.parametrize("count", [0, 1, 20_000])
def test_stablehlo_drops_rows_outside(program, count):
    rng = np.random.default_rng(count)
    ids, rows = rng.integers(-3, 13, count, np.int32), rng.integers(0, 9, (count, 4)).astype("f4")
    (got,), _ = program("scatters").run("add_rows", TABLE, ids[:, None], rows)
    want, inside = TABLE.copy(), (ids >= 0) & (ids < 10)
    np.add.at(want, ids[inside], rows[inside])
    np.testing.assert_array_equal(got, want)


def test_stablehlo_drops_an_element_outside_on_either_axis(program):
    ids = np.int64([[9, 3], [0, 4], [-1, 3], [2**32, 0], *[[10, 3]] * 8996])
    (got,), _ = program("scatters").run("set_elements", TABLE, ids, -np.arange(9000, dtype="f4"))
    np.testing.assert_array_equal(got, np.where(TABLE == 39, 0, TABLE))


@pytest.mark.parametrize(("start", "fits"), [(0, True), (8, True), (9, False), (-1, False)])
def test_stablehlo_drops_a_window_that_does_not_fit(program, start, fits):
    (got,), _ = program("scatters").run("set_window", TABLE, np.int32([start]), ROWS)
    want = TABLE.copy()
    if fits:
        want[start : start + 2] = ROWS
    np.testing.assert_array_equal(got, want)


def test_stablehlo_drops_along_any_axis(program):
    model, ids = program("scatters"), np.arange(-2, 8, dtype=np.int32)[:, None]
    (got,), _ = model.run("set_columns", TABLE, np.int32([[4], [1]]), np.zeros((10, 2), "f4"))
    np.testing.assert_array_equal(got, TABLE * [1, 0, 1, 1])
    (got,), _ = model.run("set_in_each_row", TABLE, ids, np.zeros(10, "f4"))
    np.testing.assert_array_equal(got, TABLE * (ids != np.arange(4)))


def test_unsigned_indices_are_not_negative(program):
    ids = np.uint8([200, 3, 200, 128, 255])
    (got,), _ = program("scatters").run("count_bytes", ids[:, None])
    np.testing.assert_array_equal(got, np.bincount(ids)[:201])
