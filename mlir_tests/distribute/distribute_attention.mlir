// RUN: amdaie-opt %s --amdaie-distribute | FileCheck %s
// RUN: amdaie-compile %s --compile-to aie -o %t && FileCheck %s --check-prefix=AIE < %t

// One chain of two splits, under a causal band.

// CHECK:       func.func private @softmax_step_0
// CHECK-NEXT:    amdaie.softmax.step{{.*}} {scale = 2.500000e-01 : f32}
// CHECK-LABEL: func.func @kernel
// CHECK:         %keys = amdaie.parameter
// CHECK:         amdaie.cascade_flow(%tile_c0r2 -> %tile_c1r2)

// Both splits get the queries from one broadcast, and each has its own keys and values.
// CHECK-DAG:     from_memref %keys_{{[0-9]+}}, {%tile_c0r2}
// CHECK-DAG:     from_memref %keys_{{[0-9]+}}, {%tile_c1r2}
// CHECK-DAG:     from_memref %queries, {%tile_c0r2, %tile_c1r2}

// CHECK:         scf.forall ({{.*}}) in (1, 1, 1, 4)
// CHECK:           amdaie.dma_cpy_nd(%queries_l2_fifo
// CHECK:           scf.for %{{.+}} = %first to %stop
// CHECK:             amdaie.dma_cpy_nd(%keys_l2_fifo
// CHECK:             amdaie.dma_cpy_nd(%values_l2_fifo
// CHECK:           %[[Q:.+]] = amdaie.dma_cpy_nd(%queries_fifo[] [] [],

// The host and the cores go through the same steps. Q is the third input.
// CHECK:           amdaie.core(%tile_c0r2, in : [%{{.+}}, %{{.+}}, %[[Q]]], out : [])
// CHECK:             call @softmax_reset_0
// CHECK:             scf.for %{{.+}} = %first to %stop
// CHECK:               call @qk_matmul_0
// CHECK:               call @softmax_step_0
// CHECK:               call @pv_matmul_0
// CHECK-NOT:         call @softmax_merge_0
// CHECK:             call @softmax_send_0
// CHECK:           amdaie.core(%tile_c1r2, in : [%{{.+}}, %{{.+}}, %[[Q]]], out : [%{{.+}}])
// CHECK:             call @softmax_merge_0
// CHECK-NEXT:        call @softmax_invert_0
// CHECK:               call @softmax_normalize_0

// AIE-DAG: aie.configure_cascade(%tile_c0r2, North, East)
// AIE-DAG: aie.configure_cascade(%tile_c1r2, West, South)

#maps = [affine_map<(i, j, d, e) -> (i, d)>, affine_map<(i, j, d, e) -> (j, d)>,
         affine_map<(i, j, d, e) -> (j, e)>, affine_map<(i, j, d, e) -> (i, e)>]
#plan = {m = 16, n = 16, q_groups = 1, key_heads = 1, kv_splits = 2, q_cores = 1, query_heads = 1,
         rows = 1, depth = 2, mask_steps = 1}
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1", num_cols = 2 : i32}>
!x = memref<64x16xbf16>
module attributes {hal.executable.target = #target} {
  func.func @kernel(%q: !x, %k: !x, %v: !x, %o: !x) attributes {amdaie.plan = #plan} {
    amdaie.attention {indexing_maps = #maps, scale = 0.25 : f32, query_loop = 0, keys_after = 0}
      ins(%q, %k, %v : !x, !x, !x) outs(%o : !x)
    return
  }
}
