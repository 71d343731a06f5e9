// RUN: amdaie-opt %s --amdaie-insert-placeholders --amdaie-create-workgroup --amdaie-share-configurations | FileCheck %s

// @up and @again differ only in size, so three kernels need two branches.

// CHECK:       amdaie.workgroup
// CHECK:         amdaie.await_start
// CHECK-NEXT:    %program = amdaie.read_parameter(0)
// CHECK-NEXT:    scf.index_switch %program
// CHECK-NEXT:    case 1 {
// CHECK:           arith.constant 22 : i32
// CHECK-NOT:     case
// CHECK:         default {
// CHECK:           arith.constant 11 : i32
// CHECK:       amdaie.controlcode @up
// CHECK:         amdaie.npu.start(%c0
// CHECK-NOT:   amdaie.workgroup
// CHECK:       amdaie.controlcode @down
// CHECK:         amdaie.npu.start(%c1
// CHECK:         amdaie.npu.dma_cpy_nd %from_host(
// CHECK:       amdaie.controlcode @again
// CHECK:         amdaie.npu.start(%c0
!host = memref<256xi32>
!host_fifo = !amdaie.logicalobjectfifo<!host>
!l1 = memref<64xi32, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1, 2>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @up(%x: !host, %steps: memref<?xi32>) attributes {amdaie.configuration = "up"} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %tile = amdaie.tile(%c0, %c2)
    %memory = memref.alloc() : !l1
    %l1 = amdaie.logicalobjectfifo.from_memref %memory, {%tile} : !l1 -> !l1_fifo
    %host = amdaie.logicalobjectfifo.from_memref %x, {} : !host -> !host_fifo
    %size = memref.dim %steps, %c0 : memref<?xi32>
    %k = amdaie.parameter(%size)
    scf.forall (%i) in (4) {
      %in = amdaie.dma_cpy_nd(%l1[] [] [], %host[%i, 0] [1, 64] [64, 1]) : (!l1_fifo, !host_fifo)
      amdaie.core(%tile, in : [%in], out : []) {
        %value = arith.constant 11 : i32
        %object = amdaie.logicalobjectfifo.access(%l1, Read) : !l1_fifo -> !l1
        scf.for %step = %c0 to %k step %c1 {
          linalg.fill ins(%value : i32) outs(%object : !l1)
        }
        amdaie.end
      }
    }
    return
  }
  func.func @down(%x: !host, %steps: memref<?xi32>) attributes {amdaie.configuration = "up"} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %tile = amdaie.tile(%c0, %c2)
    %memory = memref.alloc() : !l1
    %l1 = amdaie.logicalobjectfifo.from_memref %memory, {%tile} : !l1 -> !l1_fifo
    %host = amdaie.logicalobjectfifo.from_memref %x, {} : !host -> !host_fifo
    %size = memref.dim %steps, %c0 : memref<?xi32>
    %k = amdaie.parameter(%size)
    scf.forall (%i) in (4) {
      %in = amdaie.dma_cpy_nd(%l1[] [] [], %host[%i, 0] [1, 64] [64, 1]) : (!l1_fifo, !host_fifo)
      amdaie.core(%tile, in : [%in], out : []) {
        %value = arith.constant 22 : i32
        %object = amdaie.logicalobjectfifo.access(%l1, Read) : !l1_fifo -> !l1
        scf.for %step = %c0 to %k step %c1 {
          linalg.fill ins(%value : i32) outs(%object : !l1)
        }
        amdaie.end
      }
    }
    return
  }
  func.func @again(%x: !host, %steps: memref<?xi32>) attributes {amdaie.configuration = "up"} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %tile = amdaie.tile(%c0, %c2)
    %memory = memref.alloc() : !l1
    %l1 = amdaie.logicalobjectfifo.from_memref %memory, {%tile} : !l1 -> !l1_fifo
    %host = amdaie.logicalobjectfifo.from_memref %x, {} : !host -> !host_fifo
    %size = memref.dim %steps, %c0 : memref<?xi32>
    %k = amdaie.parameter(%size)
    scf.forall (%i) in (2) {
      %in = amdaie.dma_cpy_nd(%l1[] [] [], %host[%i, 0] [1, 64] [64, 1]) : (!l1_fifo, !host_fifo)
      amdaie.core(%tile, in : [%in], out : []) {
        %value = arith.constant 11 : i32
        %object = amdaie.logicalobjectfifo.access(%l1, Read) : !l1_fifo -> !l1
        scf.for %step = %c0 to %k step %c1 {
          linalg.fill ins(%value : i32) outs(%object : !l1)
        }
        amdaie.end
      }
    }
    return
  }
}
