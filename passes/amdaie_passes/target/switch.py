"""A stream switch has ports, rules for which may be joined, and words that join them.

Data enters a switch through a slave port and leaves through a master port.
"""

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

from amdaie_passes.errors import Error
from amdaie_passes.target.description import Direction, Tile, TileKind
from amdaie_passes.target.registers import address, checked

ARBITERS = 6
MASTER_SELECTS = 4
"""Each arbiter has this many."""
SLOTS = 4
"""Packet rules for each slave port."""
PACKET_IDS = 32


class Bundle(Enum):
    """Values are mlir-aie's names."""

    CORE = "Core"
    DMA = "DMA"
    CONTROL = "TileControl"
    FIFO = "FIFO"
    SOUTH = "South"
    WEST = "West"
    NORTH = "North"
    EAST = "East"
    TRACE = "Trace"


class Port(NamedTuple):
    bundle: Bundle
    channel: int

    def __str__(self) -> str:
        return f"{self.bundle.value} {self.channel}"


def _ports(**counts: int) -> tuple[Port, ...]:
    return tuple(Port(Bundle[name], i) for name, count in counts.items() for i in range(count))


SLAVES: Mapping[TileKind, tuple[Port, ...]] = {
    TileKind.SHIM: _ports(CONTROL=1, FIFO=1, SOUTH=8, WEST=4, NORTH=4, EAST=4, TRACE=1),
    TileKind.MEMORY: _ports(DMA=6, CONTROL=1, SOUTH=6, NORTH=4, TRACE=1),
    TileKind.CORE: _ports(
        CORE=1, DMA=2, CONTROL=1, FIFO=1, SOUTH=6, WEST=4, NORTH=4, EAST=4, TRACE=2
    ),
}
"""These are in register order, as are `MASTERS`."""

MASTERS: Mapping[TileKind, tuple[Port, ...]] = {
    TileKind.SHIM: _ports(CONTROL=1, FIFO=1, SOUTH=6, WEST=4, NORTH=6, EAST=4),
    TileKind.MEMORY: _ports(DMA=6, CONTROL=1, SOUTH=4, NORTH=6),
    TileKind.CORE: _ports(CORE=1, DMA=2, CONTROL=1, FIFO=1, SOUTH=4, WEST=4, NORTH=6, EAST=4),
}

SOUTHWARD_LANES = sum(port.bundle is Bundle.SOUTH for port in MASTERS[TileKind.CORE])
"""This many streams lead from a column's cores to its memory tile."""

MASTER_BASE = {TileKind.SHIM: 0x3F000, TileKind.MEMORY: 0xB0000, TileKind.CORE: 0x3F000}
SLAVE_BASE = {kind: base + 0x100 for kind, base in MASTER_BASE.items()}
SLOT_BASE = {kind: base + 0x200 for kind, base in MASTER_BASE.items()}

TOKEN_SOURCE = Port(Bundle.CONTROL, 0)
TOKEN_SINK = Port(Bundle.SOUTH, 0)
"""A completion token must reach this master port of its column's shim."""


class ShimDmaPort(NamedTuple):
    """A shim's DMA channel lies behind a South port, once a multiplexer selects it."""

    port: Port
    register: int
    shift: int

    @property
    def mask(self) -> int:
        return 0b11 << self.shift

    @property
    def selected(self) -> int:
        return 0b01 << self.shift


SHIM_MUX = 0x1F000
SHIM_DEMUX = 0x1F004
SHIM_DMA_PORTS: Mapping[tuple[Direction, int], ShimDmaPort] = {
    (Direction.MM2S, 0): ShimDmaPort(Port(Bundle.SOUTH, 3), SHIM_MUX, 10),
    (Direction.MM2S, 1): ShimDmaPort(Port(Bundle.SOUTH, 7), SHIM_MUX, 14),
    (Direction.S2MM, 0): ShimDmaPort(Port(Bundle.SOUTH, 2), SHIM_DEMUX, 4),
    (Direction.S2MM, 1): ShimDmaPort(Port(Bundle.SOUTH, 3), SHIM_DEMUX, 6),
}


def dma_port(kind: TileKind, direction: Direction, channel: int) -> Port:
    """Return a channel's port on the switch: a slave for MM2S, a master for S2MM."""
    if kind is TileKind.SHIM:
        return SHIM_DMA_PORTS[direction, channel].port
    return Port(Bundle.DMA, channel)


_LINKS = {
    Bundle.SOUTH: (0, -1, Bundle.NORTH),
    Bundle.WEST: (-1, 0, Bundle.EAST),
    Bundle.NORTH: (0, 1, Bundle.SOUTH),
    Bundle.EAST: (1, 0, Bundle.WEST),
}


def across(tile: Tile, port: Port) -> tuple[Tile, Port] | None:
    """Return the other end of a link between switches, perhaps off the array. None is local."""
    if port.bundle not in _LINKS:
        return None
    columns, rows, opposite = _LINKS[port.bundle]
    return Tile(tile.column + columns, tile.row + rows), Port(opposite, port.channel)


