"""From a transfer program and its operands' layouts to BDs, pushes and waits.

Each shim channel owns as many BDs as its queue is deep, and uses them in turn. Every task issues a
token, and the stream waits for one only when it wants that task's BD back. So no queue overflows
and no live BD is rewritten, and the DMAs run up to a whole queue ahead of the firmware.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain

from amdaie_passes.control.instructions import (
    AddressPatch,
    BlockWrite,
    Instruction,
    MaskedWrite,
    TokenWait,
    Write,
)
from amdaie_passes.control.layout import Layout
from amdaie_passes.control.memories import Home, HostMemory, Region
from amdaie_passes.control.program import TransferProgram
from amdaie_passes.control.tasks import Move, TaskShape, count_tasks, tasks
from amdaie_passes.control.unroll import Action, Unroller, check_task_count
from amdaie_passes.errors import Error
from amdaie_passes.target import Direction, Target, TileKind, registers
from amdaie_passes.target.channel import Channel
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.descriptor import BufferDescriptor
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
    layouts: Sequence[Layout],
    contents: Iterable[tuple[int, bytes]] = (),
    homes: Iterable[tuple[int, Home]] = (),
) -> Schedule:
    host = HostMemory.of(program.arguments, layouts, contents, homes)
    timing, limits = timing_of(target), target.tiles[TileKind.SHIM].dma
    allowed = int(timing.watchdog_cycles / timing.core_derating / _WATCHDOG_MARGIN)
    submissions = Unroller(host, limits, allowed).submissions(program.steps)
    moves = (action for actions in submissions for action in actions if isinstance(action, Move))
    check_task_count(sum(count_tasks(move, limits) for move in moves))
    patched = _patched_regions(program, host)
    places = host.place(target.max_buffers)
    streams = [list(_issue(each, places, patched, target)) for each in submissions]
    return Schedule(host, places, streams)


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


def _issue(
    actions: Sequence[Action],
    places: Mapping[Region, tuple[int, int]],
    patched: Mapping[int, Region],
    target: Target,
) -> Iterator[Instruction]:
    limits = target.tiles[TileKind.SHIM].dma
    depth = min(limits.queue_depth, limits.bds // (len(Direction) * limits.channels))
    pushed: Counter[Channel] = Counter()
    for action in actions:
        if isinstance(action, AddressPatch):
            # It names an argument, which need not be a buffer of its own, or the same in number.
            buffer, base = places[patched[action.buffer]]
            yield replace(action, buffer=buffer, offset=base + action.offset)
            continue
        if not isinstance(action, Move):
            yield action
            continue
        channel = action.channel.in_array
        buffer, base = places[action.region]
        for start, shape in tasks(action, limits):
            if pushed[channel] == 0:
                yield _address_tokens(channel)
            elif pushed[channel] >= depth:
                yield TokenWait(*channel)
            bd = (channel.direction * limits.channels + channel.number) * depth
            bd += pushed[channel] % depth
            pushed[channel] += 1
            address = registers.bd_address(channel.tile, bd)
            yield BlockWrite(address, _descriptor(shape, target))
            offset = base + start * WORD_BYTES
            yield AddressPatch(address + registers.BD_HOST_ADDRESS, buffer, offset)
            task = registers.Task(bd, shape.runs, issues_token=True)
            yield Write(channel.queue_address, task.encode(TileKind.SHIM))
    # Reads end first, so waiting for them costs nothing while the last results are on their way.
    for channel in sorted(pushed, key=lambda channel: channel.direction is Direction.S2MM):
        yield from [TokenWait(*channel)] * min(depth, pushed[channel])


def _address_tokens(channel: Channel) -> MaskedWrite:
    value = registers.controller_id(channel.tile) << registers.CONTROLLER_ID_SHIFT
    return MaskedWrite(channel.control_address, value, registers.CONTROLLER_ID_MASK)


@lru_cache(maxsize=1024)
def _descriptor(shape: TaskShape, target: Target) -> tuple[int, ...]:
    inner_first = shape.words.dimensions[::-1]
    return BufferDescriptor(
        length=shape.words.length,
        strides=tuple(stride for _, stride in inner_first),
        wraps=tuple(size for size, _ in inner_first[:-1]),
        iterations=shape.runs if shape.run_stride else 1,
        iteration_stride=shape.run_stride or 1,
        burst_bytes=target.shim_burst_bytes,
    ).encode(TileKind.SHIM)
