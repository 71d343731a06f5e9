// RUN: amdaie-opt %s --amdaie-plan --amdaie-distribute --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s

// K has 4 bits and V has 3. Each is unpacked into the strips that its matmul needs.
// CHECK:       amdaie.unpack
// CHECK-SAME:  share = 0 : i64, shares = 2 {{.*}}memref<64x32xi8, {{.*}}memref<8x64x8xbf16
// CHECK:       amdaie.unpack
// CHECK-SAME:  share = 0 : i64, shares = 2 {{.*}}memref<64x24xi8, {{.*}}memref<16x64x4xbf16

// A team of two takes each of two splits. No number of the batch is a parameter.
// CHECK-LABEL: func.func @batch
// CHECK-NOT:   amdaie.parameter
// CHECK:       amdaie.host.check {{.*}} "the length of query_starts"
// CHECK-COUNT-2: amdaie.cascade_flow
// CHECK:       %packed_l2 = memref.alloc() : memref<1x3840xi8, 1 : i32>
// CHECK:       scf.forall (%[[SEQUENCE:[^)]+]])
// CHECK:       amdaie.core(%tile_c0r2
// CHECK:         scf.for %round
// CHECK:           scf.for %step
// CHECK:             call @unpack_0
// CHECK:             amdaie.barrier below(0) above(1)
// CHECK:             call @copy_0
// CHECK-NEXT:        amdaie.barrier below(0) above(1)
// CHECK:             call @unpack_1
// CHECK:           scf.for %step
// CHECK:             call @restripe_0
// CHECK:           call @softmax_send_0
// CHECK:       %[[PREFIX:.+]] = amdaie.host.load %lengths[%[[SEQUENCE]]]
// CHECK:       amdaie.host.check %[[PREFIX]] from %c0
// CHECK:       %[[PAGE:.+]] = amdaie.host.load %table[%[[SEQUENCE]],
// CHECK:       amdaie.host.check %[[PAGE]] from %c0
// CHECK:       from_memref %k_codes
// CHECK-NOT:   amdaie.host.stage
module attributes {hal.executable.target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb",
    {num_cols = 2 : i32, num_rows = 2 : i32, target_device = "npu1"}>} {
  func.func @batch(%q: memref<?x2x64xbf16>, %k: memref<?x1x64xbf16>, %v: memref<?x1x64xbf16>,
      %k_codes: memref<?x16x1x32xi8>, %v_codes: memref<?x16x1x24xi8>,
      %k_scales: memref<?x16x1x1xbf16>, %v_scales: memref<?x16x1x1xbf16>,
      %k_book: memref<16xbf16>, %v_book: memref<8xbf16>, %table: memref<?x?xi32>,
      %lengths: memref<?xi32>, %starts: memref<?xi32>, %o: memref<?x2x64xbf16>) {
    amdaie.paged_attention(%q, %k, %v, %k_codes, %v_codes, %k_scales, %v_scales, %k_book,
        %v_book, %table, %lengths, %starts, %o) {scale = 0.125 : f32} : memref<?x2x64xbf16>,
        memref<?x1x64xbf16>, memref<?x1x64xbf16>, memref<?x16x1x32xi8>, memref<?x16x1x24xi8>,
        memref<?x16x1x1xbf16>, memref<?x16x1x1xbf16>, memref<16xbf16>, memref<8xbf16>,
        memref<?x?xi32>, memref<?xi32>, memref<?xi32>, memref<?x2x64xbf16>
    return
  }
}

// -----

