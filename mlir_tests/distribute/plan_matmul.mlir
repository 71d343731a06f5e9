// RUN: amdaie-opt %s --amdaie-plan --split-input-file --verify-diagnostics | FileCheck %s

// Matmuls of one operand type share a plan, set for the narrowest result. Another type has its own.

// CHECK-LABEL: func.func @wide
// CHECK-SAME:  amdaie.configuration = "wide", amdaie.plan = [[PLAN:{m = 32 .* columns = 4 .* result_bytes = 1 .*}]]}
// CHECK:       func.func @narrow
// CHECK-SAME:  amdaie.configuration = "wide", amdaie.plan = [[PLAN]]}
// CHECK-LABEL: func.func @other
// CHECK-SAME:  amdaie.configuration = "other"
!acc = memref<256x256xi32>
#matmul = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]
#each = affine_map<(m, n) -> (m, n)>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1", plan = "m=32 columns=4"}>
module attributes {hal.executable.target = #target} {
  func.func @wide(%a: memref<256x256xi32>, %b: memref<256x256xi32>, %y: memref<256x256xi32>) {
    %acc = memref.alloc() : !acc
    %zero = arith.constant 0 : i32
    linalg.fill ins(%zero : i32) outs(%acc : !acc)
    linalg.generic {indexing_maps = #matmul, iterator_types = ["parallel", "parallel", "reduction"]}
        ins(%a, %b : memref<256x256xi32>, memref<256x256xi32>) outs(%acc : !acc) {
    ^bb0(%x: i32, %w: i32, %s: i32):
      %p = arith.muli %x, %w : i32
      %q = arith.addi %s, %p : i32
      linalg.yield %q : i32
    }
    linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel", "parallel"]}
        ins(%acc : !acc) outs(%y : memref<256x256xi32>) {
    ^bb0(%s: i32, %unused: i32):
      linalg.yield %s : i32
    }
    return
  }
  func.func @narrow(%a: memref<256x256xi32>, %b: memref<256x256xi32>, %y: memref<256x256xi8>) {
    %acc = memref.alloc() : !acc
    %zero = arith.constant 0 : i32
    linalg.fill ins(%zero : i32) outs(%acc : !acc)
    linalg.generic {indexing_maps = #matmul, iterator_types = ["parallel", "parallel", "reduction"]}
        ins(%a, %b : memref<256x256xi32>, memref<256x256xi32>) outs(%acc : !acc) {
    ^bb0(%x: i32, %w: i32, %s: i32):
      %p = arith.muli %x, %w : i32
      %q = arith.addi %s, %p : i32
      linalg.yield %q : i32
    }
    linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel", "parallel"]}
        ins(%acc : !acc) outs(%y : memref<256x256xi8>) {
    ^bb0(%s: i32, %unused: i8):
      %t = arith.trunci %s : i32 to i8
      linalg.yield %t : i8
    }
    return
  }
  func.func @other(%a: memref<256x256xi16>, %b: memref<256x256xi16>, %y: memref<256x256xi32>) {
    %acc = memref.alloc() : !acc
    %zero = arith.constant 0 : i32
    linalg.fill ins(%zero : i32) outs(%acc : !acc)
    linalg.generic {indexing_maps = #matmul, iterator_types = ["parallel", "parallel", "reduction"]}
        ins(%a, %b : memref<256x256xi16>, memref<256x256xi16>) outs(%acc : !acc) {
    ^bb0(%x: i16, %w: i16, %s: i32):
      %l = arith.extsi %x : i16 to i32
      %r = arith.extsi %w : i16 to i32
      %p = arith.muli %l, %r : i32
      %q = arith.addi %s, %p : i32
      linalg.yield %q : i32
    }
    linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel", "parallel"]}
        ins(%acc : !acc) outs(%y : memref<256x256xi32>) {
    ^bb0(%s: i32, %unused: i32):
      linalg.yield %s : i32
    }
    return
  }
}

// -----

!acc = memref<256x256xi32>
#matmul = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]
#each = affine_map<(m, n) -> (m, n)>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1", plan = "m=256 n=256"}>
module attributes {hal.executable.target = #target} {
  // expected-error @+1 {{no plan with m=256, n=256 fits}}
  func.func @too_large(%a: memref<256x256xi32>, %b: memref<256x256xi32>, %y: memref<256x256xi32>) {
    %acc = memref.alloc() : !acc
    %zero = arith.constant 0 : i32
    linalg.fill ins(%zero : i32) outs(%acc : !acc)
    linalg.generic {indexing_maps = #matmul, iterator_types = ["parallel", "parallel", "reduction"]}
        ins(%a, %b : memref<256x256xi32>, memref<256x256xi32>) outs(%acc : !acc) {
    ^bb0(%x: i32, %w: i32, %s: i32):
      %p = arith.muli %x, %w : i32
      %q = arith.addi %s, %p : i32
      linalg.yield %q : i32
    }
    linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel", "parallel"]}
        ins(%acc : !acc) outs(%y : memref<256x256xi32>) {
    ^bb0(%s: i32, %unused: i32):
      linalg.yield %s : i32
    }
    return
  }
}
