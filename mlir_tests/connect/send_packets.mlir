// RUN: amdaie-opt %s --amdaie-send-packets --split-input-file --verify-diagnostics | FileCheck %s

// The host sends both tiles of c as they lie. Each leaves, cut into strips, for its own core.

// CHECK-LABEL: @kernel
// CHECK-SAME:  amdaie.connections = "packet"
// CHECK:       scf.for
// CHECK:       amdaie.dma_cpy_nd(%secondary_fifo[0] [512] [1], %c_host[0] [128] [1])
// CHECK-NOT:   %c_host
// CHECK:       amdaie.core(%upper, in : [%b_in, %a_in], out : [])
// CHECK-NOT:     discarded
// CHECK:         memref.copy
// CHECK-NOT:     discarded
// CHECK:       amdaie.interleave(%b_in, %secondary_fifo) after 2 of 2 arriving 512 {
// CHECK-NEXT:    amdaie.packet from 0 sizes [2, 4, 32] strides [32, 64, 1] to {%upper}
// CHECK-NEXT:    amdaie.packet from 256 sizes [2, 4, 32] strides [32, 64, 1] to {%lower}
!host = memref<32x16xi32>
!host_fifo = !amdaie.logicalobjectfifo<!host>
!l2_fifo = !amdaie.logicalobjectfifo<memref<4x16xi32, 1>, 2>
!l1 = memref<64xi32, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1, 2>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu2", connections = "packet"}>
module attributes {hal.executable.target = #target} {
  func.func @kernel(%x: !host, %c: !host, %a_l2: !l2_fifo, %b_l2: !l2_fifo, %c0_l2: !l2_fifo, %c1_l2: !l2_fifo,
                    %a: !l1_fifo, %b: !l1_fifo, %c0_l1: !l1_fifo, %c1_l1: !l1_fifo, %zero: i32) {
    %i0 = arith.constant 0 : index
    %i1 = arith.constant 1 : index
    %i2 = arith.constant 2 : index
    %i3 = arith.constant 3 : index
    %runs = arith.constant 2 : index
    %upper = amdaie.tile(%i0, %i2)
    %lower = amdaie.tile(%i0, %i3)
    %x_host = amdaie.logicalobjectfifo.from_memref %x, {} : !host -> !host_fifo
    %c_host = amdaie.logicalobjectfifo.from_memref %c, {} : !host -> !host_fifo
    scf.for %run = %i0 to %runs step %i1 {
      %b_fetch = amdaie.dma_cpy_nd(%b_l2[] [] [], %x_host[0] [64] [1]) : (!l2_fifo, !host_fifo)
    }
    %c0_fetch = amdaie.dma_cpy_nd(%c0_l2[] [] [], %c_host[0, 0] [4, 16] [16, 1]) : (!l2_fifo, !host_fifo)
    %c1_fetch = amdaie.dma_cpy_nd(%c1_l2[] [] [], %c_host[4, 0] [4, 16] [16, 1]) : (!l2_fifo, !host_fifo)
    %b_in = amdaie.dma_cpy_nd(%b[] [] [], %b_l2[] [] []) : (!l1_fifo, !l2_fifo)
    %a_in = amdaie.dma_cpy_nd(%a[] [] [], %a_l2[] [] []) : (!l1_fifo, !l2_fifo)
    %c0_in = amdaie.dma_cpy_nd(%c0_l1[] [] [], %c0_l2[0, 0, 0] [2, 4, 8] [8, 16, 1]) : (!l1_fifo, !l2_fifo)
    %c1_in = amdaie.dma_cpy_nd(%c1_l1[] [] [], %c1_l2[0, 0, 0] [2, 4, 8] [8, 16, 1]) : (!l1_fifo, !l2_fifo)
    amdaie.core(%upper, in : [%b_in, %a_in, %c0_in], out : []) {
      %tile = amdaie.logicalobjectfifo.access(%c0_l1, Read) : !l1_fifo -> !l1
      linalg.fill ins(%zero : i32) outs(%tile : !l1)
      amdaie.end
    }
    amdaie.core(%lower, in : [%b_in, %a_in, %c1_in], out : []) {
      %tile = amdaie.logicalobjectfifo.access(%c1_l1, Read) : !l1_fifo -> !l1
      linalg.fill ins(%zero : i32) outs(%tile : !l1)
      amdaie.end
    }
    return
  }
}

// -----

// An operand that the host sends first, as attention does its queries, comes first in the ring.

