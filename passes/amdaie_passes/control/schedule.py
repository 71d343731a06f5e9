"""The instruction streams of one kernel on its own, for given layouts of its operands."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from amdaie_passes.control.instructions import AddressPatch, Instruction
from amdaie_passes.control.issue import Place, Placed, issue
from amdaie_passes.control.memories import DeviceLocation, HostMemory, Region
from amdaie_passes.control.program import TransferProgram
from amdaie_passes.control.tasks import Move, count_tasks
from amdaie_passes.control.unroll import Action, Box, Unroller, check_task_count
from amdaie_passes.errors import Error
from amdaie_passes.patterns.strided import Pattern
from amdaie_passes.target import Target, TileKind
from amdaie_passes.target.timing import timing_of

_WATCHDOG_MARGIN = 4
"""A submission is modelled, with derated cores, to take this many times less than it may."""


@dataclass(frozen=True)
class Schedule:
    host: HostMemory
    places: Mapping[Region, tuple[int, int]]
    """The buffer and the offset of each region that the device gets."""
    submissions: Sequence[Sequence[Instruction]]

    @property
    def buffer_sizes(self) -> list[int]:
        sizes: dict[int, int] = {}
        for region, (buffer, offset) in self.places.items():
            sizes[buffer] = max(sizes.get(buffer, 0), offset + region.size)
        return [sizes[buffer] for buffer in sorted(sizes)]


def schedule(
    program: TransferProgram,
    target: Target,
    layouts: Sequence[Pattern[int]],
    contents: Iterable[tuple[int, bytes]] = (),
    locations: Iterable[tuple[int, DeviceLocation]] = (),
) -> Schedule:
    host = HostMemory.of(program.arguments, layouts, contents, locations)
    boxes = unrolled(program, host, target)
    patched = _patched_regions(program, host)
    places = host.place(target.max_buffers)

    def placed(action: Action) -> Placed:
        if isinstance(action, Move):
            return action.within(Place(*places[action.region]))
        if isinstance(action, AddressPatch):
            # It names an argument, which need not be a buffer of its own, or the same in number.
            buffer, base = places[patched[action.buffer]]
            return replace(action, buffer=buffer, offset=base + action.offset)
        return action

    streams = [issue([list(map(placed, box.actions))], target)[0].instructions for box in boxes]
    return Schedule(host, places, streams)


def submission_cycles(target: Target) -> int:
    """One submission may take this long, as the planner models it."""
    timing = timing_of(target)
    return int(timing.watchdog_cycles / timing.core_derating / _WATCHDOG_MARGIN)


def unrolled(program: TransferProgram, host: HostMemory, target: Target) -> list[Box]:
    limits = target.tiles[TileKind.SHIM].dma
    boxes = Unroller(host, limits, submission_cycles(target)).boxes(program.steps)
    moves = (action for box in boxes for action in box.actions if isinstance(action, Move))
    check_task_count(sum(count_tasks(move, limits) for move in moves))
    return boxes


def _patched_regions(program: TransferProgram, host: HostMemory) -> dict[int, Region]:
    """Those of the arguments that hand-written instructions name, marked as in use."""
    regions = {}
    for patch in chain(*program.fixed_instructions):
        if isinstance(patch, AddressPatch):
            if patch.buffer not in range(len(program.arguments)):
                raise Error(f"buffer {patch.buffer} is used, but not passed")
            region = regions[patch.buffer] = host.arguments[patch.buffer].region
            region.is_read = True
            region.is_written |= program.arguments[patch.buffer].is_written
    return regions
