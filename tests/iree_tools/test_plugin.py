"""The tools in IREE's wheel run our modules through the executable plugin."""

import json
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import amdaie_flow
from amdaie_flow import compiler
from amdaie_flow.options import Options
from tests.iree_tools.cmake import ROOT, configure, needs_cmake, run
from tests.runtime.models import compiled_model, draw, product

MODEL = Path(__file__).with_name("plugin_model.mlir")
RUN_MODULE, BENCHMARK_MODULE = (
    Path(sysconfig.get_path("scripts"), f"iree-{name}-module") for name in ("run", "benchmark")
)
SPLATS = ("--function=rows", "--input=2x8xi8=1", "--input=8x32xi8=1", "--input=i32=0")


@pytest.fixture(autouse=True)
def on_the_emulator(monkeypatch):
    monkeypatch.setenv("AMDAIE_DEVICE", "emulator")


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    build = tmp_path_factory.mktemp("build")
    configure(ROOT, build, "-DCMAKE_C_FLAGS=-Wall -Wextra -Wpedantic -Werror")
    run("cmake", "--build", build)
    return f"--executable_plugin={build / 'amdaie_plugin.so'}"


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    path = tmp_path_factory.mktemp("module") / "model.vmfb"
    amdaie_flow.compile(MODEL, target="npu1", array="1x1", runtime="iree").save(path)
    return path


@pytest.fixture
def call(plugin, tmp_path):
    def call(module, function, inputs, *flags, results=1):
        for index, array in enumerate(inputs):
            np.save(tmp_path / f"in{index}.npy", array)
            flags += (f"--input=@{tmp_path}/in{index}.npy",)
        outputs = [tmp_path / f"out{index}.npy" for index in range(results)]
        flags += tuple(f"--output=@{path}" for path in outputs)
        printed = run(RUN_MODULE, plugin, f"--module={module}", f"--function={function}", *flags)
        assert "Running on the emulator (npu1)" in printed
        return [np.load(path) for path in outputs]

    return call


@pytest.mark.sampled
@needs_cmake
@pytest.mark.parametrize(("m", "k", "first"), [(9, 13, 3), (2, 8, 2), (2, 0, 0)])
def test_dynamic_sizes_and_offsets(call, module, m, k, first):
    a, b = draw((m, k), (k, 32))
    (y,) = call(module, "rows", [a, b, np.int32(first)])
    np.testing.assert_array_equal(y, product(a[first:], b), strict=True)


@needs_cmake
@pytest.mark.parametrize("device", ["local-task", "local-sync"])
def test_slices_weights_and_the_cpu_between(call, module, device):
    placements = [row["placement"] for row in amdaie_flow.load(module).report["dispatches"]]
    assert placements[-3:] == ["npu", "cpu", "npu"]
    a, b = draw((3, 4), (4, 32))
    first, second = call(module, "layers", [a, b], f"--device={device}", results=2)
    np.testing.assert_array_equal(first, product(a, b))
    rows = first.astype(np.int8)[1:, ::-1][:, 5:8]
    weights, addends = np.array([[1, -2], [3, 4], [-5, 6]]), np.array([[10, 20], [30, 40]])
    np.testing.assert_array_equal(second, product(rows, weights) + addends)


@needs_cmake
def test_a_hand_written_design(call, tmp_path):
    design = ROOT / "examples" / "blend.mlir"
    amdaie_flow.compile(design, runtime="iree").save(tmp_path / "design.vmfb")
    inputs = draw(*[(8, 256)] * 3, dtype=np.int32)
    expected = amdaie_flow.compile(design).run("main", inputs, device="emulator").outputs
    np.testing.assert_array_equal(call(tmp_path / "design.vmfb", "main", inputs), expected)


