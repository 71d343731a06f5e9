// RUN: amdaie-opt %s --amdaie-assign-buffers --amdaie-lower-barriers --split-input-file \
// RUN:   --verify-diagnostics | FileCheck %s

// The ends signal first. The middle core passes both signals on, and writes to its neighbour.

// CHECK:      %[[SHARED:.+]] = amdaie.buffer(%top)
// CHECK:      %[[MIDDLE_UP:.+]] = amdaie.lock(%middle(0), 0)
// CHECK-NEXT: %[[BOTTOM:.+]] = amdaie.lock(%bottom(0), 0)
// CHECK-NEXT: %[[TOP:.+]] = amdaie.lock(%top(0), 0)
// CHECK-NEXT: %[[MIDDLE_DOWN:.+]] = amdaie.lock(%middle(1), 0)
// CHECK:      amdaie.core(%bottom
// CHECK-NEXT:   use_lock(%[[MIDDLE_UP]], Release(1))
// CHECK-NEXT:   use_lock(%[[BOTTOM]], AcquireGreaterOrEqual(1))
// CHECK:      amdaie.core(%middle
// CHECK-NEXT:   linalg.fill ins(%zero : i32) outs(%[[SHARED]]
// CHECK-NEXT:   use_lock(%[[MIDDLE_UP]], AcquireGreaterOrEqual(1))
// CHECK-NEXT:   use_lock(%[[TOP]], Release(1))
// CHECK-NEXT:   use_lock(%[[MIDDLE_DOWN]], AcquireGreaterOrEqual(1))
// CHECK-NEXT:   use_lock(%[[BOTTOM]], Release(1))
// CHECK:      amdaie.core(%top
// CHECK-NEXT:   use_lock(%[[MIDDLE_DOWN]], Release(1))
// CHECK-NEXT:   use_lock(%[[TOP]], AcquireGreaterOrEqual(1))
!l1 = memref<64xi32, 2>
!fifo = !amdaie.logicalobjectfifo<!l1>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @three_cores(%zero: i32) {
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %c4 = arith.constant 4 : index
    amdaie.workgroup {
      %bottom = amdaie.tile(%c0, %c2)
      %middle = amdaie.tile(%c0, %c3)
      %top = amdaie.tile(%c0, %c4)
      %memory = memref.alloc() : !l1
      %on_top = amdaie.logicalobjectfifo.from_memref %memory, {%top} : !l1 -> !fifo
      amdaie.core(%bottom, in : [], out : []) {
        amdaie.barrier below(0) above(2)
        amdaie.end
      }
      amdaie.core(%middle, in : [], out : []) {
        %shared = amdaie.logicalobjectfifo.access(%on_top, None) : !fifo -> !l1
        linalg.fill ins(%zero : i32) outs(%shared : !l1)
        amdaie.barrier below(1) above(1)
        amdaie.end
      }
      amdaie.core(%top, in : [], out : []) {
        amdaie.barrier below(2) above(0)
        amdaie.end
      }
      amdaie.controlcode {
        amdaie.end
      }
    }
    return
  }
}

// -----

!l1 = memref<64xi32, 2>
!fifo = !amdaie.logicalobjectfifo<!l1>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @cores_that_disagree(%zero: i32) {
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %c4 = arith.constant 4 : index
    amdaie.workgroup {
      %bottom = amdaie.tile(%c0, %c2)
      %middle = amdaie.tile(%c0, %c3)
      %top = amdaie.tile(%c0, %c4)
      %memory = memref.alloc() : !l1
      %on_top = amdaie.logicalobjectfifo.from_memref %memory, {%top} : !l1 -> !fifo
      amdaie.core(%bottom, in : [], out : []) {
        // expected-error @+1 {{tile (0, 3) has no barrier with the same cores}}
        amdaie.barrier below(0) above(1)
        amdaie.end
      }
      amdaie.core(%middle, in : [], out : []) {
        amdaie.barrier below(1) above(1)
        amdaie.end
      }
      amdaie.controlcode {
        amdaie.end
      }
    }
    return
  }
}

// -----

!l1 = memref<64xi32, 2>
!fifo = !amdaie.logicalobjectfifo<!l1>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @out_of_reach(%zero: i32) {
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %c4 = arith.constant 4 : index
    amdaie.workgroup {
      %bottom = amdaie.tile(%c0, %c2)
      %middle = amdaie.tile(%c0, %c3)
      %top = amdaie.tile(%c0, %c4)
      %memory = memref.alloc() : !l1
      %on_top = amdaie.logicalobjectfifo.from_memref %memory, {%top} : !l1 -> !fifo
      amdaie.core(%bottom, in : [], out : []) {
        // expected-error @+1 {{is not on this core's tile (0, 2), or on a single one within its reach}}
        %shared = amdaie.logicalobjectfifo.access(%on_top, None) : !fifo -> !l1
        amdaie.end
      }
      amdaie.controlcode {
        amdaie.end
      }
    }
    return
  }
}

// -----

func.func @outside_a_core() {
  amdaie.workgroup {
    amdaie.controlcode {
      // expected-error @+1 {{expects ancestor op 'amdaie.core'}}
      amdaie.barrier below(0) above(1)
      amdaie.end
    }
  }
  return
}
