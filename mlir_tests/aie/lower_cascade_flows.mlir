// RUN: amdaie-opt %s --split-input-file --verify-diagnostics --aie-lower-cascade-flows | FileCheck %s

// CHECK-NOT: aie.cascade_flow
// CHECK: aie.configure_cascade(%first, North, South)
// CHECK: aie.configure_cascade(%below, North, East)
// CHECK: aie.configure_cascade(%beside, West, South)
aie.device(npu1) {
  %first = aie.tile(1, 5)
  %below = aie.tile(1, 4)
  %beside = aie.tile(2, 4)
  aie.cascade_flow(%first, %below)
  aie.cascade_flow(%below, %beside)
}

// -----

aie.device(npu1) {
  %a = aie.tile(0, 2)
  %b = aie.tile(0, 3)
  // expected-error @+1 {{a cascade goes one core east or south, so not from (0, 2) to (0, 3)}}
  aie.cascade_flow(%a, %b)
}

// -----

aie.device(npu1) {
  %west = aie.tile(0, 2)
  %north = aie.tile(1, 3)
  %both = aie.tile(1, 2)
  aie.cascade_flow(%west, %both)
  // expected-error @+1 {{the cascade input of tile (1, 2) is taken}}
  aie.cascade_flow(%north, %both)
}
