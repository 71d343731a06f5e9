"""compile_for_npu, in pipelines that iree.build runs."""

import sys

import numpy as np

import amdaie_flow
from tests.iree_tools.cmake import ROOT, run
from tests.runtime.models import MODEL, draw, product

PIPELINE = """
import shutil
from iree.build import cl_arg, entrypoint, iree_build_main
from iree.build.executor import BuildAction, BuildContext
from amdaie_flow.iree_build import compile_for_npu

class Copy(BuildAction):
    def _invoke(self):
        shutil.copy(self.original, self.copy.get_fs_path())

@entrypoint
def pipeline(original=cl_arg("original")):
    context = BuildContext.current()
    step = Copy(desc="Copying", executor=context.executor)
    step.original, step.copy = original, context.allocate_file("copy.mlir")
    step.copy.deps.add(step)
    return compile_for_npu(name="copy", source="copy.mlir", target="npu1", array="1x1")

if __name__ == "__main__":
    iree_build_main()
"""


def build_pipeline(folder, original, succeeds=True):
    (script := folder / "pipeline.py").write_text(PIPELINE)
    flags = ("--output-dir", folder, "--original", original)
    return run(sys.executable, script, *flags, succeeds=succeeds)


def test_the_example(tmp_path):
    flags = ("--output-dir", tmp_path, "--npu", "npu2", "--array", "1x1")
    printed = run(sys.executable, ROOT / "examples" / "iree_build.py", *flags)
    module = tmp_path / "bin" / "linear_relu" / "model_npu2.vmfb"
    report = amdaie_flow.load(module).report
    assert str(module) in printed
    assert (report["target"], report["dispatches"][0]["placement"]) == ("npu2", "npu")


def test_it_waits_for_the_step_that_makes_its_source(tmp_path):
    build_pipeline(tmp_path, MODEL)
    a, b = draw((3, 8), (8, 32))
    program = amdaie_flow.load(tmp_path / "bin" / "pipeline" / "copy_npu1.vmfb")
    result = program.run("main", [a, b], device="emulator")
    np.testing.assert_array_equal(result.outputs[0], product(a, b))


def test_a_bad_model_fails_the_build(tmp_path):
    (tmp_path / "bad.mlir").write_text("func.func @main(")
    assert "copy.mlir:1:" in build_pipeline(tmp_path, tmp_path / "bad.mlir", succeeds=False)
    assert not list(tmp_path.rglob("*.vmfb"))
