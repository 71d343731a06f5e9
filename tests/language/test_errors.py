"""Each refused kernel marks the line that the error must name."""

import inspect
import re

import numpy as np
import pytest

import amdaie_flow.tile as tl
from amdaie_flow import Error
from amdaie_flow.tile import bf16, f32, i8
from amdaie_flow.tile.definition import Definition
from tests.language.examples import EXAMPLES
from tests.language.running import compiled

REFUSED = []


def refused(message, *arguments, **control):
    arrays = [np.ones(shape, dtype) for dtype, *shape in arguments or [(f32, 40, 50)]]
    return lambda f: REFUSED.append(pytest.param(f, message, arrays, control, id=f.__name__))


@refused(r"shapes \(i, s\) and \(j, s\) cannot be multiplied", (bf16, 8, 8), (bf16, 8, 8))
def a_missing_transpose(a, w):
    out = tl.zeros((8, 8), f32)
    for i, j in tl.tiles(8, 8):
        for s in tl.tiles(8):
            out[i, j] += a[i, s] @ w[j, s]  # Here.
    return out


@refused("y has size 9 along axis 0, but i runs over 8", (f32, 8), (f32, 9))
def sizes_that_differ(x, y):
    out = tl.empty(x.shape, f32)
    for i in tl.tiles(*x.shape):
        out[i] = x[i] + y[i]  # Here.
    return out


@refused(r"\(i, j\) and \(i,\) do not broadcast")
def a_missing_axis(x):
    out = tl.empty(x.shape, f32)
    for i, j in tl.tiles(*x.shape):
        out[i, j] = x[i, j] - tl.sum(x[i, :], 1)  # Here.
    return out


@refused("not i8 and bf16", (i8, 8, 8), (bf16, 8, 8))
def types_that_differ(a, b):
    out = tl.empty((8, 8), f32)
    for i in tl.tiles(8):
        out[i, :] = a[i, :] @ b[:, :]  # Here.
    return out


@refused("a tile of i32 cannot take a float in place")
def a_float_into_an_integer(x):
    out = tl.zeros(x.shape, tl.i32)
    for i, j in tl.tiles(*x.shape):
        out[i, j] += x[i, j]  # Here.
    return out


@refused(r"\(1, 100000\) f32 takes 400,000 bytes.*it has 65,536", (f32, 3, 100_000))
def a_row_too_long(x):
    out = tl.empty((x.shape[0],), f32)
    for i in tl.tiles(x.shape[0]):
        rows = x[i, :]  # Here.
        out[i] = tl.sum(rows, 1)
    return out


@refused(r"\(128, 256\) f32 takes 131,072 bytes", tile_sizes=(128, 256))
def a_fixed_tile_too_large(x):
    out = tl.empty(x.shape, f32)
    for i, j in tl.tiles(*x.shape):
        out[i, j] = x[i, j]  # Here.
    return out


@refused("j's tiles must be a multiple of 16", tile_sizes=(3, 20))
def a_fixed_tile_of_broken_vectors(x):
    out = tl.empty(x.shape, f32)
    for i, j in tl.tiles(*x.shape):  # Here.
        out[i, j] = x[i, j]
    return out


@refused("two cores would write the same element.*not indexed by j")
def a_race(x):
    out = tl.empty((x.shape[0],), f32)
    for i, j in tl.tiles(*x.shape):
        out[i] = tl.sum(x[i, j], 1)  # Here.
    return out


@refused("leaves elements unwritten", (f32, 8, 8))
def a_diagonal(x):
    out = tl.empty(x.shape, f32)
    for i in tl.tiles(8):
        out[i, i] = x[i, i]  # Here.
    return out


@refused("cannot branch on a tile")
def a_branch(x):
    out = tl.empty(x.shape, f32)
    for i in tl.tiles(x.shape[0]):
        if tl.max(tl.max(x[i, :], 1), 0) > 0:  # Here.
            out[i, :] = x[i, :]
    return out


@refused("from a loop's earlier trip")
def a_rebound_accumulator(x):
    out = tl.empty((x.shape[0],), f32)
    for i in tl.tiles(x.shape[0]):
        total = tl.zeros((i,), f32)
        for j in tl.tiles(x.shape[1]):
            total = total + tl.sum(x[i, j], 1)  # Here.
        out[i] = total
    return out


