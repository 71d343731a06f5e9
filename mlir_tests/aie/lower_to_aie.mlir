// RUN: amdaie-opt %s --amdaie-assign-channels --amdaie-assign-buffers --iree-amdaie-lower-to-aie --split-input-file --verify-diagnostics | FileCheck %s

// Two cores each fill half of an object. The channel to the host takes the halves in turn, each
// under its own pair of locks.

// CHECK-LABEL: aie.device(npu1) @kernel
// CHECK:       %[[FREE0:.+]] = aie.lock(%tile_c0r1, 0) {init = 2
// CHECK:       %[[FULL0:.+]] = aie.lock(%tile_c0r1, 1)
// CHECK:       %[[FREE1:.+]] = aie.lock(%tile_c0r1, 2) {init = 2
// CHECK:       %[[FULL1:.+]] = aie.lock(%tile_c0r1, 3)
// CHECK:       aie.flow(%tile_c1r2, DMA : 0, %tile_c0r1, DMA : {{[0-5]}})
// CHECK:       aie.shim_dma_allocation @out0_0(%tile_c0r0, S2MM, 0)
// CHECK:       aie.memtile_dma
// CHECK:         aie.use_lock(%[[FREE0]], AcquireGreaterEqual, 1)
// CHECK-NEXT:    aie.dma_bd(%relay : {{.+}}, 0, 32, [<size = 8, stride = 1>, <size = 4, stride = 8>])
// CHECK:         aie.dma_start(MM2S
// CHECK:         aie.use_lock(%[[FULL0]], AcquireGreaterEqual, 1)
// CHECK-NEXT:    aie.dma_bd(%relay : {{.+}}, 0, 32)
// CHECK-NEXT:    aie.use_lock(%[[FREE0]], Release, 1)
// CHECK:         aie.use_lock(%[[FULL1]], AcquireGreaterEqual, 1)
// CHECK-NEXT:    aie.dma_bd(%relay : {{.+}}, 32, 32)
// CHECK-NEXT:    aie.use_lock(%[[FREE1]], Release, 1)
// CHECK:       aie.runtime_sequence @kernel(%y: memref<256xi32>)
// CHECK:         scf.for %i
// CHECK-NEXT:      amdaie.npu.transfer @out0_0(%y[%i, 0] [1, 64] [128, 1])
// CHECK-NEXT:    }
!host = memref<256xi32>
!host_fifo = !amdaie.logicalobjectfifo<!host>
!l2 = memref<64xi32, 1>
!l2_fifo = !amdaie.logicalobjectfifo<!l2, 2>
!l1 = memref<32xi32, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @kernel(%y: !host) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    amdaie.workgroup {
      %shim = amdaie.tile(%c0, %c0)
      %memory_tile = amdaie.tile(%c0, %c1)
      %left = amdaie.tile(%c0, %c2)
      %right = amdaie.tile(%c1, %c2)
      %relay = memref.alloc() : !l2
      %object = memref.alloc() : !l1
      %placeholder = amdaie.logicalobjectfifo.placeholder{%shim} : !host_fifo
      %l2 = amdaie.logicalobjectfifo.from_memref %relay, {%memory_tile} : !l2 -> !l2_fifo
      %a = amdaie.logicalobjectfifo.from_memref %object, {%left} : !l1 -> !l1_fifo
      %b = amdaie.logicalobjectfifo.from_memref %object, {%right} : !l1 -> !l1_fifo
      %first = amdaie.connection(%l2, %a) : (!l2_fifo, !l1_fifo)
      %second = amdaie.connection(%l2, %b) : (!l2_fifo, !l1_fifo)
      %out = amdaie.connection(%placeholder, %l2) : (!host_fifo, !l2_fifo)
      amdaie.controlcode {
        %0 = amdaie.npu.circular_dma_cpy_nd %first([0, 0] [8, 4] [1, 8], [] [] [])
        %1 = amdaie.npu.circular_dma_cpy_nd %second([32] [32] [1], [] [] [])
        %host = amdaie.logicalobjectfifo.from_memref %y, {} : !host -> !host_fifo
        scf.for %i = %c0 to %c2 step %c1 {
          %bd = amdaie.bd_id(%shim, %c2)
          %sent = amdaie.npu.dma_cpy_nd async_target %out(%host[%i, 0] [1, 64] [128, 1] bd_id = %bd, [] [] []) : target_type = !host_fifo
          amdaie.npu.dma_wait(%sent : !amdaie.async_target_token)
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
!l2 = memref<64xi32, 1>
!l2_fifo = !amdaie.logicalobjectfifo<!l2, 2>
!l1 = memref<32xi32, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @kernel(%y: !host) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    amdaie.workgroup {
      %shim = amdaie.tile(%c0, %c0)
      %memory_tile = amdaie.tile(%c0, %c1)
      %left = amdaie.tile(%c0, %c2)
      %right = amdaie.tile(%c1, %c2)
      %relay = memref.alloc() : !l2
      %object = memref.alloc() : !l1
      %placeholder = amdaie.logicalobjectfifo.placeholder{%shim} : !host_fifo
      %l2 = amdaie.logicalobjectfifo.from_memref %relay, {%memory_tile} : !l2 -> !l2_fifo
      %a = amdaie.logicalobjectfifo.from_memref %object, {%left} : !l1 -> !l1_fifo
      %b = amdaie.logicalobjectfifo.from_memref %object, {%right} : !l1 -> !l1_fifo
      // expected-error @+1 {{only if each takes its own run of it}}
      %first = amdaie.connection(%l2, %a) : (!l2_fifo, !l1_fifo)
      %second = amdaie.connection(%l2, %b) : (!l2_fifo, !l1_fifo)
      %out = amdaie.connection(%placeholder, %l2) : (!host_fifo, !l2_fifo)
      amdaie.controlcode {
        %0 = amdaie.npu.circular_dma_cpy_nd %first([0, 0] [8, 4] [1, 8], [] [] [])
        %1 = amdaie.npu.circular_dma_cpy_nd %second([16] [32] [1], [] [] [])
        %host = amdaie.logicalobjectfifo.from_memref %y, {} : !host -> !host_fifo
        scf.for %i = %c0 to %c2 step %c1 {
          amdaie.npu.dma_cpy_nd %out(%host[%i, 0] [1, 64] [128, 1], [] [] []) : target_type = !host_fifo
        }
        amdaie.end
      }
    }
    return
  }
}

// -----

#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @unhandled_beside_the_workgroup(%x: memref<64xi32>, %y: memref<64xi32>) {
    amdaie.workgroup {
      amdaie.controlcode {
        amdaie.end
      }
    }
    // expected-error @+1 {{memref.copy would run neither on a core nor in the control code}}
    memref.copy %x, %y : memref<64xi32> to memref<64xi32>
    return
  }
}

