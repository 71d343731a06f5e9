"""A convolution against the matmul of the same size, and a whole quantised ResNet-50."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

import amdaie_flow
from amdaie_flow.options import Options
from amdaie_flow.pytorch import exported
from tools.benchmark import resnet, table
from tools.benchmark.gemm import Gemm
from tools.benchmark.running import MACHINES, measure

_SIDE, _CHANNELS, _WINDOW = 56, 256, 3
_MOST_ERROR = 0.02
"""A benchmark of a wrong result is worth nothing. This is a mean error against f32."""


def against_matmul() -> None:
    columns = "µs", "The matmul's µs", "Ratio", "DDR MB", "The matmul's DDR MB"
    table.heading("A 3x3 convolution, 56x56, 256 to 256 channels, in bf16", "Target", *columns)
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(_CHANNELS, _CHANNELS, _WINDOW, padding=1, bias=False)
    layer = layer.bfloat16().requires_grad_(False)
    image = torch.randn(1, _CHANNELS, _SIDE, _SIDE).bfloat16()
    want = functional.conv2d(image.float(), layer.weight.float(), padding=1)
    gemm = Gemm(_SIDE**2, _CHANNELS * _WINDOW**2, _CHANNELS, result="bf16", transposed_b=True)
    for target in ("npu1", "npu2"):
        model = exported.imported({"main": torch.export.export(layer, (image,))}, "model")
        result = exported.baked(model, Options(target)).run("main", [image], device="emulator")
        _check(result.outputs[0], want)
        (row,), matmul = result.report["dispatches"], measure(gemm, target)
        cycles = row["derated_cycles"], matmul.derated_cycles
        table.row(
            target,
            *(f"{1e6 * each / result.report['clock_hz']:.0f}" for each in cycles),
            f"{cycles[0] / cycles[1]:.2f}",
            *(f"{each / 1e6:.1f}" for each in (row["ddr_bytes"], matmul.ddr_bytes)),
        )


def of_resnet() -> None:
    table.heading("ResNet-50 in i8, from ONNX's QDQ form", "Machine", "ms", "Submissions")
    with tempfile.TemporaryDirectory() as folder:
        image, want = resnet.save(path := Path(folder, "resnet.onnx"), resnet.RESNET_50)
        programs = {target: amdaie_flow.compile(path, target=target) for target in dict(MACHINES)}
    for target, machine in MACHINES:
        result = programs[target].run("main", [image], device="emulator", machine=machine)
        _check(result.outputs[0], want)
        milliseconds = 1000 * result.report["total_derated_cycles"] / result.report["clock_hz"]
        table.row(machine, f"{milliseconds:.3g}", result.report["submissions"])


def _check(got: np.ndarray, want: torch.Tensor) -> None:
    error = np.abs(got.astype(np.float32) - want.numpy()).mean() / want.abs().mean().item()
    assert error < _MOST_ERROR, f"the result is off by {error:.1%}"
