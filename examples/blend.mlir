// A design written by hand in the amdaie dialect: y = a * b + c, on one core.
//
//   amdaie-run examples/blend.mlir --input=8x256xi32=2 --input=8x256xi32=3 --input=8x256xi32=4
//
// The core has three inputs and two input channels. The compiler sends c over another input's
// connection, and works out the buffers, locks, channels, BDs, routes and waits.

!host = memref<8x256xi32>
!l2 = memref<256xi32, 1 : i32>
!l1 = memref<256xi32, 2 : i32>
!host_fifo = !amdaie.logicalobjectfifo<!host>
!l2_fifo = !amdaie.logicalobjectfifo<!l2, 2>
!l1_fifo = !amdaie.logicalobjectfifo<!l1, 2>
#each = affine_map<(i) -> (i)>
#target = #hal.executable.target<"amd-aie", "amdaie-pdi-fb", {target_device = "npu1"}>

module attributes {hal.executable.target = #target} {
  func.func @main(%a: !host, %b: !host, %c: !host, %y: !host) {
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %tile = amdaie.tile(%c0, %c2)

    %a_host = amdaie.logicalobjectfifo.from_memref %a, {} : !host -> !host_fifo
    %b_host = amdaie.logicalobjectfifo.from_memref %b, {} : !host -> !host_fifo
    %c_host = amdaie.logicalobjectfifo.from_memref %c, {} : !host -> !host_fifo
    %y_host = amdaie.logicalobjectfifo.from_memref %y, {} : !host -> !host_fifo

    // Without tiles, a fifo of level 2 is placed by the compiler.
    %a_relay = memref.alloc() : !l2
    %b_relay = memref.alloc() : !l2
    %c_relay = memref.alloc() : !l2
    %y_relay = memref.alloc() : !l2
    %a_l2 = amdaie.logicalobjectfifo.from_memref %a_relay, {} : !l2 -> !l2_fifo
    %b_l2 = amdaie.logicalobjectfifo.from_memref %b_relay, {} : !l2 -> !l2_fifo
    %c_l2 = amdaie.logicalobjectfifo.from_memref %c_relay, {} : !l2 -> !l2_fifo
    %y_l2 = amdaie.logicalobjectfifo.from_memref %y_relay, {} : !l2 -> !l2_fifo

    %a_row = memref.alloc() : !l1
    %b_row = memref.alloc() : !l1
    %c_row = memref.alloc() : !l1
    %y_row = memref.alloc() : !l1
    %a_l1 = amdaie.logicalobjectfifo.from_memref %a_row, {%tile} : !l1 -> !l1_fifo
    %b_l1 = amdaie.logicalobjectfifo.from_memref %b_row, {%tile} : !l1 -> !l1_fifo
    %c_l1 = amdaie.logicalobjectfifo.from_memref %c_row, {%tile} : !l1 -> !l1_fifo
    %y_l1 = amdaie.logicalobjectfifo.from_memref %y_row, {%tile} : !l1 -> !l1_fifo

    // One pass of the array for each row. The host's transfers start in the order written here.
    scf.forall (%row) in (8) {
      %0 = amdaie.dma_cpy_nd(%a_l2[] [] [], %a_host[%row, 0] [1, 256] [256, 1]) : (!l2_fifo, !host_fifo)
      %1 = amdaie.dma_cpy_nd(%b_l2[] [] [], %b_host[%row, 0] [1, 256] [256, 1]) : (!l2_fifo, !host_fifo)
      %2 = amdaie.dma_cpy_nd(%c_l2[] [] [], %c_host[%row, 0] [1, 256] [256, 1]) : (!l2_fifo, !host_fifo)
      %a_in = amdaie.dma_cpy_nd(%a_l1[] [] [], %a_l2[] [] []) : (!l1_fifo, !l2_fifo)
      %b_in = amdaie.dma_cpy_nd(%b_l1[] [] [], %b_l2[] [] []) : (!l1_fifo, !l2_fifo)
      %c_in = amdaie.dma_cpy_nd(%c_l1[] [] [], %c_l2[] [] []) : (!l1_fifo, !l2_fifo)
      %y_out = amdaie.dma_cpy_nd(%y_l2[] [] [], %y_l1[] [] []) : (!l2_fifo, !l1_fifo)

      %core = amdaie.core(%tile, in : [%a_in, %b_in, %c_in], out : [%y_out]) {
        %out = amdaie.logicalobjectfifo.access(%y_l1, Write) : !l1_fifo -> !l1
        %as = amdaie.logicalobjectfifo.access(%a_l1, Read) : !l1_fifo -> !l1
        %bs = amdaie.logicalobjectfifo.access(%b_l1, Read) : !l1_fifo -> !l1
        linalg.generic {indexing_maps = [#each, #each, #each], iterator_types = ["parallel"]}
            ins(%as, %bs : !l1, !l1) outs(%out : !l1) {
        ^bb0(%x: i32, %w: i32, %unused: i32):
          %product = arith.muli %x, %w : i32
          linalg.yield %product : i32
        }
        %cs = amdaie.logicalobjectfifo.access(%c_l1, Read) : !l1_fifo -> !l1
        linalg.generic {indexing_maps = [#each, #each, #each], iterator_types = ["parallel"]}
            ins(%out, %cs : !l1, !l1) outs(%out : !l1) {
        ^bb0(%product: i32, %addend: i32, %unused: i32):
          %sum = arith.addi %product, %addend : i32
          linalg.yield %sum : i32
        }
        amdaie.end
      }

      %3 = amdaie.dma_cpy_nd(%y_host[%row, 0] [1, 256] [256, 1], %y_l2[] [] []) : (!host_fifo, !l2_fifo)
    }
    return
  }
}
