// RUN: amdaie-opt %s --iree-amdaie-split-logical-objectfifos --cse --split-input-file --remarks --verify-diagnostics | FileCheck %s

// Each column gets its rows. The host's pitch is dynamic, and its elements are wider than L2's.

// CHECK:       #[[PLUS_4:.+]] = affine_map<(d0) -> (d0 + 4)>
// CHECK:       @results_by_column
// CHECK-NEXT:  %[[LOWER:.+]] = affine.apply #[[PLUS_4]](%row)
// CHECK:       %[[L2_0:.+]] = amdaie.logicalobjectfifo.from_memref {{.+}}<memref<1x4x32xi8, 1>, 2>
// CHECK:       %[[L2_1:.+]] = amdaie.logicalobjectfifo.from_memref {{.+}}<memref<1x4x32xi8, 1>, 2>
// CHECK:       amdaie.dma_cpy_nd(%[[L2_0]][0] [128] [1], %left[] [] [])
// CHECK:       amdaie.dma_cpy_nd(%[[L2_1]][0] [128] [1], %right[] [] [])
// CHECK:       amdaie.dma_cpy_nd(%host[%{{.+}}, 0] [4, 8] [%pitch, 1], %[[L2_0]][0] [128] [1])
// CHECK:       amdaie.dma_cpy_nd(%host[%[[LOWER]], 0] [4, 8] [%pitch, 1], %[[L2_1]][0] [128] [1])
// CHECK-COUNT-2: memref.dealloc %{{.+}} : memref<1x4x32xi8, 1>
!host = !amdaie.logicalobjectfifo<memref<?x?xi32>>
!l2 = !amdaie.logicalobjectfifo<memref<2x4x32xi8, 1>, 2>
!l1 = !amdaie.logicalobjectfifo<memref<128xi8, 2>>
module attributes {hal.executable.target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {num_cols = 4 : i32}>} {
  func.func @results_by_column(%host: !host, %left: !l1, %right: !l1, %row: index, %pitch: index) {
    %buffer = memref.alloc() : memref<2x4x32xi8, 1>
    %l2 = amdaie.logicalobjectfifo.from_memref %buffer, {} : memref<2x4x32xi8, 1> -> !l2
    amdaie.dma_cpy_nd(%l2[0] [128] [1], %left[] [] []) : (!l2, !l1)
    amdaie.dma_cpy_nd(%l2[128] [128] [1], %right[] [] []) : (!l2, !l1)
    amdaie.dma_cpy_nd(%host[%row, 0] [8, 8] [%pitch, 1], %l2[] [] []) : (!host, !l2)
    memref.dealloc %buffer : memref<2x4x32xi8, 1>
    return
  }
}

// -----

// The tiles take rows in turn, so one part gets the even rows and the other the odd ones.

// CHECK-LABEL: @interleaved
// CHECK:       amdaie.dma_cpy_nd(%[[EVEN:.+]][0, 0] [3, 8] [8, 1], %host[0, 0, 0] [3, 1, 8] [32, 16, 1])
// CHECK:       amdaie.dma_cpy_nd(%[[ODD:.+]][0, 0] [3, 8] [8, 1], %host[0, 1, 0] [3, 1, 8] [32, 16, 1])
// CHECK:       amdaie.dma_cpy_nd(%left[] [] [], %[[EVEN]][%i, 0] [1, 8] [8, 1])
// CHECK:       amdaie.dma_cpy_nd(%right[] [] [], %[[ODD]][%i, 0] [1, 8] [8, 1])
!host = !amdaie.logicalobjectfifo<memref<6x16xi32>>
!l2 = !amdaie.logicalobjectfifo<memref<6x8xi32, 1>>
!l1 = !amdaie.logicalobjectfifo<memref<8xi32, 2>>
module attributes {hal.executable.target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {num_cols = 2 : i32}>} {
  func.func @interleaved(%host: !host, %left: !l1, %right: !l1) {
    %buffer = memref.alloc() : memref<6x8xi32, 1>
    %l2 = amdaie.logicalobjectfifo.from_memref %buffer, {} : memref<6x8xi32, 1> -> !l2
    amdaie.dma_cpy_nd(%l2[0, 0] [6, 8] [8, 1], %host[0, 0] [6, 8] [16, 1]) : (!l2, !host)
    scf.forall (%i) in (3) {
      %even = affine.apply affine_map<(i) -> (2 * i)>(%i)
      %odd = affine.apply affine_map<(i) -> (2 * i + 1)>(%i)
      amdaie.dma_cpy_nd(%left[] [] [], %l2[%even, 0] [1, 8] [8, 1]) : (!l1, !l2)
      amdaie.dma_cpy_nd(%right[] [] [], %l2[%odd, 0] [1, 8] [8, 1]) : (!l1, !l2)
    }
    return
  }
}

// -----

// CHECK-LABEL: @overlapping
// CHECK:       memref.alloc() : memref<16xi32, 1>
// CHECK-NOT:   memref.alloc
!host = !amdaie.logicalobjectfifo<memref<16xi32>>
!l2 = !amdaie.logicalobjectfifo<memref<16xi32, 1>>
!l1 = !amdaie.logicalobjectfifo<memref<10xi32, 2>>
module attributes {hal.executable.target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {num_cols = 2 : i32}>} {
  func.func @overlapping(%host: !host, %left: !l1, %right: !l1) {
    %buffer = memref.alloc() : memref<16xi32, 1>
    // expected-remark @+1 {{may reach into more than one of its 2 parts}}
    %l2 = amdaie.logicalobjectfifo.from_memref %buffer, {} : memref<16xi32, 1> -> !l2
    amdaie.dma_cpy_nd(%l2[] [] [], %host[] [] []) : (!l2, !host)
    amdaie.dma_cpy_nd(%left[] [] [], %l2[0] [10] [1]) : (!l1, !l2)
    amdaie.dma_cpy_nd(%right[] [] [], %l2[6] [10] [1]) : (!l1, !l2)
    return
  }
}

// -----

// expected-error @+1 {{set num_cols}}
module {}
