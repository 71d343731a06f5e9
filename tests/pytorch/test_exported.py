"""`amdaie_flow.compile` on modules, exported programs and `.pt2` files."""

import copy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.export import Dim

import amdaie_flow
from amdaie_flow import compiler, extras
from amdaie_flow.pytorch.tensors import to_numpy, to_torch

SMALL = {"target": "npu1", "array": "1x1"}


def assert_close(got, want):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    assert (got.float() - want.float()).abs().max() <= 2**-6 * want.float().abs().max()


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.tied = nn.Linear(32, 32), nn.Linear(32, 32)
        self.tied.weight = self.first.weight
        self.register_buffer("total", torch.zeros(32))
        self.register_buffer("start", torch.randn(32), persistent=False)
        self.register_buffer("kept", torch.arange(32) > 3)

    def forward(self, x, parts, *, relu):
        y = self.tied(self.first(x)) * self.kept + parts["added"]
        self.total += y.sum(0)
        self.start += 1
        return {"y": y.relu() if relu else y, "state": (self.total + self.start, None)}


def test_a_module_keeps_its_structure_state_and_sizes(tmp_path):
    def arguments(rows, others=None):
        return torch.randn(rows, 32).bfloat16(), {
            "added": torch.randn(others or rows, 32).bfloat16()
        }

    model = Counting().bfloat16()
    rows = 2 * Dim("half", min=3, max=10)
    shapes = {"x": {0: rows}, "parts": {"added": {0: rows}}, "relu": None}
    exported = torch.export.export(model, arguments(8), {"relu": True}, dynamic_shapes=shapes)
    amdaie_flow.compile(exported, **SMALL).save(tmp_path / "model.vmfb")
    program = amdaie_flow.load(tmp_path / "model.vmfb")
    matmuls = [row for row in program.report["dispatches"] if row["kind"] == "matmul"]
    assert [row["placement"] for row in matmuls] == ["npu", "npu"]
    for inputs in (arguments(8), arguments(14)):
        got, want = program(*inputs, relu=True), model(*inputs, relu=True)
        assert_close(got["y"], want["y"])
        assert_close(got["state"][0], want["state"][0])
        assert got["state"][1] is None
    for inputs, named, message in [
        (arguments(8), {"relu": False}, "fixed an argument at True"),
        (arguments(8), {}, "not shaped like the example inputs"),
        (arguments(4), {"relu": True}, "at least 6"),
        (arguments(22), {"relu": True}, "at most 20"),
        (arguments(7), {"relu": True}, "multiple of 2"),
        (arguments(8, 10), {"relu": True}, "is 10, but"),
    ]:
        with pytest.raises(amdaie_flow.Error, match=message):
            program(*inputs, **named)


def test_a_module_is_compiled_once_for_its_weights(monkeypatch):
    model, x = nn.Linear(32, 32).bfloat16(), torch.randn(4, 32).bfloat16()
    program = amdaie_flow.compile(model, example_inputs=(x,), **SMALL)
    assert_close(program(x), model(x))
    y = program(to_numpy(x))
    assert isinstance(y, np.ndarray)
    assert_close(to_torch(y), model(x))
    monkeypatch.delattr(compiler, "build")
    assert_close(amdaie_flow.compile(copy.deepcopy(model), example_inputs=x, **SMALL)(x), model(x))
    for options in ({"array": "1x2"}, {}):
        with pytest.raises(AttributeError, match="build"):
            amdaie_flow.compile(model, example_inputs=(x,), **SMALL | options)
        model.weight[3, 4] += 1


def test_the_commands_take_a_pt2(tmp_path):
    model, x = nn.Linear(32, 32).bfloat16(), torch.randn(4, 32).bfloat16()
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "model.pt2")
    np.save(tmp_path / "x.npy", x.float().numpy())
    run = [
        Path(sys.executable).with_name("amdaie-run"),
        "model.pt2",
        "--target=npu1",
        "--array=1x1",
    ]
    subprocess.run([*run, "--check", "--input=@x.npy", "--output=@y.npy"], cwd=tmp_path, check=True)
    assert_close(to_torch(np.load(tmp_path / "y.npy").view(to_numpy(x).dtype)), model(x))


class Unusual(nn.Module):
    def forward(self, x):
        resized = nn.functional.interpolate(x, scale_factor=2, mode="bicubic")
        normal = nn.functional.instance_norm(resized)
        return nn.functional.mish(normal).logsumexp(-1), x.diff().std(-1), x @ x


def test_ops_that_iree_lacks_are_decomposed_and_f32_is_named():
    x = torch.randn(1, 2, 4, 4)
    with pytest.warns(UserWarning, match="precision='fast'"):
        program = amdaie_flow.compile(Unusual(), example_inputs=(x,), **SMALL)
    torch.testing.assert_close(program(x), Unusual()(x), atol=1e-4, rtol=1e-4)


class Branching(nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x


@pytest.mark.parametrize(
    ("model", "example_inputs", "message"),
    [
        (nn.ReLU(), None, "needs example_inputs"),
        (Branching(), (torch.ones(2),), "torch.compile"),
        (nn.Dropout(), (torch.ones(2),), r"model\.eval\(\)"),
        ("model.mlir", (torch.ones(2),), "takes no example inputs"),
        (3, None, "not a int"),
    ],
)
def test_refusals(model, example_inputs, message):
    with pytest.raises(amdaie_flow.Error, match=message):
        amdaie_flow.compile(model, example_inputs=example_inputs, **SMALL)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(amdaie_flow.Error, match=r"pip install '\.\[torch\]'"):
        amdaie_flow.compile(nn.ReLU(), example_inputs=(), **SMALL)
    with pytest.raises(amdaie_flow.Error, match=r"pip install '\.\[generate\]'"):
        amdaie_flow.LanguageModel("any")


def test_a_copy_into_a_buffer_converts_and_broadcasts():
    class Remembering(nn.Module):
        def __init__(self):
            super().__init__()
            for name in ("narrowed", "repeated", "both"):
                self.register_buffer(name, torch.randn(3, 4).bfloat16())

        def forward(self, x):
            old = torch.stack([self.narrowed, self.repeated, self.both])
            self.narrowed.copy_(x)
            self.repeated.copy_(x[0].bfloat16())
            self.both.copy_(x[:, :1])
            return old

    model, inputs = Remembering(), torch.randn(2, 3, 4)
    program = amdaie_flow.compile(model, example_inputs=(inputs[0],), **SMALL)
    for x in inputs:
        assert torch.equal(program(x), model(x))


def test_one_tensor_for_two_buffers_is_refused_with_advice_that_works():
    class Twice(nn.Module):
        def __init__(self, own):
            super().__init__()
            self.own = own
            self.register_buffer("first", torch.ones(4))
            self.register_buffer("second", torch.zeros(4))

        def forward(self, x):
            old = self.first + 2 * self.second
            self.first.copy_(self.own(x))
            self.second.copy_(self.own(x))
            return old

    x = torch.arange(4.0)
    with pytest.raises(amdaie_flow.Error, match="Give each its own clone"):
        amdaie_flow.compile(Twice(lambda x: x), example_inputs=(x,), **SMALL)
    program = amdaie_flow.compile(Twice(torch.clone), example_inputs=(x,), **SMALL)
    assert [program(x).tolist() for _ in range(2)] == [[1] * 4, [0, 3, 6, 9]]
