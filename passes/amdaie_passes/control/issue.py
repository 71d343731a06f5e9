"""From the transfers of consecutive kernels to BDs, pushes and waits.

Each shim channel owns as many BDs as its queue is deep, and uses them in turn. So no queue
overflows and no live BD is rewritten, as long as the stream waits before it wants a BD back.

The firmware pays for every token that it takes, so there are few. Transfers that continue each
other become one task. Only a task that is waited for issues a token, and that token also stands for
the tasks before it. A kernel waits for its results, but leaves its reads to a later wait. Before it
waits, it queues those reads of the next kernels that do not depend on it, such as their weights.
It also starts the cores that are idle until their kernel, and takes the tokens that will be needed.

A kernel that gathers by a table has many short reads. Those that follow each other on a channel
form a chain of BDs, with one push, and such a channel borrows the BDs of its shim's idle ones.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import takewhile, zip_longest
from typing import NamedTuple

from amdaie_passes.control import shim
from amdaie_passes.control.bd_shares import share_size, shared_out
from amdaie_passes.control.instructions import (
    AddressPatch,
    BlockWrite,
    Instruction,
    TokenWait,
    Write,
)
from amdaie_passes.control.tasks import TaskShape
from amdaie_passes.control.unroll import StartCores
from amdaie_passes.target import Direction, DmaLimits, Target, TileKind, registers
from amdaie_passes.target.channel import Channel
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.descriptor import BufferDescriptor, with_stride
from amdaie_passes.target.timing import Timing, timing_of

_LOOKAHEAD = 4
"""A channel that the next kernel leaves idle is filled for one of this many."""


class Task(NamedTuple):
    """This is one BD of a shim, and mostly one push. It starts `start` words into its region."""

    channel: Channel
    region: int
    start: int
    shape: TaskShape
    is_gathered: bool = False
    """Its kernel finds addresses in a table, so it has many short tasks."""
    gap: int | None = None
    """This replaces the shape's outermost stride, so that no shape depends on the table."""

    @property
    def can_chain(self) -> bool:
        """A repeat count would hold for the whole chain."""
        return (
            self.is_gathered and self.channel.direction is Direction.MM2S and self.shape.runs == 1
        )


Step = Task | StartCores | Instruction


class Place(NamedTuple):
    """A region takes these bytes of one of a submission's buffers."""

    buffer: int
    offset: int
    size: int

    def meets(self, other: "Place") -> bool:
        overlap = self.offset < other.offset + other.size and other.offset < self.offset + self.size
        return overlap and self.buffer == other.buffer


class Work(NamedTuple):
    """These are one kernel's steps, and the places of the regions that they name."""

    steps: Sequence[Step]
    places: Mapping[int, Place]


@dataclass
class Issued:
    parts: list[list[Instruction]] = field(default_factory=list)
    """Each kernel has one."""
    origins: dict[tuple[int, int], tuple[int, int]] = field(default_factory=dict)
    """A kernel's number and a step's give a part, and the step's first BD or parameter write."""


@dataclass(eq=False)
class _Task:
    channel: Channel
    place: Place
    task: Task
    origin: tuple[int, int]
    bd: int = 0
    issues_token: bool = False
    is_pushed: bool = False
    followers: list["_Task"] = field(default_factory=list)
    """Their BDs are chained to its own, and they are no steps of their own."""

    @property
    def chain(self) -> list["_Task"]:
        return [self, *self.followers]

    def meets(self, places: Collection[Place]) -> bool:
        return any(link.place.meets(place) for link in self.chain for place in places)


@dataclass(eq=False)
class _Start:
    cores: StartCores
    origin: tuple[int, int]
    is_early: bool = False


_Step = _Task | _Start | Instruction


def issue(kernels: Sequence[Work], target: Target) -> Issued:
    """The kernels share a configuration. After the last, every shim is idle.

    The waits go by whole regions, so they hold for any addresses inside those.
    """
    limits = target.tiles[TileKind.SHIM].dma
    steps = [_chained(_placed(*each), share_size(limits)) for each in enumerate(kernels)]
    queues = _Queues(_bds_for(steps, limits), share_size(limits), timing_of(target))
    ordered = [queues.run(own, steps[at + 1 :][:_LOOKAHEAD]) for at, own in enumerate(steps)]
    # Reads end first, so waiting for them costs nothing while the last results are under way.
    position = min(len(ordered[-1]) - queues.last_results, _after_gathering(ordered[-1]))
    ordered[-1][position:position] = queues.drain(Direction.MM2S)
    return _encoded(ordered, target)


def _after_gathering(steps: Sequence[_Step]) -> int:
    """Finds the first wait after the last read, if that is gathered and so needs no later task."""
    waits = len(steps)
    for position, step in reversed(list(enumerate(steps))):
        if isinstance(step, TokenWait):
            waits = position
        elif isinstance(step, _Task) and step.channel.direction is Direction.MM2S:
            return waits if step.task.is_gathered else len(steps)
    return len(steps)


