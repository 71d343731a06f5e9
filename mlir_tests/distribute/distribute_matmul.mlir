// RUN: amdaie-opt %s --amdaie-plan --amdaie-distribute | FileCheck %s

// The accumulator is cleared only under a flag, which the code generator folds into the first MAC.
// CHECK-LABEL: func.func private @matmul_0
// CHECK-SAME:  %lhs: memref<4x16x8xbf16, 2 : i32>, %rhs: memref<4x32x8xbf16, 2 : i32>, %accumulator: memref<8x16x4xf32, 2 : i32>
// CHECK:       scf.if %is_first
// CHECK-NEXT:    linalg.fill

// CHECK-LABEL: func.func private @epilogue_0
// CHECK:       arith.addf

// M is known only at run time: it is padded to whole waves, and counted.
// CHECK-LABEL: func.func @linear
// CHECK:       amdaie.host.stage %x axes [0, 1] sizes [%size, 128] groups [0, 1, 1] multiples [1, 32, 64]
// CHECK:       %k_steps = amdaie.parameter(%c4)
// CHECK:       %[[WAVES:.+]] = arith.divui %{{.+}}, %c32
// CHECK:       %lhs_fifo = amdaie.logicalobjectfifo.from_memref %lhs, {%tile_c0r2, %tile_c1r2}
// CHECK:       %rhs_fifo = amdaie.logicalobjectfifo.from_memref %rhs, {%tile_c0r2, %tile_c0r3}
// CHECK:       %operand0_fifo = amdaie.logicalobjectfifo.from_memref %operand0, {%tile_c0r2, %tile_c0r3}
// CHECK:       scf.forall (%{{.+}}) in (1, %[[WAVES]], 3)
// CHECK:         scf.for %run = %c0 to %c2
// CHECK:           amdaie.dma_cpy_nd(%lhs_l2_fifo[0, 0, 0] [2, 16, 64]
// CHECK:           amdaie.dma_cpy_nd(%rhs_l2_fifo[0, 0, 0] [2, 32, 64]
// CHECK:         %[[A:.+]] = amdaie.dma_cpy_nd(%lhs_fifo[] [] [], %lhs_l2_fifo[0, 0, 0, 0, 0] [1, 1, 8, 16, 8] [1024, 1024, 8, 64, 1])
// CHECK:         %[[B:.+]] = amdaie.dma_cpy_nd(%rhs_fifo[] [] [],
// CHECK:         %[[BIAS:.+]] = amdaie.dma_cpy_nd(%operand0_fifo[] [] [],
// CHECK:         amdaie.core(%tile_c0r2, in : [%[[A]], %[[B]], %[[BIAS]]]
// CHECK:           scf.for %k = %c0 to %k_steps
// CHECK:             call @matmul_0
// CHECK:           amdaie.logicalobjectfifo.access(%operand0_fifo, Read)
// CHECK:           call @epilogue_0
// CHECK-COUNT-3: amdaie.core
// CHECK-NOT:     amdaie.core
!acc = memref<?x192xf32>
#matmul = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
#epilogue = [affine_map<(m, n) -> (m, n)>, affine_map<(m, n) -> (n)>, affine_map<(m, n) -> (m, n)>]
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1", connections = "combine",
    plan = "m=16 k=32 n=32 k_run=64 rows=2 columns=2 rows_along_m=2"}>
module attributes {hal.executable.target = #target} {
  func.func @linear(%x: memref<?x128xbf16>, %w: memref<192x128xbf16>, %bias: memref<192xf32>, %y: !acc) {
    %c0 = arith.constant 0 : index
    %m = memref.dim %x, %c0 : memref<?x128xbf16>
    %acc = memref.alloc(%m) : !acc
    %zero = arith.constant 0.0 : f32
    linalg.fill ins(%zero : f32) outs(%acc : !acc)
    linalg.generic {indexing_maps = #matmul, iterator_types = ["parallel", "parallel", "reduction"]}
        ins(%x, %w : memref<?x128xbf16>, memref<192x128xbf16>) outs(%acc : !acc) {
    ^bb0(%a: bf16, %b: bf16, %s: f32):
      %l = arith.extf %a : bf16 to f32
      %r = arith.extf %b : bf16 to f32
      %p = arith.mulf %l, %r : f32
      %q = arith.addf %s, %p : f32
      linalg.yield %q : f32
    }
    linalg.generic {indexing_maps = #epilogue, iterator_types = ["parallel", "parallel"]}
        ins(%acc, %bias : !acc, memref<192xf32>) outs(%y : !acc) {
    ^bb0(%s: f32, %b: f32, %unused: f32):
      %t = arith.addf %s, %b : f32
      linalg.yield %t : f32
    }
    return
  }
}
