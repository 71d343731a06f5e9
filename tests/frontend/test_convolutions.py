"""Each framework's convolutions and pools against PyTorch in f64, and where they run."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from amdaie_flow.pytorch.tensors import to_numpy
from amdaie_passes.equivalence import fingerprint
from tests.frontend.numpy_npu import Model
from tests.frontend.test_recognition import draw
from tests.frontend.test_torch_ops import exported


def channels_last(function):
    return lambda x, *rest: function(x.permute(0, 3, 1, 2), *rest).permute(0, 2, 3, 1)


def grouped(x, w):
    return F.conv2d(F.pad(x, (0, 2, 1, 1)), w.permute(3, 2, 0, 1), None, (2, 1), 0, (1, 2), 2)


def depthwise(x, w):
    return F.conv2d(x, w.permute(3, 2, 0, 1), padding=1, groups=20)


def pool(x):
    return F.max_pool2d(F.pad(x, (0, 1, 1, 1), value=-torch.inf), 3, 2)


def zero_points(x, w, bias):
    return F.conv2d(F.pad(x + 100, (0, 1, 1, 1)), w.permute(0, 3, 1, 2) - 3, bias, 2)


def two_for_each_channel(x, w, bias):
    return F.conv2d(x + 100, w.flatten(2).permute(2, 0, 1)[:, None], bias, padding=1, groups=20)


CASES = {
    ("jax", "grouped"): channels_last(grouped),
    ("jax", "depthwise"): channels_last(depthwise),
    ("jax", "reversed"): lambda x, w: F.conv2d(x, w.flip(2)),
    ("jax", "pool"): channels_last(pool),
    ("tosa", "zero_points"): channels_last(zero_points),
    ("tosa", "depthwise"): channels_last(two_for_each_channel),
    ("tosa", "pool"): channels_last(pool),
}


def assert_close(got, want):
    if got.dtype.kind == "i":
        np.testing.assert_array_equal(got, want.long().numpy().astype(got.dtype))
    else:
        limit = (2**-7 if got.itemsize == 2 else 1e-5) * want.abs().max().item()
        np.testing.assert_allclose(got.astype(float), want.numpy(), rtol=0, atol=limit)


def npu_kinds(rows):
    return [row.kind for row in rows if row.placement == "npu"]


@pytest.mark.parametrize(("file", "function"), CASES)
def test_other_dialects(program, file, function):
    model = program(f"convolutions_{file}")
    (got,), rows = model.run(function, *(inputs := draw(model, function)))
    assert_close(got, CASES[file, function](*(torch.tensor(x.astype(float)) for x in inputs)))
    assert npu_kinds(rows) == ["convolution"]


def run_torch(folder, function, *shapes):
    torch.manual_seed(0)
    inputs = tuple(torch.randn(shape).bfloat16() for shape in shapes)
    outputs, rows = Model(exported(folder, function, inputs)).run("main", *map(to_numpy, inputs))
    for got, want in zip(outputs, function(*(x.double() for x in inputs)), strict=True):
        assert_close(got, want)
    return rows


def test_torch(tmp_path):
    def function(x, w, one):
        return (
            F.conv1d(x.flatten(2), w[..., 0], stride=2, padding=1).permute(0, 2, 1) + 1,
            F.conv2d(x, w[:, :10], padding="same", dilation=2, groups=2),
            F.conv2d(F.pad(x, (1, 1, 1, 1), "reflect"), one, groups=20),
            F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
            F.avg_pool2d(x, 3, 2, 1),
            F.avg_pool2d(x, 3, 1, 1, count_include_pad=False),
        )

    rows = run_torch(tmp_path, function, (2, 20, 9, 8), (4, 20, 3, 3), (20, 1, 5, 5))
    assert npu_kinds(rows) == ["convolution"] * 6


@pytest.mark.slow
def test_three_axes_stay_on_the_cpu(tmp_path):
    rows = run_torch(tmp_path, lambda x, w: [F.conv3d(x, w)], (1, 4, 5, 5, 5), (2, 4, 3, 3, 3))
    (row,) = (row for row in rows if row.macs)
    assert (row.placement, row.kind) == ("cpu", "convolution")
    assert "one or two axes" in row.reason


@pytest.mark.slow
def test_a_transposed_convolution_is_a_plain_one_after_the_cpu_spreads_its_input(tmp_path):
    def function(x, w):
        return [F.conv_transpose2d(x, w, stride=2, padding=1, output_padding=1)]

    rows = run_torch(tmp_path, function, (1, 20, 5, 5), (20, 4, 3, 3))
    assert npu_kinds(rows) == ["convolution"]


def test_a_patch_embedding_leaves_its_tokens_as_rows(tmp_path):
    def function(x, w, positions):
        tokens = F.conv2d(x, w, stride=4).flatten(2).transpose(1, 2)
        return [F.layer_norm(torch.cat([positions[:, :1], tokens], 1) + positions, (32,))]

    rows = run_torch(tmp_path, function, (1, 3, 16, 12), (32, 3, 4, 4), (1, 13, 32))
    assert {row.placement for row in rows} == {"npu"}
    assert npu_kinds(rows)[0] == "matmul"


def test_a_patch_embedding_and_a_linear_layer_add_their_biases_with_one_code(tmp_path):
    def function(x, w, bias, matrix):
        return F.linear(F.conv2d(x, w, bias, 4).flatten(2).transpose(1, 2), matrix, bias)

    shapes = (1, 3, 16, 12), (32, 3, 4, 4), (32,), (32, 32)
    model = Model(exported(tmp_path, function, tuple(torch.ones(x).bfloat16() for x in shapes)))
    first, second = (each.body.block.last_op.prev_op for each in model.kernels.values())
    assert fingerprint(first.body) == fingerprint(second.body)
