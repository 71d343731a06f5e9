// RUN: amdaie-opt %s --iree-amdaie-flatten-logicalobjectfifo --remarks --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @flatten
// CHECK:       %host = {{.+}} -> !amdaie.logicalobjectfifo<memref<?x8xi32>>
// CHECK:       %l1 = {{.+}} : memref<4x8xi32, 2> -> !amdaie.logicalobjectfifo<memref<32xi32, 2>, 2>
// CHECK:       amdaie.dma_cpy_nd(%l1[0, 0] [8, 4] [1, 8], %host[0] [32] [1])
// CHECK:       %[[FLAT:.+]] = amdaie.logicalobjectfifo.access(%l1, Read) {{.+}} -> memref<32xi32, 2>
// CHECK-NEXT:  %[[VIEW:.+]] = memref.reinterpret_cast %[[FLAT]] to offset: [0], sizes: [4, 8], strides: [8, 1]
// CHECK-NEXT:  linalg.fill {{.+}} outs(%[[VIEW]] : memref<4x8xi32, 2>)
!host = !amdaie.logicalobjectfifo<memref<?x8xi32>>
!l1 = !amdaie.logicalobjectfifo<memref<4x8xi32, 2>, 2>
func.func @flatten(%rows: memref<?x8xi32>, %buffer: memref<4x8xi32, 2>, %zero: i32) {
  %c2 = arith.constant 2 : index
  %tile = amdaie.tile(%c2, %c2)
  // expected-remark @+1 {{its objects have a dynamic shape}}
  %host = amdaie.logicalobjectfifo.from_memref %rows, {} : memref<?x8xi32> -> !host
  %l1 = amdaie.logicalobjectfifo.from_memref %buffer, {%tile} : memref<4x8xi32, 2> -> !l1
  %copy = amdaie.dma_cpy_nd(%l1[0, 0] [8, 4] [1, 8], %host[0] [32] [1]) : (!l1, !host)
  amdaie.core(%tile, in : [%copy], out : []) {
    %object = amdaie.logicalobjectfifo.access(%l1, Read) : !l1 -> memref<4x8xi32, 2>
    linalg.fill ins(%zero : i32) outs(%object : memref<4x8xi32, 2>)
    amdaie.end
  }
  return
}

// CHECK-LABEL: @returned
// CHECK:       return %l1 : !amdaie.logicalobjectfifo<memref<4x8xi32, 2>, 2>
func.func @returned(%buffer: memref<4x8xi32, 2>) -> !l1 {
  // expected-remark @+1 {{it passes through func.return}}
  %l1 = amdaie.logicalobjectfifo.from_memref %buffer, {} : memref<4x8xi32, 2> -> !l1
  return %l1 : !l1
}

// Tiles of two other shapes share the fifo, one of them from the middle of an object.

// CHECK-LABEL: @shared
// CHECK:       %[[FIRST:.+]] = amdaie.logicalobjectfifo.access(%l1, Read) {{.+}} -> memref<32xi32, 2>
// CHECK-NEXT:  memref.reinterpret_cast %[[FIRST]] to offset: [0], sizes: [2, 16], strides: [16, 1]
// CHECK:       %[[SECOND:.+]] = amdaie.logicalobjectfifo.access(%l1, Read) {{.+}} -> memref<32xi32, 2>
// CHECK-NEXT:  memref.reinterpret_cast %[[SECOND]] to offset: [16], sizes: [8], strides: [1]
!row = memref<8xi32, strided<[1], offset: 16>, 2>
func.func @shared(%buffer: memref<4x8xi32, 2>, %zero: i32) {
  %l1 = amdaie.logicalobjectfifo.from_memref %buffer, {} : memref<4x8xi32, 2> -> !l1
  %wide = amdaie.logicalobjectfifo.access(%l1, Read) : !l1 -> memref<2x16xi32, 2>
  linalg.fill ins(%zero : i32) outs(%wide : memref<2x16xi32, 2>)
  %row = amdaie.logicalobjectfifo.access(%l1, Read) : !l1 -> !row
  linalg.fill ins(%zero : i32) outs(%row : !row)
  return
}
