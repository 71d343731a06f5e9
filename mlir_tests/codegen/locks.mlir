// RUN: %core-ir %s | FileCheck %s

// A core sets its rounding mode first. Its own locks start at 48, and -1 acquires one.
// CHECK: target triple = "aie2"
// CHECK: @buffer0 = external global [4 x i8]
// CHECK: define void @main()
// CHECK: @llvm.aie2.set.ctrl.reg(i32 6, i32 12)
// CHECK: @llvm.aie2.acquire(i32 50, i32 -1)
// CHECK-NEXT: load volatile i32, ptr @buffer0
// CHECK-NEXT: @llvm.aie2.release(i32 50, i32 1)
aie.device(npu1) {
  %tile = aie.tile(0, 2)
  %lock = aie.lock(%tile, 2)
  %word = aie.buffer(%tile) {address = 1024 : i32} : memref<i32>
  aie.core(%tile) {
    aie.use_lock(%lock, AcquireGreaterEqual, 1)
    %0 = memref.load %word[] : memref<i32>
    aie.use_lock(%lock, Release, 1)
    aie.end
  }
}

// -----

// CHECK: error: core (0, 2) cannot reach an aie.lock of tile (2, 2)
aie.device(npu2) {
  %tile = aie.tile(0, 2)
  %far = aie.tile(2, 2)
  %lock = aie.lock(%far, 0)
  aie.core(%tile) {
    aie.use_lock(%lock, Release, 1)
    aie.end
  }
}
