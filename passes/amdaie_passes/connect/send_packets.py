"""Send a core's third and later inputs as packets, over the channels of one of its first two.

    scf.for 8 { dma_cpy_nd(%b_l2, %b) }    ->    scf.for 8 { dma_cpy_nd(%b_l2, %b) }
    dma_cpy_nd(%c00_l2, %c)                      dma_cpy_nd(%secondary, %c)
    dma_cpy_nd(%c10_l2, %c)                      interleave(%b_copy, %secondary) after 8 of 8 {
                                                   packet from 0 ... to {%tile_00}
                                                   packet from 4096 ... to {%tile_10}
                                                 }
    core(%tile_10, in : [%a, %b, %c10]) {        core(%tile_10, in : [%a, %b]) {
      %c = access(%c10_l1, Read)                   memref.copy access(%b_l1, Read), %c
    }                                            }

No core discards an object, and the host sends no filler. One chain of BDs sends all the packets,
which fixes their order. That chain holds a whole wave, so K becomes part of the configuration.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from xdsl.context import Context
from xdsl.dialects import func, memref
from xdsl.dialects.builtin import ModuleOp, i8
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint

from amdaie_passes.allocate.bd_pools import Demand, Interleaved, all_fit, fifo_demands, has_channels
from amdaie_passes.building import memref_type
from amdaie_passes.connect.reuse.core_demux import COPY_BYTES, CoreDemux
from amdaie_passes.connect.reuse.host_transfer import HostTransfer
from amdaie_passes.connect.reuse.interleave_slot import InterleaveSlot, slot_of
from amdaie_passes.connect.reuse.operand_tiles import (
    NotApplicable,
    Operand,
    OperandTile,
    OversubscribedCores,
    by_carrier,
    cheapest,
    check_filled_in_order,
    distinct_tiles,
)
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
from amdaie_passes.dialects.amdaie.queries import channels_of, columns_served, tiles_of
from amdaie_passes.dialects.elements import total_bytes
from amdaie_passes.dialects.hal import target_of
from amdaie_passes.editing import ops_in
from amdaie_passes.integers import round_up
from amdaie_passes.patterns.fitting import is_one_bd
from amdaie_passes.patterns.slices import Slice
from amdaie_passes.patterns.strided import Dimension, Pattern, contiguous, extent
from amdaie_passes.settings import ReuseStrategy, fall_back, strategy_of
from amdaie_passes.target import DmaLimits, TileKind
from amdaie_passes.target.switch import MASTER_SELECTS


class SendPackets(ModulePass):
    name = "amdaie-send-packets"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in ops_in(op, func.FuncOp):
            is_asked = strategy_of(kernel) is ReuseStrategy.PACKET
            if is_asked and (cores := OversubscribedCores.of(kernel)):
                try:
                    operands = sorted(cores.operands(), key=cores.rank)
                    plan = partial(_packet_groups, cores, operands)
                    _rewrite(cores, operands, cheapest(range(cores.channels), plan, _cost))
                except NotApplicable as reason:
                    fall_back(kernel, ReuseStrategy.PACKET, str(reason))


@dataclass(frozen=True)
class _PacketGroup:
    """These tiles of one operand leave over one connection."""

    carrier: DmaCopyOp
    operand: Operand
    fetch: DmaCopyOp
    """The group stands here in the host's program."""
    slot: InterleaveSlot
    transfer: HostTransfer
    walk: Pattern[int]
    """The first packet holds these bytes of the transfer."""
    tiles_per_packet: int

    def tile_number(self, each: OperandTile) -> int:
        return distinct_tiles(self.operand).index(each.tile)

    @cached_property
    def packets(self) -> list[tuple[CoreOp, ...]]:
        """List the cores that each packet goes to."""
        cores: dict[int, list[CoreOp]] = defaultdict(list)
        for each in self.operand:
            cores[self.tile_number(each) // self.tiles_per_packet].append(each.core)
        return [tuple(cores[number]) for number in sorted(cores)]


def _packet_groups(
    cores: OversubscribedCores, operands: Sequence[Operand], channel: int
) -> list[_PacketGroup]:
    limits = target_of(cores.kernel).tiles[TileKind.MEMORY].dma
    groups = []
    for operand in operands:
        fetch = cores.last_fetch(operand)
        for carrier, tiles in by_carrier(operand, channel).items():
            check_filled_in_order(carrier.source)
            slot = slot_of(fetch, carrier.source)
            object_bytes = total_bytes(fifo_type(carrier.target).memref)
            transfer, walk = _transfer(tiles, object_bytes, limits)
            # Small tiles that the host packs share an object.
            sharing = 1 if transfer.sent else max(1, object_bytes // transfer.order.length)
            groups.append(_PacketGroup(carrier, tiles, fetch, slot, transfer, walk, sharing))
    for carrier in {each.carrier for each in groups}:
        _check_branches([each for each in groups if each.carrier is carrier])
    if (needed := _longest_chain(groups)) > len(limits.bds_of(0)):
        raise NotApplicable(
            f"a wave needs a chain of {needed} BDs, and a memory tile's channel has"
            f" {len(limits.bds_of(0))}"
        )
    _check_pools(cores.kernel, operands, groups)
    return groups


def _check_branches(on: Sequence[_PacketGroup]) -> None:
    """In one column a packet can only stay, go on, or do both. Elsewhere paths branch further."""
    receivers = {cores for each in on if len(each.packets) > 1 for cores in each.packets}
    overlap = sum(map(len, receivers)) > len(on[0].operand)
    if _columns(on[0].operand) > 1 and (len(receivers) > MASTER_SELECTS or overlap):
        raise NotApplicable(f"a switch tells only {MASTER_SELECTS} sets of outputs apart")


def _transfer(
    operand: Operand, object_bytes: int, limits: DmaLimits
) -> tuple[HostTransfer, Pattern[int]]:
    """A core takes only whole objects, so a packet runs on past its tile to the end of the last."""
    tile_bytes = operand[0].tile.length
    length = round_up(tile_bytes, object_bytes)
    if transfer := HostTransfer.straight(operand):
        (size, stride), *inner = transfer.order.dimensions
        steps, rest = divmod(length * size, tile_bytes)
        walk = Pattern(0, (Dimension(steps, stride), *inner))
        if not rest and is_one_bd(walk, limits):
            return transfer, walk
    return HostTransfer.packed(operand, COPY_BYTES), contiguous(length)


def _check_pools(
    kernel: func.FuncOp, operands: Sequence[Operand], groups: Sequence[_PacketGroup]
) -> None:
    """Fifos that serve just one column will lie in its memory tile, and share its BDs."""
    limits = target_of(kernel).tiles[TileKind.MEMORY].dma
    replaced = {each.forward.source for operand in operands for each in operand}
    ends = (end for copy in ops_in(kernel, DmaCopyOp) for end in (copy.source, copy.target))
    by_column: dict[int, list[Demand]] = defaultdict(list)
    for fifo in dict.fromkeys(ends):
        is_kept = fifo_type(fifo).level is Level.L2 and fifo not in replaced
        if is_kept and len(columns := columns_served(fifo)) == 1:
            by_column[columns.pop()] += _demands(fifo, groups)
    for column, demands in by_column.items():
        if has_channels(demands, limits) and not all_fit(demands, limits):
            raise NotApplicable(f"the memory tile of column {column} has too few BDs for a wave")


def _demands(fifo: SSAValue, groups: Sequence[_PacketGroup]) -> list[Demand]:
    inputs, outputs = channels_of(fifo)
    interleaved = [
        Interleaved(each.slot.period, len(each.packets), outputs.index(each.carrier))
        for each in groups
        if each.carrier.source is fifo
    ]
    return fifo_demands(fifo_type(fifo).depth.data, len(inputs), len(outputs), interleaved)


def _longest_chain(groups: Sequence[_PacketGroup]) -> int:
    fifos = {each.carrier.source for each in groups}
    return max(bds for fifo in fifos for _, bds in _demands(fifo, groups))


def _cost(groups: Sequence[_PacketGroup]) -> tuple[int, int]:
    """Packets that stay in a column branch least, and take the fewest arbiters."""
    return max(_columns(each.operand) for each in groups), _longest_chain(groups)


def _columns(operand: Operand) -> int:
    return len({tile_of(each.core.tile).column for each in operand})


def _rewrite(
    cores: OversubscribedCores, operands: Sequence[Operand], groups: Sequence[_PacketGroup]
) -> None:
    demux = CoreDemux(cores, operands)
    writer = demux.writer
    # Secondary fifos with the same slot are served in the order of their ops.
    after_cores = InsertPoint.after(cores.cores[-1])
    for group in groups:
        carrier, transfer = group.carrier, group.transfer
        step = group.tiles_per_packet * transfer.order.length
        packets = [
            PacketOp(Pattern(number * step, group.walk.dimensions), [c.tile for c in receivers])
            for number, receivers in enumerate(group.packets)
        ]
        memory = memref_type(i8, [extent(packets[-1].pattern).stop], Level.L2)
        with writer.at(cores.before(group.fetch)):
            buffer = writer.value(memref.AllocOp([], [], memory), "secondary")
            fifo = FromMemrefOp(buffer, tiles_of(carrier.source), ObjectFifoType(memory))
            secondary = writer.value(fifo, "secondary_fifo")
        with writer.at(InsertPoint.before(group.fetch)):
            filled = Slice.of(contiguous(transfer.total_bytes))
            writer.add(DmaCopyOp(secondary, filled, *transfer.source(writer)))
        with writer.at(after_cores):
            writer.add(
                InterleaveOp(carrier.result, secondary, *group.slot, transfer.total_bytes, packets)
            )
        for each in group.operand:
            skip = group.tile_number(each) % group.tiles_per_packet * transfer.order.length
            demux.receive(each, carrier.target, skip=skip)
    demux.finish(ReuseStrategy.PACKET)
