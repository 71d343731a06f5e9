// RUN: amdaie-opt %s --amdaie-insert-placeholders --amdaie-create-workgroup --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func.func @kernel()
// CHECK:       amdaie.workgroup
// CHECK:         %from_host = amdaie.connection(%l1, %placeholder)
// CHECK:         amdaie.core(%tile, in : [%from_host], out : [])
// CHECK:           scf.for %{{.+}} to %forever
// CHECK:             amdaie.await_start
// CHECK-NEXT:        %[[FIRST:.+]] = amdaie.read_parameter(1)
// CHECK-NEXT:        %[[END:.+]] = amdaie.read_parameter(2)
// CHECK-NEXT:        %[[K:.+]] = amdaie.read_parameter(3)
// CHECK-NEXT:        scf.for %{{.+}} = %[[FIRST]] to %[[END]]
// CHECK:               scf.for %step = %{{.+}} to %[[K]]
// CHECK:         amdaie.controlcode @kernel(%x: memref<256xi32>, %steps: memref<?xi32>)
// CHECK:           amdaie.npu.circular_dma_cpy_nd %from_host
// CHECK:           amdaie.npu.submissions(%c4)
// CHECK-NEXT:      ^bb{{.+}}(%[[FROM:.+]]: index, %[[TO:.+]]: index):
// CHECK-NEXT:        amdaie.npu.start(%c0{{.*}}, %[[FROM]], %[[TO]], %size)
// CHECK-NEXT:        scf.for %[[PASS:.+]] = %[[FROM]] to %[[TO]]
// CHECK:               amdaie.npu.dma_cpy_nd %from_host([] [] [], %host[%[[PASS]], 0] [1, 64] [64, 1])
!host = memref<256xi32>
!host_fifo = !amdaie.logicalobjectfifo<!host>
!l1 = memref<64xi32, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1, 2>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @kernel(%x: !host, %steps: memref<?xi32>) {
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
        %value = arith.constant 0 : i32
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

// -----

!host = memref<256xi32>
!host_fifo = !amdaie.logicalobjectfifo<!host>
!l1 = memref<64xi32, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1, 2>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @unhandled(%x: !host, %steps: memref<?xi32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %tile = amdaie.tile(%c0, %c2)
    %memory = memref.alloc() : !l1
    %l1 = amdaie.logicalobjectfifo.from_memref %memory, {%tile} : !l1 -> !l1_fifo
    %host = amdaie.logicalobjectfifo.from_memref %x, {} : !host -> !host_fifo
    %size = memref.dim %steps, %c0 : memref<?xi32>
    %k = amdaie.parameter(%size)
    // expected-error @+1 {{memref.copy would run neither on a core nor in the control code}}
    memref.copy %x, %x : !host to !host
    scf.forall (%i) in (4) {
      %in = amdaie.dma_cpy_nd(%l1[] [] [], %host[%i, 0] [1, 64] [64, 1]) : (!l1_fifo, !host_fifo)
      amdaie.core(%tile, in : [%in], out : []) {
        %value = arith.constant 0 : i32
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

// -----

!host = memref<64xi32>
!host_fifo = !amdaie.logicalobjectfifo<!host>
!l1 = memref<64xi32, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1, 2>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @unhandled_in_a_loop(%x: !host) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %value = arith.constant 0 : i32
    %tile = amdaie.tile(%c0, %c2)
    %memory = memref.alloc() : !l1
    %l1 = amdaie.logicalobjectfifo.from_memref %memory, {%tile} : !l1 -> !l1_fifo
    %host = amdaie.logicalobjectfifo.from_memref %x, {} : !host -> !host_fifo
    scf.for %i = %c0 to %c2 step %c1 {
      // expected-error @+1 {{memref.store would run neither on a core nor in the control code}}
      memref.store %value, %x[%i] : !host
    }
    %in = amdaie.dma_cpy_nd(%l1[] [] [], %host[] [] []) : (!l1_fifo, !host_fifo)
    return
  }
}
