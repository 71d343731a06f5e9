"""This module says where a tile's registers and memories are, and what the DMA control words say.

npu1 and npu2 share this map. It follows mlir-aie's `aie_registers_aie2.json`. Functions that take
a tile give absolute addresses; constants are offsets within a tile.
"""

from typing import NamedTuple

from amdaie_passes.errors import Error
from amdaie_passes.target.description import Direction, Tile, TileKind

_COLUMN_SHIFT = 25
_ROW_SHIFT = 20

DATA_MEMORY = 0x00000
PROGRAM_MEMORY = 0x20000

CORE_CONTROL = 0x32000
CORE_ENABLE = 1 << 0
CORE_RESET = 1 << 1

CASCADE_CONTROL = 0x36060
CASCADE_FROM_WEST = 1 << 0
"""Without this bit, the input comes from the north."""
CASCADE_TO_EAST = 1 << 1
"""Without this bit, the output goes to the south."""

BD_BASE = {TileKind.SHIM: 0x1D000, TileKind.MEMORY: 0xA0000, TileKind.CORE: 0x1D000}
BD_SPACING = 0x20
BD_WORDS = {TileKind.SHIM: 8, TileKind.MEMORY: 8, TileKind.CORE: 6}
BD_HOST_ADDRESS = 4
"""An address patch names this offset in a shim BD."""

LOCK_BASE = {TileKind.SHIM: 0x14000, TileKind.MEMORY: 0xC0000, TileKind.CORE: 0x1F000}
LOCK_SPACING = 0x10

CHANNEL_BASE = {
    TileKind.SHIM: {Direction.S2MM: 0x1D200, Direction.MM2S: 0x1D210},
    TileKind.MEMORY: {Direction.S2MM: 0xA0600, Direction.MM2S: 0xA0630},
    TileKind.CORE: {Direction.S2MM: 0x1DE00, Direction.MM2S: 0x1DE10},
}
CHANNEL_SPACING = 8
CHANNEL_QUEUE = 4
"""A channel's task queue lies this far from its control register."""
CHANNEL_RESET = 1 << 1
"""Only core and memory tiles have this bit."""
CHANNEL_OUT_OF_ORDER = 1 << 3
CONTROLLER_ID_SHIFT = 8
CONTROLLER_ID_MASK = 0xFF << CONTROLLER_ID_SHIFT

_CONTROLLER_IDS = (15, 26, 27, 29, 30, 31)


def address(tile: Tile, offset: int) -> int:
    return tile.column << _COLUMN_SHIFT | tile.row << _ROW_SHIFT | offset


def locate(address: int) -> tuple[Tile, int]:
    """Splits an absolute address into its tile and the offset there."""
    tile = Tile(address >> _COLUMN_SHIFT, address >> _ROW_SHIFT & 0x1F)
    return tile, address & (1 << _ROW_SHIFT) - 1


def bd_address(tile: Tile, bd: int) -> int:
    return address(tile, BD_BASE[tile.kind] + bd * BD_SPACING)


def lock_address(tile: Tile, lock: int) -> int:
    return address(tile, LOCK_BASE[tile.kind] + lock * LOCK_SPACING)


def channel_control_address(tile: Tile, direction: Direction, channel: int) -> int:
    return address(tile, CHANNEL_BASE[tile.kind][direction] + channel * CHANNEL_SPACING)


def channel_queue_address(tile: Tile, direction: Direction, channel: int) -> int:
    return channel_control_address(tile, direction, channel) + CHANNEL_QUEUE


def controller_id(tile: Tile) -> int:
    """Gives the packet id that mlir-aie gives to a tile's completion tokens."""
    return _CONTROLLER_IDS[tile.row]


def checked(name: str, value: int, low: int, high: int) -> int:
    """Returns `value`, or refuses it: the hardware would drop the bits that do not fit."""
    if not low <= value <= high:
        raise Error(f"{name} is {value}; the hardware takes {low} to {high}")
    return value


_START_BD_MASK = {TileKind.SHIM: 0xF, TileKind.MEMORY: 0x3F, TileKind.CORE: 0xF}


class Task(NamedTuple):
    """A task on a channel's queue runs the chain that starts at `bd`, `runs` times."""

    bd: int
    runs: int = 1
    issues_token: bool = False

    def encode(self, kind: TileKind) -> int:
        bd = checked("a task's first BD", self.bd, 0, _START_BD_MASK[kind])
        runs = checked("a task's number of runs", self.runs, 1, 256)
        return bd | (runs - 1) << 16 | self.issues_token << 31

    @classmethod
    def decode(cls, word: int, kind: TileKind) -> "Task":
        return cls(word & _START_BD_MASK[kind], (word >> 16 & 0xFF) + 1, bool(word >> 31))


class Window(NamedTuple):
    """A window says where a tile's memory and locks appear to itself or to a neighbour."""

    columns: int
    rows: int
    """`columns` and `rows` lead from the viewer to the tile that it sees."""
    memory_base: int
    lock_base: int

    def tile_from(self, viewer: Tile) -> Tile:
        return Tile(viewer.column + self.columns, viewer.row + self.rows)


CORE_WINDOWS = (
    Window(0, -1, memory_base=0x40000, lock_base=0),
    Window(-1, 0, memory_base=0x50000, lock_base=16),
    Window(0, 1, memory_base=0x60000, lock_base=32),
    Window(0, 0, memory_base=0x70000, lock_base=48),
)
"""A core's program sees these. The DMA of a core tile sees its own tile alone, from 0."""

MEMORY_TILE_WINDOWS = (
    Window(-1, 0, memory_base=0x00000, lock_base=0),
    Window(0, 0, memory_base=0x80000, lock_base=64),
    Window(1, 0, memory_base=0x100000, lock_base=128),
)
MEMORY_TILE_NEIGHBOUR_CHANNELS = 4
"""Only the channels below this one reach a neighbour's memory and locks."""

_OWN_TILE_ALONE = (Window(0, 0, memory_base=0, lock_base=0),)


def dma_windows(kind: TileKind) -> tuple[Window, ...]:
    return MEMORY_TILE_WINDOWS if kind is TileKind.MEMORY else _OWN_TILE_ALONE


def dma_window(viewer: Tile, owner: Tile) -> Window | None:
    """Says how the DMA of `viewer` sees `owner`, if it does."""
    return _window_onto(dma_windows(viewer.kind), viewer, owner)


def core_window(viewer: Tile, owner: Tile) -> Window | None:
    """Says how the core of `viewer` sees `owner`, if it does."""
    return _window_onto(CORE_WINDOWS, viewer, owner) if owner.kind is TileKind.CORE else None


def _window_onto(windows: tuple[Window, ...], viewer: Tile, owner: Tile) -> Window | None:
    return next((window for window in windows if window.tile_from(viewer) == owner), None)