// CHECK-LABEL: @kernel
// CHECK:       amdaie.dma_cpy_nd(%secondary_fifo
// CHECK:       scf.for
// CHECK:       amdaie.interleave(%b_in, %secondary_fifo) after 0 of 5
!host = memref<32x16xi32>
!host_fifo = !amdaie.logicalobjectfifo<!host>
!l2_fifo = !amdaie.logicalobjectfifo<memref<4x16xi32, 1>, 2>
!l1 = memref<64xi32, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1, 2>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu2", connections = "packet"}>
module attributes {hal.executable.target = #target} {
  func.func @kernel(%x: !host, %c: !host, %a_l2: !l2_fifo, %b_l2: !l2_fifo, %c0_l2: !l2_fifo, %c1_l2: !l2_fifo,
                    %a: !l1_fifo, %b: !l1_fifo, %c0_l1: !l1_fifo, %c1_l1: !l1_fifo, %zero: i32) {
    %i0 = arith.constant 0 : index
    %i1 = arith.constant 1 : index
    %i2 = arith.constant 2 : index
    %i3 = arith.constant 3 : index
    %runs = arith.constant 5 : index
    %upper = amdaie.tile(%i0, %i2)
    %lower = amdaie.tile(%i0, %i3)
    %x_host = amdaie.logicalobjectfifo.from_memref %x, {} : !host -> !host_fifo
    %c_host = amdaie.logicalobjectfifo.from_memref %c, {} : !host -> !host_fifo
    %c0_fetch = amdaie.dma_cpy_nd(%c0_l2[] [] [], %c_host[0, 0] [4, 16] [16, 1]) : (!l2_fifo, !host_fifo)
    %c1_fetch = amdaie.dma_cpy_nd(%c1_l2[] [] [], %c_host[4, 0] [4, 16] [16, 1]) : (!l2_fifo, !host_fifo)
    scf.for %run = %i0 to %runs step %i1 {
      %b_fetch = amdaie.dma_cpy_nd(%b_l2[] [] [], %x_host[0] [64] [1]) : (!l2_fifo, !host_fifo)
    }
    %b_in = amdaie.dma_cpy_nd(%b[] [] [], %b_l2[] [] []) : (!l1_fifo, !l2_fifo)
    %a_in = amdaie.dma_cpy_nd(%a[] [] [], %a_l2[] [] []) : (!l1_fifo, !l2_fifo)
    %c0_in = amdaie.dma_cpy_nd(%c0_l1[] [] [], %c0_l2[0, 0, 0] [2, 4, 8] [8, 16, 1]) : (!l1_fifo, !l2_fifo)
    %c1_in = amdaie.dma_cpy_nd(%c1_l1[] [] [], %c1_l2[0, 0, 0] [2, 4, 8] [8, 16, 1]) : (!l1_fifo, !l2_fifo)
    amdaie.core(%upper, in : [%b_in, %a_in, %c0_in], out : []) {
      %tile = amdaie.logicalobjectfifo.access(%c0_l1, Read) : !l1_fifo -> !l1
      linalg.fill ins(%zero : i32) outs(%tile : !l1)
      amdaie.end
    }
    amdaie.core(%lower, in : [%b_in, %a_in, %c1_in], out : []) {
      %tile = amdaie.logicalobjectfifo.access(%c1_l1, Read) : !l1_fifo -> !l1
      linalg.fill ins(%zero : i32) outs(%tile : !l1)
      amdaie.end
    }
    return
  }
}

// -----

// CHECK-LABEL: @kernel
// CHECK-SAME:  amdaie.connections = "combine"
// CHECK:       amdaie.core(%upper, in : [%b_in, %a_in, %c0_in], out : [])
!host = memref<32x16xi32>
!host_fifo = !amdaie.logicalobjectfifo<!host>
!l2_fifo = !amdaie.logicalobjectfifo<memref<4x16xi32, 1>, 2>
!l1 = memref<64xi32, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1, 2>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu2", connections = "packet"}>
module attributes {hal.executable.target = #target} {
  // expected-warning @+1 {{kernel uses combine instead of packet: a wave needs a chain of 26 BDs, and a memory tile's channel has 24}}
  func.func @kernel(%x: !host, %c: !host, %a_l2: !l2_fifo, %b_l2: !l2_fifo, %c0_l2: !l2_fifo, %c1_l2: !l2_fifo,
                    %a: !l1_fifo, %b: !l1_fifo, %c0_l1: !l1_fifo, %c1_l1: !l1_fifo, %zero: i32) {
    %i0 = arith.constant 0 : index
    %i1 = arith.constant 1 : index
    %i2 = arith.constant 2 : index
    %i3 = arith.constant 3 : index
    %runs = arith.constant 24 : index
    %upper = amdaie.tile(%i0, %i2)
    %lower = amdaie.tile(%i0, %i3)
    %x_host = amdaie.logicalobjectfifo.from_memref %x, {} : !host -> !host_fifo
    %c_host = amdaie.logicalobjectfifo.from_memref %c, {} : !host -> !host_fifo
    scf.for %run = %i0 to %runs step %i1 {
      %b_fetch = amdaie.dma_cpy_nd(%b_l2[] [] [], %x_host[0] [64] [1]) : (!l2_fifo, !host_fifo)
    }
    %c0_fetch = amdaie.dma_cpy_nd(%c0_l2[] [] [], %c_host[0, 0] [4, 16] [16, 1]) : (!l2_fifo, !host_fifo)
    %c1_fetch = amdaie.dma_cpy_nd(%c1_l2[] [] [], %c_host[4, 0] [4, 16] [16, 1]) : (!l2_fifo, !host_fifo)
    %b_in = amdaie.dma_cpy_nd(%b[] [] [], %b_l2[] [] []) : (!l1_fifo, !l2_fifo)
    %a_in = amdaie.dma_cpy_nd(%a[] [] [], %a_l2[] [] []) : (!l1_fifo, !l2_fifo)
    %c0_in = amdaie.dma_cpy_nd(%c0_l1[] [] [], %c0_l2[0, 0, 0] [2, 4, 8] [8, 16, 1]) : (!l1_fifo, !l2_fifo)
    %c1_in = amdaie.dma_cpy_nd(%c1_l1[] [] [], %c1_l2[0, 0, 0] [2, 4, 8] [8, 16, 1]) : (!l1_fifo, !l2_fifo)
    amdaie.core(%upper, in : [%b_in, %a_in, %c0_in], out : []) {
      %tile = amdaie.logicalobjectfifo.access(%c0_l1, Read) : !l1_fifo -> !l1
      linalg.fill ins(%zero : i32) outs(%tile : !l1)
      amdaie.end
    }
    amdaie.core(%lower, in : [%b_in, %a_in, %c1_in], out : []) {
      %tile = amdaie.logicalobjectfifo.access(%c1_l1, Read) : !l1_fifo -> !l1
      linalg.fill ins(%zero : i32) outs(%tile : !l1)
      amdaie.end
    }
    return
  }
}

