"""A kind that only the registry knows of compiles, runs, and shares a matmul's configuration."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import amdaie_flow
from amdaie_passes import kernels, pipeline
from amdaie_passes.dialects.amdaie import WorkgroupOp
from amdaie_passes.editing import ops_in
from amdaie_passes.text import parse
from tests.kernels.row_kind import ROWS

MODULE = """
!in = memref<2x32x32xbf16>
!out = memref<2x32x32xf32>
#matmul = [affine_map<(b, m, n, k) -> (b, m, k)>, affine_map<(b, m, n, k) -> (b, n, k)>,
           affine_map<(b, m, n, k) -> (b, m, n)>]
#batches = affine_map<(b, m, n) -> (b, m, n)>
#each = affine_map<(m, n) -> (m, n)>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1",
    num_rows = 1 : i32, num_cols = 2 : i32, plan = "m=32 k=32 n=32 columns=2 columns_along=1"}>
module attributes {hal.executable.target = #target} {
  func.func @matmul(%a: !in, %b: !in, %y: !out) {
    %acc = memref.alloc() : !out
    %zero = arith.constant 0.0 : f32
    linalg.fill ins(%zero : f32) outs(%acc : !out)
    linalg.generic {indexing_maps = #matmul,
                    iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
        ins(%a, %b : !in, !in) outs(%acc : !out) {
    ^bb0(%x: bf16, %w: bf16, %s: f32):
      %l = arith.extf %x : bf16 to f32
      %r = arith.extf %w : bf16 to f32
      %p = arith.mulf %l, %r : f32
      %q = arith.addf %s, %p : f32
      linalg.yield %q : f32
    }
    linalg.generic {indexing_maps = [#batches, #batches],
                    iterator_types = ["parallel", "parallel", "parallel"]}
        ins(%acc : !out) outs(%y : !out) {
    ^bb0(%s: f32, %old: f32):
      linalg.yield %s : f32
    }
    return
  }
  func.func @rows(%a: memref<ROWSxbf16>, %b: memref<ROWSxbf16>, %y: memref<ROWSxf32>)
      attributes {test.minus_row_max} {
    linalg.generic {indexing_maps = [#each, #each, #each],
                    iterator_types = ["parallel", "parallel"]}
        ins(%a, %b : memref<ROWSxbf16>, memref<ROWSxbf16>) outs(%y : memref<ROWSxf32>) {
    ^bb0(%x: bf16, %w: bf16, %old: f32):
      %l = arith.extf %x : bf16 to f32
      %r = arith.extf %w : bf16 to f32
      %sum = arith.addf %l, %r : f32
      linalg.yield %sum : f32
    }
    return
  }
}
"""


@pytest.fixture(autouse=True)
def registered():
    kernels.KINDS.append(ROWS)
    yield
    kernels.KINDS.remove(ROWS)


def configurations(text):
    pipeline.run(module := parse(text), "connect")
    return len(ops_in(module, WorkgroupOp))


def test_two_kinds_run_on_one_configuration(tmp_path):
    (path := tmp_path / "kernels.mlir").write_text(MODULE.replace("ROWS", "8x32"))
    program = amdaie_flow.compile(path)
    assert len(program._executable.configurations) == 1
    a, b = np.random.default_rng(0).integers(-9, 9, (2, 2, 32, 32)).astype(np.float32)
    x = a[0, :8] + b[0, :8]
    for function, inputs, want in [
        ("rows", (a[0, :8], b[0, :8]), x - x.max(1, keepdims=True)),
        ("matmul", (a, b), a @ b.swapaxes(1, 2)),
    ] * 2:
        result = program.run(
            function, [each.astype(bfloat16) for each in inputs], device="emulator"
        )
        np.testing.assert_array_equal(result.outputs[0], want)


def test_a_kernel_with_no_plan_on_the_wiring_has_its_own_configuration():
    assert configurations(MODULE.replace("ROWS", "8x48")) == 2


def test_kernels_share_only_while_their_code_fits_the_budget():
    text = MODULE.replace("ROWS", "8x32")
    assert configurations(text) == 1
    assert configurations(text.replace("row_max}", "row_max, amdaie.program_bytes = 6000}")) == 2