def _placed(number: int, work: Work) -> Iterator[_Step]:
    for index, step in enumerate(work.steps):
        match step:
            case Task():
                yield _Task(step.channel, work.places[step.region], step, (number, index))
            case StartCores():
                yield _Start(step, (number, index))
            case AddressPatch():
                buffer, base, _ = work.places[step.buffer]
                yield replace(step, buffer=buffer, offset=base + step.offset)
            case _:
                yield step


def _chained(steps: Iterable[_Step], longest: int) -> list[_Step]:
    chained: list[_Step] = []
    head: _Task | None = None
    for step in steps:
        link = step if isinstance(step, _Task) and step.task.can_chain else None
        if link and head and link.channel == head.channel and len(head.chain) < longest:
            head.followers.append(link)
        else:
            chained.append(step)
            head = link
    return chained


def _bds_for(kernels: Sequence[Sequence[_Step]], limits: DmaLimits) -> dict[Channel, list[int]]:
    """Instructions that were written by hand may use any BD, so none is lent beside them."""
    steps = [step for kernel in kernels for step in kernel]
    tasks = [step for step in steps if isinstance(step, _Task)]
    chained: Counter[Channel] = Counter()
    if all(isinstance(step, _Task | _Start) for step in steps):
        chained.update(link.channel for task in tasks for link in task.followers)
    return shared_out({task.channel for task in tasks}, chained, limits)


