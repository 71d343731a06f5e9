// RUN: amdaie-opt %s --split-input-file --verify-diagnostics | FileCheck %s

// The loops are key head, query head within it, query, key, key width and value width.
#query = affine_map<(h, g, i, j, d, e) -> (h, g, i, d)>
#key = affine_map<(h, g, i, j, d, e) -> (h, j, d)>
#value = affine_map<(h, g, i, j, d, e) -> (h, j, e)>
#mask = affine_map<(h, g, i, j, d, e) -> (j)>
#result = affine_map<(h, g, i, j, d, e) -> (h, g, i, e)>

// CHECK-LABEL: @causal
// CHECK: amdaie.attention {{.*}}keys_after = 0{{.*}} ins(%q, %k, %v : {{.*}}) outs(%o :
func.func @causal(%q: memref<2x4x?x64xbf16>, %k: memref<2x?x64xbf16>, %v: memref<2x?x32xbf16>,
                  %o: memref<2x4x?x32xbf16>) {
  amdaie.attention {indexing_maps = [#query, #key, #value, #result], scale = 0.125 : f32,
                    query_loop = 2, keys_after = 0}
    ins(%q, %k, %v : memref<2x4x?x64xbf16>, memref<2x?x64xbf16>, memref<2x?x32xbf16>)
    outs(%o : memref<2x4x?x32xbf16>)
  return
}

// CHECK-LABEL: @padded_keys
// CHECK: mask(%keep : memref<77xi8>) outs({{.*}}) score_mod {
// CHECK: amdaie.yield_score
func.func @padded_keys(%q: memref<2x4x9x64xbf16>, %k: memref<2x77x64xbf16>,
                       %v: memref<2x77x32xbf16>, %keep: memref<77xi8>, %o: memref<2x4x9x32xf32>) {
  amdaie.attention {indexing_maps = [#query, #key, #value, #mask, #result], scale = 0.125 : f32}
    ins(%q, %k, %v : memref<2x4x9x64xbf16>, memref<2x77x64xbf16>, memref<2x77x32xbf16>)
    mask(%keep : memref<77xi8>) outs(%o : memref<2x4x9x32xf32>) score_mod {
  ^bb0(%score: f32, %byte: i8):
    %zero = arith.constant 0 : i8
    %hidden = arith.constant 0xFF800000 : f32
    %is_seen = arith.cmpi ne, %byte, %zero : i8
    %masked = arith.select %is_seen, %score, %hidden : f32
    amdaie.yield_score %masked
  }
  return
}

// -----

#query = affine_map<(i, j, d, e) -> (i, d)>
#key = affine_map<(i, j, d, e) -> (j, d)>
#value = affine_map<(i, j, d, e) -> (j, e)>
#result = affine_map<(i, j, d, e) -> (i, e)>

func.func @no_positions(%x: memref<8x8xbf16>, %o: memref<8x8xbf16>) {
  // expected-error @+1 {{keys_before and keys_after need a query_loop}}
  amdaie.attention {indexing_maps = [#query, #key, #value, #result], scale = 1.0 : f32, keys_after = 0}
    ins(%x, %x, %x : memref<8x8xbf16>, memref<8x8xbf16>, memref<8x8xbf16>) outs(%o : memref<8x8xbf16>)
  return
}