// CHECK-LABEL: func.func @one_sequence
// CHECK:       amdaie.host.check {{.*}} "the number of sequences"
// CHECK:       amdaie.parameter
module attributes {hal.executable.target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb",
    {num_cols = 2 : i32, num_rows = 2 : i32, target_device = "npu1"}>} {
  func.func @one_sequence(%q: memref<?x2x64xbf16>, %k: memref<?x1x64xbf16>,
      %v: memref<?x1x64xbf16>, %k_codes: memref<?x16x1x32xi8>, %v_codes: memref<?x16x1x24xi8>,
      %k_scales: memref<?x16x1x1xbf16>, %v_scales: memref<?x16x1x1xbf16>,
      %k_book: memref<16xbf16>, %v_book: memref<8xbf16>, %table: memref<?x?xi32>,
      %lengths: memref<?xi32>, %o: memref<?x2x64xbf16>) {
    amdaie.paged_attention(%q, %k, %v, %k_codes, %v_codes, %k_scales, %v_scales, %k_book,
        %v_book, %table, %lengths, %o) {scale = 0.125 : f32} : memref<?x2x64xbf16>,
        memref<?x1x64xbf16>, memref<?x1x64xbf16>, memref<?x16x1x32xi8>, memref<?x16x1x24xi8>,
        memref<?x16x1x1xbf16>, memref<?x16x1x1xbf16>, memref<16xbf16>, memref<8xbf16>,
        memref<?x?xi32>, memref<?xi32>, memref<?x2x64xbf16>
    return
  }
}

// -----

module attributes {hal.executable.target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb",
    {num_cols = 2 : i32, num_rows = 2 : i32, target_device = "npu1"}>} {
  func.func @wrong_bits(%q: memref<?x2x64xbf16>, %k: memref<?x1x64xbf16>,
      %v: memref<?x1x64xbf16>, %k_codes: memref<?x16x1x24xi8>, %v_codes: memref<?x16x1x24xi8>,
      %k_scales: memref<?x16x1x1xbf16>, %v_scales: memref<?x16x1x1xbf16>,
      %k_book: memref<16xbf16>, %v_book: memref<8xbf16>, %table: memref<?x?xi32>,
      %lengths: memref<?xi32>, %starts: memref<?xi32>, %o: memref<?x2x64xbf16>) {
    // expected-error @+1 {{k_codes has 24 bytes for each head}}
    amdaie.paged_attention(%q, %k, %v, %k_codes, %v_codes, %k_scales, %v_scales, %k_book,
        %v_book, %table, %lengths, %starts, %o) {scale = 0.125 : f32} : memref<?x2x64xbf16>,
        memref<?x1x64xbf16>, memref<?x1x64xbf16>, memref<?x16x1x24xi8>, memref<?x16x1x24xi8>,
        memref<?x16x1x1xbf16>, memref<?x16x1x1xbf16>, memref<16xbf16>, memref<8xbf16>,
        memref<?x?xi32>, memref<?xi32>, memref<?xi32>, memref<?x2x64xbf16>
    return
  }
}

// -----

module attributes {hal.executable.target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb",
    {num_cols = 2 : i32, num_rows = 2 : i32, target_device = "npu1"}>} {
  func.func @wrong_type(%q: memref<?x2x64xf32>, %k: memref<?x1x64xbf16>,
      %v: memref<?x1x64xbf16>, %k_codes: memref<?x16x1x32xi8>, %v_codes: memref<?x16x1x24xi8>,
      %k_scales: memref<?x16x1x1xbf16>, %v_scales: memref<?x16x1x1xbf16>,
      %k_book: memref<16xbf16>, %v_book: memref<8xbf16>, %table: memref<?x?xi32>,
      %lengths: memref<?xi32>, %starts: memref<?xi32>, %o: memref<?x2x64xbf16>) {
    // expected-error @+1 {{q must be a contiguous memref of bf16}}
    amdaie.paged_attention(%q, %k, %v, %k_codes, %v_codes, %k_scales, %v_scales, %k_book,
        %v_book, %table, %lengths, %starts, %o) {scale = 0.125 : f32} : memref<?x2x64xf32>,
        memref<?x1x64xbf16>, memref<?x1x64xbf16>, memref<?x16x1x32xi8>, memref<?x16x1x24xi8>,
        memref<?x16x1x1xbf16>, memref<?x16x1x1xbf16>, memref<16xbf16>, memref<8xbf16>,
        memref<?x?xi32>, memref<?xi32>, memref<?xi32>, memref<?x2x64xbf16>
    return
  }
}
