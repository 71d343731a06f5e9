"""Each kind of product gives NumPy's numbers, from the dispatches that we expect."""

import math

import numpy as np
import pytest
from ml_dtypes import float8_e4m3fn

from amdaie_flow import Error


def draw(model, function, *dynamic_sizes):
    rng, sizes = np.random.default_rng(0), iter(dynamic_sizes)
    inputs = []
    for each in model.signatures[function].inputs:
        shape = [next(sizes) if size is None else size for size in each.shape]
        if each.dtype.kind in "iu":
            limits = np.iinfo(each.dtype)
            inputs.append(rng.integers(limits.min, limits.max, shape, each.dtype, endpoint=True))
        else:
            values = rng.standard_normal(shape)
            inputs.append(np.asarray(values > 0 if each.dtype == bool else values, each.dtype))
    return inputs


def check(model, function, inputs, reference, placements):
    """`placements` has a letter for each dispatch that ran: N for the NPU, c for the CPU."""
    outputs, rows = model.run(function, *inputs)
    wanted = reference(*(x.astype(np.int64 if x.dtype.kind in "biu" else float) for x in inputs))
    for got, want in zip(outputs, wanted if isinstance(wanted, tuple) else [wanted], strict=True):
        assert got.shape == want.shape
        if got.dtype.kind in "biu":
            np.testing.assert_array_equal(got, want.astype(got.dtype))
        else:
            tolerance = {2: 2**-6, 4: 1e-5, 8: 1e-13}[got.itemsize] * np.abs(want).max(initial=0)
            np.testing.assert_allclose(got.astype(float), want, rtol=0, atol=tolerance)
    assert "".join("N" if row.placement == "npu" else "c" for row in rows) == placements
    return rows


erfc = np.vectorize(math.erfc)


def relu(x):
    return np.maximum(x, 0)


def gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def flat(x):
    return x.transpose(1, 0, 2).reshape(x.shape[1], -1)


def convolve(a, b):
    return sum(a[:, tap : tap + 7] @ b[tap] for tap in range(3))


