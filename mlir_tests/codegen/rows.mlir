// RUN: %core-ir %s | FileCheck %s

// Blocks are added lane by lane in the loop. Each row's lanes are combined after it, by shuffles,
// and the sums leave as vectors.
// CHECK: target triple = "aie2p"
// CHECK: define void @main()
// CHECK-NOT: vshuffle
// CHECK: accfloat.add.conf
// CHECK-NOT: vshuffle
// CHECK: br i1 {{.*}} !llvm.loop
// CHECK: vshuffle
// CHECK: store <{{[48]}} x {{i32|float}}>
aie.device(npu2) {
  %tile = aie.tile(0, 2)
  %x = aie.buffer(%tile) {address = 16384 : i32} : memref<12x8x8xf32>
  %sums = aie.buffer(%tile) {address = 32768 : i32} : memref<8xf32>
  aie.core(%tile) {
    linalg.reduce ins(%x : memref<12x8x8xf32>) outs(%sums : memref<8xf32>) dimensions = [0, 2]
      (%element: f32, %sum: f32) {
        %0 = arith.addf %element, %sum : f32
        linalg.yield %0 : f32
      }
    aie.end
  }
}

// -----

// A ragged end is stored element by element, so that nothing past it changes.
// CHECK: target triple = "aie2"
// CHECK-COUNT-3: store i32
// CHECK-NEXT: ret void
aie.device(npu1) {
  %tile = aie.tile(0, 2)
  %x = aie.buffer(%tile) {address = 1024 : i32} : memref<3xf32>
  aie.core(%tile) {
    linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
        outs(%x : memref<3xf32>) {
    ^bb0(%old: f32):
      %0 = arith.negf %old : f32
      linalg.yield %0 : f32
    }
    aie.end
  }
}

// -----

// CHECK: error: operand 1 of the epilogue has no layout that cores can use
aie.device(npu1) {
  %tile = aie.tile(0, 2)
  %x = aie.buffer(%tile) {address = 1024 : i32} : memref<8x16xf32>
  %columns = aie.buffer(%tile) {address = 2048 : i32} : memref<16xf32>
  aie.core(%tile) {
    linalg.reduce ins(%x : memref<8x16xf32>) outs(%columns : memref<16xf32>) dimensions = [0]
      (%element: f32, %sum: f32) {
        %0 = arith.addf %element, %sum : f32
        linalg.yield %0 : f32
      }
    aie.end
  }
}
