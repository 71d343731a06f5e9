// RUN: amdaie-opt %s -o %t
// RUN: FileCheck %s < %t
// RUN: amdaie-opt %t | diff %t -
// RUN: amdaie-opt %t --mlir-print-op-generic | amdaie-opt | diff %t -

// CHECK:      #executable_target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
// CHECK-NEXT: #map = affine_map<(d0)[s0] -> ((d0 * 64 - s0 * 2 + 32) floordiv 4 - 1)>
// CHECK-NEXT: #map1 = affine_map<(d0) -> (d0)>
// CHECK-NEXT: {{^}}module attributes {hal.executable.target = #executable_target} {
#npu1 = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>
#layout = #hal.pipeline.layout<bindings = [#hal.pipeline.binding<storage_buffer>]>
module attributes {hal.executable.target = #npu1} {
  // CHECK: memref.global "private" constant @table : memref<2xi32> = dense<[1, 2]> {alignment = 4 : i64}
  memref.global "private" constant @table : memref<2xi32> = dense<[1, 2]> {alignment = 4 : i64}
  func.func private @kernel(memref<?xi32>)

  func.func @main(%bytes: memref<64xi8>, %n: index) {
    %c0 = arith.constant 0 : index
    // CHECK: %bound = hal.interface.binding.subspan layout({{.+}}) binding(1) alignment(64) offset(%c0) : memref<4xi32>
    %bound = hal.interface.binding.subspan layout(#layout) binding(1) alignment(64) offset(%c0) : memref<4xi32>
    // CHECK: %words = memref.view %bytes[%c0][] : memref<64xi8> to memref<4xi32>
    %words = memref.view %bytes[%c0][] : memref<64xi8> to memref<4xi32>
    // CHECK: %any = memref.cast %words : memref<4xi32> to memref<?xi32>
    %any = memref.cast %words : memref<4xi32> to memref<?xi32>
    // CHECK: memref.copy %words, %bound : memref<4xi32> to memref<4xi32>
    memref.copy %words, %bound : memref<4xi32> to memref<4xi32>
    // CHECK: {{^ *}}call @kernel(%any)
    func.call @kernel(%any) : (memref<?xi32>) -> ()

    // CHECK:      scf.forall (%i, %j) in (2, %n) {
    // CHECK-NEXT:   %at_0_2 = affine.apply #map(%i)[%j]
    // CHECK-NEXT:   func.call @kernel(%any)
    // CHECK-NEXT: } {mapping = [#gpu.block<y>, #gpu.block<x>]}
    scf.forall (%i, %j) in (2, %n) {
      %at_0_2 = affine.apply affine_map<(i)[j] -> (((i * 64) - 2 * j + 32) floordiv 4 - 1)>(%i)[%j]
      func.call @kernel(%any) : (memref<?xi32>) -> ()
    } {mapping = [#gpu.block<y>, #gpu.block<x>]}

    // A name that comes again gets a suffix that no other value has.
    // CHECK: %i_1 = arith.constant 1
    // CHECK: scf.forall (%i_2) in (2) {
    %i_1 = arith.constant 1 : index
    scf.forall (%i) in (2) {}

    // CHECK: linalg.generic {indexing_maps = [#map1, #map1]
    linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
        ins(%words : memref<4xi32>) outs(%bound : memref<4xi32>) {
    ^bb0(%in: i32, %out: i32):
      linalg.yield %in : i32
    }
    // CHECK: {{^ *}}return
    return
  }
}
