// RUN: amdaie-opt %s --iree-amdaie-access-to-acquire-release --remarks --verify-diagnostics | FileCheck %s

!object = memref<8xi32, 2>
!l1 = !amdaie.logicalobjectfifo<memref<8xi32, 2>, 2>
!l2 = !amdaie.logicalobjectfifo<memref<8xi32, 1>, 2>

func.func private @use(!object)

func.func @cores(%b: !l1, %b_l2: !l2, %y: !l1, %y_l2: !l2, %choice: index) {
  %c2 = arith.constant 2 : index
  %tile = amdaie.tile(%c2, %c2)
  %in = amdaie.connection(%b, %b_l2) : (!l1, !l2)
  %out = amdaie.connection(%y_l2, %y) : (!l2, !l1)

  // A discard takes one object and frees it at once. A view keeps its object held.
  // CHECK-LABEL: %discards = amdaie.core
  // CHECK-NEXT:  acquire(%in, Consume)
  // CHECK-NEXT:  access
  // CHECK-NEXT:  release(%in, Consume)
  // CHECK-NEXT:  scf.index_switch
  // CHECK-NEXT:  default
  // CHECK-NEXT:    %[[OBJECT:.+]] = amdaie.logicalobjectfifo.acquire(%in, Consume)
  // CHECK-NEXT:    %mine = amdaie.logicalobjectfifo.access(%[[OBJECT]], Read)
  // CHECK-NEXT:    memref.cast %mine
  // CHECK-NEXT:    call @use(%view)
  // CHECK-NEXT:    release(%in, Consume)
  // CHECK-NEXT:    scf.yield
  %discards = amdaie.core(%tile, in : [%in], out : []) {
    %theirs = amdaie.logicalobjectfifo.access(%b, Read) : !l1 -> !object
    scf.index_switch %choice
    default {
      %mine = amdaie.logicalobjectfifo.access(%b, Read) : !l1 -> !object
      %view = memref.cast %mine : !object to !object
      func.call @use(%view) : (!object) -> ()
      scf.yield
    }
    amdaie.end
  }

  // The result is held from its first access, and is on its way before the core waits again.
  // CHECK-LABEL: %accumulating = amdaie.core
  // CHECK-NEXT:  acquire(%out, Produce)
  // CHECK-NEXT:  %[[RESULT:.+]] = amdaie.logicalobjectfifo.access(%{{.+}}, Write)
  // CHECK-NEXT:  call @use(%[[RESULT]])
  // CHECK-NEXT:  call @use(%[[RESULT]])
  // CHECK-NEXT:  release(%out, Produce)
  // CHECK-NEXT:  acquire(%in, Consume)
  %accumulating = amdaie.core(%tile, in : [%in], out : [%out]) {
    %partial = amdaie.logicalobjectfifo.access(%y, None) : !l1 -> !object
    func.call @use(%partial) : (!object) -> ()
    %final = amdaie.logicalobjectfifo.access(%y, Write) : !l1 -> !object
    func.call @use(%final) : (!object) -> ()
    %next = amdaie.logicalobjectfifo.access(%b, Read) : !l1 -> !object
    amdaie.end
  }

  // CHECK-LABEL: %holds_two = amdaie.core
  // CHECK-NOT:   acquire
  %holds_two = amdaie.core(%tile, in : [%in], out : []) {
    %first = amdaie.logicalobjectfifo.access(%b, Read) : !l1 -> !object
    // expected-remark @+1 {{the fifo's previous object is still in use}}
    %second = amdaie.logicalobjectfifo.access(%b, Read) : !l1 -> !object
    func.call @use(%first) : (!object) -> ()
    amdaie.end
  }

  %escapes = amdaie.core(%tile, in : [%in], out : []) {
    %outside = scf.index_switch %choice -> !object
    default {
      %inside = amdaie.logicalobjectfifo.access(%b, Read) : !l1 -> !object
      // expected-remark @+1 {{an object leaves the block in which the core takes it}}
      scf.yield %inside : !object
    }
    amdaie.end
  }

  %too_late = amdaie.core(%tile, in : [], out : [%out]) {
    %sent = amdaie.logicalobjectfifo.access(%y, Write) : !l1 -> !object
    // expected-remark @+1 {{after the core has handed the fifo's last object on}}
    %again = amdaie.logicalobjectfifo.access(%y, None) : !l1 -> !object
    amdaie.end
  }

  %unconnected = amdaie.core(%tile, in : [], out : [%out]) {
    // expected-remark @+1 {{none of the core's connections ends at this fifo}}
    %object = amdaie.logicalobjectfifo.access(%b, Read) : !l1 -> !object
    amdaie.end
  }
  return
}
