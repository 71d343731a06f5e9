"""The host's memory in one launch: what the DMAs use in place, and what the host prepares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod

from amdaie_passes.control.layout import BROADCAST, Layout, direct_layout, padded_sizes
from amdaie_passes.control.program import Argument, Stage
from amdaie_passes.errors import Error
from amdaie_passes.patterns.strided import Pattern, extent

_ALIGNMENT = 64


@dataclass(eq=False)
class Region:
    """A run of bytes that DMAs can address."""

    size: int
    argument: int | None
    """The argument that it holds, in place or staged. None for packed objects."""
    is_read: bool = False
    is_written: bool = False


@dataclass(frozen=True)
class Memory:
    """What a name in a transfer program stands for."""

    region: Region
    layout: Layout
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
    view: Layout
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
    staged: list[StagedCopy] = field(default_factory=list)
    packed: dict[PackedObjects, Memory] = field(default_factory=dict)
    packed_region: Region = field(default_factory=lambda: Region(0, None))

    @staticmethod
    def of(arguments: Sequence[Argument], layouts: Sequence[Layout]) -> "HostMemory":
        memories = []
        for position, (argument, layout) in enumerate(zip(arguments, layouts, strict=True)):
            whole = Pattern.of(layout.offset, *zip(layout.sizes, layout.strides, strict=True))
            size = extent(whole).stop * argument.element_bytes if whole.length else 0
            memories.append(Memory(Region(size, position), layout, argument.element_bytes))
        return HostMemory(memories)

    def stage(self, step: Stage, sizes: Sequence[int]) -> Memory:
        source = self.arguments[step.argument]
        for axis, size in zip(step.axes, sizes, strict=True):
            if axis != BROADCAST and (actual := source.layout.sizes[axis]) != size:
                raise Error(f"axis {axis} of operand {step.argument} is {actual}, not {size}")
        view = source.layout.select(step.axes, sizes)
        if direct := direct_layout(view, source.element_bytes, step.groups, step.multiples):
            return Memory(source.region, direct, source.element_bytes)
        shape = padded_sizes(view, step.groups, step.multiples)
        region = Region(prod(shape) * source.element_bytes, step.argument)
        memory = Memory(region, Layout.contiguous(shape), source.element_bytes)
        corner = tuple(group.length for group in view.grouped(step.groups))
        self.staged.append(StagedCopy(memory, view, corner))
        return memory

    def pack(self, objects: PackedObjects) -> Memory:
        """Objects that several passes want are packed once."""
        if objects not in self.packed:
            region, length = self.packed_region, objects.order.length
            layout = Layout(region.size // objects.element_bytes, (length,), (1,))
            self.packed[objects] = Memory(region, layout, objects.element_bytes)
            region.size += _aligned(length * objects.element_bytes)
        return self.packed[objects]

    @property
    def staged_bytes(self) -> int:
        return self.packed_region.size + sum(copy.memory.region.size for copy in self.staged)

    def place(self, max_buffers: int) -> Mapping[Region, tuple[int, int]]:
        """Each region's buffer and offset: in the arguments' order, while there are buffers."""
        replaced = {copy.memory.region.argument for copy in self.staged}
        replaced |= {objects.source.region.argument for objects in self.packed}
        candidates = [memory.region for memory in self.arguments]
        candidates += [*(copy.memory.region for copy in self.staged), self.packed_region]
        in_place = set(candidates[: len(self.arguments)])
        regions = [
            region
            for region in candidates
            if region.is_read
            or region.is_written
            or (region in in_place and region.argument not in replaced)
        ]
        regions.sort(key=lambda r: len(self.arguments) if r.argument is None else r.argument)

        surplus = len(regions) - max_buffers
        sharers = sorted(regions, key=lambda r: r.size)[: surplus + 1] if surplus > 0 else []
        own = [region for region in regions if region not in sharers]
        places = {region: (index, 0) for index, region in enumerate(own)}
        offset = 0
        for region in sharers:
            places[region] = (len(own), offset)
            offset += _aligned(region.size)
        return places


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT
