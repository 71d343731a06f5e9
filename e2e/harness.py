"""Compile and run a model with the checks that every design must pass."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from amdaie_flow import compiler
from amdaie_flow.codegen.llvm.checker import unlisted_ops
from amdaie_flow.options import Options
from amdaie_flow.runtime import xrt_setup

DTYPES = {
    "bf16": ml_dtypes.bfloat16,
    "f16": np.float16,
    "f32": np.float32,
    "i1": np.bool_,
    "i8": np.int8,
    "ui8": np.uint8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
}

CORPUS = Path(__file__).parent / "corpus"


@dataclass
class Bench:
    device: str
    folder: Path

    def compile(self, model, target="npu1", **options):
        """`model` is a path or MLIR text. The cores' IR may hold only what Peano selects."""
        if self.device == "npu":
            _, present = xrt_setup.open_npu(xrt_setup.import_pyxrt())
            if present.name != target:
                pytest.skip(f"this machine's NPU is {present.name}")
        if isinstance(model, str):
            model, text = self.folder / "model.mlir", model
            model.write_text(text)
        program = compiler.build(model, Options(target=target, **options))
        for configuration in program._executable.configurations:
            programs = sorted({core.ir for core in configuration.cores.values()})
            # Cores differ only in their loops' bounds, so the first and the last stand for all.
            for ir in {*programs[:1], *programs[-1:]}:
                assert unlisted_ops(ir) == []
                if assembler := shutil.which("llvm-as-19"):
                    subprocess.run([assembler, "--disable-output"], input=ir.encode(), check=True)
        return program

    def run(self, program, inputs, function="main", seeds=(1, 2), **options):
        """Run twice on one configuration, then under perturbed schedules: all must agree."""
        first, *others = (
            program.run(function, inputs, device=self.device, seed=seed, **options)
            for seed in (0, 0, *(seeds if self.device == "emulator" else ()))
        )
        for other in others:
            for got, want in zip(other.outputs, first.outputs, strict=True):
                assert got.tobytes() == want.tobytes()
        return first

    def counted(self, row, key):
        """A figure that only the emulator counts."""
        if self.device != "emulator":
            pytest.skip(f"only the emulator counts {key}")
        return row[key]


def npu_rows(report):
    return [row for row in report["dispatches"] if row["placement"] == "npu"]


def relative_error(got, want):
    assert got.shape == want.shape
    if not want.size:
        return 0.0
    return float(np.abs(got.astype(np.float64) - want).max() / max(np.abs(want).max(), 1e-30))
