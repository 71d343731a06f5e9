"""Part the host's memory from the connections that serve it.

    dma_cpy_nd(%b_l2[] [] [], %b[...])    ->    %host = logicalobjectfifo.placeholder{%shim}
    dma_cpy_nd(%b_l2[] [] [], %c[...])          %in = connection(%b_l2, %host)
                                                npu.circular_dma_cpy_nd %in([] [] [], [] [] [])
                                                npu.dma_cpy_nd %in([] [] [], %b[...])
                                                npu.dma_cpy_nd %in([] [] [], %c[...])

One connection then serves any number of operands, and of kernels.
"""

from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import DYNAMIC_INDEX, ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from amdaie_passes.building import Writer, memref_type
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.amdaie import (
    ConnectionOp,
    DmaCopyOp,
    FromMemrefOp,
    Level,
    NpuCircularDmaCopyOp,
    NpuDmaCopyOp,
    ObjectFifoType,
    PlaceholderOp,
    TileOp,
    fifo_type,
    tile_of,
)
from amdaie_passes.dialects.amdaie.queries import (
    carrier_fifo,
    channel_reuse_of,
    describe_fifo,
    tiles_of,
    walk_of,
)
from amdaie_passes.dialects.amdaie.sharing import stream_of
from amdaie_passes.editing import made_by, ops_in
from amdaie_passes.patterns.slices import Slice
from amdaie_passes.patterns.strided import Pattern


class InsertPlaceholders(ModulePass):
    name = "amdaie-insert-placeholders"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in ops_in(op, func.FuncOp):
            connections: dict[tuple[SSAValue, bool], tuple[SSAValue, Pattern[int]]] = {}
            for copy in ops_in(kernel, DmaCopyOp):
                to_host = fifo_type(copy.target).level is Level.L3
                if not to_host and fifo_type(copy.source).level is not Level.L3:
                    continue
                ends = [(copy.target, copy.target_slice), (copy.source, copy.source_slice)]
                host, (fifo, part) = ends if to_host else ends[::-1]
                if carrier := carrier_fifo(fifo):
                    fifo, part = carrier, Slice()
                walk = walk_of(fifo, part, copy).coalesced()
                if (fifo, to_host) not in connections:
                    owner = made_by(fifo, FromMemrefOp, copy)
                    reuse = channel_reuse_of(copy.result)
                    tiles = tiles_of(stream_of(reuse.carrier).source if reuse else fifo)
                    connections[fifo, to_host] = _connect(kernel, owner, tiles, walk, to_host), walk
                connection, agreed = connections[fifo, to_host]
                if walk != agreed:
                    raise OpError(
                        copy, f"the host's transfers must all walk {describe_fifo(fifo)} alike"
                    )
                transfer = NpuDmaCopyOp(connection, *host, to_host=to_host)
                transfer.location = copy.location
                Rewriter.replace_op(copy, transfer, [connection])


def _connect(
    kernel: func.FuncOp,
    fifo: FromMemrefOp,
    above: Sequence[SSAValue],
    walk: Pattern[int],
    to_host: bool,
) -> SSAValue:
    """Connect the fifo to the host, through the shim under the tiles `above`."""
    if fifo_type(fifo.result).level is Level.L3 or not above:
        raise OpError(fifo, "the host's connections lead to a fifo that is placed on a tile")
    writer = Writer(kernel.body.block, InsertPoint.after(fifo))
    column = tile_of(above[0]).column
    shim = writer.value(TileOp(writer.index(column), writer.index(0)), f"tile_c{column}r0")
    anything = memref_type(fifo_type(fifo.result).memref.element_type, [DYNAMIC_INDEX], Level.L3)
    host = writer.value(PlaceholderOp([shim], ObjectFifoType(anything)), "placeholder")
    ends, slices = [fifo.result, host], [Slice.of(walk), Slice()]
    if to_host:
        ends.reverse()
        slices.reverse()
    connection = writer.value(ConnectionOp(ends[0], ends[1]), "to_host" if to_host else "from_host")
    writer.add(NpuCircularDmaCopyOp(connection, *slices))
    return connection