// -----

#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @unhandled_in_the_workgroup() {
    amdaie.workgroup {
      // expected-error @+1 {{amdaie.await_start would run neither on a core nor in the control code}}
      amdaie.await_start
      amdaie.controlcode {
        amdaie.end
      }
    }
    return
  }
}

// -----

!host = memref<64xi32>
!host_fifo = !amdaie.logicalobjectfifo<!host>
!l2 = memref<64xi32, 1>
!l2_fifo = !amdaie.logicalobjectfifo<!l2>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @walk_in_a_transfer(%x: !host) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    amdaie.workgroup {
      %shim = amdaie.tile(%c0, %c0)
      %memory_tile = amdaie.tile(%c0, %c1)
      %relay = memref.alloc() : !l2
      %placeholder = amdaie.logicalobjectfifo.placeholder{%shim} : !host_fifo
      %l2 = amdaie.logicalobjectfifo.from_memref %relay, {%memory_tile} : !l2 -> !l2_fifo
      %in = amdaie.connection(%l2, %placeholder) : (!l2_fifo, !host_fifo)
      amdaie.controlcode {
        %host = amdaie.logicalobjectfifo.from_memref %x, {} : !host -> !host_fifo
        // expected-error @+1 {{only an npu.circular_dma_cpy_nd says how a tile's end walks}}
        amdaie.npu.dma_cpy_nd %in([0, 0] [8, 8] [1, 8], %host[] [] []) : source_type = !host_fifo
        amdaie.end
      }
    }
    return
  }
}

// -----

!host = memref<64xi32>
!host_fifo = !amdaie.logicalobjectfifo<!host>
!l2 = memref<64xi32, 1>
!l2_fifo = !amdaie.logicalobjectfifo<!l2>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @round_trip(%x: !host) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    amdaie.workgroup {
      %shim = amdaie.tile(%c0, %c0)
      %memory_tile = amdaie.tile(%c0, %c1)
      %relay = memref.alloc() : !l2
      %placeholder = amdaie.logicalobjectfifo.placeholder{%shim} : !host_fifo
      %l2 = amdaie.logicalobjectfifo.from_memref %relay, {%memory_tile} : !l2 -> !l2_fifo
      %in = amdaie.connection(%l2, %placeholder) : (!l2_fifo, !host_fifo)
      %out = amdaie.connection(%placeholder, %l2) : (!host_fifo, !l2_fifo)
      amdaie.controlcode {
        %host = amdaie.logicalobjectfifo.from_memref %x, {} : !host -> !host_fifo
        %written = amdaie.npu.dma_cpy_nd async_target %out(%host[] [] [], [] [] []) : target_type = !host_fifo
        // expected-error @+1 {{a wait cannot order the reads and writes of one host buffer}}
        amdaie.npu.dma_wait(%written : !amdaie.async_target_token)
        amdaie.npu.dma_cpy_nd %in([] [] [], %host[] [] []) : source_type = !host_fifo
        amdaie.end
      }
    }
    return
  }
}
