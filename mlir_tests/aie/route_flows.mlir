// RUN: amdaie-opt %s --split-input-file --verify-diagnostics --aie-route-flows | FileCheck %s

// CHECK-LABEL: @broadcast
// CHECK-NOT:  aie.flow
// CHECK:      aie.switchbox(%shim) {
// CHECK-NEXT:   aie.connect<South : 7, North : [[CHANNEL:[0-5]]]>
// CHECK:      aie.switchbox(%{{.*}}) {
// CHECK-NEXT:   aie.connect<South : [[CHANNEL]], North : [[CHANNEL]]>
// CHECK:      aie.switchbox(%low) {
// CHECK-NEXT:   aie.connect<South : [[CHANNEL]], DMA : 0>
// CHECK-NEXT:   aie.connect<South : [[CHANNEL]], North : [[UP:[0-5]]]>
// CHECK:      aie.switchbox(%high) {
// CHECK-NEXT:   aie.connect<South : [[UP]], DMA : 1>
// CHECK:      aie.shim_mux(%shim) {
// CHECK-NEXT:   aie.connect<DMA : 1, North : 7>
aie.device(npu1) @broadcast {
  %shim = aie.tile(0, 0)
  %low = aie.tile(0, 2)
  %high = aie.tile(0, 3)
  aie.flow(%shim, DMA : 1, %low, DMA : 0)
  aie.flow(%shim, DMA : 1, %high, DMA : 1)
}

// -----

// Ids 4 and 5 share a rule. The flow that only passes by has an arbiter to itself.
// CHECK-LABEL: @packets
// CHECK:      aie.switchbox(%low) {
// CHECK-NEXT:   %[[IN:.*]] = aie.amsel<0> (0)
// CHECK-NEXT:   %[[BY:.*]] = aie.amsel<1> (0)
// CHECK-NEXT:   aie.masterset(DMA : 0, %[[IN]])
// CHECK-NEXT:   aie.masterset(North : 0, %[[BY]])
// CHECK-NEXT:   aie.packet_rules(South : 0) {
// CHECK-NEXT:     aie.rule(30, 4, %[[IN]])
// CHECK-NEXT:   }
// CHECK-NEXT:   aie.packet_rules(South : 1) {
// CHECK-NEXT:     aie.rule(31, 6, %[[BY]])
aie.device(npu1) @packets {
  %memory = aie.tile(0, 1)
  %low = aie.tile(0, 2)
  %high = aie.tile(0, 3)
  aie.packet_flow(4) { aie.packet_source<%memory, DMA : 0> aie.packet_dest<%low, DMA : 0> }
  aie.packet_flow(5) { aie.packet_source<%memory, DMA : 1> aie.packet_dest<%low, DMA : 0> }
  aie.packet_flow(6) { aie.packet_source<%memory, DMA : 2> aie.packet_dest<%high, DMA : 0> }
}

// -----

// CHECK-LABEL: @partly_routed
// CHECK:      aie.switchbox(%memory) {
// CHECK-NEXT:   aie.connect<DMA : 0, North : 0>
// CHECK-NEXT:   aie.connect<DMA : 1, North : 1>
// CHECK-NEXT: }
aie.device(npu1) @partly_routed {
  %memory = aie.tile(0, 1)
  %core = aie.tile(0, 2)
  aie.switchbox(%memory) { aie.connect<DMA : 0, North : 0> }
  aie.switchbox(%core) { aie.connect<South : 0, DMA : 0> }
  aie.flow(%memory, DMA : 0, %core, DMA : 0)
  aie.flow(%memory, DMA : 1, %core, DMA : 1)
}

// -----

aie.device(npu1) {
  %memory = aie.tile(0, 1)
  %core = aie.tile(0, 2)
  aie.switchbox(%memory) { aie.connect<DMA : 0, South : 0> }
  // expected-error @+1 {{a switchbox already uses DMA 0 of tile (0, 1) for something else}}
  aie.flow(%memory, DMA : 0, %core, DMA : 0)
}

// -----

aie.device(npu1) {
  %memory = aie.tile(0, 1)
  %core = aie.tile(0, 2)
  aie.flow(%memory, DMA : 0, %core, DMA : 0)
  // expected-error @+1 {{DMA 0 of tile (0, 2) already takes a flow; only packets can merge}}
  aie.flow(%memory, DMA : 1, %core, DMA : 0)
}

// -----

aie.device(npu1) {
  %memory = aie.tile(0, 1)
  %core = aie.tile(0, 2)
  // expected-error @+1 {{tile (0, 2) has no destination DMA 2}}
  aie.flow(%memory, DMA : 0, %core, DMA : 2)
}

// -----

aie.device(npu1) {
  %memory = aie.tile(0, 1)
  %core = aie.tile(0, 2)
  aie.flow(%memory, DMA : 0, %core, DMA : 0)
  // expected-error @+1 {{DMA 0 of tile (0, 1) cannot start both a circuit and packet flows}}
  aie.packet_flow(1) { aie.packet_source<%memory, DMA : 0> aie.packet_dest<%core, DMA : 1> }
}

// -----

aie.device(npu1) {
  %core = aie.tile(0, 2)
  %memory = aie.tile(0, 1)
  aie.packet_flow(0) { aie.packet_source<%core, DMA : 0> aie.packet_dest<%memory, DMA : 0> }
  aie.packet_flow(1) { aie.packet_source<%core, DMA : 0> aie.packet_dest<%memory, DMA : 1> }
  aie.packet_flow(2) { aie.packet_source<%core, DMA : 0> aie.packet_dest<%memory, DMA : 2> }
  aie.packet_flow(3) { aie.packet_source<%core, DMA : 0> aie.packet_dest<%memory, DMA : 3> }
  // expected-error @+1 {{North 0 of tile (0, 1) needs 5 rules to sort packets [0, 1, 2, 3, 4]; it has 4}}
  aie.packet_flow(4) { aie.packet_source<%core, DMA : 0> aie.packet_dest<%memory, DMA : 4> }
}
