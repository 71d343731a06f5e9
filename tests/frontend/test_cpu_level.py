"""The CPU part is vectorised, and never reaches an instruction that the processor lacks."""

import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from llvmlite.binding import get_host_cpu_features

from amdaie_flow import cpu_level
from tests.frontend.numpy_npu import Model

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86's levels")

V2 = "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3"
V3 = "avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"
V4 = "avx512bw avx512cd avx512dq avx512f avx512vl"


@pytest.fixture
def square(tmp_path):
    (path := tmp_path / "model.mlir").write_text("""
      func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {
        %y = arith.mulf %x, %x : tensor<64xf32>
        return %y : tensor<64xf32>
      }""")
    return path


@pytest.mark.parametrize(
    ("features", "level"),
    [
        ("neon", "generic"),
        (f"{V2} avx {V4}", "x86-64-v2"),
        (f"{V2} {V3} avx512f", "x86-64-v3"),
        (f"{V2} {V3} {V4} amx-bf16", "x86-64-v4"),
    ],
)
def test_a_level_needs_all_its_features(monkeypatch, features, level):
    present = dict.fromkeys(features.split(), True)
    monkeypatch.setattr(cpu_level, "get_host_cpu_features", lambda: present)
    assert cpu_level.cpu_level() == level


def test_the_default_is_this_machines_level(square):
    default = Model(square)
    named = Model(square, iree_flags=(f"--iree-llvmcpu-target-cpu={cpu_level.cpu_level()}",))
    generic = Model(square, iree_flags=("--iree-llvmcpu-target-cpu=generic",))
    assert default.host.content == named.host.content != generic.host.content
    assert default.run("main", np.full(64, 3, np.float32))[0][0].tolist() == [9] * 64


def in_a_new_process(path, *flags):
    """What IREE knows of the processor depends on what its process has loaded before."""
    command = [Path(sys.executable).parent / "amdaie-run", path, "--target=npu1", *flags]
    return subprocess.run([*command, "--input=64xf32=3"], capture_output=True, text=True)


def test_a_processor_without_a_feature_refuses_the_module(square):
    absent = next(each for each in ("avx512f", "fma4") if not get_host_cpu_features()[each])
    done = in_a_new_process(square, f"--iree-flag=--iree-llvmcpu-target-cpu-features=+{absent}")
    assert done.returncode == 1 and f"needs {absent}, which this processor lacks" in done.stderr


def test_a_module_without_cpu_code_loads(square):
    square.write_text(square.read_text().replace("return %y", "return %x"))
    assert "64xf32=3 3" in in_a_new_process(square).stdout
