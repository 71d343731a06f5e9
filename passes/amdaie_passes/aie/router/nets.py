"""Flows, grouped into nets. A net has one channel to itself on each link that it crosses."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from xdsl.ir import Operation

from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.aie import Endpoint, FlowOp, PacketFlowOp
from amdaie_passes.target import Direction, TileKind, switch
from amdaie_passes.target.switch import Bundle, Terminal


@dataclass(frozen=True, eq=False)
class Stream:
    """A stream has one source and one destination of a flow."""

    flow: Operation
    source: Terminal
    dest: Terminal

    @property
    def packet_id(self) -> int | None:
        return self.flow.packet_id.value.data if isinstance(self.flow, PacketFlowOp) else None

    @property
    def keeps_header(self) -> bool:
        keep = self.flow.keep_pkt_header if isinstance(self.flow, PacketFlowOp) else None
        return keep is not None and bool(keep.value.data)


Net = tuple[Stream, ...]
"""A net holds the streams of one source, or packet streams that share their only destination."""


def streams_of(flow: FlowOp | PacketFlowOp) -> Iterator[Stream]:
    if isinstance(flow, PacketFlowOp) and flow.packet_id.value.data not in range(switch.PACKET_IDS):
        raise OpError(flow, f"packet ids run from 0 to {switch.PACKET_IDS - 1}")
    for source in flow.sources:
        for dest in flow.dests:
            yield Stream(
                flow, terminal(flow, source, Direction.MM2S), terminal(flow, dest, Direction.S2MM)
            )


def terminal(flow: Operation, end: Endpoint, direction: Direction) -> Terminal:
    tile, port = end.tile.position, end.port
    is_shim = tile.kind is TileKind.SHIM
    if is_shim and port.bundle is Bundle.DMA and (direction, port.channel) in switch.SHIM_DMA_PORTS:
        port = switch.dma_port(tile.kind, direction, port.channel)
    is_source = direction is Direction.MM2S
    if port not in (switch.SLAVES if is_source else switch.MASTERS)[tile.kind]:
        raise OpError(flow, f"tile {tile} has no {'source' if is_source else 'destination'} {port}")
    if switch.across(tile, port) and not (is_shim and port.bundle is Bundle.SOUTH):
        raise OpError(flow, f"a flow cannot end at {end}, which is a link between switches")
    return Terminal(tile, port)


def nets_of(streams: Iterable[Stream]) -> list[Net]:
    by_source: dict[Terminal, list[Stream]] = defaultdict(list)
    by_dest: dict[Terminal, Stream] = {}
    for stream in streams:
        by_source[stream.source].append(stream)
        _check_sharing(stream, by_source[stream.source][0], by_dest.setdefault(stream.dest, stream))
    # Packets that will merge anyway may merge early, which saves channels: a link has only four.
    nets: dict[tuple[str, Terminal], list[Stream]] = defaultdict(list)
    for source, fan_out in by_source.items():
        first = fan_out[0]
        gathers = first.packet_id is not None and all(s.dest == first.dest for s in fan_out)
        nets[("to", first.dest) if gathers else ("from", source)] += fan_out
    return [tuple(net) for net in nets.values()]


def _check_sharing(stream: Stream, same_source: Stream, same_dest: Stream) -> None:
    is_circuit = stream.packet_id is None
    if is_circuit != (same_source.packet_id is None):
        raise OpError(stream.flow, f"{stream.source} cannot start both a circuit and packet flows")
    if (is_circuit or same_dest.packet_id is None) and stream.source != same_dest.source:
        raise OpError(stream.flow, f"{stream.dest} already takes a flow; only packets can merge")
    if stream.keeps_header != same_dest.keeps_header:
        raise OpError(stream.flow, f"the flows into {stream.dest} disagree on keep_pkt_header")
