"""From the transfers of consecutive kernels to BDs, pushes and waits.

Each shim channel owns as many BDs as its queue is deep, and uses them in turn. So no queue
overflows and no live BD is rewritten, as long as the stream waits before it wants a BD back.

The firmware pays for every token that it takes, so there are few. Transfers that continue each
other become one task. Only a task that is waited for issues a token, and that token also stands for
the tasks before it. A kernel waits for its results, but leaves its reads to a later wait.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from amdaie_passes.control import shim
from amdaie_passes.control.instructions import (
    BlockWrite,
    Instruction,
    TokenWait,
    Write,
)
from amdaie_passes.control.tasks import Move, TaskShape, merged, tasks
from amdaie_passes.control.unroll import StartCores
from amdaie_passes.patterns.strided import extent
from amdaie_passes.target import Direction, Target, TileKind, registers
from amdaie_passes.target.channel import Channel
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.descriptor import BufferDescriptor


class Place(NamedTuple):
    """Where a region starts among the buffers of a submission."""

    buffer: int
    offset: int
    label: Hashable = None
    """`Issued.patches` gives this back, so that a caller can move the region afterwards."""


Placed = Move[Place] | StartCores | Instruction


@dataclass
class Issued:
    """The instructions of one kernel."""

    instructions: list[Instruction] = field(default_factory=list)
    patches: list[tuple[int, Hashable]] = field(default_factory=list)
    """Each address patch into a labelled place has its index here, with the label."""
    parameters: list[list[int]] = field(default_factory=list)
    """For each `StartCores`, these are the indices of the block writes that hold its words."""


@dataclass(eq=False)
class _Task:
    channel: Channel
    place: Place
    start: int
    shape: TaskShape
    span: range
    """The transfer that it belongs to stays within these bytes of the buffer."""
    bd: int = 0
    issues_token: bool = False


_Step = _Task | StartCores | Instruction


def issue(kernels: Sequence[Sequence[Placed]], target: Target) -> list[Issued]:
    """The kernels share a configuration. After the last, every shim is idle."""
    queues = _Queues(target)
    ordered = [queues.run(list(_steps(actions, target))) for actions in kernels]
    if ordered:
        # Reads end first, so waiting for them costs nothing while the last results are under way.
        position = len(ordered[-1]) - queues.last_results
        ordered[-1][position:position] = queues.drain(Direction.MM2S)
    addressed: set[Channel] = set()
    return [_encoded(steps, addressed, target) for steps in ordered]


def _steps(actions: Sequence[Placed], target: Target) -> Iterator[_Step]:
    limits = target.tiles[TileKind.SHIM].dma
    for action in merged(actions, limits):
        if not isinstance(action, Move):
            yield action
            continue
        place, words = action.region, extent(action.words)
        span = range(*(place.offset + WORD_BYTES * each for each in (words.start, words.stop)))
        for start, shape in tasks(action, limits):
            yield _Task(action.channel.in_array, place, start, shape, span)


class _Queues:
    """Follows the tasks that no wait has yet shown to be finished."""

    def __init__(self, target: Target) -> None:
        self.last_results = 0
        """The latest kernel ends with this many waits for its results."""
        limits = self._limits = target.tiles[TileKind.SHIM].dma
        self._depth = min(limits.queue_depth, limits.bds // (len(Direction) * limits.channels))
        self._unfinished: dict[Channel, deque[_Task]] = defaultdict(deque)
        self._pushed: Counter[Channel] = Counter()

    def run(self, steps: Sequence[_Step]) -> list[_Step]:
        """Returns one kernel's steps with their waits, and assigns the BDs."""
        ordered: list[_Step] = [*self._protect_reads(steps)]
        positions: dict[_Task, int] = {}
        latest: dict[Channel | None, int] = {}
        for position, step in enumerate(steps):
            if isinstance(step, _Task):
                queue = self._unfinished[channel := step.channel]
                if len(queue) == self._depth:
                    count = sum(task not in positions for task in queue)  # Of earlier kernels.
                    if not count:
                        count = 1 + _can_finish(positions[queue[1]], steps, position, latest)
                    ordered.append(self._wait(channel, count))
                first = (channel.direction * self._limits.channels + channel.number) * self._depth
                step.bd = first + self._pushed[channel] % self._depth
                self._pushed[channel] += 1
                positions[step] = position
                queue.append(step)
            latest[_channel_of(step)] = position
            ordered.append(step)
        results = self.drain(Direction.S2MM)
        self.last_results = len(results)
        return [*ordered, *results]

    def drain(self, direction: Direction) -> list[TokenWait]:
        return [
            self._wait(channel, len(queue))
            for channel, queue in self._unfinished.items()
            if queue and channel.direction is direction
        ]

    def _protect_reads(self, steps: Sequence[_Step]) -> Iterator[TokenWait]:
        """Waits for the reads of earlier kernels whose memory this one overwrites."""
        written = {
            (step.place.buffer, step.span)
            for step in steps
            if isinstance(step, _Task) and step.channel.direction is Direction.S2MM
        }
        for channel, queue in self._unfinished.items():
            if any(
                task.place.buffer == buffer
                and task.span.start < span.stop
                and span.start < task.span.stop
                for task in queue
                for buffer, span in written
            ):
                yield self._wait(channel, len(queue))

    def _wait(self, channel: Channel, count: int) -> TokenWait:
        *_, last = (self._unfinished[channel].popleft() for _ in range(count))
        last.issues_token = True
        return TokenWait(*channel)


def _channel_of(step: _Step) -> Channel | None:
    return step.channel if isinstance(step, _Task) else None


def _can_finish(
    pushed: int, steps: Sequence[_Step], now: int, latest: dict[Channel | None, int]
) -> bool:
    """Whether to wait `now` for the task at `pushed`, rather than at its channel's next push.

    That frees two BDs with one token. The task may depend on the next task of another channel, so
    each channel that has a turn in between must have had one since.
    """
    for position in range(now + 1, len(steps)):
        if (channel := _channel_of(steps[position])) == _channel_of(steps[now]):
            return True
        if latest.get(channel, -1) < pushed:
            return False
    return False


def _encoded(steps: Sequence[_Step], addressed: set[Channel], target: Target) -> Issued:
    issued = Issued()
    stream = issued.instructions
    for step in steps:
        if isinstance(step, StartCores):
            issued.parameters.append([len(stream) + 2 * n for n in range(len(step.rtp_buffers))])
            for buffer, lock in step.rtp_buffers:
                stream += [BlockWrite(buffer, step.words), Write(lock, 1)]
        elif isinstance(step, _Task):
            channel, place = step.channel, step.place
            if channel not in addressed:
                addressed.add(channel)
                stream.append(shim.address_tokens(channel, registers.controller_id(channel.tile)))
            words, offset = _descriptor(step.shape, target), place.offset + step.start * WORD_BYTES
            stream += shim.write_shim_bd(channel, step.bd, words, place.buffer, offset)
            if place.label is not None:
                issued.patches.append((len(stream) - 1, place.label))
            task = registers.Task(step.bd, step.shape.runs, step.issues_token)
            stream.append(shim.push(channel, task))
        else:
            stream.append(step)
    return issued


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
