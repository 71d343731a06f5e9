// RUN: amdaie-opt %s --amdaie-plan --amdaie-distribute --split-input-file --verify-diagnostics | FileCheck %s

// The scale is computed once for each row, and the weights are sent once for all rows.

// CHECK-LABEL: func.func private @reduce_rows_0
// CHECK:         iterator_types = ["parallel", "reduction"]
// CHECK-LABEL: func.func private @per_row_0
// CHECK:         math.rsqrt
// CHECK-LABEL: func.func private @rows_0
// CHECK-NOT:     math.rsqrt
// CHECK-LABEL: func.func @norm
// CHECK:         amdaie.core
// CHECK:           call @copy_
// CHECK:           scf.for %block
// CHECK:             call @copy_
// CHECK:             call @reduce_rows_0
// CHECK:             call @per_row_0
// CHECK:             call @rows_0
!rows = memref<?x64xf32>
#each = affine_map<(m, c) -> (m, c)>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb",
    {target_device = "npu1", num_rows = 1 : i32, num_cols = 1 : i32}>
module attributes {hal.executable.target = #target} {
  func.func @norm(%x: !rows, %w: memref<64xf32>, %y: !rows) {
    amdaie.rowwise {indexing_maps = [#each, affine_map<(m, c) -> (c)>, #each]}
        ins(%x, %w : !rows, memref<64xf32>) outs(%y : !rows) {
    ^bb0(%a: f32, %g: f32):
      %square = arith.mulf %a, %a : f32
      %sum = amdaie.row_reduce "add" %square
      %scale = math.rsqrt %sum : f32
      %unit = arith.mulf %a, %scale : f32
      %normed = arith.mulf %unit, %g : f32
      amdaie.yield %normed : f32
    }
    return
  }
}

// -----

#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @half_of_each_pair(%x: memref<8xbf16>, %y: memref<8x2xbf16>) {
    // expected-error @below {{the outputs must write each element of memref<8x2xbf16> once}}
    amdaie.rowwise {indexing_maps = [affine_map<(c) -> (c)>, affine_map<(c) -> (c, 1)>]}
        ins(%x : memref<8xbf16>) outs(%y : memref<8x2xbf16>) {
    ^bb0(%a: bf16):
      amdaie.yield %a : bf16
    }
    return
  }
}

// -----

func.func @dynamic_width(%x: memref<?xf32>, %y: memref<?xf32>) {
  // expected-error @below {{the last loop runs along a row, and has a static size}}
  amdaie.rowwise {indexing_maps = [affine_map<(c) -> (c)>, affine_map<(c) -> (c)>]}
      ins(%x : memref<?xf32>) outs(%y : memref<?xf32>) {
  ^bb0(%a: f32):
    amdaie.yield %a : f32
  }
  return
}

// -----

func.func @result_lacks_a_loop(%x: memref<4x8xf32>, %y: memref<4xf32>) {
  // expected-error @below {{an output has every loop}}
  amdaie.rowwise {indexing_maps = [affine_map<(m, c) -> (m, c)>, affine_map<(m, c) -> (m)>]}
      ins(%x : memref<4x8xf32>) outs(%y : memref<4xf32>) {
  ^bb0(%a: f32):
    amdaie.yield %a : f32
  }
  return
}
