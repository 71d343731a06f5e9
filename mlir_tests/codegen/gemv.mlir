// RUN: %core-ir %s | FileCheck %s

// A row may end anywhere in a piece, so a bit of the conf word starts the next, and no branch.
// CHECK: target triple = "aie2"
// CHECK: %[[CONF:.+]] = select i1 {{.+}}, i32 61, i32 60
// CHECK: bf.mac16.conf{{.+}}, i32 %[[CONF]])
// CHECK: bf.mac16.conf{{.+}}, i32 60)
// CHECK: br i1 {{.*}} !llvm.loop
aie.device(npu1) {
  %tile = aie.tile(0, 2)
  %w = aie.buffer(%tile) {address = 4096 : i32} : memref<32x64xbf16>
  %x = aie.buffer(%tile) {address = 16384 : i32} : memref<192xbf16>
  %partials = aie.buffer(%tile) {address = 32768 : i32} : memref<32x16xf32>
  aie.core(%tile) {
    %first = arith.constant 32 : index
    %period = arith.constant 3 : index
    amdaie.gemv.dot(%w, %x, %partials) position(%first, %period)
        : memref<32x64xbf16>, memref<192xbf16>, memref<32x16xf32>
    aie.end
  }
}

// -----

// Sixteen rows are summed together, and leave as one vector.
// CHECK: target triple = "aie2p"
// CHECK: vshuffle
// CHECK: store <16 x {{i32|float}}>
// CHECK-NEXT: ret void
aie.device(npu2) {
  %tile = aie.tile(0, 2)
  %partials = aie.buffer(%tile) {address = 16384 : i32} : memref<16x32xf32>
  %sums = aie.buffer(%tile) {address = 32768 : i32} : memref<16xf32>
  aie.core(%tile) {
    amdaie.gemv.sum(%partials, %sums) : memref<16x32xf32>, memref<16xf32>
    aie.end
  }
}
