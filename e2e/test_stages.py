"""The IR of every stage, the artifacts, and designs written by hand."""

from pathlib import Path

import numpy as np
import pytest

import amdaie_flow
from amdaie_flow import compiler
from amdaie_flow.emulator import Emulator
from amdaie_flow.options import Options
from amdaie_passes import pipeline
from e2e.harness import CORPUS
from e2e.products import Step, matmul

MATMUL_ADD = CORPUS / "matmul_add_i32.mlir"
EXAMPLES = Path(__file__).parents[1] / "examples"


def saved(program, path):
    program.save(path)
    return path.read_bytes()


@pytest.mark.parametrize(
    "name", [pytest.param("matmul_add_i32", marks=pytest.mark.slow), "linear_silu_dynamic_m_bf16"]
)
def test_each_stages_text_compiles_to_the_same_bytes(tmp_path, name):
    source, options = CORPUS / f"{name}.mlir", Options(target="npu1", array="2x2")
    straight = saved(compiler.build(source, options), tmp_path / "straight.vmfb")
    for stage in ["dispatch", *pipeline.STAGES]:
        text = tmp_path / f"{stage}.mlir"
        text.write_text(compiler.build_to(source, stage, options))
        assert saved(amdaie_flow.compile(text), tmp_path / "staged.vmfb") == straight, stage


def test_the_artifacts_alone_run_on_the_emulator_and_compile_again(tmp_path):
    amdaie_flow.compile(MATMUL_ADD, target="npu1", array="2x2", artifacts=tmp_path / "first")
    (folder,) = (tmp_path / "first").iterdir()
    product = matmul(128, 256, 128, "i32", Step("add", "mn"))
    inputs, result = product.inputs(), np.zeros((128, 128), np.int32)
    npu = Emulator("npu1")
    npu.configure((folder / "design.pdi").read_bytes(), cores=folder)
    npu.execute((folder / "insts.bin").read_bytes(), [*inputs, result])
    product.check(inputs, [result])

    amdaie_flow.compile(folder / "aie.mlir", artifacts=tmp_path / "second")
    for name in ["insts.bin", "design.pdi", "symbols.json", "core_1_3.ll"]:
        again = tmp_path / "second" / folder.name / name
        assert again.read_bytes() == (folder / name).read_bytes(), name


def test_dynamic_sizes_leave_the_control_code_symbolic(tmp_path):
    model = CORPUS / "linear_silu_dynamic_m_bf16.mlir"
    amdaie_flow.compile(model, target="npu1", array="1x1", artifacts=tmp_path)
    (folder,) = tmp_path.iterdir()
    assert "amdaie.npu.transfer" in (folder / "aie.mlir").read_text()
    assert not (folder / "insts.bin").exists()


def test_a_design_written_by_hand(bench):
    a, b, c = np.random.default_rng(0).integers(-(2**31), 2**31, (3, 8, 256), np.int32)
    result = bench.run(bench.compile(EXAMPLES / "blend.mlir"), [a, b, c])
    np.testing.assert_array_equal(result.outputs[0], a * b + c)
    assert result.report["dispatches"][0]["connections"] == "combine"
