"""Lays a design out as a picture of the array.

Each tile is a cell, with its switch on the left and its card on the right. Every lane between two
switches has a track of its own, so two streams overlap only where they really share a wire.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from amdaie_flow.reporting.page.design import Design
from amdaie_flow.reporting.page.routes import Stream
from amdaie_passes.control.verify.routes import Hop
from amdaie_passes.target import Direction, Tile, TileKind, switch
from amdaie_passes.target.channel import Channel
from amdaie_passes.target.switch import Bundle, Port

CELL_WIDTH, CELL_HEIGHT = 204, 116
CARD_LEFT, CARD_TOP, CARD_WIDTH, CARD_HEIGHT = 78, 4, 116, 68
_TRACK = 5.5
_EAST_WEST_TRACK = 4.5
_UPWARD_LANES, _EASTWARD_LANES = 6, 4
_CORNER = 4
_UPRIGHT = (Bundle.NORTH, Bundle.SOUTH)


class _Pin(NamedTuple):
    """A wire meets the edge of a switch here."""

    x: float
    y: float
    side: Bundle
    turn_x: float | None = None
    """A wire from the east or west comes up to a DMA channel on this track."""


@dataclass(frozen=True)
class Wire:
    stream: Stream
    role: str
    is_later: bool
    path: str
    arrowheads: str


@dataclass(frozen=True)
class Picture:
    design: Design

    @property
    def width(self) -> int:
        return self.design.target.columns * CELL_WIDTH

    @property
    def height(self) -> int:
        return self.design.target.rows * CELL_HEIGHT

    def origin(self, tile: Tile) -> tuple[int, int]:
        """The top left of its cell. Row 0 is at the bottom."""
        return tile.column * CELL_WIDTH, self.height - (tile.row + 1) * CELL_HEIGHT

    def wires(self) -> Iterator[Wire]:
        for stream in (*self.design.streams, *self.design.later_streams):
            path = "".join(self._crossing(hop, stream) for hop in stream.hops)
            pins = map(self._channel_pin, stream.sinks)
            arrowheads = "".join(f"M{pin.x + 1:g} {pin.y:g}l-6-3v6z" for pin in pins)
            is_later = stream in self.design.later_streams
            yield Wire(stream, _role(stream), is_later, path, arrowheads)

    def cascade(self, source: Tile, sink: Tile) -> tuple[str, str]:
        """The line from card to card, and its arrowhead."""
        x, y = self.origin(source)
        if sink.row == source.row:
            x, y = x + CARD_LEFT + CARD_WIDTH, y + CARD_TOP + 8
            end = x + CELL_WIDTH - CARD_WIDTH
            return f"M{x} {y}H{end - 8}", f"M{end} {y}l-10-6v12z"
        x, y = x + CARD_LEFT + CARD_WIDTH - 16, y + CARD_TOP + CARD_HEIGHT
        end = y + CELL_HEIGHT - CARD_HEIGHT
        return f"M{x} {y}V{end - 8}", f"M{x} {end}l-6-10h12z"

    def _crossing(self, hop: Hop, stream: Stream) -> str:
        tile, slave, master = hop
        start = self._pin(tile, slave, (stream.source,), is_master=False)
        end = self._pin(tile, master, stream.sinks, is_master=True)
        # A cell draws the wires that pass below its card.
        lead = f"M{start.x:g} {start.y:g}"
        if start.side is Bundle.EAST:
            lead = f"M{start.x + CELL_WIDTH - CARD_LEFT:g} {start.y:g}H{start.x:g}"
        tail = f"h{CELL_WIDTH - CARD_LEFT}" if end.side is Bundle.EAST else ""
        return lead + _bend(start, end) + tail

    def _pin(self, tile: Tile, port: Port, ends: tuple[Channel, ...], *, is_master: bool) -> _Pin:
        for channel in ends:
            if channel.tile == tile and switch.dma_port(tile.kind, *channel[1:]) == port:
                return self._channel_pin(channel)
        left, top = self.origin(tile)
        side, lane = port
        is_forward = is_master == (side in (Bundle.NORTH, Bundle.EAST))
        if side in (Bundle.WEST, Bundle.EAST):
            track = lane if is_forward else _EASTWARD_LANES + lane
            y = top + CARD_TOP + CARD_HEIGHT + 6 + track * _EAST_WEST_TRACK
            return _Pin(left + (CARD_LEFT if side is Bundle.EAST else 0), y, side)
        track = lane if is_forward else _UPWARD_LANES + lane
        y = top if side is Bundle.NORTH else top + CELL_HEIGHT
        return _Pin(left + 6 + track * _TRACK, y, side)

    def _channel_pin(self, channel: Channel) -> _Pin:
        """The point lies on the left edge of its tile's card."""
        left, top = self.origin(channel.tile)
        count = self.design.target.spec(channel.tile).dma.channels
        place = channel.number + (count if channel.direction is Direction.MM2S else 0)
        first, last = (8, 98) if channel.tile.kind is TileKind.MEMORY else (24, 60)
        y = top + CARD_TOP + first + place * (last - first) / (2 * count - 1)
        return _Pin(left + CARD_LEFT, round(y, 1), Bundle.DMA, left + 62 + 5 * (place % 2))


def _bend(start: _Pin, end: _Pin) -> str:
    """Draws a wire through a switch: round one corner or two, or in a curve between tracks."""
    starts_upright, ends_upright = start.side in _UPRIGHT, end.side in _UPRIGHT
    if starts_upright and ends_upright:
        y = (start.y + end.y) / 2
        return f"C{start.x:g} {y:g} {end.x:g} {y:g} {end.x:g} {end.y:g}"
    if starts_upright:
        return _down_then_across(start, end)
    if ends_upright:
        return _across_then_down(start, end)
    if (x := end.turn_x or start.turn_x) is not None:
        middle = _Pin(x, (start.y + end.y) / 2, Bundle.NORTH)
        return _across_then_down(start, middle) + _down_then_across(middle, end)
    x = (start.x + end.x) / 2
    return f"C{x:g} {start.y:g} {x:g} {end.y:g} {end.x:g} {end.y:g}"


def _down_then_across(start: _Pin, end: _Pin) -> str:
    across, down = _corner(start, end)
    return f"V{end.y - down:g}q0 {down} {across} {down}H{end.x:g}"


def _across_then_down(start: _Pin, end: _Pin) -> str:
    across, down = _corner(start, end)
    return f"H{end.x - across:g}q{across} 0 {across} {down}V{end.y:g}"


def _corner(start: _Pin, end: _Pin) -> tuple[int, int]:
    return _CORNER if end.x > start.x else -_CORNER, _CORNER if end.y > start.y else -_CORNER


def _role(stream: Stream) -> str:
    """Decides its colour."""
    sink = stream.sinks[0]
    if sink.tile.kind is TileKind.CORE:
        return f"input{sink.number}"
    return "read" if stream.source.tile.kind is TileKind.SHIM else "result"
