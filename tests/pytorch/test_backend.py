"""`torch.compile(model, backend="amdaie")`."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

from amdaie_flow import compiler
from amdaie_flow.pytorch.fingerprints import fingerprint
from tests.pytorch.test_exported import SMALL, assert_close


def compiled(model, **options):
    """Also gives the list that collects each graph's results."""
    results = []
    options = SMALL | {"on_result": results.append} | options
    return torch.compile(model, backend="amdaie", options=options), results


def kinds(result):
    return [row["kind"] for row in result.report["dispatches"] if row["placement"] == "npu"]


class Broken(nn.Module):
    """Has two graphs with work for the NPU, and a branch on data between them."""

    def __init__(self):
        super().__init__()
        self.project = nn.Linear(32, 64)
        self.register_buffer("total", torch.zeros(64))

    def forward(self, x):
        y = self.project(x)
        self.total += y.mean(0)
        heads = y.view(1, -1, 2, 32).transpose(1, 2)
        if y.isfinite().all():
            heads = nn.functional.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
        return heads, x.shape[0] + 1


def test_graph_breaks_dynamic_sizes_and_updated_buffers():
    model = Broken().bfloat16()
    eager, (fast, results) = copy.deepcopy(model), compiled(model)
    for rows in (8, 5, 12):
        x = torch.randn(rows, 32).bfloat16()
        torch._dynamo.mark_dynamic(x, 0)
        (got, count), (want, _) = fast(x), eager(x)
        assert_close(got, want)
        assert_close(model.total, eager.total)
        assert (got.stride(), count) == (want.stride(), rows + 1)
        assert ["attention" in kinds(results.pop()), "matmul" in kinds(results.pop())] == [True] * 2


def test_changed_weights_are_noticed_without_a_compile(monkeypatch):
    model, other = (nn.Sequential(nn.Linear(32, 32)).bfloat16() for _ in range(2))
    x, (fast, _) = torch.randn(4, 32).bfloat16(), compiled(model)
    assert_close(fast(x), model(x))
    monkeypatch.delattr(compiler, "build")
    assert_close(compiled(other)[0](x), other(x))
    for change in (
        lambda: model[0].weight.mul_(2),
        lambda: model[0].weight.data[3].fill_(1),
        lambda: setattr(model[0].bias, "data", torch.ones(32).bfloat16()),
        lambda: model.load_state_dict(other.state_dict()),
        lambda: setattr(model[0], "weight", nn.Parameter(torch.eye(32).bfloat16())),
    ):
        change()
        assert_close(fast(x), model(x))


def test_a_fingerprint_follows_writes_through_any_alias():
    array = np.zeros(8, np.float32)
    for weight, alias in ((own := torch.zeros(8), own.data), (torch.from_numpy(array), array)):
        halves = weight[:4], weight[4:]
        before = list(map(fingerprint, halves))
        alias[7] = 1
        assert [fingerprint(each) == old for each, old in zip(halves, before, strict=True)] == [
            True,
            False,
        ]


@pytest.mark.parametrize(
    ("options", "message"), [({}, r"torch\.no_grad\(\)"), ({"colour": 1}, "no option 'colour'")]
)
def test_refusals(options, message):
    with torch.enable_grad(), pytest.raises(Exception, match=message):
        compiled(nn.Linear(2, 2), **options)[0](torch.ones(2))
