"""Send a core's third and later inputs as packets, over the channels of one of its first two.

    scf.for 8 { dma_cpy_nd(%b_l2, %b) }    ->    scf.for 8 { dma_cpy_nd(%b_l2, %b) }
    dma_cpy_nd(%c00_l2, %c)                      dma_cpy_nd(%cargo, %c)
    dma_cpy_nd(%c10_l2, %c)                      interleave(%b_copy, %cargo) after 8 of 8 {
                                                   packet from 0 ... to {%tile_00}
                                                   packet from 4096 ... to {%tile_10}
                                                 }
    core(%tile_10, in : [%a, %b, %c10]) {        core(%tile_10, in : [%a, %b]) {
      %c = access(%c10_l1, Read)                   memref.copy access(%b_l1, Read), %c
    }                                            }

No core discards an object, and the host sends no filler. One chain of BDs sends all the packets,
which fixes their order. That chain holds a whole pass, so K becomes part of the configuration.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import lcm

from xdsl.context import Context
from xdsl.dialects import func, memref
from xdsl.dialects.builtin import ModuleOp, i8
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint

from amdaie_passes.allocate.bd_pools import Demand, all_fit, has_channels
from amdaie_passes.building import memref_type, type_of
from amdaie_passes.connect.reuse.delivery import (
    Crowd,
    Delivery,
    NotApplicable,
    by_carrier,
    cheapest,
    check_filled_in_order,
    distinct_tiles,
)
from amdaie_passes.connect.reuse.freight import Freight
from amdaie_passes.connect.reuse.timetable import Slot, slot_of
from amdaie_passes.connect.reuse.unloading import COPY_BYTES, Unloading
from amdaie_passes.dialects.amdaie import (
    CoreOp,
    DmaCopyOp,
    FromMemrefOp,
    InterleaveOp,
    Level,
    ObjectFifoType,
    PacketOp,
    fifo_type,
    tile_of,
)
from amdaie_passes.dialects.amdaie.queries import columns_served, tiles_of
from amdaie_passes.dialects.elements import total_bytes
from amdaie_passes.dialects.hal import target_of
from amdaie_passes.editing import ops_in, users
from amdaie_passes.integers import round_up
from amdaie_passes.patterns.fitting import fit
from amdaie_passes.patterns.slices import Slice
from amdaie_passes.patterns.strided import Dimension, Pattern, contiguous, extent
from amdaie_passes.patterns.units import in_units
from amdaie_passes.settings import ReuseStrategy, fall_back, strategy_of
from amdaie_passes.target import Direction, DmaLimits, TileKind
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.switch import MASTER_SELECTS


class SendPackets(ModulePass):
    name = "amdaie-send-packets"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in ops_in(op, func.FuncOp):
            if strategy_of(kernel) is ReuseStrategy.PACKET and (crowd := Crowd.of(kernel)):
                try:
                    operands = sorted(crowd.operands(), key=crowd.rank)
                    ways = partial(_shipments, crowd, operands)
                    shipments = cheapest(range(crowd.channels), ways, _cost)
                except NotApplicable as reason:
                    fall_back(kernel, ReuseStrategy.PACKET, str(reason))
                    continue
                _rewrite(crowd, operands, shipments)


@dataclass(frozen=True)
class _Shipment:
    """All of one operand that leaves over one connection."""

    carrier: DmaCopyOp
    deliveries: Sequence[Delivery]
    fetch: DmaCopyOp
    """Where it stands in the host's program."""
    slot: Slot
    freight: Freight
    walk: Pattern[int]
    """Of the first packet."""
    together: int
    """Tiles to a packet: small ones share an object."""

    def number(self, each: Delivery) -> int:
        """Of its tile."""
        return distinct_tiles(self.deliveries).index(each.tile)

    @cached_property
    def packets(self) -> list[tuple[CoreOp, ...]]:
        """The cores that each goes to."""
        cores: dict[int, list[CoreOp]] = defaultdict(list)
        for each in self.deliveries:
            cores[self.number(each) // self.together].append(each.core)
        return [tuple(cores[number]) for number in sorted(cores)]


def _shipments(crowd: Crowd, operands: Sequence[list[Delivery]], channel: int) -> list[_Shipment]:
    limits = target_of(crowd.kernel).tiles[TileKind.MEMORY].dma
    shipments = []
    for operand in operands:
        fetch, carriers = crowd.last_fetch(operand), by_carrier(operand, channel)
        for carrier, deliveries in carriers.items():
            check_filled_in_order(carrier.source)
            slot = slot_of(fetch, carrier.source)
            object_bytes = total_bytes(fifo_type(carrier.target).memref)
            freight, walk = _freight(deliveries, object_bytes, limits)
            together = max(1, object_bytes // freight.order.length) if freight.is_packed else 1
            shipments.append(_Shipment(carrier, deliveries, fetch, slot, freight, walk, together))
    for carrier in {each.carrier for each in shipments}:
        _check_branches([each for each in shipments if each.carrier is carrier])
    if (needed := _longest_chain(shipments)) > len(limits.bds_of(0)):
        raise NotApplicable(
            f"a pass needs a chain of {needed} BDs, and a memory tile's channel has"
            f" {len(limits.bds_of(0))}"
        )
    _check_pools(crowd, operands, shipments)
    return shipments


def _check_branches(on: Sequence[_Shipment]) -> None:
    """In one column a packet can only stay, go on, or do both. Elsewhere paths branch further."""
    groups = {group for each in on if len(each.packets) > 1 for group in each.packets}
    overlap = sum(map(len, groups)) > len(on[0].deliveries)
    if _columns(on[0].deliveries) > 1 and (len(groups) > MASTER_SELECTS or overlap):
        raise NotApplicable(f"a switch tells only {MASTER_SELECTS} sets of outputs apart")


def _freight(
    deliveries: Sequence[Delivery], object_bytes: int, limits: DmaLimits
) -> tuple[Freight, Pattern[int]]:
    """A core takes only whole objects, so a packet runs on past its tile to the end of the last."""
    host, tiles = deliveries[0].fetch.source, distinct_tiles(deliveries)
    length = round_up(tiles[0].length, object_bytes)
    if freight := Freight.straight(host, tiles):
        (size, stride), *inner = freight.order.dimensions
        steps, rest = divmod(length * size, tiles[0].length)
        walk = Pattern(0, (Dimension(steps, stride), *inner))
        words = in_units(walk, WORD_BYTES)
        if not rest and words and fit(words, limits)[0].length == 1:
            return freight, walk
    return Freight.packed(host, tiles, COPY_BYTES), contiguous(length)


def _check_pools(
    crowd: Crowd, operands: Sequence[list[Delivery]], shipments: Sequence[_Shipment]
) -> None:
    """Fifos that serve just one column will lie in its memory tile, and share its BDs."""
    limits = target_of(crowd.kernel).tiles[TileKind.MEMORY].dma
    replaced = {each.forward.source for operand in operands for each in operand}
    ends = (end for copy in ops_in(crowd.kernel, DmaCopyOp) for end in (copy.source, copy.target))
    by_column: dict[int, list[Demand]] = defaultdict(list)
    for fifo in dict.fromkeys(ends):
        is_kept = fifo_type(fifo).level is Level.L2 and fifo not in replaced
        if is_kept and len(columns := columns_served(fifo)) == 1:
            by_column[columns.pop()] += _demands(fifo, shipments)
    for column, demands in by_column.items():
        if has_channels(demands, limits) and not all_fit(demands, limits):
            raise NotApplicable(f"the memory tile of column {column} has too few BDs for a pass")


def _demands(fifo: SSAValue, shipments: Sequence[_Shipment]) -> list[Demand]:
    """Of the channels that fill and drain a fifo in a memory tile."""
    copies = users(fifo, DmaCopyOp)
    on_tiles = [c for c in copies if Level.L3 not in {fifo_type(e).level for e in c.operands[:2]}]

    def chain(on: Sequence[_Shipment], parts: int, bds: Callable[[_Shipment], int]) -> int:
        objects = lcm(fifo_type(fifo).depth.data, *(each.slot.period for each in on))
        return objects * parts + sum(objects // each.slot.period * bds(each) for each in on)

    demands = []
    for copy in on_tiles:
        on = [each for each in shipments if each.carrier is copy]
        direction = Direction.MM2S if copy.source is fifo else Direction.S2MM
        demands.append((direction, chain(on, 1, lambda each: len(each.packets))))
    # All the host's transfers in one direction share a channel.
    on = [each for each in shipments if each.carrier.source is fifo]
    for is_input in {copy.target is fifo for copy in copies if copy not in on_tiles}:
        direction = Direction.S2MM if is_input else Direction.MM2S
        demands.append((direction, chain(on, len(on_tiles), lambda _: 1)))
    return demands


def _longest_chain(shipments: Sequence[_Shipment]) -> int:
    fifos = {each.carrier.source for each in shipments}
    return max(bds for fifo in fifos for _, bds in _demands(fifo, shipments))


def _cost(shipments: Sequence[_Shipment]) -> tuple[int, int]:
    """Packets that stay in a column branch least, and take the fewest arbiters."""
    return max(_columns(each.deliveries) for each in shipments), _longest_chain(shipments)


def _columns(deliveries: Sequence[Delivery]) -> int:
    return len({tile_of(each.core.tile).column for each in deliveries})


def _rewrite(
    crowd: Crowd, operands: Sequence[list[Delivery]], shipments: Sequence[_Shipment]
) -> None:
    unloading = Unloading(crowd, operands)
    writer = unloading.writer
    # Cargoes with the same slot take their turns in the order of their ops.
    after_cores = InsertPoint.after(crowd.cores[-1])
    for shipment in shipments:
        carrier, freight = shipment.carrier, shipment.freight
        step = shipment.together * freight.order.length
        packets = [
            PacketOp(Pattern(number * step, shipment.walk.dimensions), [c.tile for c in cores])
            for number, cores in enumerate(shipment.packets)
        ]
        memory = memref_type(i8, [extent(packets[-1].pattern).stop], Level.L2)
        with writer.at(crowd.before(shipment.fetch)):
            buffer = writer.value(memref.AllocOp([], [], memory), "cargo")
            fifo = FromMemrefOp(buffer, tiles_of(carrier.source), ObjectFifoType(type_of(buffer)))
            cargo = writer.value(fifo, "cargo_fifo")
        with writer.at(InsertPoint.before(shipment.fetch)):
            filled = Slice.of(contiguous(freight.total_bytes))
            writer.add(DmaCopyOp(cargo, filled, *freight.source(writer)))
        with writer.at(after_cores):
            writer.add(
                InterleaveOp(carrier.result, cargo, *shipment.slot, freight.total_bytes, packets)
            )
        for each in shipment.deliveries:
            skip = shipment.number(each) % shipment.together * freight.order.length
            unloading.receive(each, carrier.target, skip=skip)
    unloading.finish(ReuseStrategy.PACKET)
