"""Fill a launch's buffers from its operands, and bring its results home. It only moves bytes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from amdaie_passes.control.memories import Memory, PackedObjects, Region, StagedCopy
from amdaie_passes.control.schedule import Schedule
from amdaie_passes.patterns.strided import Pattern

Bytes = NDArray[np.uint8]


@dataclass
class Staging:
    schedule: Schedule
    arguments: Sequence[Bytes]
    resident: Sequence[Bytes]
    """The device buffers that the arguments' locations name."""

    def __post_init__(self) -> None:
        host, places = self.schedule.host, self.schedule.places
        self._in_place = {
            memory.region: data[: memory.region.size]
            for memory, data in zip(host.arguments, self.arguments, strict=True)
        }
        self._regions = dict(self._in_place)
        self.buffers: list[Bytes] = []
        for index, size in enumerate(self.schedule.buffer_sizes):
            here = {region: start for region, (buffer, start) in places.items() if buffer == index}
            self.buffers.append(self._buffer(here, size))
        for copy in host.staged:
            region = copy.memory.region
            if region not in self._regions:
                self._regions[region] = np.zeros(region.size, np.uint8)
            if region.is_read or not region.is_written:
                self._corner(copy)[...] = self._view(copy).reshape(copy.shape)
        for objects, memory in host.packed.items():
            self._pack(objects, memory)

    def finish(self) -> None:
        for region, data in self._in_place.items():
            if region.is_written and self._regions[region] is not data:
                data[:] = self._regions[region]
        for copy in self.schedule.host.staged:
            if copy.memory.region.is_written:
                self._view(copy)[...] = self._corner(copy).reshape(copy.view.sizes)

    def _buffer(self, starts: dict[Region, int], size: int) -> Bytes:
        first = next(iter(starts))
        if first.location is not None:
            return self.resident[first.location.buffer]
        if len(starts) == 1 and first in self._in_place:
            return self._in_place[first]
        buffer = np.zeros(size, np.uint8)
        for region, start in starts.items():
            self._regions[region] = buffer[start : start + region.size]
            if region in self._in_place:
                self._regions[region][:] = self._in_place[region]
        return buffer

    def _view(self, copy: StagedCopy) -> NDArray[Any]:
        assert copy.memory.region.argument is not None
        data = self.arguments[copy.memory.region.argument]
        return _strided(data, copy.memory.element_bytes, copy.view)

    def _corner(self, copy: StagedCopy) -> NDArray[Any]:
        memory = copy.memory
        whole = _strided(self._regions[memory.region], memory.element_bytes, memory.layout)
        return whole[tuple(slice(size) for size in copy.shape)]

    def _pack(self, objects: PackedObjects, memory: Memory) -> None:
        source = objects.source
        tiles = _strided(self._regions[source.region], source.element_bytes, objects.tiles)
        tile_data = np.ascontiguousarray(tiles).reshape(len(tiles), -1).view(np.uint8)
        stream = np.zeros(objects.order.length * objects.element_bytes, np.uint8)
        slots = stream[: len(tiles) * objects.tile_bytes].reshape(len(tiles), -1)
        slots[:, : tile_data.shape[1]] = tile_data
        order = memory.locate(objects.order)
        target = _strided(self._regions[memory.region], memory.element_bytes, order)
        target[...] = stream.view(target.dtype).reshape(target.shape)


def _strided(data: Bytes, element_bytes: int, layout: Pattern[int]) -> NDArray[Any]:
    elements = data.view(f"u{element_bytes}")[layout.offset :]
    return as_strided(elements, layout.sizes, [stride * element_bytes for stride in layout.strides])
