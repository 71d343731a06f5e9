"""The three ways into CMakeLists.txt, and amdaie_bytecode_module."""

import os
import shutil
import sys
import venv
from pathlib import Path

import numpy as np
import pytest

import amdaie_flow
from tests.iree_tools.cmake import ROOT, configure, needs_cmake, run

pytestmark = needs_cmake

MODEL = """
func.func @main(%a: tensor<4x8xi8>, %b: tensor<8x16xi8>) -> tensor<4x16xi32> {
  %start = arith.constant dense<START> : tensor<4x16xi32>
  %y = linalg.matmul ins(%a, %b : tensor<4x8xi8>, tensor<8x16xi8>)
                     outs(%start : tensor<4x16xi32>) -> tensor<4x16xi32>
  return %y : tensor<4x16xi32>
}
"""
SUBDIRECTORY = f'add_subdirectory("{ROOT}" amdaie)'


def project(folder, *lines):
    folder.mkdir()
    opening = ("cmake_minimum_required(VERSION 3.25)", "project(user NONE)", "enable_testing()")
    (folder / "CMakeLists.txt").write_text("\n".join((*opening, *lines)))
    return folder


@pytest.mark.slow
def test_alone_it_runs_lit_and_e2e(tmp_path):
    configure(ROOT, tmp_path)
    one_of_each = {
        "LIT_FILTER": "assign_lock_ids",
        "PYTEST_ADDOPTS": "-k 'test_exact_keeps_wide_floats and onnx_classifier'",
        "PYTEST_XDIST_AUTO_NUM_WORKERS": "0",
    }
    checked = run("cmake", "--build", tmp_path, "--target", "check-amdaie", **one_of_each)
    assert "Passed : 1" in checked and "1 passed" in checked
    # Both suites fail if they find no test, so this shows that ctest starts them, and hears them.
    none = one_of_each | {"LIT_FILTER": "no such test", "PYTEST_ADDOPTS": "--no-such-flag"}
    tested = run("ctest", "--test-dir", tmp_path, "--output-on-failure", succeeds=False, **none)
    assert "amdaie-lit (Failed)" in tested and "filter did not match any tests" in tested
    assert "amdaie-e2e (Failed)" in tested and "arguments: --no-such-flag" in tested


def test_a_module_is_remade_when_its_source_changes(tmp_path):
    source = project(tmp_path / "with space", SUBDIRECTORY, "add_subdirectory(models)")
    model = source / "models" / "model.mlir"
    model.parent.mkdir()
    model.with_name("CMakeLists.txt").write_text(
        "amdaie_bytecode_module(NAME model SRC model.mlir TARGET npu2 FLAGS --array 1x1)"
    )
    model.write_text(MODEL.replace("START", "0"))
    build = tmp_path / "build"
    module = build / "models" / "model.vmfb"
    configure(source, build)

    def make():
        output = run("cmake", "--build", build, "--target", "model")
        inputs = [np.ones((4, 8), np.int8), np.ones((8, 16), np.int8)]
        result = amdaie_flow.load(module).run("main", inputs, device="emulator")
        assert (result.report["target"], result.report["dispatches"][0]["cores"]) == ("npu2", 1)
        return "Compiling model.vmfb" in output, int(result.outputs[0][0, 0])

    assert make() == (True, 8)
    assert make() == (False, 8)
    model.write_text(MODEL.replace("START", "100"))
    assert make() == (True, 108)
    model.write_text("func.func @main(")
    assert "model.mlir:1:" in run("cmake", "--build", build, "--target", "model", succeeds=False)
    assert "Total Tests: 0" in run("ctest", "--test-dir", build, "--show-only")


def test_it_is_a_plugin_path(tmp_path):
    """IREE includes the entry file from a CMakeLists.txt that it writes into its binary folder."""
    source = project(
        tmp_path / "host",
        'set(plugins "${CMAKE_BINARY_DIR}/runtime/plugins")',
        f'file(WRITE "${{plugins}}/CMakeLists.txt" "include({ROOT}/iree_runtime_plugin.cmake)")',
        'add_subdirectory("${plugins}" "${plugins}")',
    )
    configure(source, tmp_path / "build")
    run("cmake", "--build", tmp_path / "build")
    assert (tmp_path / "build/runtime/plugins/amdaie-flow/amdaie_plugin.so").is_file()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("NAME model SRC model.mlir", "amdaie_bytecode_module needs TARGET"),
        ("NAME model SOURCE model.mlir TARGET npu1", "does not take: SOURCE model.mlir"),
    ],
)
def test_bad_arguments(tmp_path, arguments, message):
    lines = (
        f'include("{ROOT}/cmake/amdaie_bytecode_module.cmake")',
        f"amdaie_bytecode_module({arguments})",
    )
    assert message in configure(project(tmp_path / "user", *lines), tmp_path, succeeds=False)


@pytest.fixture
def bare(tmp_path, monkeypatch):
    """A Python without the package, which a checkout on PYTHONPATH would lend it."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create(tmp_path / "bare")
    return tmp_path / "bare" / "bin" / "python"


def test_it_says_what_is_missing(tmp_path, bare):
    output = configure(ROOT, tmp_path / "build", f"-DAMDAIE_PYTHON={bare}", succeeds=False)
    assert "is not a Python with the amdaie-flow package" in output and "pip install" in output
    output = run(bare, ROOT / "cmake" / "check_test_tools.py", succeeds=False)
    assert "the tests need filecheck, lit, pytest, xdist" in output and "[test]" in output


def test_it_passes_over_a_python_without_the_package(tmp_path, bare):
    folders = (bare.parent, Path(sys.executable).parent, os.environ["PATH"])
    path = os.pathsep.join(map(str, folders))
    output = run(shutil.which("cmake"), "-S", ROOT, "-B", tmp_path / "build", PATH=path)
    assert f"amdaie-flow uses {Path(sys.executable).parent}" in output
