// RUN: amdaie-opt %s --amdaie-plan --split-input-file --verify-diagnostics | FileCheck %s

#maps = [affine_map<(g, i, j, d, e) -> (g, i, d)>, affine_map<(g, i, j, d, e) -> (j, d)>,
         affine_map<(g, i, j, d, e) -> (j, e)>, affine_map<(g, i, j, d, e) -> (g, i, e)>]
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
!q = memref<1x2048x64xbf16>
!short = memref<256x64xbf16>
!long = memref<2048x64xbf16>
!one = memref<4x1x128xbf16>
!cache = memref<8192x128xbf16>
module attributes {hal.executable.target = #target} {
  // One causal head is balanced over groups. Lengths and the band do not prevent sharing.
  // CHECK-LABEL: func.func @causal
  // CHECK-SAME:  amdaie.configuration = "causal", amdaie.plan = [[PLAN:{.* q_groups = 4 .*}]]}
  // CHECK:       func.func @cross
  // CHECK-SAME:  amdaie.configuration = "causal", amdaie.plan = [[PLAN]]}
  func.func @causal(%q: !q, %k: !long, %v: !long, %o: !q) {
    amdaie.attention {indexing_maps = #maps, scale = 0.125 : f32, query_loop = 1, keys_after = 0}
      ins(%q, %k, %v : !q, !long, !long) outs(%o : !q)
    return
  }
  func.func @cross(%q: !q, %k: !short, %v: !short, %o: !q) {
    amdaie.attention {indexing_maps = #maps, scale = 0.125 : f32}
      ins(%q, %k, %v : !q, !short, !short) outs(%o : !q)
    return
  }

  // The four query heads make one tile, and the keys are split over all the shims.
  // CHECK-LABEL: func.func @decode
  // CHECK-SAME:  amdaie.configuration = "decode", amdaie.plan = {m = 4 {{.*}} kv_splits = 4 : i64, q_cores = 1
  func.func @decode(%q: !one, %k: !cache, %v: !cache, %o: !one) {
    amdaie.attention {indexing_maps = #maps, scale = 0.125 : f32}
      ins(%q, %k, %v : !one, !cache, !cache) outs(%o : !one)
    return
  }
}

// -----

#maps = [affine_map<(i, j, d, e) -> (i, d)>, affine_map<(i, j, d, e) -> (j, d)>,
         affine_map<(i, j, d, e) -> (j, e)>, affine_map<(i, j, d, e) -> (i, e)>]
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
!x = memref<8x?xbf16>
module attributes {hal.executable.target = #target} {
  func.func @any_width(%x: !x, %o: !x) {
    // expected-error @+1 {{the widths of keys and values must be known when compiling}}
    amdaie.attention {indexing_maps = #maps, scale = 1.0 : f32} ins(%x, %x, %x : !x, !x, !x) outs(%o : !x)
    return
  }
}

// -----

#maps = [affine_map<(i, j, d, e) -> (i, d)>, affine_map<(i, j, d, e) -> (j, d)>,
         affine_map<(i, j, d, e) -> (j, e)>, affine_map<(i, j, d, e) -> (i, e)>]
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
!x = memref<8x8xf32>
module attributes {hal.executable.target = #target} {
  func.func @wide_floats(%x: !x, %o: !x) {
    // expected-error @+1 {{queries, keys and values are bf16, not f32}}
    amdaie.attention {indexing_maps = #maps, scale = 1.0 : f32} ins(%x, %x, %x : !x, !x, !x) outs(%o : !x)
    return
  }
}
