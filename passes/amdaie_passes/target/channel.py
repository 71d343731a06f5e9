"""A channel is one direction of one DMA of the array."""

from typing import NamedTuple

from amdaie_passes.target import registers
from amdaie_passes.target.description import Direction, Tile
from amdaie_passes.target.switch import Terminal, dma_port


class Channel(NamedTuple):
    tile: Tile
    direction: Direction
    number: int

    @property
    def control_address(self) -> int:
        return registers.channel_control_address(*self)

    @property
    def queue_address(self) -> int:
        return registers.channel_queue_address(*self)

    @property
    def terminal(self) -> Terminal:
        return Terminal(self.tile, dma_port(self.tile.kind, self.direction, self.number))

    def __str__(self) -> str:
        return f"{self.direction.name} channel {self.number} of tile {self.tile}"