CASES = [
    ("jax", "einsum", (), lambda a, b: np.einsum("abcd,edc->eab", a, b), "N"),
    ("jax", "inner_batch", (), lambda a, b: np.einsum("mbk,nbk->bmn", a, b), "N"),
    ("jax", "dot", (), np.dot, "N"),
    ("jax", "matvec", (), np.dot, "N"),
    ("jax", "wrapping", (), np.dot, "N"),
    ("jax", "unsigned_by_signed", (), np.dot, "N"),
    ("jax", "unsigned", (), np.dot, "N"),
    ("jax", "mixed_widths", (), np.dot, "cN"),
    ("jax", "zero_point", (), lambda a, b: (a - 7) @ b, "ccN"),
    ("jax", "widened", (), lambda a, b: a @ b.T, "N"),
    ("jax", "masked", (), lambda a, b, keep, x: (np.where(keep, a @ b, x), a @ b > x), "N"),
    ("jax", "sine", (), lambda a, b, c: np.arctan2(a @ b + c, c), "Nc"),
    ("jax", "five_addends", (), lambda a, b, *rest: a @ b + sum(rest), "NN"),
    ("jax", "plus_own_transpose", (), lambda a, b: a @ b - (a @ b).T, "Nc"),
    ("jax", "complement", (), lambda a, b: erfc(-a @ b / 2) * (a @ b / 2), "N"),
    ("jax", "errors", (), lambda a, b: (erfc(1 - erfc(a)), erfc(b)), "cc"),
    ("jax", "no_terms", (), lambda a, b: np.ones((3, 4)), ""),
    ("jax", "gram", (), lambda a: a @ a.T, "N"),
    ("jax", "grouped", (), lambda a, b: a @ b.repeat(3, axis=0), "N"),
    ("jax", "clashing_reshapes", (), lambda a, b: flat(a) @ flat(b).T, "cN"),
    ("jax", "convolution", (), convolve, "N"),
    ("jax", "long_sum", (), lambda a: a.sum(axis=1), "c"),
    ("linalg", "accumulate", (3, 5, 5, 7, 3, 7), lambda a, b, c: a @ b + c, "N"),
    ("linalg", "accumulate", (3, 0, 0, 7, 3, 7), lambda a, b, c: c, "N"),
    ("linalg", "accumulate", (0, 5, 5, 7, 0, 7), lambda a, b, c: c, "N"),
    ("linalg", "partly_static", (3, 3), lambda a, b, c: a @ b + c, "N"),
    ("linalg", "no_terms", (), lambda a, b, c: c, ""),
    ("linalg", "no_rows", (), lambda a, b, c: c, ""),
    ("linalg", "one_term", (), lambda a, b, c: a @ b + c, "N"),
    ("linalg", "quantized", (), lambda a, b, za, zb: (a - za) @ (b - zb), "NNN"),
    ("linalg", "zero_points_inside", (), lambda a, b, z: (a % 256 - 128) @ (b - z) + 5, "ccN"),
    ("linalg", "wrapping_products", (), lambda a, b: (a[..., None] * b).astype("i1").sum(1), "c"),
    ("linalg", "twice_extended", (), lambda a, b: a % 65536 @ b, "ccN"),
    ("linalg", "through_f8", (), lambda a, b: a.astype(float8_e4m3fn).astype(float) @ b, "cN"),
    ("linalg", "wide_sums", (), np.dot, "c"),
    ("linalg", "two_products", (), lambda a, b, d: (a @ b, a @ d), "NN"),
    ("linalg", "scaled", (), lambda a, b, scale: a @ b * scale, "N"),
    ("linalg", "tensor_arithmetic", (), lambda a, b, d: relu(a @ b + d), "N"),
    ("linalg", "single", (3, 3), lambda a, b, c: a @ b + c, "c"),
    ("linalg", "softmax", (), lambda a: np.exp(a) / np.exp(a).sum(1, keepdims=True), "cc"),
    ("linalg", "double", (), lambda a, b, c: a @ b + c, "c"),
    ("torch", "dynamic_linear", (2, 3, 2, 3), lambda x, w, b, r: x @ w.T + b + r, "N"),
    ("torch", "dynamic_views", (2, 3), lambda x, w, b: relu(x @ w + b), "N"),
    ("torch", "dynamic_batch", (2, 3, 5, 2, 5, 7), np.matmul, "N"),
    ("torch", "broadcast_batch", (), np.matmul, "N"),
    ("torch", "einsum", (), lambda a, b: np.einsum("bshd,hde->bse", a, b), "N"),
    ("torch", "matvec", (), np.dot, "N"),
    ("torch", "dot", (), np.dot, "N"),
    ("torch", "scaled_sum", (), lambda c, a, b: 0.3 * c + 1.7 * (a @ b), "N"),
    ("torch", "tanh_gelu", (), lambda a, b: gelu(a @ b), "N"),
    ("torch", "integers", (), np.dot, "N"),
    ("torch", "dequantize", (), lambda a, b, rows, columns: a @ b * rows * columns, "N"),
    ("onnx", "integer", (), lambda a, b, za, zb: (a - za) @ (b - zb), "NNN"),
    ("onnx", "dynamic", (2, 3), lambda x, w, b: relu(x @ w + b), "N"),
    ("onnx", "gemm", (3,), lambda x, w, b: 1 / (1 + np.exp(-x @ w.T / 2 - 2 * b)), "N"),
]


@pytest.mark.parametrize(
    ("file", "function", "sizes", "reference", "placements"),
    CASES,
    ids=[f"{file}-{function}" for file, function, *_ in CASES],
)
def test_numbers_and_placement(program, file, function, sizes, reference, placements):
    model = program(file)
    check(model, function, draw(model, function, *sizes), reference, placements)


