"""Route circuits and packet flows through the switches, around whatever is routed already.

aie.flow(%memory, DMA : 0, %core, DMA : 1)
    ->  aie.switchbox(%memory) { aie.connect<DMA : 0, North : 0> }
        aie.switchbox(%core) { aie.connect<South : 0, DMA : 1> }
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from amdaie_passes.aie.resources import controller_id_of
from amdaie_passes.aie.router.channels import Hop, hops_by_tile
from amdaie_passes.aie.router.dynamic_routes import DynamicRoutes, is_switched
from amdaie_passes.aie.router.ids import assign_ids
from amdaie_passes.aie.router.links import Links
from amdaie_passes.aie.router.nets import Stream, nets_of, streams_of
from amdaie_passes.aie.router.packets import packet_settings
from amdaie_passes.aie.router.paths import find_paths
from amdaie_passes.aie.translate.switches import shim_mux_connection, switch_writes
from amdaie_passes.control.verify.routes import trace
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects import aie
from amdaie_passes.target import Direction, Tile, TileKind
from amdaie_passes.target.switch import Bundle, Terminal

_Box = TypeVar("_Box", aie.SwitchboxOp, aie.ShimMuxOp)


class RouteFlows(ModulePass):
    name = "aie-route-flows"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for device in aie.devices_in(op):
            _route(device)


def _route(device: aie.DeviceOp) -> None:
    flows = [op for op in device.body.ops if isinstance(op, aie.FlowOp | aie.PacketFlowOp)]
    if not flows:
        return
    boxes = list(device.ops_of(aie.SwitchboxOp))
    inputs = {Terminal(box.position, port) for box in boxes for port in box.inputs}
    outputs = {Terminal(box.position, port) for box in boxes for port in box.outputs}
    streams = list(_unrouted(device, flows, inputs, outputs))
    links = Links(device.target, inputs, outputs)
    dynamic = DynamicRoutes(device)
    hops = hops_by_tile(links, find_paths(links, [*nets_of(streams), *dynamic.nets]))
    token_ids = {controller_id_of(tile) for tile in device.ops_of(aie.TileOp)}
    assign_ids(device, hops, token_ids)
    for tile in sorted(hops):
        configured = [hop for hop in hops[tile] if not is_switched(hop, tile)]
        _set_switch(_box_at(device, aie.SwitchboxOp, tile), configured, token_ids)
    dynamic.write_switching(hops)
    for flow in flows:
        _select_shim_dmas(device, flow.sources, Direction.MM2S)
        _select_shim_dmas(device, flow.dests, Direction.S2MM)
        device.body.block.erase_op(flow)


def _unrouted(
    device: aie.DeviceOp,
    flows: Sequence[aie.FlowOp | aie.PacketFlowOp],
    inputs: set[Terminal],
    outputs: set[Terminal],
) -> Iterator[Stream]:
    """mlir-aie leaves packet flows beside the switchboxes that carry them."""
    words = {write.address: write.value for write in switch_writes(device)}
    for stream in (stream for flow in flows for stream in streams_of(flow)):
        if stream.source not in inputs and stream.dest not in outputs:
            yield stream
        elif stream.dest not in trace(device.target, words, stream.source, stream.packet_id).ends:
            taken = stream.source if stream.source in inputs else stream.dest
            raise OpError(stream.flow, f"a switchbox already uses {taken} for something else")


def _box_at(device: aie.DeviceOp, kind: type[_Box], position: Tile) -> _Box:
    for box in device.ops_of(kind):
        if box.position == position:
            return box
    device.body.block.add_op(box := kind(device.tile_at(position)))
    return box


def _set_switch(box: aie.SwitchboxOp, hops: Sequence[Hop], token_ids: set[int]) -> None:
    circuits = dict.fromkeys((h.input, h.output) for h in hops if h.stream.packet_id is None)
    packets = [hop for hop in hops if hop.stream.packet_id is not None]
    arbiters = {op.arbiter.value.data for op in box.body.ops if isinstance(op, aie.AmselOp)}
    ops: list[Operation] = [aie.ConnectOp(*ports) for ports in circuits]
    box.body.block.add_ops(ops + packet_settings(box.position, packets, arbiters, token_ids))


def _select_shim_dmas(
    device: aie.DeviceOp, ends: Iterable[aie.Endpoint], direction: Direction
) -> None:
    for tile, port in ends:
        if tile.position.kind is TileKind.SHIM and port.bundle is Bundle.DMA:
            mux = _box_at(device, aie.ShimMuxOp, tile.position)
            source, dest = shim_mux_connection(direction, port.channel)
            if dest not in mux.outputs:
                mux.body.block.add_op(aie.ConnectOp(source, dest))
