// RUN: amdaie-opt %s --amdaie-expand-control-code --split-input-file --remarks --verify-diagnostics | FileCheck %s

// The loop folds into the second dimension of one BD, and the stream waits for its token.

// CHECK:      memref.global {{.+}} dense<[64, 0, 0, 16777216, -2147483585, 33554432, 0, 33554432]>
// CHECK:      aie.runtime_sequence @run
// CHECK-NEXT:   aiex.npu.maskwrite32
// CHECK:        aiex.npu.blockwrite
// CHECK-NEXT:   aiex.npu.address_patch {addr = {{[0-9]+}} : ui32, arg_idx = 0 : i32, arg_plus = 0 : i32}
// CHECK-NEXT:   aiex.npu.write32
// CHECK-NEXT:   aiex.npu.sync
// CHECK-NEXT: }
aie.device(npu1) {
  %shim = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%shim, MM2S, 0)
  aie.runtime_sequence @run(%x: memref<256xi32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    scf.for %i = %c0 to %c4 step %c1 {
      amdaie.npu.transfer @in(%x[%i, 0] [1, 16] [64, 1]) : memref<256xi32>
    }
  }
}

// -----

// CHECK: amdaie.npu.transfer
aie.device(npu1) {
  %shim = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%shim, MM2S, 0)
  // expected-remark @+1 {{a size is known only at run time}}
  aie.runtime_sequence @run(%x: memref<?xi32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    scf.for %i = %c0 to %c4 step %c1 {
      amdaie.npu.transfer @in(%x[%i, 0] [1, 16] [64, 1]) : memref<?xi32>
    }
  }
}

// -----

aie.device(npu1) {
  %shim = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%shim, MM2S, 0)
  // expected-error @+1 {{leaves the memory that it names}}
  aie.runtime_sequence @run(%x: memref<200xi32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    scf.for %i = %c0 to %c4 step %c1 {
      amdaie.npu.transfer @in(%x[%i, 0] [1, 16] [64, 1]) : memref<200xi32>
    }
  }
}