@pytest.mark.parametrize(
    ("file", "function", "sizes", "types"),
    [
        ("jax", "unsigned_by_signed", (), "8x64xi8 64x4xi8 8x4xi32"),
        ("jax", "mixed_widths", (), "8x64xi16 64x4xi16 8x4xi32"),
        ("jax", "grouped", (), "2x12x8xbf16 2x8x5xbf16 2x12x5xf32"),
        ("jax", "sine", (), "8x16xbf16 16x4xbf16 8x4xf32 8x4xf32"),
        ("jax", "wrapping", (), "8x64xi8 64x4xi8 8x4xi8"),
        ("torch", "dynamic_linear", (2, 3, 2, 3), "?x16xbf16 8x16xbf16 8xbf16 ?x8xbf16 ?x8xbf16"),
    ],
)
def test_kernels_have_the_narrowest_types_and_fewest_loops(program, file, function, sizes, types):
    model = program(file)
    _, rows = model.run(function, *draw(model, function, *sizes))
    (row,) = (row for row in rows if row.placement == "npu")
    assert model.argument_types(row) == [f"memref<{each}>" for each in types.split()]


@pytest.mark.parametrize(
    ("file", "function", "sizes", "macs", "advice"),
    [
        ("linalg", "single", (3, 3), 3 * 16 * 4, "f32 operands; allow that with --precision fast"),
        ("linalg", "wide_sums", (), 8 * 16 * 4, "use an i32 result"),
        ("linalg", "wrapping_products", (), 8 * 16 * 4, "widen the operands"),
    ],
)
def test_a_product_on_the_cpu_has_a_reason(program, file, function, sizes, macs, advice):
    model = program(file)
    _, (row,) = model.run(function, *draw(model, function, *sizes))
    assert row.macs == macs
    assert advice in row.reason


@pytest.mark.parametrize("at", [0, 3, 100])
def test_a_slice_at_a_run_time_offset_is_a_view(program, at):
    model = program("jax")
    inputs = [*draw(model, "moving_slice")[:2], np.array(at, np.int32)]

    def reference(a, b, at):
        return a[min(at, 12) :, min(at, 24) :][:8, :16] @ b

    _, rows = model.run("moving_slice", *inputs)
    check(model, "moving_slice", inputs, reference, "c" * (len(rows) - 1) + "N")
    assert model.argument_types(rows[-1])[0] == "memref<8x16xbf16, strided<[40, 1], offset: ?>>"


def test_a_slice_past_the_end_is_an_error_and_the_module_lives_on(program):
    model = program("linalg")
    a, b, *_ = draw(model, "window", 20)
    with pytest.raises(Error, match="operand 0 is a slice that reaches from element 243 to 818"):
        model.run("window", a, b, 6, 3)
    inputs = [a, b, np.array(5), np.array(3)]
    check(model, "window", inputs, lambda a, b, *_: a[5::2, 3:19] @ b, "N")


def test_rows_follow_loops_and_branches(program):
    model = program("linalg")
    inputs = [*draw(model, "alternate")[:2], np.array(3)]
    rows = check(model, "alternate", inputs, lambda x, w, _: (x @ w ^ w) @ w, "NcN")
    assert [row.macs for row in rows] == [64, 0, 64]


def test_a_scan_reads_its_stacked_weights_in_place(program):
    model = program("jax")
    x, w = draw(model, "scan")
    (got,), rows = model.run("scan", x, w)
    for layer in w:
        x = np.tanh((x.astype(float) @ layer.astype(float)).astype(x.dtype))
    np.testing.assert_array_equal(got, x)
    launches = [row for row in rows if row.placement == "npu"]
    assert len(launches) == 3
    assert "offset: ?" in model.argument_types(launches[0])[1]


def test_macs_follow_run_time_sizes(program):
    model = program("torch")
    _, (row,) = model.run("dynamic_batch", *draw(model, "dynamic_batch", 2, 3, 5, 2, 5, 7))
    assert row.macs == 2 * 3 * 5 * 7


def test_signatures_know_signs_and_sizes(program):
    assert str(program("onnx").signatures["integer"].inputs[0]) == "4x8xui8"
    assert str(program("jax").signatures["unsigned"].outputs[0]) == "8x4xui32"
    assert "activation" not in program("jax").signatures
    signatures = program("linalg").signatures
    assert str(signatures["partly_static"].inputs[0]) == "?x16xi8"
    equal_sizes = (((0, 0), (2, 0)), ((0, 1), (1, 0)), ((1, 1), (2, 1)))
    assert signatures["accumulate"].equal_sizes == equal_sizes
