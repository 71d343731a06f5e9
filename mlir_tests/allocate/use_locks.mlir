// RUN: amdaie-opt %s --amdaie-acquire-release-to-locks | FileCheck %s

// A discard takes its turn in the ring, and frees its buffer, without choosing one.

// CHECK:      %ring_index = memref.alloca()
// CHECK:      amdaie.use_lock(%full, AcquireGreaterOrEqual(1))
// CHECK:      memref.store %{{.+}}, %ring_index[]
// CHECK-NEXT: amdaie.use_lock(%free, Release(1))
// CHECK-NEXT: amdaie.use_lock(%full, AcquireGreaterOrEqual(1))
// CHECK:      %[[OBJECT:.+]] = arith.select %{{.+}}, %pong, %ping
// CHECK-NEXT: linalg.fill ins(%zero : i32) outs(%[[OBJECT]]
// CHECK-NEXT: amdaie.use_lock(%free, Release(1))
!l2 = memref<64xi32, 1>
!l2_fifo = !amdaie.logicalobjectfifo<!l2, 2>
!l1 = memref<64xi32, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1, 2>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @kernel(%l2: !l2_fifo, %zero: i32) {
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    amdaie.workgroup {
      %tile = amdaie.tile(%c0, %c2)
      %ping = amdaie.buffer(%tile) : !l1
      %pong = amdaie.buffer(%tile) : !l1
      %free = amdaie.lock(%tile(0), 2)
      %full = amdaie.lock(%tile(1), 0)
      %l1 = amdaie.logicalobjectfifo.from_buffers({%ping, %pong}, {%free}, {%full}) : !l1, !l1 -> !l1_fifo
      %in = amdaie.connection(%l1, %l2) : (!l1_fifo, !l2_fifo)
      amdaie.core(%tile, in : [%in], out : []) {
        %discarded_fifo = amdaie.logicalobjectfifo.acquire(%in, Consume) {size = 1 : i32} -> !l1_fifo
        %discarded = amdaie.logicalobjectfifo.access(%discarded_fifo, Read) : !l1_fifo -> !l1
        amdaie.logicalobjectfifo.release(%in, Consume) {size = 1 : i32}
        %kept_fifo = amdaie.logicalobjectfifo.acquire(%in, Consume) {size = 1 : i32} -> !l1_fifo
        %kept = amdaie.logicalobjectfifo.access(%kept_fifo, Read) : !l1_fifo -> !l1
        linalg.fill ins(%zero : i32) outs(%kept : !l1)
        amdaie.logicalobjectfifo.release(%in, Consume) {size = 1 : i32}
        amdaie.end
      }
      amdaie.controlcode {
        amdaie.end
      }
    }
    return
  }
}
