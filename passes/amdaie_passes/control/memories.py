"""The host's memory in one launch: what the DMAs use in place, and what the host prepares."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from math import prod
from operator import mul
from typing import NamedTuple

from amdaie_passes.control.layout import BROADCAST, direct_layout, grouped, padded_sizes, selected
from amdaie_passes.control.program import Argument, Stage
from amdaie_passes.errors import Error
from amdaie_passes.integers import round_up
from amdaie_passes.patterns.strided import Pattern, extent, row_major

_ALIGNMENT = 64


class DeviceLocation(NamedTuple):
    """Where an argument lies that stays on the device from launch to launch."""

    buffer: int
    """Arguments with the same number lie in the same device buffer."""
    offset: int


@dataclass(eq=False)
class Region:
    """A run of bytes that DMAs can address."""

    size: int
    argument: int | None
    """The argument that it holds, in place or staged. None for packed objects and scratch."""
    is_read: bool = False
    is_written: bool = False
    location: DeviceLocation | None = None


@dataclass(frozen=True)
class Memory:
    """What a name in a transfer program stands for."""

    region: Region
    layout: Pattern[int]
    element_bytes: int

    def locate(self, pattern: Pattern[int]) -> Pattern[int]:
        """`pattern`, counted from the start of the region."""
        located = Pattern(pattern.offset + self.layout.offset, pattern.dimensions)
        reach = extent(located)
        if reach.start < 0 or reach.stop * self.element_bytes > self.region.size:
            raise Error("a transfer in the control code leaves the memory that it names")
        return located


@dataclass(frozen=True)
class StagedCopy:
    """`view` of an argument, with its groups collapsed, in the corner of a zeroed `memory`."""

    memory: Memory
    view: Pattern[int]
    shape: tuple[int, ...]


@dataclass(frozen=True)
class PackedObjects:
    """The host's work for one `amdaie.host.pack`."""

    source: Memory
    tiles: Pattern[int]
    tile_bytes: int
    order: Pattern[int]
    element_bytes: int


@dataclass
class HostMemory:
    arguments: list[Memory]
    contents: Mapping[int, bytes]
    """Of the arguments that the control code loads from."""
    staged: list[StagedCopy] = field(default_factory=list)
    packed: dict[PackedObjects, Memory] = field(default_factory=dict)
    packed_region: Region = field(default_factory=lambda: Region(0, None))
    scratch_region: Region = field(default_factory=lambda: Region(0, None))

    @staticmethod
    def of(
        arguments: Sequence[Argument],
        layouts: Sequence[Pattern[int]],
        contents: Iterable[tuple[int, bytes]] = (),
        locations: Iterable[tuple[int, DeviceLocation]] = (),
    ) -> "HostMemory":
        """`contents` and `locations` go by the positions of those arguments that have them."""
        memories = []
        for position, (argument, layout) in enumerate(zip(arguments, layouts, strict=True)):
            size = extent(layout).stop * argument.element_bytes if layout.length else 0
            memories.append(Memory(Region(size, position), layout, argument.element_bytes))
        for position, location in locations:
            memories[position].region.location = location
        return HostMemory(memories, dict(contents))

    def load(self, argument: int, indices: Sequence[int]) -> int:
        memory = self.arguments[argument]
        layout, size = memory.layout, memory.element_bytes
        if not all(0 <= at < count for at, count in zip(indices, layout.sizes, strict=True)):
            raise Error(f"the control code loads {list(indices)}, outside operand {argument}")
        start = (layout.offset + sum(map(mul, indices, layout.strides))) * size
        return int.from_bytes(self.contents[argument][start : start + size], "little", signed=True)

    def scratch(self, length: int, element_bytes: int) -> Memory:
        return _appended(self.scratch_region, length, element_bytes)

    def stage(self, step: Stage, sizes: Sequence[int]) -> Memory:
        source = self.arguments[step.argument]
        for axis, size in zip(step.axes, sizes, strict=True):
            if axis != BROADCAST and (actual := source.layout.sizes[axis]) != size:
                raise Error(f"axis {axis} of operand {step.argument} is {actual}, not {size}")
        view = selected(source.layout, step.axes, sizes)
        if direct := direct_layout(view, source.element_bytes, step.groups, step.multiples):
            return Memory(source.region, direct, source.element_bytes)
        shape = padded_sizes(view, step.groups, step.multiples)
        region = Region(prod(shape) * source.element_bytes, step.argument)
        memory = Memory(region, row_major(shape), source.element_bytes)
        corner = tuple(group.length for group in grouped(view, step.groups))
        self.staged.append(StagedCopy(memory, view, corner))
        return memory

    def pack(self, objects: PackedObjects) -> Memory:
        """Objects that several waves want are packed once."""
        if objects not in self.packed:
            length = objects.order.length
            self.packed[objects] = _appended(self.packed_region, length, objects.element_bytes)
        return self.packed[objects]

    @property
    def staged_bytes(self) -> int:
        return self.packed_region.size + sum(copy.memory.region.size for copy in self.staged)

    def place(self, max_buffers: int) -> Mapping[Region, tuple[int, int]]:
        """Each region's buffer and offset: in the arguments' order, while there are buffers.

        The smallest of too many share a buffer. One that has to move for that loses its location.
        """
        replaced = {copy.memory.region.argument for copy in self.staged}
        replaced |= {objects.source.region.argument for objects in self.packed}
        candidates = [memory.region for memory in self.arguments]
        candidates += (copy.memory.region for copy in self.staged)
        candidates += [self.packed_region, self.scratch_region]
        in_place = set(candidates[: len(self.arguments)])
        regions = [
            region
            for region in candidates
            if region.is_read
            or region.is_written
            or (region in in_place and region.argument not in replaced)
        ]
        regions.sort(key=lambda r: len(self.arguments) if r.argument is None else r.argument)

        together: dict[Region | int, list[Region]] = defaultdict(list)
        for region in regions:
            together[region.location.buffer if region.location else region].append(region)
        buffers = list(together.values())
        surplus = len(buffers) - max_buffers
        sharers = sorted(buffers, key=_cost_of_sharing)[: surplus + 1] if surplus > 0 else []
        own = [buffer for buffer in buffers if buffer not in sharers]
        places = {
            region: (index, region.location.offset if region.location else 0)
            for index, buffer in enumerate(own)
            for region in buffer
        }
        offset = 0
        for region in chain(*sharers):
            places[region], region.location = (len(own), offset), None
            offset += round_up(region.size, _ALIGNMENT)
        return places


def _cost_of_sharing(regions: Sequence[Region]) -> tuple[bool, int]:
    """What has no location is copied to the device anyway."""
    return regions[0].location is not None, sum(region.size for region in regions)


def _appended(region: Region, length: int, element_bytes: int) -> Memory:
    layout = Pattern.strided(region.size // element_bytes, (length,), (1,))
    region.size += round_up(length * element_bytes, _ALIGNMENT)
    return Memory(region, layout, element_bytes)
