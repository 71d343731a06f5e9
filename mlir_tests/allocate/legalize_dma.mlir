// RUN: amdaie-opt %s --amdaie-legalize-dma --split-input-file --verify-diagnostics | FileCheck %s

// Contiguous dimensions merge. A run of 2048 words overflows a size field, and is split.

// CHECK: %in([] [] [], [8192] [8192] [1])
// CHECK: %in([] [] [], [0, 0, 0] [2, 4, 1024] [8192, 1024, 1])
!l2 = memref<16384xbf16, 1>
!l2_fifo = !amdaie.logicalobjectfifo<!l2>
!l1 = memref<8192xbf16, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @kernel(%l1: !l1_fifo, %l2: !l2_fifo) {
    %in = amdaie.connection(%l1, %l2) : (!l1_fifo, !l2_fifo)
    %0 = amdaie.npu.circular_dma_cpy_nd %in([0, 0] [128, 64] [64, 1], [1, 0, 0] [1, 1024, 8] [8192, 8, 1])
    %1 = amdaie.npu.circular_dma_cpy_nd %in([] [] [], [0, 0] [2, 4096] [8192, 1])
    return
  }
}

// -----

!l2 = memref<16384xi8, 1>
!l2_fifo = !amdaie.logicalobjectfifo<!l2>
!l1 = memref<8192xi8, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @kernel(%l1: !l1_fifo, %l2: !l2_fifo) {
    %in = amdaie.connection(%l1, %l2) : (!l1_fifo, !l2_fifo)
    // expected-error @+1 {{DMAs move aligned words of 4 bytes}}
    %0 = amdaie.npu.circular_dma_cpy_nd %in([] [] [], [0, 0] [64, 128] [1, 64])
    return
  }
}

// -----

!l2 = memref<16384xi32, 1>
!l2_fifo = !amdaie.logicalobjectfifo<!l2>
!l1 = memref<8192xi32, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @kernel(%l1: !l1_fifo, %l2: !l2_fifo) {
    %in = amdaie.connection(%l1, %l2) : (!l1_fifo, !l2_fifo)
    // expected-error @+1 {{needs 32 BDs of 4 dimensions; a memory tile's channel has 24}}
    %0 = amdaie.npu.circular_dma_cpy_nd %in([] [] [], [0, 0, 0, 0, 0] [32, 2, 2, 2, 2] [1, 512, 128, 256, 32])
    return
  }
}