// -----

// CHECK-LABEL: @kernel
// CHECK-SAME:  amdaie.connections = "combine"
// CHECK:       amdaie.core(%upper, in : [%b_in, %a_in, %c0_in], out : [])
!host = memref<32x16xi32>
!host_fifo = !amdaie.logicalobjectfifo<!host>
!l2_fifo = !amdaie.logicalobjectfifo<memref<4x16xi32, 1>, 2>
!l1 = memref<64xi32, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1, 2>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu2", connections = "packet"}>
module attributes {hal.executable.target = #target} {
  // expected-warning @+1 {{kernel uses combine instead of packet: the number of transfers is known only at run time}}
  func.func @kernel(%x: !host, %c: !host, %a_l2: !l2_fifo, %b_l2: !l2_fifo, %c0_l2: !l2_fifo, %c1_l2: !l2_fifo,
                    %a: !l1_fifo, %b: !l1_fifo, %c0_l1: !l1_fifo, %c1_l1: !l1_fifo, %zero: i32, %count: index) {
    %i0 = arith.constant 0 : index
    %i1 = arith.constant 1 : index
    %i2 = arith.constant 2 : index
    %i3 = arith.constant 3 : index
    %upper = amdaie.tile(%i0, %i2)
    %lower = amdaie.tile(%i0, %i3)
    %x_host = amdaie.logicalobjectfifo.from_memref %x, {} : !host -> !host_fifo
    %c_host = amdaie.logicalobjectfifo.from_memref %c, {} : !host -> !host_fifo
    scf.for %run = %i0 to %count step %i1 {
      %b_fetch = amdaie.dma_cpy_nd(%b_l2[] [] [], %x_host[0] [64] [1]) : (!l2_fifo, !host_fifo)
    }
    %c0_fetch = amdaie.dma_cpy_nd(%c0_l2[] [] [], %c_host[0, 0] [4, 16] [16, 1]) : (!l2_fifo, !host_fifo)
    %c1_fetch = amdaie.dma_cpy_nd(%c1_l2[] [] [], %c_host[4, 0] [4, 16] [16, 1]) : (!l2_fifo, !host_fifo)
    %b_in = amdaie.dma_cpy_nd(%b[] [] [], %b_l2[] [] []) : (!l1_fifo, !l2_fifo)
    %a_in = amdaie.dma_cpy_nd(%a[] [] [], %a_l2[] [] []) : (!l1_fifo, !l2_fifo)
    %c0_in = amdaie.dma_cpy_nd(%c0_l1[] [] [], %c0_l2[0, 0, 0] [2, 4, 8] [8, 16, 1]) : (!l1_fifo, !l2_fifo)
    %c1_in = amdaie.dma_cpy_nd(%c1_l1[] [] [], %c1_l2[0, 0, 0] [2, 4, 8] [8, 16, 1]) : (!l1_fifo, !l2_fifo)
    amdaie.core(%upper, in : [%b_in, %a_in, %c0_in], out : []) {
      %tile = amdaie.logicalobjectfifo.access(%c0_l1, Read) : !l1_fifo -> !l1
      linalg.fill ins(%zero : i32) outs(%tile : !l1)
      amdaie.end
    }
    amdaie.core(%lower, in : [%b_in, %a_in, %c1_in], out : []) {
      %tile = amdaie.logicalobjectfifo.access(%c1_l1, Read) : !l1_fifo -> !l1
      linalg.fill ins(%zero : i32) outs(%tile : !l1)
      amdaie.end
    }
    return
  }
}
