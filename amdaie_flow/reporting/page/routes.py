"""The streams and cascades of a design, read from the registers that steer them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from amdaie_flow.binary.core_program import CoreProgram
from amdaie_passes.control.verify.routes import Hop, trace
from amdaie_passes.control.verify.survey import Survey
from amdaie_passes.target import Direction, Target, Tile, registers
from amdaie_passes.target.channel import Channel


@dataclass(frozen=True)
class Stream:
    """A route joins DMA channels. Completion tokens and the cores' own ports are left out."""

    source: Channel
    sinks: tuple[Channel, ...]
    packet_id: int | None
    """A circuit has none."""
    hops: tuple[Hop, ...]

    def is_part_of(self, other: "Stream") -> bool:
        """A broadcast is a part of its former self while one of its sinks listens elsewhere."""
        return self.packet_id == other.packet_id and set(self.hops) <= set(other.hops)


def streams_of(target: Target, state: Survey) -> Iterator[Stream]:
    inputs = {channel.terminal: channel for channel in _channels(target, Direction.S2MM)}
    for source in _channels(target, Direction.MM2S):
        ids = {bd.packet.id for bd in state.descriptors.get(source, ()) if bd.packet}
        for packet_id in sorted(ids) if ids else (None,):
            route = trace(target, state.words, source.terminal, packet_id)
            if sinks := sorted(inputs[end] for end in route.ends if end in inputs):
                yield Stream(source, tuple(sinks), packet_id, route.hops)


def _channels(target: Target, direction: Direction) -> Iterator[Channel]:
    for tile in target.all_tiles():
        yield from (Channel(tile, direction, n) for n in range(target.spec(tile).dma.channels))


def cascades_of(
    words: Mapping[int, int], cores: Mapping[Tile, CoreProgram]
) -> Iterator[tuple[Tile, Tile]]:
    """A cascade has no "off": two cores are linked if they face each other and use it."""

    def is_set(tile: Tile, bit: int) -> bool:
        return bool(words.get(registers.address(tile, registers.CASCADE_CONTROL), 0) & bit)

    readers = {tile for tile, core in cores.items() if ".scd.read" in core.ir}
    for tile in sorted(tile for tile, core in cores.items() if ".mcd.write" in core.ir):
        is_eastward = is_set(tile, registers.CASCADE_TO_EAST)
        sink = Tile(tile.column + 1, tile.row) if is_eastward else Tile(tile.column, tile.row - 1)
        if sink in readers and is_set(sink, registers.CASCADE_FROM_WEST) == is_eastward:
            yield tile, sink
