// RUN: amdaie-opt %s --amdaie-reprogram --split-input-file --verify-diagnostics | FileCheck %s

// Each tile of c goes from the host to its core, whose DMA cuts it into strips.

// CHECK-LABEL: @kernel
// CHECK-SAME:  amdaie.connections = "reprogram"
// CHECK:       %[[UPPER:extra_fifo.*]] = amdaie.logicalobjectfifo.from_memref %{{.*}}, {%upper}
// CHECK:       %[[C0:.*]] = amdaie.dma_cpy_nd(%[[UPPER]][0, 0, 0] [4, 2, 8] [8, 32, 1], %c_host[0] [64] [1])
// CHECK:       %[[C1:.*]] = amdaie.dma_cpy_nd(%{{.*}}[0, 0, 0] [4, 2, 8] [8, 32, 1], %c_host[64] [64] [1])
// CHECK:       amdaie.core(%upper, in : [%b_in, %a_in, %[[C0]]], out : [])
// CHECK-NEXT:    amdaie.logicalobjectfifo.access(%[[UPPER]], Read)
// CHECK:       amdaie.reuse_channel %[[C0]] from %b_in after 4
// CHECK-NEXT:  amdaie.reuse_channel %[[C1]] from %b_in after 4
!host = memref<32x16xi32>
!host_fifo = !amdaie.logicalobjectfifo<!host>
!l2_fifo = !amdaie.logicalobjectfifo<memref<4x16xi32, 1>, 2>
!l1 = memref<64xi32, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1, 2>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu2", connections = "reprogram"}>
module attributes {hal.executable.target = #target} {
  func.func @kernel(%x: !host, %c: !host, %a_l2: !l2_fifo, %b_l2: !l2_fifo, %c0_l2: !l2_fifo, %c1_l2: !l2_fifo,
                    %a: !l1_fifo, %b: !l1_fifo, %c0_l1: !l1_fifo, %c1_l1: !l1_fifo, %zero: i32) {
    %i0 = arith.constant 0 : index
    %i1 = arith.constant 1 : index
    %i2 = arith.constant 2 : index
    %i3 = arith.constant 3 : index
    %runs = arith.constant 4 : index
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
// CHECK-SAME:  amdaie.connections = "reprogram"
!host = memref<32x16xi32>
!host_fifo = !amdaie.logicalobjectfifo<!host>
!l2_fifo = !amdaie.logicalobjectfifo<memref<4x16xi32, 1>, 2>
!l1 = memref<64xi32, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1, 2>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1", connections = "reprogram"}>
// expected-warning @+1 {{reported to hang npu1}}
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

// A task that ended halfway round the ring would leave the next pass at the wrong buffer.

// CHECK-LABEL: @kernel
// CHECK-SAME:  amdaie.connections = "combine"
// CHECK:       amdaie.core(%upper, in : [%b_in, %a_in, %c0_in], out : [])
!host = memref<32x16xi32>
!host_fifo = !amdaie.logicalobjectfifo<!host>
!l2_fifo = !amdaie.logicalobjectfifo<memref<4x16xi32, 1>, 2>
!l1 = memref<64xi32, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1, 2>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu2", connections = "reprogram"}>
module attributes {hal.executable.target = #target} {
  // expected-warning @+1 {{kernel uses combine instead of reprogram: a core takes 3 objects in a wave}}
  func.func @kernel(%x: !host, %c: !host, %a_l2: !l2_fifo, %b_l2: !l2_fifo, %c0_l2: !l2_fifo, %c1_l2: !l2_fifo,
                    %a: !l1_fifo, %b: !l1_fifo, %c0_l1: !l1_fifo, %c1_l1: !l1_fifo, %zero: i32) {
    %i0 = arith.constant 0 : index
    %i1 = arith.constant 1 : index
    %i2 = arith.constant 2 : index
    %i3 = arith.constant 3 : index
    %runs = arith.constant 3 : index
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
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu2", connections = "reprogram"}>
module attributes {hal.executable.target = #target} {
  // expected-warning @+1 {{kernel uses combine instead of reprogram: an extra operand comes before the connection's last object}}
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
