// RUN: amdaie-opt %s --split-input-file --verify-diagnostics --aie-check-tiles | FileCheck %s

// CHECK: aie.tile(7, 5)
aie.device(npu2) {
  %corner = aie.tile(7, 5)
}

// -----

aie.device(npu1) {
  // expected-error @+1 {{npu1 has no tile (4, 2): it has 4 columns and 6 rows}}
  %tile = aie.tile(4, 2)
}

// -----

// expected-error @+1 {{unknown target 'xcvc1902'}}
aie.device(xcvc1902) {
}
