// RUN: amdaie-opt %s --iree-amdaie-combine-logical-objectfifos-for-connection-reuse --split-input-file --remarks --verify-diagnostics | FileCheck %s

// Each core wants its own tile of c. Both tiles follow b's, and each core discards the other's.

// CHECK-LABEL: @kernel
// CHECK-SAME:  amdaie.connections = "combine"
// CHECK:       amdaie.dma_cpy_nd(%b_l2[] [] [], %x_host
// CHECK-NEXT:  amdaie.dma_cpy_nd(%b_l2[] [] [], %c_host[0] [128] [1])
// CHECK-NOT:   %c_host
// CHECK:       amdaie.core(%upper, in : [%a_in, %b_in], out : [])
// CHECK:         %[[KEPT:kept.*]] = amdaie.logicalobjectfifo.access(%b, Read)
// CHECK:         memref.copy %[[KEPT]]
// CHECK:         %discarded{{.*}} = amdaie.logicalobjectfifo.access(%b, Read)
// CHECK:         linalg.fill
// CHECK:       amdaie.core(%lower, in : [%a_in, %b_in], out : [])
// CHECK:         %discarded{{.*}} = amdaie.logicalobjectfifo.access(%b, Read)
// CHECK:         memref.copy
// CHECK-NOT:     amdaie.logicalobjectfifo.access
// CHECK:         linalg.fill
!host = memref<32x16xi32>
!host_fifo = !amdaie.logicalobjectfifo<!host>
!l2 = memref<4x16xi32, 1>
!l2_fifo = !amdaie.logicalobjectfifo<!l2, 2>
!l1 = memref<64xi32, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1, 2>
!extra_l2 = memref<4x16xi32, 1>
!extra_l2_fifo = !amdaie.logicalobjectfifo<!extra_l2>
!extra = memref<64xi32, 2>
!extra_fifo = !amdaie.logicalobjectfifo<!extra>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @kernel(%x: !host, %c: !host, %a_l2: !l2_fifo, %b_l2: !l2_fifo, %c0_l2: !extra_l2_fifo, %c1_l2: !extra_l2_fifo,
                    %a: !l1_fifo, %b: !l1_fifo, %c0_l1: !extra_fifo, %c1_l1: !extra_fifo, %zero: i32) {
    %i0 = arith.constant 0 : index
    %i2 = arith.constant 2 : index
    %i3 = arith.constant 3 : index
    %upper = amdaie.tile(%i0, %i2)
    %lower = amdaie.tile(%i0, %i3)
    %x_host = amdaie.logicalobjectfifo.from_memref %x, {} : !host -> !host_fifo
    %c_host = amdaie.logicalobjectfifo.from_memref %c, {} : !host -> !host_fifo
    %0 = amdaie.dma_cpy_nd(%b_l2[] [] [], %x_host[0] [64] [1]) : (!l2_fifo, !host_fifo)
    %1 = amdaie.dma_cpy_nd(%c0_l2[] [] [], %c_host[0, 0] [4, 16] [16, 1]) : (!extra_l2_fifo, !host_fifo)
    %2 = amdaie.dma_cpy_nd(%c1_l2[] [] [], %c_host[4, 0] [4, 16] [16, 1]) : (!extra_l2_fifo, !host_fifo)
    %a_in = amdaie.dma_cpy_nd(%a[] [] [], %a_l2[] [] []) : (!l1_fifo, !l2_fifo)
    %b_in = amdaie.dma_cpy_nd(%b[] [] [], %b_l2[0, 0, 0] [2, 4, 8] [8, 16, 1]) : (!l1_fifo, !l2_fifo)
    %c0_in = amdaie.dma_cpy_nd(%c0_l1[] [] [], %c0_l2[0, 0, 0] [2, 4, 8] [8, 16, 1]) : (!extra_fifo, !extra_l2_fifo)
    %c1_in = amdaie.dma_cpy_nd(%c1_l1[] [] [], %c1_l2[0, 0, 0] [2, 4, 8] [8, 16, 1]) : (!extra_fifo, !extra_l2_fifo)
    amdaie.core(%upper, in : [%a_in, %b_in, %c0_in], out : []) {
      %tile = amdaie.logicalobjectfifo.access(%c0_l1, Read) : !extra_fifo -> !extra
      linalg.fill ins(%zero : i32) outs(%tile : !extra)
      amdaie.end
    }
    amdaie.core(%lower, in : [%a_in, %b_in, %c1_in], out : []) {
      %tile = amdaie.logicalobjectfifo.access(%c1_l1, Read) : !extra_fifo -> !extra
      linalg.fill ins(%zero : i32) outs(%tile : !extra)
      amdaie.end
    }
    return
  }
}

