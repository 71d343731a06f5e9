// RUN: amdaie-opt %s --amdaie-plan-decode --remarks --verify-diagnostics | FileCheck %s

// Only a function of the model whose matmuls all have one row is a step of decode.

// CHECK: func.func @project{{.+}}amdaie.plan = {chains = 2 : i64, readers = 4 : i64, {{.+}}amdaie.configuration = "project", amdaie.decode}
// CHECK: func.func @negate{{.+}}vector_core = 1 : i64}, amdaie.configuration = "project", amdaie.decode}
// CHECK: func.func @dynamic{{.+}}attributes {amdaie.apart = "{{[^"]+}}"} {
// CHECK: func.func @elsewhere(%x: memref<64xf32>, %y: memref<64xf32>) {
!row = memref<64xf32>
!rows = memref<?x64xf32>
#each = affine_map<(c) -> (c)>
#both = affine_map<(m, c) -> (m, c)>
#gemv = [affine_map<(n, k) -> (k)>, affine_map<(n, k) -> (n, k)>, affine_map<(n, k) -> (n)>]
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {
    hal.executable.target = #target, amdaie.calls = [[@project, @negate, @dynamic], [@elsewhere]]} {
  func.func @project(%x: memref<128xbf16>, %w: memref<64x128xbf16>, %y: !row) {
    %acc = memref.alloc() : !row
    %zero = arith.constant 0.0 : f32
    linalg.fill ins(%zero : f32) outs(%acc : !row)
    linalg.generic {indexing_maps = #gemv, iterator_types = ["parallel", "reduction"]}
        ins(%x, %w : memref<128xbf16>, memref<64x128xbf16>) outs(%acc : !row) {
    ^bb0(%a: bf16, %b: bf16, %old: f32):
      %l = arith.extf %a : bf16 to f32
      %r = arith.extf %b : bf16 to f32
      %term = arith.mulf %l, %r : f32
      %new = arith.addf %old, %term : f32
      linalg.yield %new : f32
    }
    linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
        ins(%acc : !row) outs(%y : !row) {
    ^bb0(%sum: f32, %old: f32):
      linalg.yield %sum : f32
    }
    return
  }
  func.func @negate(%x: !row, %y: !row) {
    amdaie.rowwise {indexing_maps = [#each, #each]} ins(%x : !row) outs(%y : !row) {
    ^bb0(%a: f32):
      %b = arith.negf %a : f32
      amdaie.yield %b : f32
    }
    return
  }
  // expected-remark @+1 {{dynamic needs another configuration}}
  func.func @dynamic(%x: !rows, %y: !rows) {
    amdaie.rowwise {indexing_maps = [#both, #both]} ins(%x : !rows) outs(%y : !rows) {
    ^bb0(%a: f32):
      amdaie.yield %a : f32
    }
    return
  }
  func.func @elsewhere(%x: !row, %y: !row) {
    amdaie.rowwise {indexing_maps = [#each, #each]} ins(%x : !row) outs(%y : !row) {
    ^bb0(%a: f32):
      amdaie.yield %a : f32
    }
    return
  }
}
