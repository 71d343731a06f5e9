// RUN: amdaie-opt %s --split-input-file --verify-diagnostics --aie-assign-lock-ids | FileCheck %s

// CHECK: %first = aie.lock(%core, 1)
// CHECK: %given = aie.lock(%core, 0)
// CHECK: %second = aie.lock(%core, 2)
// CHECK: %other = aie.lock(%memory, 0)
aie.device(npu1) {
  %core = aie.tile(0, 2)
  %memory = aie.tile(0, 1)
  %first = aie.lock(%core)
  %given = aie.lock(%core, 0)
  %second = aie.lock(%core)
  %other = aie.lock(%memory)
}

// -----

aie.device(npu1) {
  %core = aie.tile(0, 2)
  %a = aie.lock(%core, 3)
  // expected-error @+1 {{lock 3 of tile (0, 2) is taken}}
  %b = aie.lock(%core, 3)
}

// -----

aie.device(npu1) {
  %core = aie.tile(0, 2)
  // expected-error @+1 {{lock 16 of tile (0, 2) does not exist}}
  %a = aie.lock(%core, 16)
}

// -----

aie.device(npu1) {
  %t = aie.tile(0, 2)
  aie.lock(%t) aie.lock(%t) aie.lock(%t) aie.lock(%t) aie.lock(%t) aie.lock(%t)
  aie.lock(%t) aie.lock(%t) aie.lock(%t) aie.lock(%t) aie.lock(%t) aie.lock(%t)
  aie.lock(%t) aie.lock(%t) aie.lock(%t) aie.lock(%t)
  // expected-error @+1 {{tile (0, 2) needs 17 locks; it has 16}}
  aie.lock(%t)
}
