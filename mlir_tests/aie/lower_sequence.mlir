// RUN: amdaie-opt %s --split-input-file --verify-diagnostics --aie-assign-bd-ids --aie-lower-sequence | FileCheck %s

// 16 bf16 are 8 words; the outermost dimension becomes iteration and a second run.
// CHECK-LABEL: @transfer
// CHECK:      memref.global "private" constant @[[BD:.*]] : memref<8xi32> = dense<[32, 0, 0, 8388608, -2143289313, 33554432, 1048583, 33554432]>
// CHECK:      memref.get_global @[[BD]]
// CHECK-NEXT: aiex.npu.blockwrite(%{{.*}}) {address = 118880 : ui32}
// CHECK-NEXT: aiex.npu.address_patch {addr = 118884 : ui32, arg_idx = 1 : i32, arg_plus = 256 : i32}
// CHECK-NEXT: aiex.npu.maskwrite32 {address = 119304 : ui32, mask = 7936 : ui32, value = 3840 : ui32}
// CHECK-NEXT: aiex.npu.write32 {address = 119308 : ui32, value = 2147549187 : ui32}
// CHECK-NEXT: aiex.npu.sync {channel = 1 : i32, column = 0 : i32, column_num = 1 : i32, direction = 0 : i32, row = 0 : i32, row_num = 1 : i32}
aie.device(npu1) @transfer {
  %shim = aie.tile(0, 0)
  aie.shim_dma_allocation @out(%shim, S2MM, 1)
  aie.runtime_sequence(%a: memref<4xi32>, %x: memref<8x64xbf16>) {
    aiex.npu.dma_memcpy_nd(%x[0, 0, 2, 0][2, 1, 4, 16][16, 0, 64, 1]) {id = 3 : i64, metadata = @out} : memref<8x64xbf16>
    aiex.npu.dma_wait {symbol = @out}
  }
}

// -----

// A memory tile sees its own memory at 0x80000, and its odd channels queue BDs from 24 up.
// CHECK-LABEL: @memory_tile
// CHECK:      dense<[4, 131090, 0, 0, 0, 0, 0, -2147483648]>
// CHECK:      aiex.npu.write32 {address = 1048652 : ui32, value = 4294967295 : ui32}
// CHECK-NEXT: aiex.npu.write32 {address = 1835040 : ui32, value = 5 : ui32}
// CHECK:      aiex.npu.blockwrite(%{{.*}}) {address = 1704704 : ui32}
// CHECK-NEXT: aiex.npu.write32 {address = 1705532 : ui32, value = 24 : ui32}
aie.device(npu2) @memory_tile {
  %memory = aie.tile(0, 1)
  %buffer = aie.buffer(%memory) {address = 64 : i32, sym_name = "buffer"} : memref<8xi32>
  %lock = aie.lock(%memory, 2)
  aie.runtime_sequence() {
    aiex.npu.rtp_write(@buffer, 3, -1)
    aiex.set_lock(%lock, 5)
    %task = aiex.dma_configure_task(%memory, MM2S, 1) {
      aie.dma_bd(%buffer : memref<8xi32>, 2, 4)
      aie.end
    }
    aiex.dma_start_task(%task)
  }
}

// -----

aie.device(npu1) {
  %shim = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%shim, MM2S, 0)
  aie.runtime_sequence(%a: memref<8192xi8>) {
    // expected-error @+1 {{tile (0, 0): the offset is 2 bytes, but a DMA moves whole 4-byte words}}
    aiex.npu.dma_memcpy_nd(%a[0, 0, 0, 2][1, 1, 1, 8][0, 0, 0, 1]) {id = 0 : i64, metadata = @in} : memref<8192xi8>
  }
}

// -----

aie.device(npu1) {
  %shim = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%shim, MM2S, 0)
  aie.runtime_sequence(%a: memref<8192xi8>) {
    // expected-error @+1 {{the innermost stride must be 1 for i8}}
    aiex.npu.dma_memcpy_nd(%a[0, 0, 0, 0][1, 1, 1, 8][0, 0, 0, 4]) {id = 0 : i64, metadata = @in} : memref<8192xi8>
  }
}

// -----

aie.device(npu1) {
  %shim = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%shim, MM2S, 0)
  aie.runtime_sequence(%a: memref<8192xi8>) {
    // expected-error @+1 {{the transfer reaches element 8195, outside its memref<8192xi8>}}
    aiex.npu.dma_memcpy_nd(%a[0, 0, 0, 8188][1, 1, 1, 8][0, 0, 0, 1]) {id = 0 : i64, metadata = @in} : memref<8192xi8>
  }
}

// -----

aie.device(npu1) {
  %shim = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%shim, MM2S, 0)
  aie.runtime_sequence(%a: memref<8192xi8>) {
    // expected-error @+1 {{the D1 size of a shim tile's BD is 1024; the hardware takes 0 to 1023}}
    aiex.npu.dma_memcpy_nd(%a[0, 0, 0, 0][1, 1, 1024, 4][0, 0, 8, 1]) {id = 0 : i64, metadata = @in} : memref<8192xi8>
  }
}

// -----

aie.device(npu1) {
  %shim = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%shim, MM2S, 0)
  aie.runtime_sequence(%a: memref<8192xi8>) {
    // expected-error @+1 {{the device has no aie.shim_dma_allocation named @other}}
    aiex.npu.dma_memcpy_nd(%a[0, 0, 0, 0][1, 1, 1, 8][0, 0, 0, 1]) {id = 0 : i64, metadata = @other} : memref<8192xi8>
  }
}

// -----

aie.device(npu1) {
  %core = aie.tile(0, 2)
  %buffer = aie.buffer(%core) {address = 0 : i32, sym_name = "buffer"} : memref<2xi32>
  aie.runtime_sequence() {
    // expected-error @+1 {{the write does not fit in the buffer's 8 bytes}}
    aiex.npu.rtp_write(@buffer, 2, 0)
  }
}

// -----

aie.device(npu1) {
  %shim = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%shim, MM2S, 0)
  aie.runtime_sequence(%a: memref<8xi32>) {
    // expected-error @+1 {{a burst is 512; the hardware takes 0 to 256}}
    aiex.npu.dma_memcpy_nd(%a[0, 0, 0, 0][1, 1, 1, 8][0, 0, 0, 1]) {burst_length = 512 : i64, id = 0 : i64, metadata = @in} : memref<8xi32>
  }
}
