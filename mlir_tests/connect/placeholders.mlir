// RUN: amdaie-opt %s --amdaie-insert-placeholders --split-input-file --verify-diagnostics | FileCheck %s

// Two operands share one connection into the fifo, from the shim of its column.

// CHECK:      %to_host = amdaie.connection(%placeholder{{.*}}, %l2)
// CHECK:      %[[SHIM:.+]] = amdaie.tile(%c3, %c0)
// CHECK-NEXT: %[[HOST:.+]] = amdaie.logicalobjectfifo.placeholder{%[[SHIM]]}
// CHECK-NEXT: %from_host = amdaie.connection(%l2, %[[HOST]])
// CHECK-NEXT: amdaie.npu.circular_dma_cpy_nd %from_host([0] [64] [1], [] [] [])
// CHECK-NEXT: amdaie.npu.dma_cpy_nd %from_host([] [] [], %b[64] [64] [1])
// CHECK-NEXT: amdaie.npu.dma_cpy_nd %from_host([] [] [], %c[0] [128] [1])
// CHECK-NEXT: amdaie.npu.dma_cpy_nd %to_host(%c[128] [64] [1], [] [] [])
!host = memref<256xi32>
!host_fifo = !amdaie.logicalobjectfifo<!host>
!l2 = memref<64xi32, 1>
!l2_fifo = !amdaie.logicalobjectfifo<!l2, 2>
func.func @kernel(%b: !host_fifo, %c: !host_fifo, %relay: !l2) {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %tile = amdaie.tile(%c3, %c1)
  %l2 = amdaie.logicalobjectfifo.from_memref %relay, {%tile} : !l2 -> !l2_fifo
  %0 = amdaie.dma_cpy_nd(%l2[0, 0] [8, 8] [8, 1], %b[64] [64] [1]) : (!l2_fifo, !host_fifo)
  %1 = amdaie.dma_cpy_nd(%l2[] [] [], %c[0] [128] [1]) : (!l2_fifo, !host_fifo)
  %2 = amdaie.dma_cpy_nd(%c[128] [64] [1], %l2[] [] []) : (!host_fifo, !l2_fifo)
  return
}

// -----

!host = memref<256xi32>
!host_fifo = !amdaie.logicalobjectfifo<!host>
!l2 = memref<64xi32, 1>
!l2_fifo = !amdaie.logicalobjectfifo<!l2, 2>
func.func @kernel(%b: !host_fifo, %c: !host_fifo, %relay: !l2) {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %tile = amdaie.tile(%c3, %c1)
  %l2 = amdaie.logicalobjectfifo.from_memref %relay, {%tile} : !l2 -> !l2_fifo
  %0 = amdaie.dma_cpy_nd(%l2[0, 0] [8, 8] [8, 1], %b[64] [64] [1]) : (!l2_fifo, !host_fifo)
  // expected-error @+1 {{the host's transfers must all walk %relay (64xi32) alike}}
  %1 = amdaie.dma_cpy_nd(%l2[0, 0] [8, 8] [1, 8], %c[0] [128] [1]) : (!l2_fifo, !host_fifo)
  %2 = amdaie.dma_cpy_nd(%c[128] [64] [1], %l2[] [] []) : (!host_fifo, !l2_fifo)
  return
}
