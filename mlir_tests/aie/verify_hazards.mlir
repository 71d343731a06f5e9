// RUN: amdaie-opt %s --split-input-file --verify-diagnostics --aie-assign-bd-ids --aie-route-tokens \
// RUN:   --aie-route-flows --aie-lower-sequence --aie-verify-hazards | FileCheck %s

// CHECK: @only_unproved
aie.device(npu1) @only_unproved {
  %shim = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%shim, MM2S, 0)
  aie.runtime_sequence(%a: memref<8xi32>) {
    // expected-warning @+1 {{no wait shows that this task on MM2S channel 0 of tile (0, 0) has finished}}
    aiex.npu.dma_memcpy_nd(%a[0, 0, 0, 0][1, 1, 1, 8][0, 0, 0, 1]) {id = 0 : i64, metadata = @in} : memref<8xi32>
  }
}

// -----

aie.device(npu1) {
  %shim = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%shim, MM2S, 0)
  aie.runtime_sequence(%a: memref<8xi32>) {
    aiex.npu.dma_memcpy_nd(%a[0, 0, 0, 0][1, 1, 1, 8][0, 0, 0, 1]) {id = 0 : i64, metadata = @in} : memref<8xi32>
    // expected-error @+1 {{the wait never ends: no task on MM2S channel 0 of tile (0, 0) will send a token}}
    aiex.npu.dma_wait {symbol = @in}
  }
}

// -----

aie.device(npu1) {
  %core = aie.tile(0, 2)
  %neighbour = aie.tile(0, 3)
  %own = aie.buffer(%core) {address = 0 : i32} : memref<1024xi32>
  %other = aie.buffer(%neighbour) {address = 0 : i32} : memref<1024xi32>
  aie.mem(%core) {
    aie.dma_start(MM2S, 0, ^bd, ^end)
  ^bd:
    // expected-error @+1 {{tile (0, 2): the D0 size of a core tile's BD is 256; the hardware takes 0 to 255}}
    aie.dma_bd(%own : memref<1024xi32>, 0, 512, [<size = 2, stride = 512>, <size = 256, stride = 1>])
    aie.next_bd ^bd
  ^end:
    aie.end
  }
}

// -----

aie.device(npu1) {
  %core = aie.tile(0, 2)
  %neighbour = aie.tile(0, 3)
  %own = aie.buffer(%core) {address = 0 : i32} : memref<1024xi32>
  %other = aie.buffer(%neighbour) {address = 0 : i32} : memref<1024xi32>
  aie.mem(%core) {
    aie.dma_start(MM2S, 0, ^bd, ^end)
  ^bd:
    // expected-error @+1 {{the length is 9, but the dimensions hold 8 elements}}
    aie.dma_bd(%own : memref<1024xi32>, 0, 9, [<size = 4, stride = 1>, <size = 2, stride = 4>])
    aie.next_bd ^bd
  ^end:
    aie.end
  }
}

// -----

aie.device(npu1) {
  %core = aie.tile(0, 2)
  %neighbour = aie.tile(0, 3)
  %own = aie.buffer(%core) {address = 0 : i32} : memref<1024xi32>
  %other = aie.buffer(%neighbour) {address = 0 : i32} : memref<1024xi32>
  aie.mem(%core) {
    aie.dma_start(MM2S, 0, ^bd, ^end)
  ^bd:
    // expected-error @+1 {{channel 0 cannot reach a buffer of tile (0, 3)}}
    aie.dma_bd(%other : memref<1024xi32>)
    aie.next_bd ^bd
  ^end:
    aie.end
  }
}

// -----

aie.device(npu1) {
  %memory = aie.tile(0, 1)
  aie.switchbox(%memory) {
    // expected-error @+1 {{tile (0, 1): its switch cannot join South 0 to North 1}}
    aie.connect<South : 0, North : 1>
  }
}

// -----

aie.device(npu1) {
  // expected-error @+1 {{the elements of memref<4xindex> have no fixed size}}
  aie.runtime_sequence(%x: memref<4xindex>) {
  }
}
