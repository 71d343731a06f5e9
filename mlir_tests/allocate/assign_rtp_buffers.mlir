// RUN: amdaie-opt %s --amdaie-assign-rtp-buffers --split-input-file --verify-diagnostics | FileCheck %s

// CHECK:      %parameters = amdaie.buffer(%tile) : memref<2xi32, 2 : i32>
// CHECK-NEXT: %started = amdaie.lock(%tile(1), 0)
// CHECK:      amdaie.use_lock(%started, AcquireGreaterOrEqual(1))
// CHECK-NEXT: %[[WORD:.+]] = memref.load %parameters[%c1]
// CHECK-NEXT: arith.index_cast %[[WORD]]
// CHECK:      amdaie.npu.start(%c0, %c2) buffers(%parameters : memref<2xi32, 2 : i32>) locks(%started)
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @kernel() {
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    amdaie.workgroup {
      %tile = amdaie.tile(%c0, %c2)
      %taken = amdaie.lock(%tile(0), 0)
      amdaie.core(%tile, in : [], out : []) {
        amdaie.await_start
        %k = amdaie.read_parameter(1)
        amdaie.end
      }
      amdaie.controlcode {
        amdaie.npu.start(%c0, %c2)
        amdaie.end
      }
    }
    return
  }
}

// -----

#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
module attributes {hal.executable.target = #target} {
  func.func @kernel() {
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    amdaie.workgroup {
      %tile = amdaie.tile(%c0, %c2)
      %taken = amdaie.lock(%tile(0), 0)
      amdaie.core(%tile, in : [], out : []) {
        amdaie.await_start
        // expected-error @+1 {{the control code starts the cores with 2 values}}
        %k = amdaie.read_parameter(2)
        amdaie.end
      }
      amdaie.controlcode {
        amdaie.npu.start(%c0, %c2)
        amdaie.end
      }
    }
    return
  }
}
