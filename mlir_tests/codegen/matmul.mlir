// RUN: %core-ir %s | FileCheck %s

// The fill becomes bit 0 of the first MAC's configuration word, and stores nothing.
// CHECK: target triple = "aie2"
// CHECK-NOT: store
// CHECK: = call <8 x i64> @llvm.aie2.bf.mac16.conf({{.*}}, i32 29)
// CHECK-NOT: store
// CHECK: = call <8 x i64> @llvm.aie2.bf.mac16.conf({{.*}}, i32 28)
// CHECK: store <8 x i64>
// CHECK: br i1 {{.*}} !llvm.loop
// CHECK: "llvm.loop.itercount.range"
aie.device(npu1) {
  %tile = aie.tile(0, 2)
  %a = aie.buffer(%tile) {address = 16384 : i32} : memref<2x64x4x8xbf16>
  %b = aie.buffer(%tile) {address = 32768 : i32} : memref<2x8x4xbf16>
  %c = aie.buffer(%tile) {address = 49152 : i32} : memref<64x4x4xf32>
  aie.core(%tile) {
    %zero = arith.constant 0.0 : f32
    linalg.fill ins(%zero : f32) outs(%c : memref<64x4x4xf32>)
    linalg.generic {
        indexing_maps = [affine_map<(M, K, m, n, k) -> (K, M, m, k)>,
                         affine_map<(M, K, m, n, k) -> (K, k, n)>,
                         affine_map<(M, K, m, n, k) -> (M, m, n)>],
        iterator_types = ["parallel", "reduction", "parallel", "parallel", "reduction"]}
        ins(%a, %b : memref<2x64x4x8xbf16>, memref<2x8x4xbf16>) outs(%c : memref<64x4x4xf32>) {
    ^bb0(%x: bf16, %y: bf16, %acc: f32):
      %0 = arith.extf %x : bf16 to f32
      %1 = arith.extf %y : bf16 to f32
      %2 = arith.mulf %0, %1 : f32
      %3 = arith.addf %acc, %2 : f32
      linalg.yield %3 : f32
    }
    aie.end
  }
}

// -----

// CHECK: error: a core multiplies floats only as bf16 matrices in contiguous 8x8x8 blocks
aie.device(npu2) {
  %tile = aie.tile(0, 2)
  %a = aie.buffer(%tile) {address = 1024 : i32} : memref<16x16xf32>
  %c = aie.buffer(%tile) {address = 2048 : i32} : memref<16x16xf32>
  aie.core(%tile) {
    linalg.matmul ins(%a, %a : memref<16x16xf32>, memref<16x16xf32>) outs(%c : memref<16x16xf32>)
    aie.end
  }
}
