// RUN: amdaie-opt %s --split-input-file --verify-diagnostics --aie-check-memory | FileCheck %s

// CHECK: @touching
aie.device(npu1) @touching {
  %tile = aie.tile(0, 2)
  %a = aie.buffer(%tile) {address = 1024 : i32} : memref<16xi32>
  %b = aie.buffer(%tile) {address = 1088 : i32} : memref<64448xi8>
  aie.core(%tile) { aie.end }
}

// -----

aie.device(npu1) {
  %tile = aie.tile(0, 2)
  // expected-error @+1 {{the buffer overlaps the stack of tile (0, 2), which ends at 2048}}
  %a = aie.buffer(%tile) {address = 1024 : i32} : memref<16xi32>
  aie.core(%tile) { aie.end } {stack_size = 2048 : i32}
}

// -----

aie.device(npu1) {
  %tile = aie.tile(0, 1)
  %a = aie.buffer(%tile) {address = 0 : i32} : memref<17xi32>
  // expected-error @+1 {{the buffer overlaps the buffer at 0 of tile (0, 1), which ends at 68}}
  %b = aie.buffer(%tile) {address = 64 : i32} : memref<16xi32>
}

// -----

aie.device(npu1) {
  %tile = aie.tile(0, 2)
  // expected-error @+1 {{bytes 65532 to 65540 lie outside the 65536 bytes of tile (0, 2)}}
  %a = aie.buffer(%tile) {address = 65532 : i32} : memref<2xi32>
}

// -----

aie.device(npu1) {
  %tile = aie.tile(0, 2)
  // expected-error @+1 {{the stack does not fit in the 65536 bytes of tile (0, 2)}}
  aie.core(%tile) { aie.end } {stack_size = 65600 : i32}
}
