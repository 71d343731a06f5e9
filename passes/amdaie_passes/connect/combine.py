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
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func, memref
from xdsl.dialects.builtin import ModuleOp, StringAttr, i8
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from amdaie_passes.building import Writer, element_bytes, memref_type, type_of
from amdaie_passes.connect.combining.cargo import (
    Cargo,
    Consignment,
    NotApplicable,
    delivery,
    load,
)
from amdaie_passes.connect.combining.unloading import COPY_BYTES, Unloading
from amdaie_passes.diagnostics import remark
from amdaie_passes.dialects.amdaie import (
    AccessOp,
    CoreOp,
    DmaCopyOp,
    FromMemrefOp,
    Level,
    ObjectFifoType,
    PackOp,
    fifo_type,
)
from amdaie_passes.dialects.hal import target_of
from amdaie_passes.editing import erase_with_operands, ops_in
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.patterns.slices import Slice
from amdaie_passes.patterns.strided import Pattern, contiguous, stacked
from amdaie_passes.patterns.units import in_units
from amdaie_passes.target import TileKind
from amdaie_passes.target.timing import timing_of

CONNECTIONS = "amdaie.connections"
"""On a kernel: how its cores get more inputs than they have channels."""


@dataclass(frozen=True)
class CombineObjectFifos(ModulePass):
    """Combine logical objectfifos, so that no core has more inputs than channels."""

    name = "iree-amdaie-combine-logical-objectfifos-for-connection-reuse"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in ops_in(op, func.FuncOp):
            channels = target_of(kernel).tiles[TileKind.CORE].dma.channels
            cores = [core for core in ops_in(kernel, CoreOp) if len(core.inputs) > channels]
            if not cores:
                continue
            try:
                operands = [
                    _cheapest(cores, position, channels)
                    for position in range(channels, max(len(core.inputs) for core in cores))
                ]
            except NotApplicable as reason:
                remark(cores[0], f"not combined: {reason}")
                continue
            _rewrite(kernel, cores, operands, channels)


def _cheapest(cores: Sequence[CoreOp], position: int, channels: int) -> list[Cargo]:
    deliveries = [delivery(c, c.inputs[position]) for c in cores if position < len(c.inputs)]
    timing = timing_of(target_of(cores[0]))
    ways, reasons = [], []
    for channel in reversed(range(channels)):
        try:
            ways.append(load(deliveries, channel))
        except NotApplicable as reason:
            reasons.append(reason)
    if not ways:
        raise reasons[0]

    def cost(way: Sequence[Cargo]) -> tuple[bool, float, int]:
        ddr, streams = zip(*(cargo.cycles(timing) for cargo in way), strict=True)
        consignments = [(cargo, each) for cargo in way for each in cargo.consignments]
        needs_packing = any(cargo.direct(each) is None for cargo, each in consignments)
        return needs_packing, sum(ddr) + max(streams), max(len(c.tiles) for _, c in consignments)

    return min(ways, key=cost)


def _rewrite(
    kernel: func.FuncOp, cores: Sequence[CoreOp], operands: Sequence[list[Cargo]], channels: int
) -> None:
    writer = Writer(kernel.body.block, InsertPoint.at_start(kernel.body.block))
    sizes = [_scratch_bytes(operand) for operand in operands]
    memory = writer.value(
        memref.AllocOp([], [], memref_type(i8, [sum(sizes)], Level.L1)), "scratch"
    )
    scratch = {}
    for core in cores:
        with writer.at(InsertPoint.before(core)):
            fifo = FromMemrefOp(memory, [core.tile], ObjectFifoType(type_of(memory)))
            scratch[core] = writer.value(fifo, "scratch_fifo")

    replaced: dict[DmaCopyOp, None] = {}
    for position, operand in enumerate(operands):
        deliveries = [d for cargo in operand for c in cargo.consignments for d in c.deliveries]
        fetches = {each.fetch for each in deliveries}
        last_fetch = [copy for copy in ops_in(kernel, DmaCopyOp) if copy in fetches][-1]
        for cargo in operand:
            with writer.at(InsertPoint.before(last_fetch)):
                _send(writer, cargo)
            for consignment in cargo.consignments:
                _receive(writer, cargo, consignment, scratch, sum(sizes[:position]))
        replaced |= dict.fromkeys(
            copy for each in deliveries for copy in (each.forward, each.fetch)
        )

    for core in cores:
        Rewriter.replace_op(core, core.with_copies(core.inputs[:channels], core.outputs))
    erase_with_operands(replaced)
    kernel.attributes[CONNECTIONS] = StringAttr("combine")


def _scratch_bytes(operand: Sequence[Cargo]) -> int:
    size = max(each.tiles[0].length for cargo in operand for each in cargo.consignments)
    return -(-size // COPY_BYTES) * COPY_BYTES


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


def _receive(
    writer: Writer,
    cargo: Cargo,
    consignment: Consignment,
    scratch: dict[CoreOp, SSAValue],
    offset: int,
) -> None:
    arriving = cargo.objects * consignment.order.length // consignment.object_bytes
    for each in consignment.deliveries:
        before = consignment.tiles.index(each.tile) * consignment.objects_per_tile
        after = arriving - before - consignment.objects_per_tile
        unloading = Unloading(consignment.carrier.target, scratch[each.core], offset, before, after)
        for read in ops_in(each.core, AccessOp):
            if read.fifo is each.forward.target:
                unloading.replace(read, writer)
