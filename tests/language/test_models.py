"""Kernels inside models, and under the commands."""

import json

import numpy as np
import pytest

import amdaie_flow
import amdaie_flow.tile as tl
from tests.cli.conftest import amdaie  # noqa: F401
from tests.language.examples import EXAMPLES
from tests.language.running import assert_close


@tl.kernel
def scaled_sum(x, y, scale):
    out = tl.empty(x.shape, x.dtype)
    for i, j in tl.tiles(*x.shape):
        out[i, j] = (x[i, j] + y[i, j]) * scale
    return out


ONES = np.ones((64, 64), tl.bf16)


def calling(body, types="tensor<64x64xbf16>"):
    declaration = scaled_sum.mlir(ONES, ONES, 0.5).partition("func.func @main")[0]
    declaration = declaration.replace("tensor<?x?xbf16>", types)
    return (
        f"{declaration}func.func @main(%x: {types}) -> {types} {{\n{body.replace('T', types)}\n}}"
    )


TWICE = """
%a = call @kernel.scaled_sum(%x, %x) : (T, T) -> T
%b = call @kernel.scaled_sum(%a, %x) : (T, T) -> T
return %b : T"""


@pytest.mark.slow
def test_calls_share_a_submission_and_are_checked_against_the_reference(amdaie, tmp_path):  # noqa: F811
    (tmp_path / "twice.mlir").write_text(calling(TWICE))
    flags = "--target=npu1", "--array=2x1", "--check", "--report=r.json", "--trace=t.json"
    outcome = amdaie("run", "twice.mlir", *flags)
    assert outcome.status == 0, outcome.err
    report = json.loads((tmp_path / "r.json").read_text())
    assert [row["kind"] for row in report["dispatches"]] == ["kernel"] * 2
    assert report["submissions"] == 1 and (tmp_path / "t.json").stat().st_size


@pytest.mark.slow
def test_a_call_of_the_wrong_type_is_refused_at_its_line(tmp_path):
    (path := tmp_path / "wrong.mlir").write_text(text := calling(TWICE, "tensor<64x64xf32>"))
    line = text.count("\n", 0, text.index("%b =")) + 1
    with pytest.raises(amdaie_flow.Error, match=rf":{line}:\d+: error: argument 0 of scaled_sum"):
        amdaie_flow.compile(path, target="npu1")


@pytest.mark.slow
def test_a_stage_compiles_to_the_same_kernel(tmp_path):
    example = EXAMPLES["layer_norm_and_its_mean"]
    inputs, options = example.draw(), {"target": "npu2", "array": "2x1", "depth": 3}
    with pytest.warns(UserWarning, match="gets no insts.bin"):
        files = {"artifacts": tmp_path / "artifacts", "report": tmp_path / "report.html"}
        (row,) = example.kernel.run(*inputs, **options, **files).report["dispatches"]
    assert row["cores"] == 2 and list(files["artifacts"].glob("*/design.pdi"))
    assert "kernel" in files["report"].read_text()
    (path := tmp_path / "stage.mlir").write_text(
        example.kernel.compile_to("dispatch", *inputs, **options)
    )
    result = amdaie_flow.compile(path).run("main", inputs)
    assert result.report["dispatches"][0]["configuration"] == row["configuration"]
    assert_close(result.outputs, example.expected(inputs))


@pytest.mark.slow
def test_under_torch_compile_with_dynamic_sizes(monkeypatch):
    import torch

    monkeypatch.setenv("AMDAIE_CACHE_GIB", "0")

    def model(x):
        return scaled_sum(x, x + 1, 0.25) - x

    results = []
    options = {"target": "npu1", "array": "2x1", "on_result": results.append}
    compiled = torch.compile(model, backend="amdaie", options=options, fullgraph=True, dynamic=True)
    for shape in [(5, 20), (33, 7)]:
        x = torch.randn(shape)
        torch.testing.assert_close(model(x), (2 * x + 1) * 0.25 - x)
        torch.testing.assert_close(compiled(x), model(x))
        rows = results.pop().report["dispatches"]
        assert ("kernel", "npu") in [(row["kind"], row["placement"]) for row in rows]


@pytest.mark.slow
def test_a_saved_export_holds_its_kernel_which_joins_the_chain_on_npu1(tmp_path):
    import torch

    class Block(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = torch.nn.Linear(64, 64), torch.nn.Linear(64, 32)

        def forward(self, x):
            weights = self.first.bias, self.first.bias.float()
            normed, _ = EXAMPLES["layer_norm_and_its_mean"].kernel(self.first(x), *weights)
            return self.second(normed)

    model, x = Block().to(torch.bfloat16), torch.randn(30, 64, dtype=torch.bfloat16)
    torch.export.save(torch.export.export(model, (x,)), path := tmp_path / "block.pt2")
    result = amdaie_flow.compile(path, target="npu1", array="2x2").run("main", [x])
    kinds = [row["kind"] for row in result.report["dispatches"] if row["placement"] == "npu"]
    assert kinds == ["matmul", "kernel", "matmul"]
    assert result.report["submissions"] == 1, result.report["splits"]
    assert_close(result.outputs, model(x).detach().float().numpy(), tolerance=2**-6)


@pytest.mark.slow
def test_a_model_s_weights_are_laid_out_for_the_kernel_once(monkeypatch):
    import torch

    monkeypatch.setenv("AMDAIE_CACHE_GIB", "0")

    class Gated(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.gate, self.up = (torch.nn.Linear(70, 50, dtype=torch.bfloat16) for _ in range(2))

        def forward(self, x, residual):
            return EXAMPLES["gated_projection"].kernel(
                x, self.gate.weight, self.up.weight, residual
            )

    model, inputs = Gated(), (torch.randn(21, 70, dtype=torch.bfloat16), torch.randn(21, 50))
    program = amdaie_flow.compile(model, example_inputs=inputs, target="npu2", array="2x2")
    first, second = (program.run("main", inputs) for _ in range(2))
    assert_close(second.outputs, model(*inputs).detach().float().numpy())
    saved = first.report["host_copied_bytes"] - second.report["host_copied_bytes"]
    assert saved >= model.gate.weight.nbytes + model.up.weight.nbytes
