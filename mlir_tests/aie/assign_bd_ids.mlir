// RUN: amdaie-opt %s --split-input-file --verify-diagnostics --aie-assign-bd-ids | FileCheck %s

// Odd channels of a memory tile use the upper half of its BDs.
// CHECK-LABEL: @pools
// CHECK: aie.dma_bd({{.*}}, 0, 8) {bd_id = 1 : i32, next_bd_id = 0 : i32}
// CHECK: aie.dma_bd({{.*}}, 8, 8) {bd_id = 0 : i32, next_bd_id = 1 : i32}
// CHECK: aie.dma_bd({{.*}}, 0, 16) {bd_id = 24 : i32}
aie.device(npu1) @pools {
  %memory = aie.tile(0, 1)
  %buffer = aie.buffer(%memory) : memref<16xi32>
  aie.memtile_dma(%memory) {
    aie.dma_start(S2MM, 0, ^ping, ^next)
  ^ping:
    aie.dma_bd(%buffer : memref<16xi32>, 0, 8)
    aie.next_bd ^pong
  ^pong:
    aie.dma_bd(%buffer : memref<16xi32>, 8, 8) {bd_id = 0 : i32}
    aie.next_bd ^ping
  ^next:
    aie.dma_start(MM2S, 1, ^once, ^end)
  ^once:
    aie.dma_bd(%buffer : memref<16xi32>, 0, 16)
    aie.next_bd ^end
  ^end:
    aie.end
  }
}

// -----

// CHECK-LABEL: @tasks
// CHECK: aie.dma_bd({{.*}}, 0, 1) {bd_id = 1 : i32}
// CHECK: aie.dma_bd({{.*}}, 0, 2) {bd_id = 2 : i32}
// CHECK: aie.dma_bd({{.*}}, 0, 3) {bd_id = 1 : i32}
aie.device(npu1) @tasks {
  %shim = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%shim, MM2S, 0)
  aie.runtime_sequence(%a: memref<8xi32>) {
    aiex.npu.dma_memcpy_nd(%a[0, 0, 0, 0][1, 1, 1, 8][0, 0, 0, 1]) {id = 0 : i64, metadata = @in} : memref<8xi32>
    %first = aiex.dma_configure_task_for @in {
      aie.dma_bd(%a : memref<8xi32>, 0, 1)
      aie.end
    }
    %second = aiex.dma_configure_task(%shim, MM2S, 1) {
      aie.dma_bd(%a : memref<8xi32>, 0, 2)
      aie.end
    }
    aiex.dma_free_task(%first)
    %third = aiex.dma_configure_task_for @in {
      aie.dma_bd(%a : memref<8xi32>, 0, 3)
      aie.end
    }
  }
}

// -----

aie.device(npu1) {
  %memory = aie.tile(0, 1)
  %buffer = aie.buffer(%memory) : memref<16xi32>
  aie.memtile_dma(%memory) {
    aie.dma_start(MM2S, 1, ^bd, ^end)
  ^bd:
    // expected-error @+1 {{MM2S channel 1 of tile (0, 1) can use only BDs 24 to 47}}
    aie.dma_bd(%buffer : memref<16xi32>) {bd_id = 3 : i32}
    aie.next_bd ^bd
  ^end:
    aie.end
  }
}

// -----

aie.device(npu1) {
  %core = aie.tile(0, 2)
  %buffer = aie.buffer(%core) : memref<16xi32>
  aie.mem(%core) {
    // expected-error @+1 {{there is no S2MM channel 2 of tile (0, 2): it has 2 channels each way}}
    aie.dma_start(S2MM, 2, ^bd, ^end)
  ^bd:
    aie.dma_bd(%buffer : memref<16xi32>)
    aie.next_bd ^bd
  ^end:
    aie.end
  }
}

// -----

aie.device(npu1) {
  %core = aie.tile(0, 2)
  %b = aie.buffer(%core) : memref<4xi32>
  aie.mem(%core) {
    aie.dma_start(S2MM, 0, ^bb0, ^end)
  ^bb0: aie.dma_bd(%b : memref<4xi32>) aie.next_bd ^bb1
  ^bb1: aie.dma_bd(%b : memref<4xi32>) aie.next_bd ^bb2
  ^bb2: aie.dma_bd(%b : memref<4xi32>) aie.next_bd ^bb3
  ^bb3: aie.dma_bd(%b : memref<4xi32>) aie.next_bd ^bb4
  ^bb4: aie.dma_bd(%b : memref<4xi32>) aie.next_bd ^bb5
  ^bb5: aie.dma_bd(%b : memref<4xi32>) aie.next_bd ^bb6
  ^bb6: aie.dma_bd(%b : memref<4xi32>) aie.next_bd ^bb7
  ^bb7: aie.dma_bd(%b : memref<4xi32>) aie.next_bd ^bb8
  ^bb8: aie.dma_bd(%b : memref<4xi32>) aie.next_bd ^bb9
  ^bb9: aie.dma_bd(%b : memref<4xi32>) aie.next_bd ^bb10
  ^bb10: aie.dma_bd(%b : memref<4xi32>) aie.next_bd ^bb11
  ^bb11: aie.dma_bd(%b : memref<4xi32>) aie.next_bd ^bb12
  ^bb12: aie.dma_bd(%b : memref<4xi32>) aie.next_bd ^bb13
  ^bb13: aie.dma_bd(%b : memref<4xi32>) aie.next_bd ^bb14
  ^bb14: aie.dma_bd(%b : memref<4xi32>) aie.next_bd ^bb15
  ^bb15: aie.dma_bd(%b : memref<4xi32>) aie.next_bd ^bb16
  // expected-error @+1 {{S2MM channel 0 of tile (0, 2) needs another BD, but BDs 0 to 15 are all in use}}
  ^bb16: aie.dma_bd(%b : memref<4xi32>) aie.next_bd ^end
  ^end:
    aie.end
  }
}