def test_a_stage_gives_the_same_module(module, tmp_path):
    stage = tmp_path / "stage.mlir"
    stage.write_text(compiler.build_to(MODEL, "dispatch", Options("npu1", array="1x1")))
    amdaie_flow.compile(stage, runtime="iree").save(tmp_path / "model.vmfb")
    assert (tmp_path / "model.vmfb").read_bytes() == module.read_bytes()


@needs_cmake
def test_benchmarking(plugin, module, tmp_path):
    results = tmp_path / "results.json"
    flags = ("--benchmark_min_time=3x", f"--benchmark_out={results}")
    printed = run(BENCHMARK_MODULE, plugin, f"--module={module}", *SPLATS, *flags)
    assert printed.count("times are its own, not an NPU's") == 1
    assert json.loads(results.read_text())["benchmarks"][0]["iterations"] == 3


@needs_cmake
@pytest.mark.parametrize("tool", [RUN_MODULE, BENCHMARK_MODULE], ids=["run", "benchmark"])
def test_a_failed_dispatch_fails_the_tool(plugin, module, tool):
    inputs = [flag.replace("i32=0", "i32=-1") for flag in SPLATS]
    printed = run(tool, plugin, f"--module={module}", *inputs, succeeds=False)
    assert "error: rows_dispatch_0: operand 0 is a slice that reaches from element -8" in printed
    assert "result[0]" not in printed


@needs_cmake
def test_sizes_that_disagree_fail_the_tool(plugin, module):
    inputs = [flag.replace("2x8xi8", "2x9xi8") for flag in SPLATS]
    printed = run(RUN_MODULE, plugin, f"--module={module}", *inputs, succeeds=False)
    assert "input1 shape dimension 0 mismatch; expected 9 but have 8" in printed


@needs_cmake
@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ({"AMDAIE_PYTHON": "no-such-python"}, "cannot start no-such-python"),
        ({"AMDAIE_PYTHON": "false"}, "got no answer from false"),
        ({"AMDAIE_DEVICE": "gpu"}, "device must be one of auto, emulator, npu"),
    ],
)
def test_a_bad_environment(plugin, module, environment, message):
    printed = run(RUN_MODULE, plugin, f"--module={module}", *SPLATS, succeeds=False, **environment)
    assert message in printed


def test_a_plugin_of_another_release():
    printed = run(sys.executable, "-m", "amdaie_flow.cli.plugin", "0", succeeds=False)
    assert "build it again" in printed


def test_each_runtime_explains_the_other_one_s_module(module, tmp_path):
    with pytest.raises(amdaie_flow.Error, match=r"--runtime iree: give it to iree-run-module"):
        amdaie_flow.load(module).run("rows", [])
    (tmp_path / "ours.vmfb").write_bytes(compiled_model())
    flags = (f"--module={tmp_path}/ours.vmfb", "--function=main", *SPLATS[1:3])
    assert "compile it with `amdaie-compile --runtime iree`" in run(
        RUN_MODULE, *flags, succeeds=False
    )


@needs_cmake
def test_an_update_leaves_a_result_as_it_was(call, tmp_path):
    (source := tmp_path / "update.mlir").write_text("""
!m = tensor<4x4xi32>
func.func @main(%a: !m, %row: tensor<1x4xi32>) -> (!m, !m) {
  %y = linalg.matmul ins(%a, %a : !m, !m) outs(%a : !m) -> !m
  %updated = tensor.insert_slice %row into %y[1, 0] [1, 4] [1, 1] : tensor<1x4xi32> into !m
  return %y, %updated : !m, !m
}""")
    module = tmp_path / "update.vmfb"
    amdaie_flow.compile(source, target="npu1", array="1x1", runtime="iree").save(module)
    a = np.arange(16, dtype=np.int32).reshape(4, 4)
    y, updated = call(module, "main", [a, -a[:1]], results=2)
    np.testing.assert_array_equal(y, a @ a + a)
    np.testing.assert_array_equal(updated, np.vstack([y[0], -a[0], y[2:]]))
