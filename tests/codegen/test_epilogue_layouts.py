"""Every element of an epilogue meets its own operands, whatever the strips."""

import numpy as np
import pytest

from amdaie_flow.codegen.elementwise.support import ScalarOp, refusal
from amdaie_passes.errors import Error
from tests.codegen.epilogues import assert_same, run_flat, run_generic
from tests.codegen.one_core import DTYPES, TARGETS, run_body

IDENTITY = "(s, i, c) -> (s, i, c)"
TYPES = list(DTYPES)


def in_strips(tile, width):
    return np.ascontiguousarray(tile.reshape(len(tile), -1, width).swapaxes(0, 1))


def strips_map(t, width):
    across = f"(s * {t} + c)"
    return f"(s, i, c) -> ({across} floordiv {width}, i, {across} mod {width})"


def convert(name, source, result_name, result):
    """Lines that convert between i32 and any type."""
    other = source if result == "i32" else result
    if other == "i32":
        return f"%{result_name} = arith.ori %{name}, %{name} : i32"
    ops = ("extsi", "trunci") if other[0] == "i" else ("fptosi", "sitofp")
    return f"%{result_name} = arith.{ops[source == 'i32']} %{name} : {source} to {result}"


def check(target, t, rows, columns, tile, row_type, column_type, results):
    """Sums accumulators, a full tile, a row and a column. Tiles are (type, strip width)."""
    rng = np.random.default_rng(0)
    shapes = [(rows, columns), (rows, columns), (1, columns), (rows, 1)]
    sums, full, row, column = (rng.integers(-31, 32, shape, np.int32) for shape in shapes)
    inputs = [
        in_strips(sums, t),
        in_strips(full, tile[1]).astype(DTYPES[tile[0]]),
        in_strips(row.repeat(16 // t, 0), t).astype(DTYPES[row_type]),
        column.repeat(t, 1).astype(DTYPES[column_type]),
    ]
    maps = [IDENTITY, strips_map(t, tile[1]), f"(s, i, c) -> (s, i mod {16 // t}, c)"]
    maps += ["(s, i, c) -> (i, c)", *(strips_map(t, width) for _, width in results)]
    types = (tile[0], row_type, column_type)
    body = [convert(n, type, f"{n}32", "i32") for n, type in zip("bcd", types, strict=True)]
    body += ["%0 = arith.addi %a, %b32 : i32", "%1 = arith.addi %c32, %d32 : i32"]
    body += ["%total = arith.addi %0, %1 : i32"]
    body += [convert("total", "i32", f"r{n}", type) for n, (type, _) in enumerate(results)]
    names = ", ".join(f"%r{n}" for n in range(len(results)))
    body.append(f"linalg.yield {names} : {', '.join(type for type, _ in results)}")
    outputs = [in_strips(sums * 0, width).astype(DTYPES[type]) for type, width in results]
    run_generic(target, "\n".join(body), inputs, outputs, maps, hardware_floats=False)
    for output, (_, width) in zip(outputs, results, strict=True):
        assert_same(output, in_strips(sums + full + row + column, width))


def tiles_for(rows):
    return [
        (type, width)
        for type in TYPES
        for width in (1, 2, 4, 8, 16)
        if width * np.dtype(DTYPES[type]).itemsize >= 4 and rows * width % 16 == 0
    ]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("t", [4, 8])
@pytest.mark.parametrize("seed", range(8))
def test_any_mix_of_strips(target, t, seed):
    rng = np.random.default_rng([seed, t, TARGETS.index(target)])
    rows, columns = (4, 12, 16, 48)[seed % 4], int(rng.choice([16, 32, 48]))
    tiles = tiles_for(rows)
    tile, *results = (tiles[index] for index in rng.integers(len(tiles), size=3))
    check(target, t, rows, columns, tile, *map(str, rng.choice(TYPES, 2)), results)


@pytest.mark.parametrize("target", TARGETS)
def test_narrowest_strips_against_widest(target):
    check(target, 4, 16, 32, ("f32", 1), "i8", "i8", [("i8", 16), ("bf16", 2)])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("shape", [(16,), (3, 16), (5, 2, 8), (2, 3, 4, 8)])
def test_plain_shapes_and_old_values(target, shape):
    a = np.arange(np.prod(shape), dtype=np.int8).reshape(shape)
    result = a[::-1].copy()
    expected = a - result
    dimensions = ", ".join("ijkl"[: a.ndim])
    body = "%0 = arith.subi %a, %old0 : i8\nlinalg.yield %0 : i8"
    run_generic(target, body, [a], [result], [f"({dimensions}) -> ({dimensions})"] * 2)
    assert_same(result, expected)


@pytest.mark.parametrize("target", TARGETS)
def test_in_a_core_with_constants_outside_the_body(target):
    x = np.arange(64, dtype=np.float32)
    body = """%wide = arith.constant 0.25 : f64
    linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
                    iterator_types = ["parallel"]}
        ins(%x : memref<64xf32>) outs(%x : memref<64xf32>) {
    ^bb0(%a: f32, %old: f32):
      %quarter = arith.truncf %wide : f64 to f32
      %0 = arith.mulf %a, %quarter : f32
      linalg.yield %0 : f32
    }"""
    run_body(target, body, {"x": x})
    assert_same(x, np.arange(64) / 4)


@pytest.mark.parametrize(
    ("body", "type", "size", "message"),
    [
        (
            "%r0 = math.sin %a : f32",
            "f32",
            16,
            r"epilogue.mlir:6:\d+: .*no vector form of math.sin",
        ),
        ("%0 = math.exp %a : f32\n%r0 = arith.fptosi %0 : f32 to i8", "i8", 16, "approximate"),
        ("%r0 = math.powf %a, %a : f32", "f32", 16, "constant exponent"),
        ("%0 = arith.extf %a : f32 to f64\n%r0 = arith.truncf %0 : f64 to f32", "f32", 16, "f64"),
    ],
)
def test_what_cores_cannot_do_is_an_error(body, type, size, message):
    with pytest.raises(Error, match=message):
        run_flat("npu1", body, [np.zeros(size, np.float32)], type)


def test_an_unknown_layout_is_an_error():
    a = np.zeros((4, 4, 4), np.float32)
    with pytest.raises(Error, match=r"operand 1 .* no layout"):
        maps = [IDENTITY, "(s, i, c) -> (i, s, c)"]
        run_generic("npu1", "linalg.yield %a : f32", [a], [a.copy()], maps)


def test_support_answers_by_name():
    assert refusal(ScalarOp("math.tanh", ("bf16",), "bf16")) is None
    assert refusal(ScalarOp("arith.divf", ("f32", "f32"), "f32", feeds_integer=True)) is None
    assert refusal(ScalarOp("arith.truncf", ("f64",), "f32", (0.5,))) is None
    assert refusal(ScalarOp("math.fpowi", ("f32", "i64"), "f32", (None, 3))) is None
    assert "f16" in refusal(ScalarOp("arith.addf", ("f16", "f16"), "f16"))
    assert "i64" in refusal(ScalarOp("arith.sitofp", ("i64",), "f32"))
    assert "i32" in refusal(ScalarOp("arith.fptoui", ("f32",), "i32"))
    assert "math.fma" in refusal(ScalarOp("math.fma", ("f32",) * 3, "f32", feeds_integer=True))