// -----

// Both want the same row, which is smaller than an object: the host packs it, once, through the
// memory tile's permutation, and nothing is discarded.

// CHECK-LABEL: @kernel
// CHECK:       %packed = amdaie.host.pack %c[0, 0] [1, 16] [0, 1] tile_bytes 256 into [0, 0, 0] [2, 4, 8] [8, 16, 1]
// CHECK-NOT:   discarded
// CHECK:       return
!host = memref<32x16xi32>
!host_fifo = !amdaie.logicalobjectfifo<!host>
!l2 = memref<4x16xi32, 1>
!l2_fifo = !amdaie.logicalobjectfifo<!l2, 2>
!l1 = memref<64xi32, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1, 2>
!extra_l2 = memref<1x16xi32, 1>
!extra_l2_fifo = !amdaie.logicalobjectfifo<!extra_l2>
!extra = memref<16xi32, 2>
!extra_fifo = !amdaie.logicalobjectfifo<!extra>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @kernel(%x: !host, %c: !host, %a_l2: !l2_fifo, %b_l2: !l2_fifo, %c0_l2: !extra_l2_fifo, %c1_l2: !extra_l2_fifo,
                    %a: !l1_fifo, %b: !l1_fifo, %c0_l1: !extra_fifo, %c1_l1: !extra_fifo, %zero: i32) {
    %i0 = arith.constant 0 : index
    %i2 = arith.constant 2 : index
    %i3 = arith.constant 3 : index
    %upper = amdaie.tile(%i0, %i2)
    %lower = amdaie.tile(%i0, %i3)
    %x_host = amdaie.logicalobjectfifo.from_memref %x, {} : !host -> !host_fifo
    %c_host = amdaie.logicalobjectfifo.from_memref %c, {} : !host -> !host_fifo
    %0 = amdaie.dma_cpy_nd(%b_l2[] [] [], %x_host[0] [64] [1]) : (!l2_fifo, !host_fifo)
    %1 = amdaie.dma_cpy_nd(%c0_l2[] [] [], %c_host[0, 0] [1, 16] [16, 1]) : (!extra_l2_fifo, !host_fifo)
    %2 = amdaie.dma_cpy_nd(%c1_l2[] [] [], %c_host[0, 0] [1, 16] [16, 1]) : (!extra_l2_fifo, !host_fifo)
    %a_in = amdaie.dma_cpy_nd(%a[] [] [], %a_l2[] [] []) : (!l1_fifo, !l2_fifo)
    %b_in = amdaie.dma_cpy_nd(%b[] [] [], %b_l2[0, 0, 0] [2, 4, 8] [8, 16, 1]) : (!l1_fifo, !l2_fifo)
    %c0_in = amdaie.dma_cpy_nd(%c0_l1[] [] [], %c0_l2[0, 0, 0] [2, 1, 8] [8, 16, 1]) : (!extra_fifo, !extra_l2_fifo)
    %c1_in = amdaie.dma_cpy_nd(%c1_l1[] [] [], %c1_l2[0, 0, 0] [2, 1, 8] [8, 16, 1]) : (!extra_fifo, !extra_l2_fifo)
    amdaie.core(%upper, in : [%a_in, %b_in, %c0_in], out : []) {
      %tile = amdaie.logicalobjectfifo.access(%c0_l1, Read) : !extra_fifo -> !extra
      linalg.fill ins(%zero : i32) outs(%tile : !extra)
      amdaie.end
    }
    amdaie.core(%lower, in : [%a_in, %b_in, %c1_in], out : []) {
      %tile = amdaie.logicalobjectfifo.access(%c1_l1, Read) : !extra_fifo -> !extra
      linalg.fill ins(%zero : i32) outs(%tile : !extra)
      amdaie.end
    }
    return
  }
}

