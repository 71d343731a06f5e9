// RUN: amdaie-opt %s --split-input-file --verify-diagnostics --aie-assign-buffer-addresses --aie-check-memory | FileCheck %s

// Buffers go to the top, and the stack gets the rest.
// CHECK-LABEL: @the_rest_is_stack
// CHECK: %a = aie.buffer(%tile) {address = 61440 : i32}
// CHECK: %b = aie.buffer(%tile) {address = 61376 : i32}
// CHECK: stack_size = 61376
aie.device(npu1) @the_rest_is_stack {
  %tile = aie.tile(0, 2)
  %a = aie.buffer(%tile) : memref<1024xi32>
  %b = aie.buffer(%tile) : memref<3xi32>
  aie.core(%tile) { aie.end }
}

// -----

// The operands of a matmul get a bank each. The two buffers of one operand may share theirs.
// CHECK-LABEL: @a_bank_for_each_operand
// CHECK: %a0 = aie.buffer(%tile) {address = 28672 : i32}
// CHECK: %a1 = aie.buffer(%tile) {address = 24576 : i32}
// CHECK: %b0 = aie.buffer(%tile) {address = 45056 : i32}
// CHECK: %b1 = aie.buffer(%tile) {address = 40960 : i32}
// CHECK: %c = aie.buffer(%tile) {address = 49152 : i32}
// CHECK: stack_size = 24576
aie.device(npu1) @a_bank_for_each_operand {
  %tile = aie.tile(0, 2)
  %a0 = aie.buffer(%tile) : memref<64x16xi32>
  %a1 = aie.buffer(%tile) : memref<64x16xi32>
  %b0 = aie.buffer(%tile) : memref<16x64xi32>
  %b1 = aie.buffer(%tile) : memref<16x64xi32>
  %c = aie.buffer(%tile) : memref<64x64xi32>
  aie.core(%tile) {
    %is_odd = arith.constant true
    %a = arith.select %is_odd, %a1, %a0 : memref<64x16xi32>
    %b = arith.select %is_odd, %b1, %b0 : memref<16x64xi32>
    linalg.matmul ins(%a, %b : memref<64x16xi32>, memref<16x64xi32>) outs(%c : memref<64x64xi32>)
    aie.end
  }
}

// -----

// No one move helps here, unless the other buffers stay in their banks.
// CHECK-LABEL: @three_small_operands
// CHECK: %a = aie.buffer(%tile) {address = 24576 : i32}
// CHECK: %b = aie.buffer(%tile) {address = 45056 : i32}
// CHECK: %c = aie.buffer(%tile) {address = 57344 : i32}
aie.device(npu1) @three_small_operands {
  %tile = aie.tile(0, 2)
  %a = aie.buffer(%tile) : memref<64x32xi32>
  %b = aie.buffer(%tile) : memref<32x32xi32>
  %c = aie.buffer(%tile) : memref<64x32xi32>
  aie.core(%tile) {
    linalg.matmul ins(%a, %b : memref<64x32xi32>, memref<32x32xi32>) outs(%c : memref<64x32xi32>)
    aie.end
  }
}

// -----

// CHECK-LABEL: @full_to_the_last_byte
// CHECK: %a = aie.buffer(%tile) {address = 15360 : i32}
// CHECK: %b = aie.buffer(%tile) {address = 2048 : i32}
// CHECK: %c = aie.buffer(%tile) {address = 28672 : i32}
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