class _Queues:
    """Follows the tasks that no wait has yet shown to be finished."""

    def __init__(self, bds: Mapping[Channel, Sequence[int]], depth: int, timing: Timing) -> None:
        self.last_results = 0
        """The latest kernel ends with this many waits for its results."""
        self._bds, self._depth, self._timing = bds, depth, timing
        self._unfinished: dict[Channel, deque[_Task]] = defaultdict(deque)
        self._pushed: Counter[Channel] = Counter()
        self._kernel = -1

    def run(self, steps: Sequence[_Step], later: Sequence[Sequence[_Step]]) -> list[_Step]:
        """Returns one kernel's steps with their waits, and assigns the BDs."""
        self._kernel += 1
        ordered: list[_Step] = [*self._protect_reads(_written(steps))]
        positions: dict[_Task, int] = {}
        latest: dict[Channel | None, int] = {}
        for position, step in enumerate(steps):
            if isinstance(step, _Task):
                queue = self._unfinished[step.channel]
                while not step.is_pushed and self._is_full(step):
                    count = sum(map(self._is_done, queue))
                    if not count and step.task.is_gathered:
                        count = self._count_moved(queue, steps, positions, position)
                    elif not count:
                        count = 1 + _can_finish(positions[queue[1]], steps, position, latest)
                    ordered.append(self._wait(step.channel, count))
                positions[step] = position
                ordered += [] if step.is_pushed else [self._push(step)]
            elif not (isinstance(step, _Start) and step.is_early):
                ordered.append(step)
            latest[_channel_of(step)] = position
        ordered += self._prefetch(steps, later)
        ordered += _early_starts(steps, later)
        results = self.drain(Direction.S2MM)
        self.last_results = len(results)
        return [*ordered, *results]

    def _count_moved(
        self, queue: Sequence[_Task], steps: Sequence[_Step], pushed: Mapping[_Task, int], now: int
    ) -> int:
        """Counts the gathered tasks to wait for: those whose words have had the time to move.

        They stand in the program's order, so none depends on a later one.
        """
        timing = self._timing
        bd_cycles = timing.block_write_cycles(registers.BD_SPACING // WORD_BYTES)

        def has_moved(task: _Task) -> bool:
            since = steps[pushed[task] + 1 : now]
            bds = sum(len(step.chain) for step in since if isinstance(step, _Task))
            size = sum(link.task.shape.words.length for link in task.chain) * WORD_BYTES
            cycles = bds * (bd_cycles + timing.instruction_cycles)
            return cycles * timing.stream_bytes_per_cycle >= size

        return max(1, len(list(takewhile(has_moved, queue))))

    def _is_full(self, task: _Task, finished: int = 0) -> bool:
        """Tells whether it would lack a place in the queue, or BDs, even with so many finished."""
        queue = list(self._unfinished[task.channel])[finished:]
        bds = sum(len(each.chain) for each in (*queue, task))
        return len(queue) == self._depth or bds > len(self._bds[task.channel])

    def _prefetch(self, steps: Sequence[_Step], later: Sequence[Sequence[_Step]]) -> list[_Step]:
        """Each channel gets the first reads of the next kernel that uses it, in their order."""
        ordered: list[_Step] = []
        written = _written(steps)
        closed: set[Channel] = set()
        for kernel in later:
            reads = [
                step
                for step in kernel
                if isinstance(step, _Task) and step.channel.direction is Direction.MM2S
            ]
            written |= _written(kernel)
            for task in reads:
                if task.channel in closed or task.is_pushed:
                    continue
                queue = self._unfinished[task.channel]
                done, is_full = sum(map(self._is_done, queue)), self._is_full(task)
                if self._is_full(task, done) or task.meets(written):
                    closed.add(task.channel)
                    # The rest must wait, but their BDs can be freed while the firmware is idle.
                    left = sum(
                        each.channel == task.channel and not each.is_pushed for each in reads
                    )
                    if done and len(queue) + left > self._depth:
                        ordered.append(self._wait(task.channel, done))
                    continue
                ordered += [self._wait(task.channel, done)] if is_full else []
                ordered.append(self._push(task))
            closed.update(task.channel for task in reads)
        return ordered

    def _push(self, task: _Task) -> _Task:
        channel, bds = task.channel, self._bds[task.channel]
        for link in task.chain:
            link.bd, link.is_pushed = bds[self._pushed[channel] % len(bds)], True
            self._pushed[channel] += 1
        self._unfinished[channel].append(task)
        return task

    def drain(self, direction: Direction) -> list[TokenWait]:
        return [
            self._wait(channel, len(queue))
            for channel, queue in self._unfinished.items()
            if queue and channel.direction is direction
        ]

    def _protect_reads(self, written: set[Place]) -> Iterator[TokenWait]:
        """Waits for the reads of earlier kernels whose memory this one overwrites."""
        for channel, queue in self._unfinished.items():
            met = [at for at, task in enumerate(queue) if task.meets(written)]
            if met and self._is_done(queue[met[-1]]):
                yield self._wait(channel, sum(map(self._is_done, queue)))

    def _is_done(self, task: _Task) -> bool:
        """It is of a kernel whose results have arrived, so a wait for it does not stall."""
        return task.origin[0] < self._kernel

    def _wait(self, channel: Channel, count: int) -> TokenWait:
        *_, last = (self._unfinished[channel].popleft() for _ in range(count))
        last.issues_token = True
        return TokenWait(*channel)


def _early_starts(steps: Sequence[_Step], later: Sequence[Sequence[_Step]]) -> Iterator[_Start]:
    """A core that no unfinished kernel uses has read its last parameters, and can take the next."""
    busy = {core for step in steps if isinstance(step, _Start) for core in step.cores.rtp_buffers}
    for start in (step for kernel in later for step in kernel if isinstance(step, _Start)):
        if not start.is_early and busy.isdisjoint(start.cores.rtp_buffers):
            start.is_early = True
            yield start
        busy.update(start.cores.rtp_buffers)


def _written(steps: Sequence[_Step]) -> set[Place]:
    tasks = (step for step in steps if isinstance(step, _Task))
    return {task.place for task in tasks if task.channel.direction is Direction.S2MM}


def _channel_of(step: _Step) -> Channel | None:
    return step.channel if isinstance(step, _Task) else None


def _can_finish(
    pushed: int, steps: Sequence[_Step], now: int, latest: dict[Channel | None, int]
) -> bool:
    """Tells whether to wait `now` for the task at `pushed`, not at its channel's next push.

    That frees two BDs with one token. The task may depend on the next task of another channel, so
    each channel that has a turn in between must have had one since.
    """
    for position in range(now + 1, len(steps)):
        if (channel := _channel_of(steps[position])) == _channel_of(steps[now]):
            return True
        if latest.get(channel, -1) < pushed:
            return False
    return False


def _encoded(parts: Sequence[Sequence[_Step]], target: Target) -> Issued:
    issued = Issued()
    addressed: set[Channel] = set()
    for number, steps in enumerate(parts):
        stream: list[Instruction] = []
        issued.parts.append(stream)
        for step in steps:
            if isinstance(step, _Start):
                issued.origins[step.origin] = number, len(stream)
                for buffer, lock in step.cores.rtp_buffers:
                    stream += [BlockWrite(buffer, step.cores.words), Write(lock, 1)]
            elif isinstance(step, _Task):
                if (channel := step.channel) not in addressed:
                    addressed.add(channel)
                    controller = registers.controller_id(channel.tile)
                    stream.append(shim.address_tokens(channel, controller))
                for link, following in zip_longest(step.chain, step.followers):
                    issued.origins[link.origin] = number, len(stream)
                    words = descriptor(link.task, target, following.bd if following else None)
                    offset = link.place.offset + link.task.start * WORD_BYTES
                    stream += shim.write_shim_bd(channel, link.bd, words, link.place.buffer, offset)
                task = registers.Task(step.bd, step.task.shape.runs, step.issues_token)
                stream.append(shim.push(channel, task))
            else:
                stream.append(step)
    return issued


def descriptor(task: Task, target: Target, next_bd: int | None = None) -> tuple[int, ...]:
    words = _descriptor(task.shape, target, next_bd)
    outermost = len(task.shape.words.dimensions) - 1
    return words if task.gap is None else with_stride(words, TileKind.SHIM, outermost, task.gap)


@lru_cache(maxsize=1024)
def _descriptor(shape: TaskShape, target: Target, next_bd: int | None) -> tuple[int, ...]:
    inner_first = shape.words.dimensions[::-1]
    return BufferDescriptor(
        length=shape.words.length,
        strides=tuple(stride for _, stride in inner_first),
        wraps=tuple(size for size, _ in inner_first[:-1]),
        iterations=shape.runs if shape.run_stride else 1,
        iteration_stride=shape.run_stride or 1,
        next_bd=next_bd,
        burst_bytes=target.shim_burst_bytes,
    ).encode(TileKind.SHIM)
