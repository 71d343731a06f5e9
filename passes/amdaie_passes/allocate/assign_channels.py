"""Give both ends of each connection a DMA channel, and join the channels with a flow.

    connection(%l1, %l2)    ->    %out = channel(%memory_tile, 0, ..., direction = MM2S)
                                  %in = channel(%core_tile, 0, ..., direction = S2MM)
                                  %flow = flow({%out} -> {%in})
                                  connection(%l1 {%in}, %l2 {%out}, flow = %flow)

A memory tile's even and odd channels draw on separate pools of BDs, so the ends that need the most
BDs choose first, and take the emptier pool.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from amdaie_passes.allocate.bd_pools import Demand, Interleaved, fifo_demands, spread
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects import amdaie
from amdaie_passes.dialects.amdaie import ChannelDirection, ConnectionOp, fifo_type, tile_of
from amdaie_passes.dialects.amdaie.queries import (
    channel_reuse_of,
    describe_fifo,
    interleaves_of,
    tiles_of,
)
from amdaie_passes.dialects.hal import target_of
from amdaie_passes.editing import made_by, ops_in, users
from amdaie_passes.target import Direction, Tile, TileKind


@dataclass(frozen=True)
class _End:
    connection: ConnectionOp
    tile: SSAValue
    direction: ChannelDirection

    @property
    def fifo(self) -> SSAValue:
        is_input = self.direction is ChannelDirection.S2MM
        return self.connection.target if is_input else self.connection.source

    @property
    def demand(self) -> Demand:
        connections = users(self.fifo, ConnectionOp)
        outputs: list[SSAValue] = [each.result for each in connections if each.source is self.fifo]
        interleaved = [
            Interleaved(op.period.value.data, len(op.packets), outputs.index(op.carrier))
            for op in interleaves_of(self.fifo)
        ]
        depth, inputs = fifo_type(self.fifo).depth.data, len(connections) - len(outputs)
        demands = fifo_demands(depth, inputs, len(outputs), interleaved)
        is_input = self.direction is ChannelDirection.S2MM
        return demands[0 if is_input else inputs + outputs.index(self.connection.result)]


class AssignChannels(ModulePass):
    name = "amdaie-assign-channels"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for workgroup in ops_in(op, amdaie.WorkgroupOp):
            pending = [each for each in ops_in(workgroup, ConnectionOp) if each.flow is None]
            reusing = [each for each in pending if channel_reuse_of(each.result)]
            pending = [each for each in pending if each not in reusing]
            by_tile: dict[Tile, list[_End]] = defaultdict(list)
            for connection in pending:
                for end in _ends(connection):
                    by_tile[tile_of(end.tile)].append(end)
            numbers: dict[_End, int] = {}
            # A core's complaint is the one that tells the user what is wrong, so cores go first.
            for tile in sorted(by_tile, key=lambda tile: (tile.kind is not TileKind.CORE, tile)):
                numbers |= _number(workgroup, tile, by_tile[tile])
            for connection in pending:
                _wire(connection, _new_channels(connection, numbers))
            for connection in reusing:
                _wire(connection, _reused_channels(connection))


def _ends(connection: ConnectionOp) -> list[_End]:
    sources, targets = tiles_of(connection.source), tiles_of(connection.target)
    if len(sources) != 1 or not targets:
        raise OpError(connection, "a connection leads from a fifo on one tile to a placed fifo")
    inputs = [_End(connection, tile, ChannelDirection.S2MM) for tile in targets]
    return [_End(connection, sources[0], ChannelDirection.MM2S), *inputs]


def _number(workgroup: amdaie.WorkgroupOp, tile: Tile, ends: Sequence[_End]) -> dict[_End, int]:
    limits = target_of(workgroup).spec(tile).dma
    free = {direction: list(range(limits.channels)) for direction in ChannelDirection}
    for op in workgroup.body.ops:
        if not isinstance(op, amdaie.ChannelOp) or not op.is_dma:
            continue
        if tile_of(op.tile) == tile and op.number.value.data in free[op.direction.data]:
            free[op.direction.data].remove(op.number.value.data)
    for direction, available in free.items():
        if len(wanting := [end for end in ends if end.direction is direction]) > len(available):
            raise _too_many(workgroup, tile, wanting, len(available))

    demands = [end.demand for end in ends]
    numbers = spread(demands, {Direction[d.value]: free[d] for d in free}, limits)
    return dict(zip(ends, numbers, strict=True))


def _too_many(
    workgroup: amdaie.WorkgroupOp, tile: Tile, ends: Sequence[_End], most: int
) -> OpError:
    what = "input" if ends[0].direction is ChannelDirection.S2MM else "output"
    fifos = [end.fifo for end in ends]
    if tile.kind is TileKind.SHIM:
        fifos = [c.source if what == "input" else c.target for c in (e.connection for e in ends)]
    core = next((core for core in workgroup.cores if tile_of(core.tile) == tile), None)
    return OpError(
        core or ends[-1].connection,
        f"{'core' if core else f'{tile.kind.value} tile'} {tile} has {most} {what} channels"
        f" but {len(ends)} {what}s: {', '.join(map(describe_fifo, fifos))}",
    )


def _new_channels(connection: ConnectionOp, numbers: dict[_End, int]) -> list[SSAValue]:
    channels = [
        amdaie.ChannelOp(end.tile, numbers[end], end.direction) for end in _ends(connection)
    ]
    for channel in channels:
        channel.result.name_hint = "channel"
    Rewriter.insert_op(channels, InsertPoint.before(connection))
    return [channel.result for channel in channels]


def _reused_channels(connection: ConnectionOp) -> list[SSAValue]:
    reuse = channel_reuse_of(connection.result)
    assert reuse is not None
    carrier = amdaie.connection_of(reuse.carrier)
    feeders = [
        each for each in users(carrier.source, ConnectionOp) if each.target is carrier.source
    ]
    channels = {
        tile_of(made_by(c, amdaie.ChannelOp, reuse).tile): c for c in carrier.target_channels
    }
    tiles = [tile_of(tile) for tile in tiles_of(connection.target)]
    if len(feeders) != 1 or not channels.keys() >= set(tiles):
        raise OpError(reuse, "the carrier must have one feeder, and reach all the stream's tiles")
    # Its channels must come before it, wherever the carrier stands.
    assert connection.parent is not None
    Rewriter.insert_op(connection.parent.detach_op(connection), InsertPoint.before(reuse))
    return [feeders[0].source_channels[0], *(channels[tile] for tile in tiles)]


def _wire(connection: ConnectionOp, channels: Sequence[SSAValue]) -> None:
    source, *targets = channels
    kind = connection.connection_type
    is_packet_flow = kind is not None and kind.data is amdaie.ConnectionType.PACKET
    is_packet_flow |= bool(users(connection.result, amdaie.InterleaveOp))
    flow = amdaie.FlowOp([source], targets, is_packet_flow=is_packet_flow)
    flow.result.name_hint = "flow"
    Rewriter.insert_op(flow, InsertPoint.before(connection))
    wired = ConnectionOp(connection.target, connection.source, targets, [source], flow.result)
    wired.attributes.update(connection.attributes)
    wired.location = connection.location
    Rewriter.replace_op(connection, wired)
