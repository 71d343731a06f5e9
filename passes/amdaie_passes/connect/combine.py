"""Send a core's third and later inputs over the connections of its first two.

    dma_cpy_nd(%b_l2, %b)                    ->    dma_cpy_nd(%b_l2, %b)
    dma_cpy_nd(%c00_l2, %c)                        dma_cpy_nd(%b_l2, %c)    // tiles 00 and 10
    dma_cpy_nd(%c10_l2, %c)
    core(%tile_10, in : [%a, %b, %c10]) {          core(%tile_10, in : [%a, %b]) {
      ...                                            ...
      %c = access(%c10_l1, Read)                     access(%b_l1, Read)    // discards tile 00
    }                                                memref.copy access(%b_l1, Read), %c
                                                   }

The split for connection reuse has made the fifos %c00_l2 and %c10_l2, and flattening lets the
tiles of C share %b_l1, whatever their shape.

Each operand takes the connection on which it costs least. It comes straight from where it lies if
it fills whole objects, and is packed into them by the host if not.
"""

from collections.abc import Sequence
from functools import partial

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint

from amdaie_passes.building import Writer
from amdaie_passes.connect.reuse.combined_fifo import CombinedFifo, CombinedSlice, combined_fifos
from amdaie_passes.connect.reuse.core_demux import CoreDemux
from amdaie_passes.connect.reuse.host_transfer import pack
from amdaie_passes.connect.reuse.operand_tiles import (
    NotApplicable,
    Operand,
    OversubscribedCores,
    cheapest,
)
from amdaie_passes.diagnostics import remark
from amdaie_passes.dialects.amdaie import DmaCopyOp, fifo_type
from amdaie_passes.dialects.hal import target_of
from amdaie_passes.editing import ops_in
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.patterns.slices import Slice
from amdaie_passes.patterns.strided import Pattern, contiguous
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.target.timing import timing_of


class CombineObjectFifos(ModulePass):
    name = "iree-amdaie-combine-logical-objectfifos-for-connection-reuse"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in ops_in(op, func.FuncOp):
            if cores := OversubscribedCores.of(kernel):
                try:
                    _combine(cores)
                except NotApplicable as reason:
                    remark(cores.cores[0], f"not combined: {reason}")


def _combine(cores: OversubscribedCores) -> None:
    operands = cores.operands()
    plans = [_cheapest(cores, operand) for operand in operands]
    demux = CoreDemux(cores, operands)
    for operand, fifos in zip(operands, plans, strict=True):
        last_fetch = cores.last_fetch(operand)
        for combined in fifos:
            with demux.writer.at(InsertPoint.before(last_fetch)):
                _send(demux.writer, combined)
            for part in combined.slices:
                _receive(demux, combined, part)
    demux.finish(ReuseStrategy.COMBINE)


def _cheapest(cores: OversubscribedCores, operand: Operand) -> list[CombinedFifo]:
    timing = timing_of(target_of(cores.kernel))

    def cost(fifos: Sequence[CombinedFifo]) -> tuple[bool, float, int]:
        ddr, streams = zip(*(fifo.cycles(timing) for fifo in fifos), strict=True)
        slices = [(fifo, part) for fifo in fifos for part in fifo.slices]
        needs_packing = any(fifo.direct(part) is None for fifo, part in slices)
        return needs_packing, sum(ddr) + max(streams), max(len(part.tiles) for _, part in slices)

    return cheapest(reversed(range(cores.channels)), partial(combined_fifos, operand), cost)


def _send(writer: Writer, combined: CombinedFifo) -> None:
    sources = [_source(writer, combined, part) for part in combined.slices]
    # Each object of the fifo takes a slice from each of its connections.
    rounds = combined.objects if len(sources) > 1 else 1
    for number in range(rounds):
        for host, pattern in sources:
            length = pattern.length // rounds
            part = pattern.reordered(contiguous(length, number * length))
            assert part is not None, "an object's slice is a run of the pattern's inner dimensions"
            writer.add(
                DmaCopyOp(combined.fifo, Slice(), host, Slice.materialize(part, writer.builder))
            )


def _source(
    writer: Writer, combined: CombinedFifo, part: CombinedSlice
) -> tuple[SSAValue, Pattern[Polynomial]]:
    """Return a fifo in the host's memory, and the elements of it to send."""
    if direct := combined.direct(part):
        return part.operand[0].fetch.source, direct
    order = part.order.repeated(combined.objects, part.order.length)
    packed = pack(writer, part.operand, part.tile_bytes, order, fifo_type(combined.fifo).memref)
    length = fifo_type(packed).memref.element_count()
    return packed, Pattern.of(Polynomial.of(0), (length, Polynomial.of(1)))


def _receive(demux: CoreDemux, combined: CombinedFifo, part: CombinedSlice) -> None:
    arriving = combined.objects * part.order.length // part.object_bytes
    for each in part.operand:
        before = part.tiles.index(each.tile) * part.objects_per_tile
        after = arriving - before - part.objects_per_tile
        demux.receive(each, part.carrier.target, before=before, after=after)