@refused("variable `trips` changes")
def a_counter(x):
    out = tl.zeros((x.shape[0],), f32)
    for i in tl.tiles(x.shape[0]):
        trips = 0
        for j in tl.tiles(x.shape[1]):  # Here.
            out[i] += tl.sum(x[i, j], 1)
            trips += 1
        out[i] /= trips
    return out


@refused("second trip differs")
def a_first_trip_of_its_own(x):
    out = tl.zeros((x.shape[0],), f32)
    for i in tl.tiles(x.shape[0]):
        is_first = True
        for j in tl.tiles(x.shape[1]):  # Here.
            out[i] += tl.sum(x[i, j], 1) * (2 if is_first else 1)
            is_first = False
    return out


@refused("run on different cores")
def a_sum_over_the_cores(x):
    out, total = tl.empty(x.shape, f32), tl.zeros((x.shape[1],), f32)
    for i in tl.tiles(x.shape[0]):
        total += tl.sum(x[i, :], 0)  # Here.
        out[i, :] = x[i, :]
    return out


@refused("left early")
def a_break(x):
    out = tl.zeros((x.shape[0],), f32)
    for i in tl.tiles(x.shape[0]):  # Here.
        for j in tl.tiles(x.shape[1]):
            out[i] += tl.sum(x[i, j], 1)
            break
    return out


@refused("depends on the size of j's tiles")
def a_softmax_that_forgets_to_rescale(x):
    out = tl.zeros((x.shape[0],), f32)
    for i in tl.tiles(x.shape[0]):
        row_max = tl.full((i,), -1e30, f32)
        for j in tl.tiles(x.shape[1]):  # Here.
            row_max[...] = tl.maximum(row_max, tl.max(x[i, j], 1))
            out[i] += tl.sum(tl.exp(x[i, j] - row_max[:, None]), 1)
    return out


@refused("reads a result before it is written")
def an_unwritten_result(x):
    out = tl.empty(x.shape, f32)
    for i, j in tl.tiles(*x.shape):
        out[i, j] += x[i, j]  # Here.
    return out


@refused("x is an argument")
def a_write_to_an_argument(x):
    for i, j in tl.tiles(*x.shape):
        x[i, j] = 0  # Here.
    return x


@pytest.mark.parametrize(("function", "message", "arrays", "control"), REFUSED)
def test_refused(function, message, arrays, control):
    lines, first = inspect.getsourcelines(function)
    (line,) = (first + number for number, text in enumerate(lines) if "# Here." in text)
    with pytest.raises(Error, match=rf"^{re.escape(__file__)}:{line}:(1:)? error: .*{message}"):
        compiled(tl.kernel(function), arrays, "npu1", **control)


@pytest.mark.parametrize(
    ("dtype", "options", "message"),
    [
        (np.float64, {}, "argument x: elements are .* not float64"),
        (f32, {"tile_sizes": (16, 16)}, "for each of the loops i, not"),
        (f32, {"array": "4"}, "ROWSxCOLS"),
        (f32, {"depth": 0}, "depth must be from 1 to 4"),
        (f32, {"deep": 2}, "no option 'deep'"),
        (f32, {"target": "npu9"}, "npu9"),
    ],
)
def test_bad_arguments(dtype, options, message):
    with pytest.raises(Error, match=message):
        EXAMPLES["quantize"].kernel.run(np.ones((2, 3), dtype), **options)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"rsqrt"', '"cbrt"', "there is no cbrt"),
        ('tl.tiles ["i"]', 'tl.tiles ["j"]', "not indexed by j"),
        ("[[0 : i64, 1 : i64]", "[[2 : i64, 1 : i64]", "size is static, or that of an input"),
        ("along 1", "along 2", "one of its axes"),
    ],
)
def test_an_edited_definition_is_refused(old, new, message):
    example = EXAMPLES["quantize"]
    text = example.kernel.definition(example.draw(), {}).text
    assert old in text
    with pytest.raises(Error, match=rf"^amdaie.kernel:\d+:\d+: error: .*{message}"):
        Definition.parse(text.replace(old, new))
