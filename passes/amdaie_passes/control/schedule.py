"""This runs a kernel's transfer program for known operands, down to the shims' tasks."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from amdaie_passes.control.instructions import AddressPatch, Instruction
from amdaie_passes.control.issue import Place, Step, Task, Work, issue
from amdaie_passes.control.memories import ALIGNMENT, HostMemory, Region
from amdaie_passes.control.piece import Piece
from amdaie_passes.control.program import TransferProgram
from amdaie_passes.control.storage import Residence, Storage
from amdaie_passes.control.tasks import Move, count_tasks, merged, tasks
from amdaie_passes.control.unroll import Action, Scattered, Unroller, check_task_count
from amdaie_passes.errors import Error
from amdaie_passes.integers import round_up
from amdaie_passes.patterns.strided import Pattern, extent
from amdaie_passes.target import Direction, DmaLimits, Target, TileKind
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.timing import timing_of

_WATCHDOG_MARGIN = 4
"""A submission is modelled, with derated cores, to take this many times less than it may."""


@dataclass(frozen=True, eq=False)
class Unrolled:
    """Its tasks name `regions` by their index, and the regions have no addresses yet."""

    regions: Sequence[Region]
    pieces: Sequence[Piece]
    storages: Sequence[Storage]
    """An argument whose tensor the DMAs cannot reach where it lies has become the host's."""

    @cached_property
    def written_bytes(self) -> Counter[int]:
        written: Counter[int] = Counter()
        for step in chain(*(piece.steps for piece in self.pieces)):
            if isinstance(step, Task) and step.channel.direction is Direction.S2MM:
                written[step.region] += step.shape.runs * step.shape.words.length * WORD_BYTES
        return written


def unrolled(
    program: TransferProgram,
    target: Target,
    layouts: Sequence[Pattern[int]],
    storages: Sequence[Storage],
    contents: Iterable[tuple[int, bytes]] = (),
) -> Unrolled:
    """`contents` go by the positions of the arguments that the control code loads from."""
    limits, storages, loaded = target.tiles[TileKind.SHIM].dma, list(storages), dict(contents)
    while True:
        host = HostMemory(program, storages, loaded)
        host.bind(layouts)
        try:
            boxes = Unroller(host, limits, submission_cycles(target)).boxes(program.steps)
            break
        except Scattered as scattered:
            for position in scattered.arguments:
                storage = storages[position]
                stays = storage.residence is Residence.CONSTANT
                storages[position] = Storage(
                    storage.residence if stays else Residence.HOST, storage.size
                )
    moves = (action for box in boxes for action in box.actions if isinstance(action, Move))
    check_task_count(sum(count_tasks(move, limits) for move in moves))
    _mark_patched(program, host.regions)
    gathers = bool(program.loaded_arguments)
    pieces = [Piece([*_steps(box.actions, limits, gathers)], box.cycles, target) for box in boxes]
    return Unrolled(host.regions, pieces, storages)


def submission_cycles(target: Target) -> int:
    """One submission may take this long, as the planner models it."""
    timing = timing_of(target)
    return int(timing.watchdog_cycles / timing.core_derating / _WATCHDOG_MARGIN)


def _steps(actions: Sequence[Action], limits: DmaLimits, gathers: bool) -> Iterator[Step]:
    """Which gathered transfers could be joined depends on the table, as the tasks must not."""
    for action in actions if gathers else merged(actions, limits):
        if isinstance(action, Move):
            channel = action.channel.in_array
            for start, shape in tasks(action, limits):
                yield Task(channel, action.region, start, shape, gathers, action.gap)
        else:
            yield action


def _mark_patched(program: TransferProgram, regions: Sequence[Region]) -> None:
    """Hand-written instructions name an argument by its position, which is also its region's."""
    for patch in chain(*program.fixed_instructions):
        if isinstance(patch, AddressPatch):
            if patch.buffer not in range(len(program.arguments)):
                raise Error(f"buffer {patch.buffer} is used, but not passed")
            regions[patch.buffer].is_read = True
            regions[patch.buffer].is_written |= program.arguments[patch.buffer].is_written


@dataclass(frozen=True)
class Schedule:
    """A kernel runs on its own, with a buffer for each operand, as AMD's tools expect."""

    regions: Sequence[Region]
    places: dict[int, Place]
    submissions: Sequence[Sequence[Instruction]]

    @property
    def buffer_sizes(self) -> list[int]:
        sizes: dict[int, int] = {}
        for buffer, offset, size in self.places.values():
            sizes[buffer] = max(sizes.get(buffer, 0), offset + size)
        return [sizes[buffer] for buffer in sorted(sizes)]

    @property
    def staged_bytes(self) -> int:
        return sum(each.size for each in self.regions if each.is_staged and each.is_used)


def schedule(
    program: TransferProgram,
    target: Target,
    layouts: Sequence[Pattern[int]],
    contents: Iterable[tuple[int, bytes]] = (),
) -> Schedule:
    storages = [
        Storage(
            Residence.HOST, extent(layout).stop * argument.element_bytes if layout.length else 0
        )
        for argument, layout in zip(program.arguments, layouts, strict=True)
    ]
    kernel = unrolled(program, target, layouts, storages, contents)
    places = _places(kernel.regions, len(storages), target.max_buffers)
    streams = [issue([Work(piece.steps, places)], target).parts[0] for piece in kernel.pieces]
    return Schedule(kernel.regions, places, streams)


def _places(regions: Sequence[Region], arguments: int, max_buffers: int) -> dict[int, Place]:
    """Buffers go in the arguments' order. The smallest of too many share the last."""
    replaced = {at for region in regions if region.is_staged for at in region.arguments}
    used = [
        index
        for index, region in enumerate(regions)
        if region.is_used or (index < arguments and index not in replaced)
    ]
    used.sort(key=lambda index: min(regions[index].arguments, default=arguments))
    surplus = len(used) - max_buffers
    sharers = sorted(used, key=lambda at: regions[at].size)[: surplus + 1] if surplus > 0 else []
    own = [index for index in used if index not in sharers]
    places = {index: Place(buffer, 0, regions[index].size) for buffer, index in enumerate(own)}
    offset = 0
    for index in sharers:
        places[index] = Place(len(own), offset, regions[index].size)
        offset += round_up(regions[index].size, ALIGNMENT)
    return places
