// RUN: amdaie-opt %s --amdaie-place-objectfifos --split-input-file | FileCheck %s

// A fifo for one column goes under it. One for several takes the nearest memory tile that is idle.

// CHECK: %shared = amdaie.logicalobjectfifo.from_memref %relay, {%tile_c2r1}
// CHECK: %private = amdaie.logicalobjectfifo.from_memref %relay, {%tile_c1r1}
!l2 = memref<64xi32, 1>
!l2_fifo = !amdaie.logicalobjectfifo<!l2, 2>
!l1 = memref<64xi32, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1, 2>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @kernel(%relay: !l2, %tile: !l1) {
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %left = amdaie.tile(%c1, %c2)
    %right = amdaie.tile(%c2, %c2)
    %row = amdaie.logicalobjectfifo.from_memref %tile, {%left, %right} : !l1 -> !l1_fifo
    %own = amdaie.logicalobjectfifo.from_memref %tile, {%left} : !l1 -> !l1_fifo
    %shared = amdaie.logicalobjectfifo.from_memref %relay, {} : !l2 -> !l2_fifo
    %private = amdaie.logicalobjectfifo.from_memref %relay, {} : !l2 -> !l2_fifo
    %0 = amdaie.dma_cpy_nd(%row[] [] [], %shared[] [] []) : (!l1_fifo, !l2_fifo)
    %1 = amdaie.dma_cpy_nd(%own[] [] [], %private[] [] []) : (!l1_fifo, !l2_fifo)
    return
  }
}

// -----

// Two fifos for one column that do not fit under it together.

// CHECK: %shared = amdaie.logicalobjectfifo.from_memref %relay, {%tile_c1r1}
// CHECK: %private = amdaie.logicalobjectfifo.from_memref %relay, {%tile_c0r1}
!l2 = memref<40000xi32, 1>
!l2_fifo = !amdaie.logicalobjectfifo<!l2, 2>
!l1 = memref<64xi32, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1, 2>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @kernel(%relay: !l2, %tile: !l1) {
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %left = amdaie.tile(%c1, %c2)
    %row = amdaie.logicalobjectfifo.from_memref %tile, {%left} : !l1 -> !l1_fifo
    %own = amdaie.logicalobjectfifo.from_memref %tile, {%left} : !l1 -> !l1_fifo
    %shared = amdaie.logicalobjectfifo.from_memref %relay, {} : !l2 -> !l2_fifo
    %private = amdaie.logicalobjectfifo.from_memref %relay, {} : !l2 -> !l2_fifo
    %0 = amdaie.dma_cpy_nd(%row[] [] [], %shared[] [] []) : (!l1_fifo, !l2_fifo)
    %1 = amdaie.dma_cpy_nd(%own[] [] [], %private[] [] []) : (!l1_fifo, !l2_fifo)
    return
  }
}
