// RUN: amdaie-opt %s --split-input-file --verify-diagnostics | FileCheck %s

// CHECK:      aie.device(npu2) @second {
// CHECK:        aie.buffer(%memory) {sym_name = "table"} : memref<2x2xi16> = dense<{{\[}}[1, 2], [3, 4]]>
// CHECK-NEXT:   aie.lock(%memory, 7) {init = 2 : i32}
// CHECK:        aie.dma_start(MM2S, 4, ^bd, ^end, repeat_count = 2)
// CHECK:        aie.use_lock(%lock, AcquireGreaterEqual, 2)
// CHECK-NEXT:   aie.dma_bd(%table : memref<2x2xi16>, 0, 8, [<size = 4, stride = 1>], [<const_pad_before = 0, const_pad_after = 4>]) {packet = #aie.packet_info<pkt_type = 1, pkt_id = 9>}
// CHECK:        aie.runtime_sequence @first(%a: memref<?xi32>) {
// CHECK-NEXT:   }
// CHECK-NEXT:   aie.runtime_sequence @sequence() {
aie.device(npu2) @second {
  %memory = aie.tile(7, 1)
  %table = aie.buffer(%memory) {sym_name = "table"} : memref<2x2xi16> = dense<[[1, 2], [3, 4]]>
  %lock = aie.lock(%memory, 7) {init = 2 : i32}
  aie.memtile_dma(%memory) {
    aie.dma_start(MM2S, 4, ^bd, ^end, repeat_count = 2)
  ^bd:
    aie.use_lock(%lock, AcquireGreaterEqual, 2)
    aie.dma_bd(%table : memref<2x2xi16>, 0, 8, [<size = 4, stride = 1>], [<const_pad_before = 0, const_pad_after = 4>]) {packet = #aie.packet_info<pkt_type = 1, pkt_id = 9>}
    aie.next_bd ^end
  ^end:
    aie.end
  }
  aie.runtime_sequence @first(%a: memref<?xi32>) {}
  aie.runtime_sequence() {}
}

// -----

// expected-error @+1 {{there is more than one aie.tile at (0, 2)}}
aie.device(npu1) {
  %a = aie.tile(0, 2)
  %b = aie.tile(0, 2)
}

// -----

aie.device(npu1) {
  %memory = aie.tile(0, 1)
  // expected-error @+1 {{tile (0, 1) has no core}}
  aie.core(%memory) { aie.end }
}

// -----

aie.device(npu1) {
  %core = aie.tile(0, 2)
  %lock = aie.lock(%core)
  // expected-error @+1 {{expected an operand that is the result of aie.tile}}
  aie.lock(%lock)
}

// -----

aie.device(npu1) {
  %core = aie.tile(0, 2)
  // expected-error @+1 {{output DMA 0 is set more than once}}
  aie.switchbox(%core) {
    aie.connect<South : 0, DMA : 0>
    aie.connect<North : 0, DMA : 0>
  }
}

// -----

aie.device(npu1) {
  %core = aie.tile(0, 2)
  %buffer = aie.buffer(%core) : memref<4xi32>
  %lock = aie.lock(%core)
  aie.mem(%core) {
    aie.dma_start(S2MM, 0, ^bd, ^end)
  ^bd:
    // expected-error @+1 {{a BD has at most one acquire and one release}}
    aie.dma_bd(%buffer : memref<4xi32>)
    aie.use_lock(%lock, Release, 1)
    aie.use_lock(%lock, Release, 1)
    aie.next_bd ^bd
  ^end:
    aie.end
  }
}

// -----

aie.device(npu1) {
  %core = aie.tile(0, 2)
  %buffer = aie.buffer(%core) : memref<4xi32>
  %lock = aie.lock(%core)
  aie.mem(%core) {
    aie.dma_start(S2MM, 0, ^bd, ^end)
  ^bd:
    aie.dma_bd(%buffer : memref<4xi32>)
    // expected-error @+1 {{the next block must hold a BD, or aie.end alone}}
    aie.next_bd ^unlock
  ^unlock:
    aie.use_lock(%lock, Release, 1)
    aie.next_bd ^bd
  ^end:
    aie.end
  }
}

// -----

aie.device(npu1) {
  %core = aie.tile(0, 2)
  // expected-error @+1 {{aie.buffer has no attribute 'adress'}}
  %buffer = aie.buffer(%core) {adress = 64 : i32} : memref<4xi32>
}

// -----

aie.device(npu1) {
  %shim = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%shim, MM2S, 0)
  aie.runtime_sequence(%a: memref<8xi32>) {
    // expected-error @+1 {{aiex.npu.dma_memcpy_nd has no attribute 'd0_zero_before'}}
    aiex.npu.dma_memcpy_nd(%a[0, 0, 0, 0][1, 1, 1, 8][0, 0, 0, 1]) {d0_zero_before = 1 : i64, id = 0 : i64, metadata = @in} : memref<8xi32>
  }
}
