// RUN: amdaie-opt %s --split-input-file --verify-diagnostics --aie-assign-buffer-addresses --aie-check-memory | FileCheck %s

// CHECK-LABEL: @a_bank_each
// CHECK: %a = aie.buffer(%tile) {address = 16384 : i32}
// CHECK: %b = aie.buffer(%tile) {address = 32768 : i32}
// CHECK: %c = aie.buffer(%tile) {address = 49152 : i32}
// CHECK: %d = aie.buffer(%tile) {address = 1024 : i32}
// CHECK: %e = aie.buffer(%tile) {address = 1088 : i32}
aie.device(npu1) @a_bank_each {
  %tile = aie.tile(0, 2)
  %a = aie.buffer(%tile) : memref<1024xi32>
  %b = aie.buffer(%tile) : memref<1024xi32>
  %c = aie.buffer(%tile) : memref<1024xi32>
  %d = aie.buffer(%tile) : memref<3xi32>
  %e = aie.buffer(%tile) : memref<1xi32>
  aie.core(%tile) { aie.end }
}

// -----

// CHECK-LABEL: @full_to_the_last_byte
// CHECK: %a = aie.buffer(%tile) {address = 38912 : i32}
// CHECK: %b = aie.buffer(%tile) {address = 52224 : i32}
// CHECK: %c = aie.buffer(%tile) {address = 2048 : i32}
aie.device(npu1) @full_to_the_last_byte {
  %tile = aie.tile(0, 2)
  %a = aie.buffer(%tile) : memref<13312xi8>
  %b = aie.buffer(%tile) : memref<13312xi8>
  %c = aie.buffer(%tile) : memref<96x96xf32>
  aie.core(%tile) { aie.end } {stack_size = 2048 : i32}
}

// -----

// CHECK-LABEL: @given
// CHECK: %fixed = aie.buffer(%memory) {address = 64 : i32}
// CHECK: %large = aie.buffer(%memory) {address = 128 : i32}
// CHECK: %small = aie.buffer(%memory) {address = 0 : i32}
// CHECK: %banked = aie.buffer(%core) {address = 32768 : i32, mem_bank = 2 : i32}
aie.device(npu1) @given {
  %memory = aie.tile(0, 1)
  %core = aie.tile(0, 2)
  %fixed = aie.buffer(%memory) {address = 64 : i32} : memref<4xi32>
  %large = aie.buffer(%memory) : memref<32xi32>
  %small = aie.buffer(%memory) : memref<16xi32>
  %banked = aie.buffer(%core) {mem_bank = 2 : i32} : memref<16xi32>
}

// -----

aie.device(npu1) {
  %tile = aie.tile(0, 2)
  %a = aie.buffer(%tile) : memref<64512xi8>
  // expected-error @+1 {{tile (0, 2) has no room for this buffer: its buffers take 64576 bytes and its stack 1024, of 65536}}
  %b = aie.buffer(%tile) : memref<1xi32>
  aie.core(%tile) { aie.end }
}
