"""List what lies in each tile's memory."""

from collections.abc import Iterator
from dataclasses import dataclass

from amdaie_passes.dialects.aie import BufferOp, CoreOp, DeviceOp
from amdaie_passes.target import Tile, TileSpec


@dataclass(frozen=True)
class TileMemory:
    tile: Tile
    spec: TileSpec
    core: CoreOp | None
    buffers: list[BufferOp]

    @property
    def stack_bytes(self) -> int:
        """The stack starts at address 0."""
        return 0 if self.core is None else self.core.stack_bytes


def tile_memories(device: DeviceOp) -> Iterator[TileMemory]:
    cores = {core.position: core for core in device.ops_of(CoreOp)}
    buffers: dict[Tile, list[BufferOp]] = {tile: [] for tile in cores}
    for buffer in device.ops_of(BufferOp):
        buffers.setdefault(buffer.position, []).append(buffer)
    for tile, of_tile in buffers.items():
        yield TileMemory(tile, device.target.spec(tile), cores.get(tile), of_tile)
