"""Matmuls that share an input are one kernel, and a lone row-wise op is none."""

import pytest
import torch
from torch import nn
from torch.nn.functional import silu

from tests.frontend.recognize.torch_modules import Modules, draw


class Layers(nn.Module):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, x):
        return self.function(x, *self.layers)


def linear(columns=16, bias=True):
    return nn.Linear(16, columns, bias=bias)


def each(x, *layers):
    return tuple(layer(x) for layer in layers)


# The function, its layers, and the kernels.
CASES = {
    "three": (each, [linear(32), linear(8), linear(8)], "M"),
    "gated": (lambda x, g, u, d: d(silu(g(x)) * u(x)), [linear(bias=False) for _ in "gud"], "MRM"),
    "one_without_bias": (each, [linear(), linear(bias=False), linear()], "MM"),
    "odd_columns": (each, [linear(7), linear(9)], "MM"),
    "other_rows": (lambda x, a, b: (a(x[:, :2]), b(x[:, 2:])), [linear(), linear()], "MM"),
    "transposed_input": (lambda x, a, b: (a(x), b(x.transpose(0, 1))), [linear(), linear()], "MM"),
    "residual": (lambda x, a, b: (a(x) + x, b(x) * x), [linear(), linear()], "MRR"),
    "norm_before": (lambda x, norm, a: a(norm(x)), [nn.LayerNorm(16), linear()], "RM"),
    "norm_alone": (each, [nn.RMSNorm(16)], ""),
}


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    torch.manual_seed(0)
    cases = {
        name: (Layers(function, *layers).bfloat16(), (draw(4, 4, 16),))
        for name, (function, layers, _) in CASES.items()
    }
    rows = {0: torch.export.Dim("batch"), 1: torch.export.Dim("length")}
    cases["dynamic"] = *cases["gated"], (rows,)
    return Modules(cases, tmp_path_factory.mktemp("merging"))


@pytest.mark.parametrize("name", CASES)
def test_values_and_kernels(modules, name):
    assert modules.check(name, draw(4, 4, 16))[1].replace("c", "") == CASES[name][2]


def test_rows_may_be_dynamic(modules):
    assert modules.check("dynamic", draw(3, 5, 16))[1] == "MRM"


def test_a_lone_norm_says_why_it_is_on_the_cpu(modules):
    rows, _ = modules.check("norm_alone", draw(4, 4, 16))
    assert all("no NPU neighbour" in row.reason for row in rows)
