// RUN: amdaie-opt %s --amdaie-plan --amdaie-distribute | FileCheck %s

// The exponential is fused into the sum, which leaves out what lies past the ragged edge. The
// running total stays on the core, and one result leaves after the inner loop.

// CHECK-LABEL: func.func private @reduce_0
// CHECK:         iterator_types = ["reduction", "parallel", "reduction"]
// CHECK:         math.exp
// CHECK:         arith.select
// CHECK-LABEL: func.func @sum_of_exp
// CHECK:         amdaie.core
// CHECK:           scf.for %j
// CHECK:             amdaie.logicalobjectfifo.access({{.*}}, Read)
// CHECK:             call @mask_0
// CHECK:             call @reduce_0
// CHECK:           amdaie.logicalobjectfifo.access({{.*}}, Write)

!x = memref<?x?xf32>
!y = memref<?xf32>
!tile = !tl.tile<[i, j], f32>
!column = !tl.tile<[i, 1], f32>
!vector = !tl.tile<[i], f32>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb",
    {target_device = "npu1", num_rows = 1 : i32, num_cols = 1 : i32}>

module attributes {hal.executable.target = #target} {
  func.func @sum_of_exp(%x: !x, %y: !y) {
    tl.kernel ins(%x : !x) outs(%y : !y) dimensions [[0, 1], [0]] {
      %m = tl.size %x[0] : !x
      %n = tl.size %x[1] : !x
      tl.tiles ["i"] over %m {
        %total = tl.constant 0.0 : f32 -> !vector
        tl.tiles ["j"] over %n {
          %tile = tl.load %x : !x -> !tile
          %exp = tl.map "exp" %tile : (!tile) -> !tile
          %sums = tl.reduce "add" %exp along 1 : (!tile) -> !column
          %flat = tl.view %sums [0] : !column -> !vector
          %new = tl.map "add" %total, %flat : (!vector, !vector) -> !vector
          tl.assign %new to %total : !vector, !vector
        }
        tl.store %total to %y : !vector, !y
      }
    }
    return
  }
}
