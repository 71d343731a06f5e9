// RUN: amdaie-opt %s --amdaie-restore-functions --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func.func private @clear(
// CHECK:         linalg.fill
// CHECK:       aie.core
// CHECK-NOT:     memref.alloca_scope
// CHECK:         memref.alloca() : memref<16xi32>
// CHECK-NEXT:    func.call @clear
// CHECK-NEXT:    aie.end
aie.device(npu1) {
  %tile = aie.tile(0, 2)
  func.func private @clear(memref<16xi32>) attributes {amdaie.definition = "func.func private @clear(%x: memref<16xi32>) {\0A %zero = arith.constant 0 : i32\0A linalg.fill ins(%zero : i32) outs(%x : memref<16xi32>)\0A return\0A}"}
  %core = aie.core(%tile) {
    "memref.alloca_scope"() ({
      %local = memref.alloca() : memref<16xi32>
      func.call @clear(%local) : (memref<16xi32>) -> ()
      "memref.alloca_scope.return"() : () -> ()
    }) : () -> ()
    aie.end
  }
}

// -----

aie.device(npu1) {
  // expected-error @+1 {{its amdaie.definition does not define it}}
  func.func private @clear(memref<16xi32>) attributes {amdaie.definition = "func.func private @clear() { return }"}
}
