// RUN: amdaie-opt %s --amdaie-assign-buffers --split-input-file --verify-diagnostics | FileCheck %s

// A fifo that makes repeat_count has a pair of locks for each buffer, which count its readings.

// CHECK-COUNT-2: amdaie.buffer(%memory_tile)
// CHECK-NEXT:    amdaie.lock(%memory_tile(0), 5)
// CHECK-NEXT:    amdaie.lock(%memory_tile(1), 0)
// CHECK-NEXT:    amdaie.lock(%memory_tile(2), 5)
// CHECK-NEXT:    amdaie.lock(%memory_tile(3), 0)
// CHECK-NEXT:    from_buffers{{.+}}!amdaie.logicalobjectfifo<memref<64xi32, 1>, 2, repeat_count = 5>
!l2 = memref<64xi32, 1>
!l2_fifo = !amdaie.logicalobjectfifo<!l2, 2, repeat_count = 5>
!l1 = memref<64xi32, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1, 2>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @kernel() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    amdaie.workgroup {
      %memory_tile = amdaie.tile(%c0, %c1)
      %core_tile = amdaie.tile(%c0, %c2)
      %panel = memref.alloc() : !l2
      %object = memref.alloc() : !l1
      %l2 = amdaie.logicalobjectfifo.from_memref %panel, {%memory_tile} : !l2 -> !l2_fifo
      %l1 = amdaie.logicalobjectfifo.from_memref %object, {%core_tile} : !l1 -> !l1_fifo
      %0 = amdaie.connection(%l1, %l2) : (!l1_fifo, !l2_fifo)
      amdaie.controlcode {
        amdaie.end
      }
    }
    return
  }
}

// -----

// expected-error @+1 {{repeat_count is 1, or more in a memory tile}}
func.func private @on_a_core(!amdaie.logicalobjectfifo<memref<64xi32, 2>, 2, repeat_count = 5>)
