// RUN: amdaie-opt %s --split-input-file --verify-diagnostics --aie-route-flows | FileCheck %s

// The dynamic route's middle is configured. Its ends, and the branch beyond the lower core, are written.

// CHECK-LABEL: @dynamic
// CHECK:      aie.runtime_sequence
//             The shim's usual output closes, and so does the branch to the upper core.
// CHECK-NEXT:   aiex.npu.write32 {address = [[USUAL:[0-9]+]] : ui32, value = 0 : ui32}
// CHECK-NEXT:   aiex.npu.write32 {address = [[BRANCH:[0-9]+]] : ui32, value = 0 : ui32}
// CHECK-NEXT:   aiex.npu.write32 {address = [[DYNAMIC:[0-9]+]] : ui32, value = [[FROM_SHIM:[0-9]+]] : ui32}
// CHECK-NEXT:   aiex.npu.write32 {address = 2355204 : ui32, value = {{[0-9]+}} : ui32}
// CHECK:        aiex.npu.write32 {address = [[BRANCH]] : ui32, value = {{[1-9][0-9]*}} : ui32}
// CHECK:        aiex.npu.write32 {address = [[DYNAMIC]] : ui32, value = 0 : ui32}
// CHECK:        aiex.npu.write32 {address = [[USUAL]] : ui32, value = [[FROM_SHIM]] : ui32}
// CHECK-NOT:    amdaie.npu.reroute
// CHECK:      aie.switchbox(%memory) {
// CHECK:        aie.connect<South : [[CHANNEL:[0-5]]], North : [[CHANNEL]]>
aie.device(npu1) @dynamic {
  %shim = aie.tile(0, 0)
  %memory = aie.tile(0, 1)
  %low = aie.tile(0, 2)
  %high = aie.tile(0, 3)
  aie.flow(%shim, DMA : 0, %memory, DMA : 0)
  aie.flow(%memory, DMA : 0, %low, DMA : 0)
  aie.flow(%memory, DMA : 0, %high, DMA : 0)
  aie.runtime_sequence() {
    amdaie.npu.reroute(%shim, %low) channels [0, 0]
    amdaie.npu.reroute(%shim, %high) channels [0, 0]
    amdaie.npu.reroute(%shim) channels [0]
  }
}

// -----

aie.device(npu1) {
  %shim = aie.tile(0, 0)
  %memory = aie.tile(0, 1)
  %core = aie.tile(0, 2)
  aie.flow(%shim, DMA : 0, %memory, DMA : 0)
  aie.runtime_sequence() {
    // expected-error @+1 {{its block must end with the configured route restored}}
    amdaie.npu.reroute(%shim, %core) channels [0, 0]
  }
}