def can_connect(kind: TileKind, slave: Port, master: Port) -> bool:
    if slave not in SLAVES[kind] or master not in MASTERS[kind]:
        return False
    source, sink = slave.bundle, master.bundle
    if source is Bundle.TRACE:
        return _trace_reaches(kind, master)
    if source is Bundle.CONTROL:
        if sink is Bundle.DMA:
            return kind is TileKind.MEMORY and master.channel == 5
        return sink is not Bundle.CONTROL
    if source is sink is Bundle.CORE:
        return False
    if kind is TileKind.SHIM and source is Bundle.SOUTH:
        return True
    keeps_lane = source is sink or (kind is TileKind.MEMORY and source in _LINKS and sink in _LINKS)
    return not keeps_lane or slave.channel == master.channel


def _trace_reaches(kind: TileKind, master: Port) -> bool:
    if master.bundle is Bundle.DMA:
        return master.channel == (5 if kind is TileKind.MEMORY else 0)
    if master.bundle in (Bundle.WEST, Bundle.EAST):
        return kind is TileKind.SHIM and master.channel == 0
    return master.bundle in (Bundle.FIFO, Bundle.SOUTH)


def slave_index(kind: TileKind, port: Port) -> int:
    if port not in SLAVES[kind]:
        raise Error(f"a {kind.value} tile's switch has no input {port}")
    return SLAVES[kind].index(port)


def master_index(kind: TileKind, port: Port) -> int:
    if port not in MASTERS[kind]:
        raise Error(f"a {kind.value} tile's switch has no output {port}")
    return MASTERS[kind].index(port)


def master_address(tile: Tile, port: Port) -> int:
    return address(tile, MASTER_BASE[tile.kind] + 4 * master_index(tile.kind, port))


def slave_address(tile: Tile, port: Port) -> int:
    return address(tile, SLAVE_BASE[tile.kind] + 4 * slave_index(tile.kind, port))


def slot_address(tile: Tile, port: Port, slot: int) -> int:
    checked("a packet rule's slot", slot, 0, SLOTS - 1)
    return address(tile, SLOT_BASE[tile.kind] + 4 * (SLOTS * slave_index(tile.kind, port) + slot))


PORT_ENABLED = 1 << 31
PORT_PACKETS = 1 << 30
"""A slave's word is these two bits alone."""
_DROP_HEADER = 1 << 7
_SLOT_ENABLED = 1 << 8


class CircuitMaster(NamedTuple):
    """This master port repeats one slave, named by its place in `SLAVES`."""

    slave: int

    def encode(self) -> int:
        return PORT_ENABLED | checked("a slave port's index", self.slave, 0, 0x7F)


class PacketMaster(NamedTuple):
    """This master port takes an arbiter's packets whose master select is in a bit mask."""

    arbiter: int
    select_mask: int
    drops_header: bool = False

    def encode(self) -> int:
        arbiter = checked("an arbiter", self.arbiter, 0, ARBITERS - 1)
        selects = checked("a mask of master selects", self.select_mask, 0, 2**MASTER_SELECTS - 1)
        drop = _DROP_HEADER if self.drops_header else 0
        return PORT_ENABLED | PORT_PACKETS | drop | selects << 3 | arbiter


def decode_master(word: int) -> CircuitMaster | PacketMaster | None:
    """Return None if the port is off."""
    if not word & PORT_ENABLED:
        return None
    if word & PORT_PACKETS:
        return PacketMaster(word & 0b111, word >> 3 & 0xF, bool(word & _DROP_HEADER))
    return CircuitMaster(word & 0x7F)


class PacketRule(NamedTuple):
    """In this slot of a slave port, packets whose id matches under the mask go to an arbiter."""

    id: int
    mask: int
    arbiter: int
    select: int

    def matches(self, packet_id: int) -> bool:
        return packet_id & self.mask == self.id & self.mask

    def encode(self) -> int:
        return (
            checked("a packet rule's id", self.id, 0, PACKET_IDS - 1) << 24
            | checked("a packet rule's mask", self.mask, 0, PACKET_IDS - 1) << 16
            | _SLOT_ENABLED
            | checked("a master select", self.select, 0, MASTER_SELECTS - 1) << 4
            | checked("an arbiter", self.arbiter, 0, ARBITERS - 1)
        )

    @classmethod
    def decode(cls, word: int) -> "PacketRule | None":
        """Return None if the slot is off."""
        if not word & _SLOT_ENABLED:
            return None
        return cls(word >> 24 & 0x1F, word >> 16 & 0x1F, word & 0b111, word >> 4 & 0b11)


class PacketHeader(NamedTuple):
    """This word opens a packet."""

    id: int
    type: int
    source: Tile

    def encode(self) -> int:
        word = (
            checked("a packet's id", self.id, 0, PACKET_IDS - 1)
            | checked("a packet's type", self.type, 0, 7) << 12
            | self.source.row << 16
            | self.source.column << 21
        )
        odd_parity = word.bit_count() % 2 == 0
        return word | odd_parity << 31

    @classmethod
    def decode(cls, word: int) -> "PacketHeader":
        return cls(word & 0x1F, word >> 12 & 0b111, Tile(word >> 21 & 0x7F, word >> 16 & 0x1F))


class Terminal(NamedTuple):
    """This is a port of one tile's switch."""

    tile: Tile
    port: Port

    def __str__(self) -> str:
        return f"{self.port} of tile {self.tile}"
