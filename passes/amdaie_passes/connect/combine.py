"""Send a core's third and later inputs over the connections of its first two.

    dma_cpy_nd(%b_l2, %b)                    ->    dma_cpy_nd(%b_l2, %b)
    dma_cpy_nd(%c00_l2, %c)                        dma_cpy_nd(%b_l2, %c)    // tiles 00 and 10
    dma_cpy_nd(%c10_l2, %c)
    core(%tile_10, in : [%a, %b, %c10]) {          core(%tile_10, in : [%a, %b]) {
      ...                                            ...
      %c = access(%c10_l1, Read)                     access(%b_l1, Read)    // discards tile 00
    }                                                memref.copy access(%b_l1, Read), %c
                                                   }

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

from amdaie_passes.building import Writer, memref_type
from amdaie_passes.connect.reuse.cargo import Cargo, Consignment, load
from amdaie_passes.connect.reuse.delivery import Crowd, Delivery, NotApplicable, cheapest
from amdaie_passes.connect.reuse.unloading import Unloading
from amdaie_passes.diagnostics import remark
from amdaie_passes.dialects.amdaie import (
    DmaCopyOp,
    FromMemrefOp,
    Level,
    ObjectFifoType,
    PackOp,
    fifo_type,
)
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.dialects.hal import target_of
from amdaie_passes.editing import ops_in
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.patterns.slices import Slice
from amdaie_passes.patterns.strided import Pattern, contiguous, stacked
from amdaie_passes.patterns.units import in_units
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.target.timing import timing_of


class CombineObjectFifos(ModulePass):
    name = "iree-amdaie-combine-logical-objectfifos-for-connection-reuse"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in ops_in(op, func.FuncOp):
            if (crowd := Crowd.of(kernel)) is None:
                continue
            try:
                operands = crowd.operands()
                ways = [_cheapest(crowd, operand) for operand in operands]
            except NotApplicable as reason:
                remark(crowd.cores[0], f"not combined: {reason}")
                continue
            _rewrite(crowd, operands, ways)


def _cheapest(crowd: Crowd, operand: Sequence[Delivery]) -> list[Cargo]:
    timing = timing_of(target_of(crowd.kernel))

    def cost(way: Sequence[Cargo]) -> tuple[bool, float, int]:
        ddr, streams = zip(*(cargo.cycles(timing) for cargo in way), strict=True)
        consignments = [(cargo, each) for cargo in way for each in cargo.consignments]
        needs_packing = any(cargo.direct(each) is None for cargo, each in consignments)
        return needs_packing, sum(ddr) + max(streams), max(len(c.tiles) for _, c in consignments)

    return cheapest(reversed(range(crowd.channels)), partial(load, operand), cost)


def _rewrite(crowd: Crowd, operands: Sequence[list[Delivery]], ways: Sequence[list[Cargo]]) -> None:
    unloading = Unloading(crowd, operands)
    for operand, way in zip(operands, ways, strict=True):
        last_fetch = crowd.last_fetch(operand)
        for cargo in way:
            with unloading.writer.at(InsertPoint.before(last_fetch)):
                _send(unloading.writer, cargo)
            for consignment in cargo.consignments:
                _receive(unloading, cargo, consignment)
    unloading.finish(ReuseStrategy.COMBINE)


def _send(writer: Writer, cargo: Cargo) -> None:
    sources = [_source(writer, cargo, consignment) for consignment in cargo.consignments]
    # Each object of the fifo takes a part from each of its connections in turn.
    turns = cargo.objects if len(sources) > 1 else 1
    for turn in range(turns):
        for host, pattern in sources:
            length = pattern.length // turns
            part = pattern.reordered(contiguous(length, turn * length))
            assert part is not None, "an object's part is a run of the pattern's inner dimensions"
            writer.add(
                DmaCopyOp(cargo.fifo, Slice(), host, Slice.materialize(part, writer.builder))
            )


def _source(
    writer: Writer, cargo: Cargo, consignment: Consignment
) -> tuple[SSAValue, Pattern[Polynomial]]:
    """A fifo in the host's memory, and the elements of it to send."""
    host = consignment.deliveries[0].fetch.source
    if direct := cargo.direct(consignment):
        return host, direct

    unit = element_bytes(fifo_type(host).memref)
    tiles = stacked([tile for each in consignment.tiles if (tile := in_units(each, unit))])
    objects = fifo_type(cargo.fifo).memref
    order = consignment.order.repeated(cargo.objects, consignment.order.length)
    in_elements = in_units(order, element_bytes(objects))
    assert tiles is not None and in_elements is not None and isinstance(host.owner, FromMemrefOp)
    packed = memref_type(objects.element_type, [in_elements.length], Level.L3)
    gathered = Slice.materialize(tiles, writer.builder)
    pack = PackOp(
        host.owner.memref, gathered, consignment.tile_bytes, Slice.of(in_elements), packed
    )
    fifo = FromMemrefOp(writer.value(pack, "packed"), [], ObjectFifoType(packed))
    whole = Pattern.of(Polynomial.of(0), (in_elements.length, Polynomial.of(1)))
    return writer.value(fifo, "host"), whole


def _receive(unloading: Unloading, cargo: Cargo, consignment: Consignment) -> None:
    arriving = cargo.objects * consignment.order.length // consignment.object_bytes
    for each in consignment.deliveries:
        before = consignment.tiles.index(each.tile) * consignment.objects_per_tile
        after = arriving - before - consignment.objects_per_tile
        unloading.receive(each, consignment.carrier.target, before=before, after=after)
