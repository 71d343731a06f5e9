// RUN: amdaie-opt %s | amdaie-opt | FileCheck %s
// RUN: amdaie-opt %s --mlir-print-op-generic | amdaie-opt | FileCheck %s

// These forms of our ops are iree-amd-aie's or MLIR's, and the compiler itself writes none of them.

!fifo = !amdaie.logicalobjectfifo<memref<32xi32>>

// CHECK-LABEL: @transfers
// CHECK:       %read = amdaie.npu.dma_cpy_nd async_source %link([] [] [], [0] [32] [1] bd_id = %bd){{$}}
// CHECK-NEXT:  %both, %both_1 = amdaie.npu.dma_cpy_nd async_target async_source %link(%to[] [] [], %from[] [] []) : target_type = {{.+}} source_type =
// CHECK-NEXT:  amdaie.npu.dma_wait(%read, %both : !amdaie.async_source_token, !amdaie.async_target_token)
// CHECK:       amdaie.channel(%tile, 0, port_type = CTRL, direction = S2MM)
// CHECK:       amdaie.logicalobjectfifo.release(%link, Consume){{$}}
func.func @transfers(%to: !fifo, %from: !fifo, %row: index) {
  %c0 = arith.constant 0 : index
  %tile = amdaie.tile(%c0, %row)
  %bd = amdaie.bd_id(%tile, %c0)
  %link = amdaie.connection(%to, %from) : (!fifo, !fifo)
  %read = amdaie.npu.dma_cpy_nd async_source %link([] [] [], [0] [32] [1] bd_id = %bd)
  %both:2 = amdaie.npu.dma_cpy_nd async_target async_source %link(%to[] [] [], %from[] [] []) : target_type = !fifo source_type = !fifo
  amdaie.npu.dma_wait(%read, %both#0 : !amdaie.async_source_token, !amdaie.async_target_token)
  %control = amdaie.channel(%tile, 0, port_type = CTRL, direction = S2MM)
  amdaie.logicalobjectfifo.release(%link, Consume)
  return
}

// CHECK-LABEL: @bindings
// CHECK:       binding(0) alignment(64) offset(%c0) flags("ReadOnly|Indirect") : memref<32xi32>
// CHECK-NEXT:  binding(1) flags(Indirect) : memref<32xi32>
#layout = #hal.pipeline.layout<bindings = [#hal.pipeline.binding<storage_buffer>]>
func.func @bindings() {
  %c0 = arith.constant 0 : index
  %a = hal.interface.binding.subspan layout(#layout) binding(0) alignment(64) offset(%c0) flags("ReadOnly|Indirect") : memref<32xi32>
  %b = hal.interface.binding.subspan layout(#layout) binding(1) flags(Indirect) : memref<32xi32, 0>
  memref.copy %a, %b : memref<32xi32> to memref<32xi32>
  return
}

// The loop visits 2, 5, 8 and 11.

// CHECK-LABEL: @steps
// CHECK:       scf.forall (%i) in (4)
// CHECK-NEXT:    %[[I:.+]] = affine.apply #[[MAP:map[0-9]*]](%i)
// CHECK-NEXT:    linalg.fill ins(%[[I]] : index)
func.func @steps(%indices: memref<4xindex>) {
  scf.forall (%i) = (2) to (12) step (3) {
    linalg.fill ins(%i : index) outs(%indices : memref<4xindex>)
  }
  return
}

// RUN: amdaie-opt %s --mlir-print-op-generic | FileCheck %s --check-prefix=BODY
// BODY:      affine_map<(d0) -> (d0 * 3 + 2)>
// BODY:      "linalg.matmul"
// BODY-COUNT-2: "arith.extf"{{.+}} (bf16) -> f32
// BODY-NEXT: "arith.mulf"
// BODY:      "linalg.matmul"
// BODY-COUNT-2: "arith.extsi"{{.+}} (i8) -> i32
// BODY-NEXT: "arith.muli"
func.func @widening(%a: memref<4x4xbf16>, %b: memref<4x4xf32>, %c: memref<4x4xi8>, %d: memref<4x4xi32>) {
  linalg.matmul ins(%a, %a : memref<4x4xbf16>, memref<4x4xbf16>) outs(%b : memref<4x4xf32>)
  linalg.matmul ins(%c, %c : memref<4x4xi8>, memref<4x4xi8>) outs(%d : memref<4x4xi32>)
  return
}
