"""Each example gives what NumPy gives: as its reference, and on the cores."""

import pytest

import amdaie_flow.tile as tl
from amdaie_flow import Error
from tests.language.examples import EXAMPLES, Example
from tests.language.running import assert_close, compiled, run

_QUICK = {"integer_matmul", "gated_projection", "layer_norm_and_its_mean", "column_statistics"}


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_reference(name):
    example = EXAMPLES[name]
    inputs = example.draw()
    assert_close(example.kernel.reference(*inputs), example.expected(inputs))


def _cases():
    for number, name in enumerate(EXAMPLES):
        for side, target in enumerate(("npu1", "npu2")):
            is_quick = name in _QUICK and number % 2 == side
            yield pytest.param(name, target, marks=() if is_quick else pytest.mark.slow)


@pytest.mark.parametrize(("name", "target"), list(_cases()))
def test_on_the_cores(name, target):
    example = EXAMPLES[name]
    inputs = example.draw()
    assert_close(run(*compiled(example.kernel, inputs, target), inputs), example.expected(inputs))


def test_one_compile_serves_every_shape():
    example = EXAMPLES["integer_matmul"]
    program = compiled(example.kernel, example.draw(), "npu1")
    for m, k, n in [(1, 1, 1), (130, 3, 17), (16, 400, 64), (5, 0, 3)]:
        inputs = example._replace(arguments=((tl.i8, m, k), (tl.i8, k, n))).draw()
        assert_close(run(*program, inputs), example.expected(inputs))


@tl.kernel
def static_depth(a, w, bias):
    (m, k), n = a.shape, w.shape[0]
    out = tl.empty((m, n), tl.i32)
    for i, j in tl.tiles(m, n):
        acc = tl.zeros((i, j), tl.i32)
        for s in tl.tiles(int(k)):
            acc += a[i, s] @ w[j, s].T
        out[i, j] = acc + bias[j]
    return out


@pytest.mark.parametrize("resident", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_resident_panel_serves_any_number_of_blocks(resident):
    def of(m, n):
        arguments = (tl.i8, m, 70), (tl.i8, n, 70), (tl.i32, n)
        return Example(static_depth, lambda a, w, bias: a @ w.T + bias, arguments)

    plan = f"kernel.resident={resident} kernel.run=2"
    program = compiled(static_depth, of(96, 96).draw(), "npu1", plan=plan, tile_sizes=(16, 16, 16))
    for example in (of(96, 96), of(130, 230), of(1, 1)):
        inputs = example.draw()
        assert_close(run(*program, inputs), example.expected(inputs))


@tl.kernel
def sums_and_signs(a, w):
    (m, k), n = a.shape, w.shape[0]
    sums, signs = tl.empty((m, n), tl.i32), tl.empty((m, n), tl.i8)
    for i, j in tl.tiles(m, n):
        acc = tl.zeros((i, j), tl.i32)
        for s in tl.tiles(k):
            acc += a[i, s] @ w[j, s].T
        sums[i, j] = acc
        signs[i, j] = tl.minimum(tl.maximum(acc, -1), 1)
    return sums, signs


def test_results_of_two_widths_widen_only_the_columns_of_a_tile():
    arguments = (tl.i8, 21, 40), (tl.i8, 70, 40)
    example = Example(sums_and_signs, lambda a, w: (a @ w.T, (a @ w.T).clip(-1, 1)), arguments)
    inputs = example.draw()
    program = compiled(sums_and_signs, inputs, "npu1", tile_sizes=(16, 64, 16))
    assert_close(run(*program, inputs), example.expected(inputs))
    with pytest.raises(Error, match="must be a multiple of 64"):
        compiled(sums_and_signs, inputs, "npu1", tile_sizes=(16, 16, 16))
