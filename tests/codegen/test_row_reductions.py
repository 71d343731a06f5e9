"""Cores reduce rows to f32 sums and maxima, and broadcast a value along each row."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from amdaie_passes.errors import Error
from tests.codegen.one_core import TARGETS, memref, run_body

pytestmark = pytest.mark.parametrize("target", TARGETS)

# Each is rows, columns, and the width of a strip or None for row-major.
TILES = [
    (8, 20, 4),
    (32, 24, 8),
    (2, 40, 8),
    (3, 64, 16),
    (3, 64, None),
    (5, 37, None),
    (1, 3, None),
]
SENTINEL = -77.0


class Tile:
    """A row-major tile is a view of wider rows, whose padding holds the sentinel."""

    def __init__(self, name, values, width):
        (rows, columns), self._width = values.shape, width
        self.shape, self.value, self.view = values.shape, f"%{name}", ""
        if width:
            self.array = values.reshape(rows, -1, width).swapaxes(0, 1).copy()
            self.type, self.loops = memref(self.array), "s, i, c"
            return
        self.array = np.full((rows, columns + -columns % 16), SENTINEL, values.dtype)
        self.array[:, :columns] = values
        self.type = f"{memref(values)[:-1]}, strided<[{self.array.shape[1]}, 1]>>"
        self.value, self.loops = f"%{name}_view", "i, c"
        self.view = f"""{self.value} = memref.subview %{name}[0, 0] [{rows}, {columns}] [1, 1]
            : {memref(self.array)} to {self.type}"""

    def values(self):
        if self._width:
            return self.array.swapaxes(0, 1).reshape(self.shape)
        assert np.all(self.array[:, self.shape[1] :] == SENTINEL)
        return self.array[:, : self.shape[1]]

    def generic(self, indices, *, reduces):
        maps = ", ".join(f"affine_map<({self.loops}) -> ({each})>" for each in indices)
        kinds = ["reduction" if reduces and each != "i" else "parallel" for each in self.loops[::3]]
        quoted = ", ".join(f'"{kind}"' for kind in kinds)
        return f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{quoted}]}}"


@pytest.mark.parametrize(("rows", "columns", "width"), TILES)
def test_statistics_of_rows_go_back_along_them(target, rows, columns, width):
    values = np.random.default_rng(0).integers(-60, 20, (rows, columns)).astype(bfloat16)
    values[0] = -abs(values[0]) - 1
    x, y = Tile("x", values, width), Tile("y", np.zeros((rows, columns), np.float32), width)
    squares, maxima = np.arange(rows, dtype=np.float32), np.full(rows, -np.inf, np.float32)
    row = memref(maxima)
    body = f"""{x.view}\n{y.view}
        {x.generic([x.loops, "i", "i"], reduces=True)}
            ins({x.value} : {x.type}) outs(%squares, %maxima : {row}, {row}) {{
        ^bb0(%a: bf16, %sum: f32, %max: f32):
          %wide = arith.extf %a : bf16 to f32
          %square = arith.mulf %wide, %wide : f32
          %0 = arith.addf %square, %sum : f32
          %1 = arith.maximumf %max, %wide : f32
          linalg.yield %0, %1 : f32, f32
        }}
        {x.generic([x.loops, "i", x.loops], reduces=False)}
            ins({x.value}, %maxima : {x.type}, {row}) outs({y.value} : {y.type}) {{
        ^bb0(%a: bf16, %max: f32, %old: f32):
          %wide = arith.extf %a : bf16 to f32
          %0 = arith.subf %wide, %max : f32
          linalg.yield %0 : f32
        }}"""
    run_body(target, body, {"x": x.array, "y": y.array, "squares": squares, "maxima": maxima})
    exact = values.astype(float)
    np.testing.assert_array_equal(squares, np.arange(rows) + (exact**2).sum(1))
    np.testing.assert_array_equal(maxima, exact.max(1))
    np.testing.assert_array_equal(y.values(), exact - exact.max(1, keepdims=True))


def _reduce(target, combiner, tile, result):
    scalar = memref(result).rsplit("x", 1)[1][:-1]
    body = f"""linalg.reduce ins(%x : {memref(tile)}) outs(%r : {memref(result)}) dimensions = [1]
        (%a: {scalar}, %old: {scalar}) {{
          %0 = arith.{combiner} %a, %old : {scalar}
          linalg.yield %0 : {scalar}
        }}"""
    run_body(target, body, {"x": tile, "r": result})


@pytest.mark.parametrize(("combiner", "ufunc"), [("maximumf", np.maximum), ("maxnumf", np.fmax)])
def test_a_maximum_keeps_or_drops_nans_of_either_sign(target, combiner, ufunc):
    tile = -np.abs(np.random.default_rng(1).standard_normal((8, 32), np.float32))
    result = np.full(8, -np.inf, np.float32)
    tile[0, 5], tile[1, 20], tile[2], tile[3], tile[4, 9] = np.nan, -np.nan, np.nan, -np.inf, np.inf
    result[2], result[5], result[6] = np.nan, -np.nan, 3
    expected = ufunc(ufunc.reduce(tile, axis=1), result)
    _reduce(target, combiner, tile, result)
    np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize(("combiner", "dtype"), [("mulf", np.float32), ("addf", bfloat16)])
def test_other_reductions_are_refused(target, combiner, dtype):
    with pytest.raises(Error, match="a core reduces rows only in f32, by one of"):
        _reduce(target, combiner, np.zeros((4, 16), dtype), np.zeros(4, dtype))
