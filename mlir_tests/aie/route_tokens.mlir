// RUN: amdaie-opt %s --aie-route-tokens | FileCheck %s
// RUN: amdaie-opt %s --aie-route-tokens | amdaie-opt --aie-route-tokens | FileCheck %s

// CHECK:      %shim = aie.tile(0, 0) {controller_id = #aie.packet_info<pkt_type = 0, pkt_id = 15>}
// CHECK-NEXT: %idle = aie.tile(1, 0){{$}}
// CHECK-NEXT: %core = aie.tile(0, 2) {controller_id = #aie.packet_info<pkt_type = 0, pkt_id = 27>}
// CHECK:      aie.packet_flow(15) {
// CHECK-NEXT:   aie.packet_source<%shim, TileControl : 0>
// CHECK-NEXT:   aie.packet_dest<%shim, South : 0>
// CHECK-NEXT: } {keep_pkt_header = true}
// CHECK-NEXT: aie.packet_flow(27) {
// CHECK-NEXT:   aie.packet_source<%core, TileControl : 0>
// CHECK-NEXT:   aie.packet_dest<%shim, South : 0>
// CHECK-NOT:  aie.packet_flow
aie.device(npu1) {
  %shim = aie.tile(0, 0)
  %idle = aie.tile(1, 0)
  %core = aie.tile(0, 2)
  %buffer = aie.buffer(%core) : memref<4xi32>
  aie.flow(%shim, DMA : 0, %core, DMA : 0)
  aie.runtime_sequence() {
    %task = aiex.dma_configure_task(%core, S2MM, 0) {
      aie.dma_bd(%buffer : memref<4xi32>)
      aie.end
    } {issue_token = true}
  }
}