// -----

// CHECK-LABEL: @kernel
// CHECK:       amdaie.core(%upper, in : [%a_in, %b_in, %c0_in], out : [])
!host = memref<32x16xi32>
!host_fifo = !amdaie.logicalobjectfifo<!host>
!l2 = memref<4x16xi32, 1>
!l2_fifo = !amdaie.logicalobjectfifo<!l2, 2>
!l1 = memref<64xi32, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1, 2>
!extra_l2 = memref<4x16xi32, 1>
!extra_l2_fifo = !amdaie.logicalobjectfifo<!extra_l2>
!extra = memref<64xi32, 2>
!extra_fifo = !amdaie.logicalobjectfifo<!extra>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @kernel(%x: !host, %c: !host, %a_l2: !l2_fifo, %b_l2: !l2_fifo, %c0_l2: !extra_l2_fifo, %c1_l2: !extra_l2_fifo,
                    %a: !l1_fifo, %b: !l1_fifo, %c0_l1: !extra_fifo, %c1_l1: !extra_fifo, %zero: i32) {
    %i0 = arith.constant 0 : index
    %i2 = arith.constant 2 : index
    %i3 = arith.constant 3 : index
    %upper = amdaie.tile(%i0, %i2)
    %lower = amdaie.tile(%i0, %i3)
    %x_host = amdaie.logicalobjectfifo.from_memref %x, {} : !host -> !host_fifo
    %c_host = amdaie.logicalobjectfifo.from_memref %c, {} : !host -> !host_fifo
    %0 = amdaie.dma_cpy_nd(%b_l2[] [] [], %x_host[0] [64] [1]) : (!l2_fifo, !host_fifo)
    %2 = amdaie.dma_cpy_nd(%c1_l2[] [] [], %c_host[4, 0] [4, 16] [16, 1]) : (!extra_l2_fifo, !host_fifo)
    %a_in = amdaie.dma_cpy_nd(%a[] [] [], %a_l2[] [] []) : (!l1_fifo, !l2_fifo)
    %b_in = amdaie.dma_cpy_nd(%b[] [] [], %b_l2[0, 0, 0] [2, 4, 8] [8, 16, 1]) : (!l1_fifo, !l2_fifo)
    %c0_in = amdaie.dma_cpy_nd(%c0_l1[] [] [], %c0_l2[0, 0, 0] [2, 4, 8] [8, 16, 1]) : (!extra_fifo, !extra_l2_fifo)
    %c1_in = amdaie.dma_cpy_nd(%c1_l1[] [] [], %c1_l2[0, 0, 0] [2, 4, 8] [8, 16, 1]) : (!extra_fifo, !extra_l2_fifo)
    // expected-remark @+1 {{not combined: its memory tile's buffer is not filled by just one transfer}}
    amdaie.core(%upper, in : [%a_in, %b_in, %c0_in], out : []) {
      %tile = amdaie.logicalobjectfifo.access(%c0_l1, Read) : !extra_fifo -> !extra
      linalg.fill ins(%zero : i32) outs(%tile : !extra)
      amdaie.end
    }
    amdaie.core(%lower, in : [%a_in, %b_in, %c1_in], out : []) {
      %tile = amdaie.logicalobjectfifo.access(%c1_l1, Read) : !extra_fifo -> !extra
      linalg.fill ins(%zero : i32) outs(%tile : !extra)
      amdaie.end
    }
    return
  }
}
