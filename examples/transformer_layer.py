"""Export a transformer layer from PyTorch, run it on the NPU, and compare the two.

    pip install torch iree-turbine
    python examples/transformer_layer.py [npu1|npu2]

Without an NPU it runs on the emulator.
"""

import sys
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
import torch
from iree.turbine import aot

import amdaie_flow

LENGTH, WIDTH, HEADS, KEY_HEADS, HIDDEN = 96, 256, 4, 2, 512
TOLERANCE = 0.02


class Layer(torch.nn.Module):
    """As in Llama: causal attention with grouped heads, then a gated MLP."""

    def __init__(self) -> None:
        super().__init__()
        key_width = WIDTH // HEADS * KEY_HEADS
        self.norms = torch.nn.ModuleList(torch.nn.LayerNorm(WIDTH) for _ in range(2))
        self.query = torch.nn.Linear(WIDTH, WIDTH)
        self.key = torch.nn.Linear(WIDTH, key_width)
        self.value = torch.nn.Linear(WIDTH, key_width)
        self.mix = torch.nn.Linear(WIDTH, WIDTH)
        self.gate = torch.nn.Linear(WIDTH, HIDDEN)
        self.up = torch.nn.Linear(WIDTH, HIDDEN)
        self.down = torch.nn.Linear(HIDDEN, WIDTH)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        h = self.norms[0](x)
        q, k, v = (
            project(h).view(1, LENGTH, -1, WIDTH // HEADS).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        heads = torch.nn.functional.scaled_dot_product_attention(
            q, k, v, is_causal=True, enable_gqa=True
        )
        x = x + self.mix(heads.transpose(1, 2).flatten(2))
        h = self.norms[1](x)
        return x + self.down(torch.nn.functional.silu(self.gate(h)) * self.up(h))


def compile_layer(layer: Layer, x: torch.Tensor, target: str) -> amdaie_flow.Program:
    with tempfile.TemporaryDirectory() as folder:
        model, weights = Path(folder, "layer.mlir"), Path(folder, "layer.irpa")
        # iree-turbine cannot write bf16 weights into the MLIR, so they go into an archive.
        aot.externalize_module_parameters(layer)
        aot.save_module_parameters(weights, layer)
        aot.export(layer, x).save_mlir(model)
        return amdaie_flow.compile(model, target=target, parameters=[weights])


def main(target: str = "npu1") -> int:
    torch.manual_seed(0)
    layer = Layer().to(torch.bfloat16).eval()
    x = torch.randn(1, LENGTH, WIDTH).to(torch.bfloat16)

    program = compile_layer(layer, x, target)
    result = program.run("main", [x.float().numpy().astype(ml_dtypes.bfloat16)])
    for row in result.report["dispatches"]:
        print(f"{row['placement']}  {row['kind']:9}  {row['macs']:>10} MACs  {row['name']}")

    wanted = layer.double()(x.double()).detach().numpy()
    error = np.abs(result.outputs[0].astype(np.float64) - wanted).max() / np.abs(wanted).max()
    print(f"largest error against PyTorch in float64: {error:.2%} of the largest value")
    return 0 if error <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
