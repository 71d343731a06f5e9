"""Matmuls on packed weights, against the same weights as bf16."""

import numpy as np
from ml_dtypes import bfloat16

from e2e.quantised import Linear
from tests.codegen.weights import Quantised
from tools.benchmark import table
from tools.benchmark.running import Compiled, Run

_RATES = "T derated (ideal)"


def report() -> None:
    _prefill()
    _block_float()


def _prefill() -> None:
    title = "2048 tokens through 2048x2048 weights of 4 bits, in groups of 32 with minimums"
    table.heading(title, "Target", f"bf16, {_RATES}", f"4 bits, {_RATES}", "Time against bf16")
    matrix = Quantised(2048, 2048, packed_axis=1)
    for target, precision in (("npu1", "exact"), ("npu2", "exact"), ("npu2", "fast")):
        plain, packed = (
            _measure(Linear(2048, matrix, is_quantised=each), target, precision)
            for each in (False, True)
        )
        ratio = f"{packed.derated_cycles / plain.derated_cycles:.2f}"
        table.row(f"{target} {precision}", plain.rates, packed.rates, ratio)


def _block_float() -> None:
    table.heading("2048x4096x4096 on npu2 under `fast`", "Weights", _RATES, "DDR, MB")
    for name, is_constant in (("An input, as bf16", False), ("A constant, as bfp16", True)):
        linear = Linear(2048, Quantised(4096, 4096), is_quantised=False, is_constant=is_constant)
        run = _measure(linear, "npu2", "fast")
        table.row(name, run.rates, f"{run.ddr_bytes / 1e6:.0f}")


def _measure(linear: Linear, target: str, precision: str) -> Run:
    inputs, result = linear.draw(), np.zeros((linear.rows, linear.matrix.outputs), bfloat16)
    compiled = Compiled(linear.mlir(), target, precision=precision)
    run = compiled.execute([*inputs, result], linear.macs)
    linear.check(inputs, [result], *[0.08] * (precision == "fast"))
    return run
