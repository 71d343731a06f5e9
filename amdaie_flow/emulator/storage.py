"""Each tile has a memory and locks, of which a DMA channel or a core reaches only some."""

import numpy as np
from numpy.typing import NDArray

from amdaie_flow.emulator.fault import HardwareFault
from amdaie_flow.emulator.lock import Lock
from amdaie_flow.emulator.pattern import Pattern, Region
from amdaie_flow.emulator.simulation import Simulation
from amdaie_passes.target import Tile, TileKind, registers
from amdaie_passes.target.description import WORD_BYTES


class Storage:
    """With a seed, memories start as noise: nothing may count on what it has not written."""

    def __init__(self, simulation: Simulation) -> None:
        self.target = target = simulation.target
        self.locks = {
            tile: [
                Lock(simulation, f"lock {index} of tile {tile}")
                for index in range(target.spec(tile).locks)
            ]
            for tile in target.all_tiles()
        }
        # A row is one array, since a memory tile's transfer may run on into its neighbour.
        self.rows: list[NDArray[np.uint8]] = []
        self.memories: dict[Tile, NDArray[np.uint8]] = {}
        noise = np.random.PCG64(abs(simulation.seed))
        for row in range(target.rows):
            words = target.columns * target.spec(Tile(0, row)).memory_bytes // 8
            content = noise.random_raw(words) if simulation.seed else np.zeros(words, np.uint64)
            self.rows.append(content.view(np.uint8))
            for column, memory in enumerate(np.split(self.rows[row], target.columns)):
                self.memories[Tile(column, row)] = memory

    def visible(
        self, viewer: Tile, windows: tuple[registers.Window, ...]
    ) -> list[registers.Window]:
        """Gives those of `windows` that open onto a tile."""
        return [
            window
            for window in windows
            if (owner := window.tile_from(viewer)) in self.target and owner.kind is viewer.kind
        ]

    def locks_through(self, viewer: Tile, windows: list[registers.Window]) -> dict[int, Lock]:
        """Maps the ids that `viewer` uses to their locks."""
        return {
            lock_id: lock
            for window in windows
            for lock_id, lock in enumerate(self.locks[window.tile_from(viewer)], window.lock_base)
        }


class ChannelView:
    """One DMA channel reaches this memory and these locks."""

    def __init__(self, storage: Storage, tile: Tile, channel: int) -> None:
        windows = storage.visible(tile, registers.dma_windows(tile.kind))
        if tile.kind is TileKind.MEMORY and channel >= registers.MEMORY_TILE_NEIGHBOUR_CHANNELS:
            windows = [window for window in windows if window.tile_from(tile) == tile]
        self.locks = storage.locks_through(tile, windows)
        size = storage.target.spec(tile).memory_bytes
        first = windows[0].tile_from(tile).column * size
        self._base = windows[0].memory_base
        self._words = storage.rows[tile.row][first : first + len(windows) * size].view(np.uint32)
        self._regions: dict[tuple[int, Pattern], Region] = {}

    def region(self, address: int, pattern: Pattern, user: object, *, writing: bool) -> Region:
        """A channel only reads or only writes, so `writing` is the same in every call."""
        region = self._regions.get((address, pattern))
        if region is None:
            start = (address - self._base) // WORD_BYTES
            if start < 0 or start + pattern.extent > len(self._words):
                raise HardwareFault(
                    f"{user} {'writes' if writing else 'reads'} addresses {address:#x} to "
                    f"{address + pattern.extent * WORD_BYTES - 1:#x}, outside the tile memory that "
                    f"it reaches, {self._base:#x} to {self._base + self._words.nbytes - 1:#x}"
                )
            region = pattern.region(self._words, start, writing=writing)
            self._regions[address, pattern] = region
        return region
