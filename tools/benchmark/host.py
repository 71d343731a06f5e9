"""The host's own speed, as ratios of processor time and peak memory within one run."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from amdaie_passes.target import TARGETS
from tests.runtime.direct import BareDevice
from tools.benchmark import sources, table
from tools.benchmark.gemm import Gemm
from tools.benchmark.running import Compiled, measure

_FOR_THE_CPU = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
)
# Both scripts need a process of their own. A child's peak memory starts at its parent's, and BLAS
# reads its number of threads when it is loaded.
_USAGE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""
_NUMPY_PRODUCT = """
import sys, time, timeit, numpy
a = numpy.ones([int(sys.argv[1])] * 2, numpy.float32)
b = a.copy()
print(min(timeit.repeat(lambda: a @ b, timer=time.process_time, number=1, repeat=3)))
"""
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class _Usage(NamedTuple):
    seconds: float
    """This counts a command and all its children."""
    peak_memory: float
    """This counts the largest of them."""


def of_compiling() -> None:
    table.heading("Compiling", "Figure", *(target.name for target in TARGETS))
    small, one_layer = sources.cube(512), sources.transformer(1)
    stock = _usage("iree-compile", small, *_FOR_THE_CPU)
    ratios = (_compiling(small, target.name).seconds / stock.seconds for target in TARGETS)
    title = "Time, 512 cubed against `iree-compile` for the CPU"
    table.row(title, *(f"{ratio:.2f}" for ratio in ratios))
    _growth("4096 cubed against 512 cubed", sources.cube(4096), small)
    _growth("12 transformer layers against one", sources.transformer(12), one_layer)
    heavy, light = sources.stored_weights(40), sources.stored_weights(4)
    _growth("40 MiB of weights against 4", heavy, light)


def _growth(name: str, large: str, small: str) -> None:
    pairs = [(_compiling(large, each.name), _compiling(small, each.name)) for each in TARGETS]
    table.row(f"Time, {name}", *(f"{a.seconds / b.seconds:.2f}" for a, b in pairs))
    memories = (f"{a.peak_memory / b.peak_memory:.2f}" for a, b in pairs)
    table.row(f"Peak memory, {name}", *memories)


def _compiling(source: str, target: str) -> _Usage:
    return _usage("amdaie-compile", source, f"--target={target}")


@cache
def _usage(command: str, source: str, *flags: str) -> _Usage:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model.mlir")).write_text(source, encoding="utf-8")
        line = [
            Path(sys.executable).with_name(command),
            path,
            *flags,
            "-o",
            path.with_suffix(".vmfb"),
        ]
        return usage_of(line, {})


def usage_of(line: Sequence[object], environment: Mapping[str, str]) -> _Usage:
    return _Usage(*map(float, python(_USAGE, *line, **environment).split()))


def python(script: str, *arguments: object, **environment: str) -> str:
    line = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.check_output(line, env=os.environ | _ONE_THREAD | environment, text=True)


def of_running() -> None:
    title = "Running, against NumPy's f32 matmul of the same size on one thread"
    table.heading(title, "Figure", *(target.name for target in TARGETS))
    runs = [measure(Gemm(2048, 2048, 2048), target.name) for target in TARGETS]
    ratios = (f"{run.host_seconds / _numpy_seconds(2048):.0f}" for run in runs)
    table.row("Emulating 2048 cubed in bf16", *ratios)
    first, again = zip(*(_preparing(1024, target.name) for target in TARGETS), strict=True)
    table.row("Instructions for a new shape, 1024 cubed", *(f"{r:.2f}" for r in first))
    table.row(
        "The same shape again, which only copies the operands", *(f"{ratio:.3f}" for ratio in again)
    )


def _preparing(size: int, target: str) -> list[float]:
    gemm = Gemm(size, size, size, dynamic="mkn")
    kernel, ratios = Compiled(gemm.mlir(), target).bound(gemm.operands()), []
    for _ in range(2):
        started = time.process_time()
        kernel.run(BareDevice())
        ratios.append((time.process_time() - started) / _numpy_seconds(size))
    return ratios


@cache
def _numpy_seconds(size: int) -> float:
    return float(python(_NUMPY_PRODUCT, size))
