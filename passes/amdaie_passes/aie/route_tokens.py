"""Give each tile that sends completion tokens a controller id, and a flow to the firmware.

aie.flow(%shim, DMA : 0, ...)  ->  %shim = aie.tile(0, 0) {controller_id = <..., pkt_id = 15>}
                                   aie.packet_flow(15) {
                                     aie.packet_source<%shim, TileControl : 0>
                                     aie.packet_dest<%shim, South : 0>
                                   } {keep_pkt_header = true}
"""

from collections.abc import Iterator

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from amdaie_passes.aie.resources import channel_of, controller_id_of
from amdaie_passes.control.verify.tasks import awaited_channels
from amdaie_passes.dialects import aie, aiex
from amdaie_passes.target import Tile, TileKind
from amdaie_passes.target.switch import TOKEN_SINK, TOKEN_SOURCE, Bundle


class RouteTokens(ModulePass):
    name = "aie-route-tokens"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for device in aie.devices_in(op):
            for tile in sorted(set(_senders(device)) - set(_already_routed(device))):
                if tile in device.target:
                    device.body.block.add_op(token_flow(device, tile))


def token_flow(device: aie.DeviceOp, position: Tile) -> aie.PacketFlowOp:
    """Return the flow of a tile's tokens, to add at the end of the device."""
    tile, shim = device.tile_at(position), device.tile_at(Tile(position.column, 0))
    tile.controller_id = tile.controller_id or aie.PacketInfoAttr.of(controller_id_of(tile))
    return aie.PacketFlowOp(
        controller_id_of(tile),
        aie.Endpoint(tile, TOKEN_SOURCE),
        [aie.Endpoint(shim, TOKEN_SINK)],
        keep_header=True,
    )


def _senders(device: aie.DeviceOp) -> Iterator[Tile]:
    """Return every shim whose DMA is in use, and the other tiles that a sequence waits for."""
    for op in device.body.ops:
        match op:
            case aie.FlowOp() | aie.PacketFlowOp():
                for tile, port in (*op.sources, *op.dests):
                    if port.bundle is Bundle.DMA and tile.position.kind is TileKind.SHIM:
                        yield tile.position
            case aie.ShimDmaAllocationOp() | aie.ShimMuxOp():
                yield op.position
            case aie.RuntimeSequenceOp():
                yield from _awaited_in(op)


def _awaited_in(sequence: aie.RuntimeSequenceOp) -> Iterator[Tile]:
    for op in sequence.walk():
        if isinstance(op, aiex.DmaTaskBase) and op.issue_token.value.data:
            yield channel_of(op).tile
        elif isinstance(op, aiex.SyncOp):
            yield from (channel.tile for channel in awaited_channels(op.wait))


def _already_routed(device: aie.DeviceOp) -> Iterator[Tile]:
    for op in device.body.ops:
        if isinstance(op, aie.FlowOp | aie.PacketFlowOp):
            yield from (tile.position for tile, port in op.sources if port == TOKEN_SOURCE)
        elif isinstance(op, aie.SwitchboxOp) and TOKEN_SOURCE in op.inputs:
            yield op.position
