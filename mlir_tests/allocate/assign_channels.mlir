// RUN: amdaie-opt %s --amdaie-assign-channels --split-input-file --verify-diagnostics | FileCheck %s

// CHECK:      %[[OUT:.+]] = amdaie.channel(%memory_tile, 0, port_type = DMA, direction = MM2S)
// CHECK-NEXT: %[[LEFT:.+]] = amdaie.channel(%left, 0, port_type = DMA, direction = S2MM)
// CHECK-NEXT: %[[RIGHT:.+]] = amdaie.channel(%right, 0, port_type = DMA, direction = S2MM)
// CHECK-NEXT: %[[FLOW:.+]] = amdaie.flow({%[[OUT]]} -> {%[[LEFT]], %[[RIGHT]]}) {is_packet_flow = false}
// CHECK-NEXT: amdaie.connection(%both {%[[LEFT]], %[[RIGHT]]}, %l2 {%[[OUT]]}, flow = %[[FLOW]])
// CHECK-NEXT: amdaie.channel(%memory_tile, 1, port_type = DMA, direction = MM2S)
// CHECK-NEXT: amdaie.channel(%left, 1, port_type = DMA, direction = S2MM)
!l2 = memref<64xi32, 1>
!l2_fifo = !amdaie.logicalobjectfifo<!l2, 2>
!l1 = memref<64xi32, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1, 2>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @kernel(%relay: !l2, %a: !l1, %b: !l1) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    amdaie.workgroup {
      %memory_tile = amdaie.tile(%c0, %c1)
      %left = amdaie.tile(%c0, %c2)
      %right = amdaie.tile(%c1, %c2)
      %l2 = amdaie.logicalobjectfifo.from_memref %relay, {%memory_tile} : !l2 -> !l2_fifo
      %both = amdaie.logicalobjectfifo.from_memref %a, {%left, %right} : !l1 -> !l1_fifo
      %own = amdaie.logicalobjectfifo.from_memref %b, {%left} : !l1 -> !l1_fifo
      %0 = amdaie.connection(%both, %l2) : (!l1_fifo, !l2_fifo)
      %1 = amdaie.connection(%own, %l2) : (!l1_fifo, !l2_fifo)
      amdaie.controlcode {
        amdaie.end
      }
    }
    return
  }
}

// -----

!l2 = memref<64xi32, 1>
!l2_fifo = !amdaie.logicalobjectfifo<!l2, 2>
!l1 = memref<64xi32, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1, 2>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @kernel(%relay: !l2, %a: !l1, %b: !l1, %c: !l1) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    amdaie.workgroup {
      %memory_tile = amdaie.tile(%c0, %c1)
      %left = amdaie.tile(%c0, %c2)
      %l2 = amdaie.logicalobjectfifo.from_memref %relay, {%memory_tile} : !l2 -> !l2_fifo
      %a_l1 = amdaie.logicalobjectfifo.from_memref %a, {%left} : !l1 -> !l1_fifo
      %b_l1 = amdaie.logicalobjectfifo.from_memref %b, {%left} : !l1 -> !l1_fifo
      %c_l1 = amdaie.logicalobjectfifo.from_memref %c, {%left} : !l1 -> !l1_fifo
      %0 = amdaie.connection(%a_l1, %l2) : (!l1_fifo, !l2_fifo)
      %1 = amdaie.connection(%b_l1, %l2) : (!l1_fifo, !l2_fifo)
      %2 = amdaie.connection(%c_l1, %l2) : (!l1_fifo, !l2_fifo)
      // expected-error @+1 {{core (0, 2) has 2 input channels but 3 inputs: %a (64xi32), %b (64xi32), %c (64xi32)}}
      amdaie.core(%left, in : [%0, %1, %2], out : []) {
        amdaie.end
      }
      amdaie.controlcode {
        amdaie.end
      }
    }
    return
  }
}
