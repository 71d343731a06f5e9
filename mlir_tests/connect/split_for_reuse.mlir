// RUN: amdaie-opt %s --iree-amdaie-split-logical-objectfifos-for-connection-reuse --split-input-file --remarks --verify-diagnostics | FileCheck %s

// A bias, which the host repeats over the rows with a stride of 0. Two of its four slices are read.

// CHECK-LABEL: @bias
// CHECK-COUNT-2: memref.alloc() : memref<1x1x8xi32, 1>
// CHECK-NOT:   memref.alloc
// CHECK:       amdaie.dma_cpy_nd(%[[FIRST:.+]][0, 0, 0] [1, 1, 8] [16, 8, 1], %host[0, 0, 32] [1, 1, 8] [8, 0, 1])
// CHECK-NEXT:  amdaie.dma_cpy_nd(%[[LAST:.+]][0, 0, 0] [1, 1, 8] [16, 8, 1], %host[0, 1, 40] [1, 1, 8] [8, 0, 1])
// CHECK-NEXT:  %to_left = amdaie.dma_cpy_nd(%left[] [] [], %[[FIRST]][0] [8] [1])
// CHECK-NEXT:  %to_right = amdaie.dma_cpy_nd(%right[] [] [], %[[LAST]][0] [8] [1])
// CHECK-NEXT:  in : [%a, %b, %to_left]
!host = !amdaie.logicalobjectfifo<memref<64xi32>>
!l2 = !amdaie.logicalobjectfifo<memref<2x2x8xi32, 1>>
!l1 = !amdaie.logicalobjectfifo<memref<8xi32, 2>>
func.func @bias(%host: !host, %left: !l1, %right: !l1, %a: index, %b: index) {
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %tile = amdaie.tile(%c2, %c2)
  %other_tile = amdaie.tile(%c3, %c3)
  %buffer = memref.alloc() : memref<2x2x8xi32, 1>
  %l2 = amdaie.logicalobjectfifo.from_memref %buffer, {} : memref<2x2x8xi32, 1> -> !l2
  amdaie.dma_cpy_nd(%l2[0, 0, 0] [2, 2, 8] [16, 8, 1], %host[0, 0, 32] [2, 2, 8] [8, 0, 1]) : (!l2, !host)
  %to_left = amdaie.dma_cpy_nd(%left[] [] [], %l2[0] [8] [1]) : (!l1, !l2)
  %to_right = amdaie.dma_cpy_nd(%right[] [] [], %l2[24] [8] [1]) : (!l1, !l2)
  amdaie.core(%tile, in : [%a, %b, %to_left], out : []) { amdaie.end }
  amdaie.core(%other_tile, in : [%a, %b, %to_right], out : []) { amdaie.end }
  return
}

// -----

// CHECK-LABEL: @left_alone
// CHECK:       memref.alloc() : memref<2x8xi32, 1>
// CHECK:       memref.alloc() : memref<2x8xi32, 1>
// CHECK-NOT:   memref.alloc
!host = !amdaie.logicalobjectfifo<memref<16xi32>>
!l2 = !amdaie.logicalobjectfifo<memref<2x8xi32, 1>>
!l1 = !amdaie.logicalobjectfifo<memref<8xi32, 2>>
func.func @left_alone(%host: !host, %second: !l1, %third: !l1, %a: index, %at: index) {
  %c2 = arith.constant 2 : index
  %tile = amdaie.tile(%c2, %c2)

  // The second input has a channel of its own.
  %b_buffer = memref.alloc() : memref<2x8xi32, 1>
  %b_l2 = amdaie.logicalobjectfifo.from_memref %b_buffer, {} : memref<2x8xi32, 1> -> !l2
  amdaie.dma_cpy_nd(%b_l2[] [] [], %host[] [] []) : (!l2, !host)
  %b = amdaie.dma_cpy_nd(%second[] [] [], %b_l2[8] [8] [1]) : (!l1, !l2)

  %c_buffer = memref.alloc() : memref<2x8xi32, 1>
  // expected-remark @+1 {{a tile reads it at an offset that is not constant}}
  %c_l2 = amdaie.logicalobjectfifo.from_memref %c_buffer, {} : memref<2x8xi32, 1> -> !l2
  amdaie.dma_cpy_nd(%c_l2[] [] [], %host[] [] []) : (!l2, !host)
  %c = amdaie.dma_cpy_nd(%third[] [] [], %c_l2[%at] [8] [1]) : (!l1, !l2)

  amdaie.core(%tile, in : [%a, %b, %c], out : []) { amdaie.end }
  return
}

// -----

// The tiles are overlapping columns, which no equal parts of the buffer hold. The second is read
// down its columns, and is still fetched along its rows.

// CHECK-LABEL: @columns
// CHECK:       amdaie.dma_cpy_nd(%[[LEFT:.+]][] [] [], %host[0, 64] [4, 6] [16, 1])
// CHECK-NEXT:  amdaie.dma_cpy_nd(%[[RIGHT:.+]][] [] [], %host[0, 66] [4, 6] [16, 1])
// CHECK-NEXT:  %to_left = amdaie.dma_cpy_nd(%left[] [] [], %[[LEFT]][0, 0] [4, 6] [6, 1])
// CHECK-NEXT:  %to_right = amdaie.dma_cpy_nd(%right[] [] [], %[[RIGHT]][0, 0] [6, 4] [1, 6])
!host = !amdaie.logicalobjectfifo<memref<8x16xi32>>
!l2 = !amdaie.logicalobjectfifo<memref<4x8xi32, 1>>
!l1 = !amdaie.logicalobjectfifo<memref<24xi32, 2>>
func.func @columns(%host: !host, %left: !l1, %right: !l1, %a: index, %b: index) {
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %tile = amdaie.tile(%c2, %c2)
  %other_tile = amdaie.tile(%c3, %c3)
  %buffer = memref.alloc() : memref<4x8xi32, 1>
  %l2 = amdaie.logicalobjectfifo.from_memref %buffer, {} : memref<4x8xi32, 1> -> !l2
  amdaie.dma_cpy_nd(%l2[] [] [], %host[4, 0] [4, 8] [16, 1]) : (!l2, !host)
  %to_left = amdaie.dma_cpy_nd(%left[] [] [], %l2[0, 0] [4, 6] [8, 1]) : (!l1, !l2)
  %to_right = amdaie.dma_cpy_nd(%right[] [] [], %l2[2, 0] [6, 4] [1, 8]) : (!l1, !l2)
  amdaie.core(%tile, in : [%a, %b, %to_left], out : []) { amdaie.end }
  amdaie.core(%other_tile, in : [%a, %b, %to_right], out : []) { amdaie.end }
  return
}
