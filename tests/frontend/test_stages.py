"""A compile may stop at a stage and go on from its text, or start from IR written by hand."""

import re
from pathlib import Path

import numpy as np
import pytest

import amdaie_flow
from amdaie_flow import compiler
from amdaie_flow.options import Options

MODEL = """
func.func @main(%a: tensor<?x32xi8>, %b: tensor<32x16xi8>, %c: tensor<?x16xi32>)
    -> tensor<?x16xi32> {
  %0 = linalg.matmul ins(%a, %b : tensor<?x32xi8>, tensor<32x16xi8>)
                     outs(%c : tensor<?x16xi32>) -> tensor<?x16xi32>
  %1 = math.ctpop %0 : tensor<?x16xi32>
  return %1 : tensor<?x16xi32>
}
"""
OPTIONS = Options(target="npu2", array="1x1")
RNG = np.random.default_rng(0)
A, B = RNG.integers(-99, 99, (5, 32), np.int8), RNG.integers(-99, 99, (32, 16), np.int8)
C = RNG.integers(-99, 99, (5, 16), np.int32)
SUMS = A.astype(np.int32) @ B + C


def written(folder: Path, text: str) -> Path:
    (path := folder / "model.mlir").write_text(text)
    return path


def saved(program, folder):
    program.save(folder / "model.vmfb")
    return (folder / "model.vmfb").read_bytes()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return written(tmp_path_factory.mktemp("model"), MODEL)


@pytest.fixture(scope="module")
def dispatch_stage(model):
    return compiler.build_to(model, "dispatch", OPTIONS)


def test_stopping_at_every_stage_gives_the_same_bytes(model, dispatch_stage, tmp_path):
    text = dispatch_stage
    for stage in ("distribute", "connect", "allocate", "aie"):
        text = compiler.build_to(written(tmp_path, text), stage, Options())
    resumed = amdaie_flow.compile(written(tmp_path, text))
    assert saved(resumed, tmp_path) == saved(compiler.build(model, OPTIONS), tmp_path)
    (counts,) = resumed.run("main", [A, B, C], device="emulator").outputs
    np.testing.assert_array_equal(counts, np.bitwise_count(SUMS.view(np.uint32)))


def test_kernels_without_a_host_module_get_one(dispatch_stage, tmp_path):
    text = re.sub(r"module attributes \{amdaie\.host.*\s*\}", "", dispatch_stage, count=1)
    program = amdaie_flow.compile(written(tmp_path, text))
    (sums,) = program.run("main", [A, B, C, np.zeros_like(C)], device="emulator").outputs
    np.testing.assert_array_equal(sums, SUMS)


def test_the_cpu_alone(model):
    result = compiler.build_for_cpu(model, OPTIONS).run("main", [A, B, C], device="emulator")
    np.testing.assert_array_equal(result.outputs[0], np.bitwise_count(SUMS.view(np.uint32)))
    assert {row["placement"] for row in result.report["dispatches"]} == {"cpu"}


@pytest.mark.parametrize(
    ("edit", "options", "message"),
    [
        (("", ""), {"target": "npu1"}, "this IR is for npu2, not npu1"),
        (("", ""), {"precision": "fast"}, "this IR has precision = exact, not fast"),
        (('bytecode = "', 'bytecode = "AAAA'), {}, "the host module is damaged"),
        (("@main_dispatch_0", "@renamed"), {}, "the host module calls @main_dispatch_0"),
    ],
)
def test_a_stage_that_contradicts_itself_or_its_options(
    dispatch_stage, tmp_path, edit, options, message
):
    with pytest.raises(amdaie_flow.Error, match=message):
        amdaie_flow.compile(written(tmp_path, dispatch_stage.replace(*edit)), **options)
