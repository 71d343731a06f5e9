"""Switchboxes and shim multiplexers as register writes."""

from collections.abc import Iterator

from xdsl.ir import SSAValue

from amdaie_passes.aie.resources import blaming
from amdaie_passes.control.instructions import MaskedWrite, RegisterWrite, Write
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.aie import (
    AmselOp,
    ConnectOp,
    DeviceOp,
    MasterSetOp,
    PacketRulesOp,
    ShimMuxOp,
    SwitchboxOp,
    defined_by,
)
from amdaie_passes.errors import Error
from amdaie_passes.target import Direction, Tile, TileKind, registers, switch
from amdaie_passes.target.switch import Bundle, Port


def switch_writes(device: DeviceOp) -> list[Write]:
    writes: list[Write] = []
    for switchbox in device.ops_of(SwitchboxOp):
        tile = switchbox.position
        for op in switchbox.body.ops:
            with blaming(op, tile):
                match op:
                    case ConnectOp():
                        writes += circuit_writes(tile, op.source, op.dest)
                    case MasterSetOp():
                        writes.append(_packet_output(tile, op))
                    case PacketRulesOp():
                        writes += _packet_input(tile, op)
    return writes


def circuit_writes(tile: Tile, source: Port, dest: Port) -> list[Write]:
    master = switch.CircuitMaster(switch.slave_index(tile.kind, source))
    address = switch.master_address(tile, dest)
    if not switch.can_connect(tile.kind, source, dest):
        raise Error(f"its switch cannot join {source} to {dest}")
    return [
        Write(address, master.encode()),
        Write(switch.slave_address(tile, source), switch.PORT_ENABLED),
    ]


def _arbiter_and_select(amsel: SSAValue) -> tuple[int, int]:
    op = defined_by(amsel, AmselOp)
    select = registers.checked(
        "a master select", op.select.value.data, 0, switch.MASTER_SELECTS - 1
    )
    return op.arbiter.value.data, select


def _packet_output(tile: Tile, op: MasterSetOp) -> Write:
    arbiters, selects = zip(*map(_arbiter_and_select, op.amsels), strict=True)
    if op.keep_pkt_header is not None:
        drops_header = not op.keep_pkt_header.value.data
    else:
        drops_header = op.dest.bundle is (
            Bundle.SOUTH if tile.kind is TileKind.SHIM else Bundle.DMA
        )
    mask = sum(1 << select for select in set(selects))
    master = switch.PacketMaster(arbiters[0], mask, drops_header)
    return Write(switch.master_address(tile, op.dest), master.encode())


def _packet_input(tile: Tile, op: PacketRulesOp) -> Iterator[Write]:
    yield Write(switch.slave_address(tile, op.source), switch.PORT_ENABLED | switch.PORT_PACKETS)
    for slot, rule in enumerate(op.rules):
        for use in rule.amsel.uses:
            output = use.operation
            if isinstance(output, MasterSetOp) and not switch.can_connect(
                tile.kind, op.source, output.dest
            ):
                raise Error(f"its switch cannot join {op.source} to {output.dest}")
        word = switch.PacketRule(
            rule.value.value.data, rule.mask.value.data, *_arbiter_and_select(rule.amsel)
        )
        yield Write(switch.slot_address(tile, op.source, slot), word.encode())


def shim_mux_connection(direction: Direction, channel: int) -> tuple[Port, Port]:
    """Return the two ends of the `aie.connect` that selects a shim's DMA channel."""
    dma = Port(Bundle.DMA, channel)
    north = Port(Bundle.NORTH, switch.dma_port(TileKind.SHIM, direction, channel).channel)
    return (dma, north) if direction is Direction.MM2S else (north, dma)


def shim_mux_writes(device: DeviceOp) -> Iterator[RegisterWrite]:
    ports = {shim_mux_connection(*channel): port for channel, port in switch.SHIM_DMA_PORTS.items()}
    for mux in device.ops_of(ShimMuxOp):
        for op in mux.body.ops:
            if not isinstance(op, ConnectOp) or (op.source, op.dest) not in ports:
                raise OpError(op, f"the multiplexer of tile {mux.position} has no such connection")
            port = ports[op.source, op.dest]
            address = registers.address(mux.position, port.register)
            yield MaskedWrite(address, port.selected, port.mask)
