// RUN: amdaie-opt %s --amdaie-plan --amdaie-distribute --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s

// Each core unpacks a tile of 32 x 16 weights, which is one block, and multiplies all its rows by it.
// CHECK:       amdaie.codes.unpack{{.*}}bits = 4{{.*}}depth = 32{{.*}}offset = "minimum"
// CHECK-SAME:  memref<1x1x320xi8, 2 : i32>, memref<4x32x4xbf16, 2 : i32>
// CHECK-LABEL: func.func @linear
// CHECK-NOT:   amdaie.dequantize
// CHECK:       amdaie.host.encode "codes"{{.*}} -> memref<2x640xi8>
// CHECK:       func.call @codes_unpack_0
// CHECK:       func.call @matmul_0

#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1",
    num_rows = 1 : i32, num_cols = 1 : i32, plan = "m=16 k=32 n=16"}>
#each = affine_map<(m, n) -> (m, n)>
module attributes {hal.executable.target = #target} {
  func.func @linear(%x: memref<16x64xbf16>, %codes: memref<20x32xi8>, %scales: memref<20x2xbf16>,
                    %minimums: memref<20x2xbf16>, %y: memref<16x20xf32>) {
    %w = amdaie.dequantize (%codes, %scales, %minimums)
        {bits = 4, group = 32, packed_axis = 1, offset = "minimum"}
        : memref<20x32xi8>, memref<20x2xbf16>, memref<20x2xbf16> -> memref<20x64xbf16>
    %acc = memref.alloc() : memref<16x20xf32>
    %zero = arith.constant 0.0 : f32
    linalg.fill ins(%zero : f32) outs(%acc : memref<16x20xf32>)
    linalg.generic {iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [
        affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
        affine_map<(m, n, k) -> (m, n)>]}
        ins(%x, %w : memref<16x64xbf16>, memref<20x64xbf16>) outs(%acc : memref<16x20xf32>) {
    ^bb0(%a: bf16, %b: bf16, %sum: f32):
      %0 = arith.extf %a : bf16 to f32
      %1 = arith.extf %b : bf16 to f32
      %2 = arith.mulf %0, %1 : f32
      %3 = arith.addf %sum, %2 : f32
      linalg.yield %3 : f32
    }
    linalg.generic {iterator_types = ["parallel", "parallel"], indexing_maps = [#each, #each]}
        ins(%acc : memref<16x20xf32>) outs(%y : memref<16x20xf32>) {
    ^bb0(%sum: f32, %old: f32):
      linalg.yield %sum : f32
    }
    return
  }
}

// -----

func.func @short_group(%codes: memref<8x32xi8>, %scales: memref<8x2xbf16>) {
  // expected-error @+1 {{a group is a multiple of 32 weights}}
  %w = amdaie.dequantize (%codes, %scales) {bits = 8, group = 16} : memref<8x32xi8>, memref<8x2xbf16> -> memref<8x32xbf16>
  return
}

// -----

func.func @few_codes(%codes: memref<8x16xi8>, %scales: memref<8x1xbf16>) {
  // expected-error @+1 {{the codes must cover 8 x 33 weights}}
  %w = amdaie.dequantize (%codes, %scales) {bits = 4, packed_axis = 1} : memref<8x16xi8>, memref<8x1xbf16> -> memref<8x33xbf16>
  return
}

// -----

func.func @odd_scales(%codes: memref<8x96xi8>, %scales: memref<8x2xbf16>) {
  // expected-error @+1 {{scales and offsets broadcast to 8 x 3}}
  %w = amdaie.dequantize (%codes, %scales) {bits = 8, group = 32} : memref<8x96xi8>, memref<8x2xbf16> -> memref<8x96xbf16>
  return
}

// -----

func.func @unnamed_offsets(%codes: memref<8x32xi8>, %scales: memref<8x1xbf16>) {
  // expected-error @+1 {{offsets go with an offset of "zero_point" or "minimum"}}
  %w = amdaie.dequantize (%codes, %scales, %scales) {bits = 8} : memref<8x32xi8>, memref<8x1xbf16>, memref<8x1xbf16> -> memref<8x32xbf16>
  return
}
