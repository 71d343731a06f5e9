"""This finds out which memory a kernel's DMAs use in place, and which the host must prepare."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from operator import mul

from amdaie_passes.control.layout import BROADCAST, direct_layout, grouped, padded_sizes, selected
from amdaie_passes.control.program import Encode, Stage, TransferProgram
from amdaie_passes.control.recipes import (
    Encoded,
    Objects,
    Packed,
    Padded,
    Recipe,
    View,
    Whole,
    Zeros,
)
from amdaie_passes.control.storage import (
    Residence,
    Storage,
    Use,
    constant_layout,
    in_blocks,
    laid_out,
    overreaching,
)
from amdaie_passes.control.tracing import integer_at
from amdaie_passes.errors import Error
from amdaie_passes.integers import round_up
from amdaie_passes.patterns.strided import (
    Pattern,
    bounds,
    contiguous,
    row_major,
    row_major_strides,
)
from amdaie_passes.patterns.units import in_bytes, in_units
from amdaie_passes.target.description import WORD_BYTES

ALIGNMENT = 64


@dataclass
class Region:
    """DMAs address this run of bytes, which `recipe` makes from the tensors of `arguments`."""

    arguments: tuple[int, ...]
    recipe: Recipe
    size: int
    is_read: bool = False
    is_written: bool = False
    addresses: Pattern[int] | None = None
    """A result that its writer has laid out with padding has this mapping."""

    @property
    def is_used(self) -> bool:
        return self.is_read or self.is_written

    @property
    def is_staged(self) -> bool:
        return not isinstance(self.recipe, Whole | Zeros)


@dataclass(frozen=True, eq=False)
class Memory:
    """A name in a transfer program stands for this. The program sees what `recipe` would make."""

    region: int
    recipe: Recipe
    layout: Pattern[int]
    element_bytes: int
    size: int
    mappings: tuple[Pattern[int], ...] = ()
    """In turn, these take the bytes that the program sees to those of the region."""

    def locate(self, pattern: Pattern[int]) -> Pattern[int]:
        """Counts `pattern` from the start of the memory."""
        located = Pattern(pattern.offset + self.layout.offset, pattern.dimensions)
        reach = bounds(located)
        if reach.start < 0 or reach.stop * self.element_bytes > self.size:
            raise Error("a transfer in the control code leaves the memory that it names")
        return located

    def view(self, elements: Pattern[int]) -> View:
        return View(self.recipe, self.element_bytes, elements)

    def mapped(self, words: Pattern[int]) -> Pattern[int] | None:
        """Gives the same words in the region, if they form one pattern there."""
        if not self.mappings:
            return words
        pattern: Pattern[int] | None = in_bytes(words, WORD_BYTES)
        for mapping in self.mappings:
            pattern = pattern and mapping.reordered(pattern)
        return pattern and in_units(pattern, WORD_BYTES)


@dataclass
class HostMemory:
    """The first regions are the arguments' own tensors."""

    program: TransferProgram
    storages: Sequence[Storage]
    contents: Mapping[int, bytes]
    """These are the bytes of the arguments that the control code loads from."""
    regions: list[Region] = field(default_factory=list)
    sources: list[Memory] = field(default_factory=list)
    """A `Stage` names one of these: the arguments, and then the result of each `Encode`."""
    _packed: dict[tuple[int, Objects], Memory] = field(default_factory=dict)
    _growing: dict[Hashable, int] = field(default_factory=dict)

    def bind(self, layouts: Sequence[Pattern[int]]) -> None:
        described = zip(self.program.arguments, layouts, self.storages, strict=True)
        for position, (argument, layout, storage) in enumerate(described):
            mappings = (storage.addresses,) if storage.addresses else ()
            self.regions.append(Region((position,), Whole(), storage.size))
            self.sources.append(
                Memory(position, Whole(), layout, argument.element_bytes, storage.size, mappings)
            )

    def load(self, argument: int, indices: Sequence[int]) -> int:
        memory = self.sources[argument]
        layout, size = memory.layout, memory.element_bytes
        if not all(0 <= at < count for at, count in zip(indices, layout.sizes, strict=True)):
            raise Error(f"the control code loads {list(indices)}, outside operand {argument}")
        start = (layout.offset + sum(map(mul, indices, layout.strides))) * size
        return integer_at(self.contents[argument], start, size)

    def scratch(self, name: str, length: int, element_bytes: int) -> Memory:
        return self._appended(name, (), Zeros(), length, element_bytes)

    def pack(self, source: Memory, objects: Objects) -> Memory:
        """Objects that several waves want are packed once."""
        if (key := (source.region, objects)) not in self._packed:
            arguments, unit = self.regions[source.region].arguments, objects.element_bytes
            memory = self._appended(arguments, arguments, Packed(), objects.order.length, unit)
            region = self.regions[memory.region]
            assert isinstance(region.recipe, Packed)
            region.recipe = Packed((*region.recipe.objects, (memory.layout.offset * unit, objects)))
            self._packed[key] = memory
        return self._packed[key]

    def encode(self, step: Encode, sources: Sequence[Memory]) -> Memory:
        arguments = tuple(self.regions[each.region].arguments[0] for each in sources)
        views = tuple(each.view(each.layout) for each in sources)
        recipe = Encoded(step.format, step.parameters, views)
        self.sources.append(self._added(arguments, recipe, step.shape, 1))
        return self.sources[-1]

    def stage(self, step: Stage, sizes: Sequence[int]) -> Memory:
        source = self.sources[step.argument]
        for axis, size in zip(step.axes, sizes, strict=True):
            if axis != BROADCAST and (actual := source.layout.sizes[axis]) != size:
                raise Error(f"axis {axis} of operand {step.argument} is {actual}, not {size}")
        view, unit = selected(source.layout, step.axes, sizes), source.element_bytes
        corner = tuple(group.length for group in grouped(view, step.groups))
        shape = tuple(padded_sizes(view, step.groups, step.multiples))
        copy = Padded(source.view(view.coalesced()), corner, shape)
        arguments = self.regions[source.region].arguments
        direct = direct_layout(view, unit, step.groups, step.multiples)
        is_constant = all(self.storages[at].residence is Residence.CONSTANT for at in arguments)
        if is_constant and (direct is None or direct.strides == row_major_strides(shape)):
            return self._constant(arguments, copy)
        if direct:
            return replace(source, layout=direct)
        if isinstance(source.recipe, Whole) and (mapping := self._in_place(step, view, copy)):
            region, mapping = self.regions[source.region], in_bytes(mapping, unit)
            region.size = max(region.size, bounds(mapping).stop)
            return Memory(
                source.region, copy, row_major(shape), unit, prod(shape) * unit, (mapping,)
            )
        return self._added(arguments, copy, shape, unit)

    def _constant(self, arguments: tuple[int, ...], copy: Padded) -> Memory:
        unit = copy.source.element_bytes
        uses = self.storages[arguments[0]].uses if arguments else ()
        if isinstance(copy.source.recipe, Encoded):
            # A kernel may read such bytes straight across their rows, so only rows can be added.
            uses = tuple(
                Use(use.multiples, None)
                for use in uses
                if round_up(copy.corner[-1], use.multiples[-1]) == copy.shape[-1]
            )
        shape, block = constant_layout(copy.corner, copy.shape, uses)
        shared = self._added(arguments, replace(copy, shape=shape, block=block), shape, unit)
        mappings = []
        if shape[1:] != copy.shape[1:]:
            mappings.append(Pattern.strided(0, copy.shape, row_major_strides(shape)))
        if block:
            mappings.append(in_blocks(shape, block))
        size, in_region = prod(copy.shape) * unit, tuple(in_bytes(m, unit) for m in mappings)
        return Memory(shared.region, copy, row_major(copy.shape), unit, size, in_region)

    def _in_place(self, step: Stage, view: Pattern[int], copy: Padded) -> Pattern[int] | None:
        """Maps a padded operand onto a tensor that is on the device, if no copy is needed."""
        storage, argument = self.storages[step.argument], self.program.arguments[step.argument]
        unit, is_written = argument.element_bytes, argument.is_written
        if (
            storage.residence is Residence.HOST
            or not view.length
            or min(view.strides, default=0) < 0
        ):
            return None
        pairs = enumerate(zip(copy.corner, copy.shape, strict=True))
        if argument.is_read and any(a < b and at not in step.masked for at, (a, b) in pairs):
            return None
        if storage.residence is Residence.UNPLACED and view.length * unit == storage.size:
            if (both := laid_out(view, step.groups, copy.shape)) is None:
                return None
            addresses = in_bytes(both[1], unit)
            is_dense = addresses == contiguous(storage.size)
            self.regions[step.argument].addresses = None if is_dense else addresses
            return both[0]
        elements = in_units(storage.addresses or contiguous(storage.size), unit)
        mapping = elements and overreaching(
            view, step.groups, copy.shape, elements, is_written=is_written
        )
        room = storage.size + (0 if is_written else storage.slack)
        is_outside = mapping and bounds(mapping).stop * unit > room
        return None if is_outside and storage.residence is Residence.PINNED else mapping

    def _added(
        self, arguments: tuple[int, ...], recipe: Recipe, shape: Sequence[int], element_bytes: int
    ) -> Memory:
        self.regions.append(Region(arguments, recipe, size := prod(shape) * element_bytes))
        return Memory(len(self.regions) - 1, recipe, row_major(shape), element_bytes, size)

    def _appended(
        self,
        key: Hashable,
        arguments: tuple[int, ...],
        empty: Recipe,
        length: int,
        element_bytes: int,
    ) -> Memory:
        """One region holds all of a scratch op's zeros or an argument's objects, so tasks merge."""
        if key not in self._growing:
            self._growing[key] = self._added(arguments, empty, (0,), 1).region
        region = self.regions[index := self._growing[key]]
        layout = contiguous(length, region.size // element_bytes)
        region.size += round_up(length * element_bytes, ALIGNMENT)
        return Memory(index, Zeros(), layout, element_bytes, region.size)
