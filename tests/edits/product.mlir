#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {num_cols = 1 : i32, num_rows = 1 : i32, precision = "exact", target_device = "npu1"}>
#lhs = affine_map<(d0, d1, d2) -> (d0, d2)>
#rhs = affine_map<(d0, d1, d2) -> (d2, d1)>
#sums = affine_map<(d0, d1, d2) -> (d0, d1)>
#each = affine_map<(d0, d1) -> (d0, d1)>
#row = affine_map<(d0, d1) -> (d1)>
module attributes {hal.executable.target = #target} {
  func.func @main(%a: memref<15x32xi8>, %b: memref<32x48xi8>, %bias: memref<48xi32>, %y: memref<15x48xi32>) {
    %sums = memref.alloc() : memref<15x48xi32>
    %zero = arith.constant 0 : i32
    linalg.fill ins(%zero : i32) outs(%sums : memref<15x48xi32>)
    linalg.generic {indexing_maps = [#lhs, #rhs, #sums], iterator_types = ["parallel", "parallel", "reduction"]} ins(%a, %b : memref<15x32xi8>, memref<32x48xi8>) outs(%sums : memref<15x48xi32>) {
    ^bb0(%x: i8, %w: i8, %sum: i32):
      %wide_x = arith.extsi %x : i8 to i32
      %wide_w = arith.extsi %w : i8 to i32
      %term = arith.muli %wide_x, %wide_w : i32
      %next = arith.addi %sum, %term : i32
      linalg.yield %next : i32
    }
    linalg.generic {indexing_maps = [#each, #row, #each], iterator_types = ["parallel", "parallel"]} ins(%sums, %bias : memref<15x48xi32>, memref<48xi32>) outs(%y : memref<15x48xi32>) {
    ^bb0(%total: i32, %addend: i32, %unused: i32):
      %biased = arith.addi %total, %addend : i32
      linalg.yield %biased : i32
    }
    return
  }
}
