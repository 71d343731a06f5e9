// The two halves of `a` travel as packets of one shim channel to two channels of memory tile 1,
// which keeps them in its west neighbour. They come back as `x`, side by side and padded with zeros.
aie.device(npu1) {
  %shim = aie.tile(3, 0)
  %west = aie.tile(0, 1)
  %memory = aie.tile(1, 1)
  %both = aie.buffer(%west) : memref<4x16xi16>
  %left_free = aie.lock(%west) {init = 1 : i32}
  %right_free = aie.lock(%memory)
  %full = aie.lock(%memory)

  aie.packet_flow(2) { aie.packet_source<%shim, DMA : 0> aie.packet_dest<%memory, DMA : 0> }
  aie.packet_flow(3) { aie.packet_source<%shim, DMA : 0> aie.packet_dest<%memory, DMA : 1> }
  aie.flow(%memory, DMA : 3, %shim, DMA : 1)
  aie.shim_dma_allocation @in(%shim, MM2S, 0)
  aie.shim_dma_allocation @out(%shim, S2MM, 1)

  aie.memtile_dma(%memory) {
    aie.dma_start(S2MM, 0, ^left, ^second)
  ^left:
    aie.use_lock(%left_free, AcquireGreaterEqual, 1)
    aie.dma_bd(%both : memref<4x16xi16>, 0, 32, [<size = 4, stride = 16>, <size = 8, stride = 1>])
    aie.use_lock(%right_free, Release, 1)
    aie.next_bd ^left
  ^second:
    aie.dma_start(S2MM, 1, ^right, ^third)
  ^right:
    aie.use_lock(%right_free, AcquireGreaterEqual, 1)
    aie.dma_bd(%both : memref<4x16xi16>, 8, 32, [<size = 4, stride = 16>, <size = 8, stride = 1>])
    aie.use_lock(%full, Release, 1)
    aie.next_bd ^right
  ^third:
    aie.dma_start(MM2S, 3, ^padded, ^end)
  ^padded:
    aie.use_lock(%full, AcquireGreaterEqual, 1)
    aie.dma_bd(%both : memref<4x16xi16>, 0, 110, [<size = 4, stride = 16>, <size = 16, stride = 1>],
               [<const_pad_before = 1, const_pad_after = 0>, <const_pad_before = 2, const_pad_after = 4>])
    aie.use_lock(%left_free, Release, 1)
    aie.next_bd ^padded
  ^end:
    aie.end
  }

  aie.runtime_sequence(%a: memref<2x4x8xi16>, %x: memref<5x22xi16>) {
    aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 5, 22][0, 0, 22, 1]) {id = 0 : i64, metadata = @out} : memref<5x22xi16>
    %send = aiex.dma_configure_task_for @in {
      aie.dma_bd(%a : memref<2x4x8xi16>, 0, 32) {packet = #aie.packet_info<pkt_type = 0, pkt_id = 2>}
      aie.next_bd ^right
    ^right:
      aie.dma_bd(%a : memref<2x4x8xi16>, 32, 32) {packet = #aie.packet_info<pkt_type = 0, pkt_id = 3>}
      aie.end
    } {issue_token = true}
    aiex.dma_start_task(%send)
    aiex.dma_await_task(%send)
    aiex.npu.dma_wait {symbol = @out}
  }
}
