// RUN: amdaie-opt %s --amdaie-assign-buffers | FileCheck %s

// The memory tile's fifo is split between two channels, so it has two pairs of locks.

// CHECK-COUNT-2: amdaie.buffer(%memory_tile) : memref<64xi32, 1>
// CHECK-NEXT:    %[[FREE0:.+]] = amdaie.lock(%memory_tile(0), 2)
// CHECK-NEXT:    %[[FULL0:.+]] = amdaie.lock(%memory_tile(1), 0)
// CHECK-NEXT:    %[[FREE1:.+]] = amdaie.lock(%memory_tile(2), 2)
// CHECK-NEXT:    %[[FULL1:.+]] = amdaie.lock(%memory_tile(3), 0)
// CHECK-NEXT:    from_buffers({{.+}}, {%[[FREE0]], %[[FREE1]]}, {%[[FULL0]], %[[FULL1]]})
// CHECK:         %[[ACCUMULATOR:accumulator.*]] = amdaie.buffer(%left)
// CHECK-NOT:     amdaie.lock
// CHECK:         linalg.fill ins(%zero : i32) outs(%[[ACCUMULATOR]]
!l2 = memref<64xi32, 1>
!l2_fifo = !amdaie.logicalobjectfifo<!l2, 2>
!l1 = memref<64xi32, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1, 2>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @kernel(%zero: i32) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    amdaie.workgroup {
      %memory_tile = amdaie.tile(%c0, %c1)
      %left = amdaie.tile(%c0, %c2)
      %right = amdaie.tile(%c1, %c2)
      %relay = memref.alloc() : !l2
      %object = memref.alloc() : !l1
      %accumulator = memref.alloc() : !l1
      %l2 = amdaie.logicalobjectfifo.from_memref %relay, {%memory_tile} : !l2 -> !l2_fifo
      %a = amdaie.logicalobjectfifo.from_memref %object, {%left} : !l1 -> !l1_fifo
      %b = amdaie.logicalobjectfifo.from_memref %object, {%right} : !l1 -> !l1_fifo
      %private = amdaie.logicalobjectfifo.from_memref %accumulator, {%left} : !l1 -> !l1_fifo
      %0 = amdaie.connection(%a, %l2) : (!l1_fifo, !l2_fifo)
      %1 = amdaie.connection(%b, %l2) : (!l1_fifo, !l2_fifo)
      amdaie.core(%left, in : [%0], out : []) {
        %own = amdaie.logicalobjectfifo.access(%private, None) : !l1_fifo -> !l1
        linalg.fill ins(%zero : i32) outs(%own : !l1)
        amdaie.end
      }
      amdaie.controlcode {
        amdaie.end
      }
    }
    return
  }
}
