// RUN: amdaie-opt %s --split-input-file --verify-diagnostics

!fifo = !amdaie.logicalobjectfifo<memref<32xi32>>
func.func @f(%a: !fifo, %i: index) {
  // expected-error @+1 {{the target's sizes cannot be negative, as -32 is}}
  amdaie.dma_cpy_nd(%a[0] [-32] [1], %a[] [] []) : (!fifo, !fifo)
  return
}

// -----

!fifo = !amdaie.logicalobjectfifo<memref<32xi32>>
func.func @f(%a: !fifo, %i: index) {
  // expected-error @+1 {{the source's strides cannot be negative}}
  amdaie.circular_dma_cpy_nd(%a[] [] [], %a[31] [32] [-1]) : (!fifo, !fifo)
  return
}

// -----

func.func @f(%i: index) {
  // expected-error @+1 {{the source's offsets cannot be negative}}
  amdaie.npu.dma_cpy_nd %i([] [] [], [-1] [32] [1])
  return
}

// -----

func.func @f(%i: index) {
  // expected-error @+1 {{the target has unequal numbers}}
  amdaie.npu.circular_dma_cpy_nd %i([0] [2, 16] [1], [] [] [])
  return
}

// -----

func.func @f(%i: index) {
  %tile = amdaie.tile(%i, %i)
  %c = amdaie.channel(%tile, 0, port_type = DMA, direction = MM2S)
  // expected-error @+1 {{a flow has one source or one target}}
  amdaie.flow({%c, %c} -> {%c, %c}) {is_packet_flow = true}
  return
}

// -----

func.func @f(%i: index) {
  %tile = amdaie.tile(%i, %i)
  %c = amdaie.channel(%tile, 0, port_type = DMA, direction = MM2S)
  // expected-error @+1 {{only a packet flow has}}
  amdaie.flow({%c} -> {%c}) {is_packet_flow = false, packet_id = 0 : ui8}
  return
}

// -----

func.func @f(%i: index) {
  %tile = amdaie.tile(%i, %i)
  %c = amdaie.channel(%tile, 0, port_type = DMA, direction = MM2S)
  // expected-error @+1 {{only a packet flow has}}
  amdaie.flow({%c} -> {%c}) {is_packet_flow = false, keep_pkt_header = true}
  return
}

// -----

func.func @f(%i: index) {
  %tile = amdaie.tile(%i, %i)
  // expected-error @+1 {{its number is from 0 to 127, not -1}}
  amdaie.channel(%tile, -1, port_type = DMA, direction = MM2S)
  return
}

// -----

func.func @f(%i: index) {
  %tile = amdaie.tile(%i, %i)
  // expected-error @+1 {{its number is from 0 to 127, not 128}}
  amdaie.lock(%tile(128))
  return
}

// -----

func.func @f(%i: index) {
  %tile = amdaie.tile(%i, %i)
  %lock = amdaie.lock(%tile(0))
  // expected-error @+1 {{its amount is from -128 to 255, not 256}}
  amdaie.use_lock(%lock, Release(256))
  return
}

// -----

func.func @f(%i: index) {
  %tile = amdaie.tile(%i, %i)
  // expected-error @+1 {{should be of base attribute integer}}
  amdaie.buffer(%tile) {address = "high"} : memref<4xi32>
  return
}

// -----

func.func @f(%i: index) {
  %tile = amdaie.tile(%i, %i)
  // expected-error @+1 {{its body ends in an amdaie.end}}
  amdaie.core(%tile, in : [], out : []) { aie.end }
  return
}

// -----

!fifo = !amdaie.logicalobjectfifo<memref<32xi32>>
func.func @f(%a: !fifo, %i: index) {
  // expected-error @+1 {{not an object of the fifo, or a run of one}}
  amdaie.logicalobjectfifo.access(%a, Read) : !fifo -> memref<8xi32, strided<[1], offset: 25>>
  return
}

// -----

!fifo = !amdaie.logicalobjectfifo<memref<32xi32>>
func.func @f(%a: !fifo, %i: index) {
  // expected-error @+1 {{not an object of the fifo, or a run of one}}
  amdaie.logicalobjectfifo.access(%a, Read) : !fifo -> memref<32xf32>
  return
}

// -----

func.func @f(%i: index) {
  // expected-error @+1 {{a loop with a step has constant bounds}}
  scf.forall (%j) = (1) to (%i) step (1) {}
  return
}
