"""Kernels written in the tile language, against the compiler's own matmul and against DDR."""

import numpy as np

import amdaie_flow.tile as tl
from tools.benchmark import table
from tools.benchmark.gemm import Gemm
from tools.benchmark.running import Run, machine_timing, measure

_CUBE = Gemm(2048, 2048, 2048, result="bf16")
_ROWS = (2048, 2048)
_TARGETS = ("npu1", "npu2")


@tl.kernel
def matmul(a, b):
    (m, k), n = a.shape, b.shape[1]
    out = tl.empty((m, n), tl.bf16)
    for i, j in tl.tiles(m, n):
        acc = tl.zeros((i, j), tl.f32)
        for s in tl.tiles(k):
            acc += a[i, s] @ b[s, j]
        out[i, j] = acc
    return out


@tl.kernel
def rms_norm(x, weight):
    m, n = x.shape
    out = tl.empty((m, n), tl.bf16)
    for i in tl.tiles(m):
        rows = x[i, :].astype(tl.f32)
        out[i, :] = rows * tl.rsqrt(tl.sum(rows * rows, 1) / n + 1e-6)[:, None] * weight[:]
    return out


def _run(kernel: tl.Kernel, inputs: list[np.ndarray], target: str) -> tuple[np.ndarray, Run]:
    result = kernel.run(*inputs, target=target, device="emulator")
    (row,) = result.report["dispatches"]
    counts = (row[key] for key in ("macs", "cycles", "derated_cycles", "ddr_bytes"))
    return result.outputs[0], Run(target, machine_timing(target, None), *counts)


def of_matmul() -> None:
    columns = ("Ours, µs (ideal)", "In Python, µs (ideal)", "Ratio")
    table.heading(f"A matmul in Python: {_CUBE}", "Target", *columns)
    for target in _TARGETS:
        own, inputs = measure(_CUBE, target), _CUBE.operands()[:2]
        result, run = _run(matmul, inputs, target)
        _CUBE.check([*inputs, result])
        ratio = f"{run.derated_cycles / own.derated_cycles:.2f}"
        table.row(target, own.microseconds, run.microseconds, ratio)


def of_rms_norm() -> None:
    title = "RMS norm in Python: {}x{} bf16".format(*_ROWS)
    table.heading(title, "Target", "µs (ideal)", "Share of the DDR bound")
    random = np.random.default_rng(0)
    x, weight = (random.standard_normal(shape).astype(tl.bf16) for shape in (_ROWS, _ROWS[1:]))
    expected = rms_norm.reference(x, weight).astype(np.float32)
    for target in _TARGETS:
        result, run = _run(rms_norm, [x, weight], target)
        if not np.allclose(result.astype(np.float32), expected, rtol=2**-7, atol=0):
            raise AssertionError("the norm gave a wrong result")
        reading = (x.nbytes + weight.nbytes) / run.timing.ddr_bytes_per_second
        bound = reading + result.nbytes / run.timing.ddr_write_bytes_per_second
        table.row(target, run.microseconds, f"{bound / run.derated_seconds:.2f}")


def report() -> None:
    of_matmul()
    of_rms_norm()
