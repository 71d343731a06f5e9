"""Each spelling of attention gives NumPy's numbers, from the dispatches that we expect."""

from functools import partial
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from tests.frontend.numpy_npu import Model
from tests.frontend.test_recognition import draw

PROGRAMS = Path(__file__).parent / "programs"
LOWEST = float(ml_dtypes.finfo(ml_dtypes.bfloat16).min)


def scores(q, k):
    return q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])


def softmax(x, axis=-1):
    """Zeros for a row that is all hidden."""
    with np.errstate(invalid="ignore"):
        terms = np.exp(x - x.max(axis, keepdims=True))
    return np.nan_to_num(terms / terms.sum(axis, keepdims=True))


def distance(q, k):
    return np.arange(k.shape[-2]) - np.arange(q.shape[-2])[:, None]


def attend(q, k, v, seen=True, before=np.inf, after=np.inf):
    if q.ndim == 4:
        k, v = (x.repeat(q.shape[1] // x.shape[1], 1) for x in (k, v))
    seen = seen & (-before <= distance(q, k)) & (distance(q, k) <= after)
    return softmax(np.where(seen, scores(q, k), -np.inf)) @ v


def joined(heads):
    return heads.swapaxes(1, 2).reshape(len(heads), heads.shape[2], -1)


def heads_inside(**bounds):
    return lambda *qkv: attend(*(x.swapaxes(1, 2) for x in qkv), **bounds).swapaxes(1, 2)


def additive(q, k, v, bias):
    return softmax(scores(q, k) + bias) @ v


def packed(x):
    return joined(attend(*x.reshape(2, 24, 3, 4, 32).transpose(2, 0, 3, 1, 4)))


def lowest_and_padding(q, k, v, keep):
    seen = keep[:, None, None] & (distance(q, k) <= 0)
    return softmax(scores(q, k) + np.where(seen, 0, LOWEST)) @ v


def soft_cap(q, k, v):
    return softmax(np.where(distance(q, k) > 0, LOWEST, 2 * np.tanh(scores(q, k) / 2))) @ v


def bias_and_mask(q, k, v, bias, hide):
    return softmax(np.where(hide, -1e9, q @ k.swapaxes(2, 3) / 4 + bias)) @ v


def by_columns(q, k, v):
    terms = np.exp(scores(q, k) - scores(q, k).max(-1, keepdims=True))
    return terms @ v / terms.sum(-2)[..., None]


def named_ops(q, k, v, bias):
    return softmax(np.where(np.tri(4), q @ k + bias, -np.inf)) @ v


def region(q, k, v):
    return softmax(np.where(distance(q, k) < 0, np.tanh(q @ k.T / 4), -np.inf)) @ v


def check(model, function, inputs, reference):
    """Returns the rows, and a letter for each: A, M or R for the NPU's kinds, c for the CPU."""
    outputs, rows = model.run(function, *inputs)
    wanted = reference(*(x if x.dtype == bool else x.astype(float) for x in inputs))
    for got, want in zip(outputs, wanted if isinstance(wanted, tuple) else [wanted], strict=True):
        assert got.shape == want.shape
        np.testing.assert_allclose(got.astype(float), want, rtol=0, atol=2**-6 * np.abs(want).max())
    return rows, "".join(row.kind[0].upper() if row.placement == "npu" else "c" for row in rows)


def bounds_and_mask(model, row):
    op = model.kernels[row.name].body.block.first_op
    bounds = (None if x is None else x.value.data for x in (op.keys_before, op.keys_after))
    return *bounds, op.mask and str(op.mask.type)


def masked(shape, after=None):
    return None, after, f"memref<{shape}>"


NOTHING, CAUSAL = (None, None, None), (None, 0, None)
# The file, the function, its dynamic sizes, its meaning, the dispatches, and the kernel's
# keys_before, keys_after and mask.
FUSED = [
    ("torch", "unbatched", (), attend, "A", NOTHING),
    ("torch", "late_division", (), attend, "A", NOTHING),
    ("torch", "packed", (), packed, "A", NOTHING),
    ("torch", "shared_queries", (), lambda q, k, v: attend(q[:1], k, v), "cA", NOTHING),
    ("torch", "prescaled", (), lambda q, k, v: attend(q * 32**0.5 / 5, k, v), "A", NOTHING),
    ("torch", "additive", (), additive, "A", masked("24x24xbf16")),
    ("torch", "boolean", (), attend, "A", masked("2x24x24xi8")),
    ("torch", "stored_window", (), partial(attend, before=5, after=0), "A", (5, 0, None)),
    ("torch", "causal_and_padding", (), partial(attend, after=0), "A", masked("2x24xi8", 0)),
    ("torch", "dynamic_grouped", (7,) * 3, lambda *x: joined(attend(*x, after=0)), "A", CAUSAL),
    ("torch", "from_end", (5, 9, 9), partial(attend, after=4), "A", CAUSAL),
    ("torch", "from_end", (9, 5, 5), partial(attend, after=-4), "A", CAUSAL),
    ("torch", "soft_cap", (), soft_cap, "A", CAUSAL),
    # A row whose keys are all padding weighs the later keys too, so there can be no bounds.
    ("torch", "lowest_and_padding", (), lowest_and_padding, "cA", masked("2x24x24xbf16")),
    ("torch", "bias_and_mask", (), bias_and_mask, "cA", masked("2x4x24x24xf32")),
    ("torch", "safe_softmax", (), lambda *x: attend(*x[:3], ~x[3]), "A", masked("2x24xi8")),
    ("jax", "window", (), heads_inside(before=5, after=2), "A", (5, 2, None)),
    ("jax", "causal_grouped", (), heads_inside(after=0), "A", CAUSAL),
    ("linalg", "named_ops", (), named_ops, "A", masked("4x4xf32", 0)),
    ("linalg", "region", (), region, "A", (None, -1, None)),
]


@pytest.mark.parametrize("case", FUSED, ids=lambda case: case[1])
def test_one_fused_dispatch(program, case):
    file, function, sizes, reference, dispatches, kernel = case
    model = program(f"attention_{file}")
    rows, letters = check(model, function, draw(model, function, *sizes), reference)
    assert letters == dispatches
    assert bounds_and_mask(model, rows[-1]) == kernel


def test_grouped_heads_are_counted_but_not_copied(program):
    model = program("attention_torch")
    _, (row,) = model.run("dynamic_grouped", *draw(model, "dynamic_grouped", 7, 7, 7))
    assert row.macs == 2 * 4 * 7 * 7 * (32 + 32)
    assert model.argument_types(row)[1:3] == ["memref<2x2x?x32xbf16>"] * 2


@pytest.mark.parametrize(
    ("function", "reference", "reason"),
    [
        ("wide", attend, "the limit is 512"),
        (
            "weights_returned",
            lambda q, k, v: (attend(q, k, v), softmax(scores(q, k))),
            "need_weights=False",
        ),
        (
            "factor_and_bias",
            lambda q, k, v, factor, bias: softmax(scores(q, k) * factor + bias) @ v,
            "one additive mask",
        ),
        ("late_division_by_columns", by_columns, None),
        ("over_queries", lambda q, k, v: softmax(scores(q, k), -2) @ v, None),
        ("transposed_weights", lambda q, k, v: softmax(scores(q, k)).swapaxes(2, 3) @ v, None),
    ],
)
def test_what_is_not_fused_keeps_its_products_on_the_npu(program, function, reference, reason):
    model = program("attention_torch")
    rows, letters = check(model, function, draw(model, function), reference)
    assert letters.replace("c", "").replace("R", "") == "MM"
    explained = [(row.macs, reason in row.reason) for row in rows if row.kind == "attention"]
    assert explained == ([(0, True)] if reason else [])


@pytest.mark.parametrize("precision", ["exact", "fast"])
def test_f32_needs_fast(precision):
    model = Model(PROGRAMS / "attention_onnx.mlir", precision=precision)
    inputs = draw(model, "boolean")
    inputs[3][:, :, 3] = False
    rows, _ = check(model, "boolean", inputs, attend)
    (row,) = [row for row in rows if row.kind != "other"]
    assert (row.kind, row.macs) == ("attention", 2 * 4 * 24 * 24 * 64)
    assert row.placement == "npu" if precision == "fast" else "--precision fast" in row.reason


def test_small_attention_stays_on_the_cpu_with_empty_rows_as_zeros():
    model = Model(PROGRAMS / "attention_linalg.mlir", min_macs=10**6)
    rows, letters = check(model, "region", draw(model, "region"), region)
    assert set(letters) == {"c"}
    assert ["--min-macs" in row.reason for row in rows if row.macs] == [True]


def test_scores_that_are_rounded_to_f8_stay_rounded(tmp_path):
    text = (PROGRAMS / "attention_linalg.mlir").read_text()
    rounding = """%byte = arith.truncf %score : f32 to f8E5M2
    %changed = arith.extf %byte : f8E5M2 to f32"""
    hiding = "%changed = arith.select %is_hidden, %hidden, %score : f32"
    (tmp_path / "model.mlir").write_text(text.replace(hiding, rounding, 1))

    def rounded(q, k, v, bias):
        return softmax((q @ k + bias).astype(ml_dtypes.float8_e5m2).astype(float)) @ v

    model = Model(tmp_path / "model.mlir")
    _, letters = check(model, "named_ops", draw(model, "named_ops"), rounded)
    assert letters.replace("c", "").replace("R", "") == "MM"
