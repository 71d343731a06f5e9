"""The rules about what shims read from and write to the host's buffers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from amdaie_passes.control.instructions import AddressPatch
from amdaie_passes.control.verify.footprint import Footprint, footprint, overlap
from amdaie_passes.control.verify.hazard import Finding, Rule
from amdaie_passes.control.verify.tasks import QueuedTask
from amdaie_passes.target import Direction, Target
from amdaie_passes.target.channel import Channel
from amdaie_passes.target.description import WORD_BYTES


class Access(NamedTuple):
    """`start` and `end` count words."""

    buffer: int
    start: int
    end: int
    footprint: Footprint
    direction: Direction


class HostMemory:
    def __init__(self, target: Target, buffer_bytes: Sequence[int | None] | None) -> None:
        self.moved: set[tuple[int, Direction]] = set()
        """Tasks have pointed into these buffers, on channels of these directions."""
        self.accesses: list[Access] = []
        self._target = target
        self._buffer_bytes = buffer_bytes
        self._patches: dict[int, AddressPatch] = {}
        self._runs_so_far: dict[int, int] = {}
        self._unfinished: dict[Direction, dict[QueuedTask, list[Access]]]
        self._unfinished = {direction: {} for direction in Direction}

    def patch(self, bd: int, patch: AddressPatch) -> Iterator[Finding]:
        """Here and below, a BD goes by the address of its registers."""
        if patch.buffer not in range(limit := self._target.max_buffers):
            yield Finding(Rule.BUFFER, f"buffer {patch.buffer} is used, but a kernel has {limit}")
        elif self._buffer_bytes is not None and patch.buffer >= len(self._buffer_bytes):
            yield Finding(Rule.BUFFER, f"buffer {patch.buffer} is used, but not passed")
        elif patch.offset % WORD_BYTES:
            yield Finding(Rule.BUFFER, f"byte {patch.offset} of buffer {patch.buffer} is unaligned")
        else:
            self._patches[bd] = patch

    def forget_address(self, bd: int) -> None:
        self._patches.pop(bd, None)

    def restart_iteration(self, bd: int) -> None:
        self._runs_so_far.pop(bd, None)

    def start(self, task: QueuedTask, runs: int) -> Iterator[Finding]:
        for bd, descriptor in task.bds.items():
            if (patch := self._patches.get(bd)) is None:
                yield Finding(Rule.BUFFER, f"{task.channel} runs a BD with no buffer patched in")
                continue
            self.moved.add((patch.buffer, task.channel.direction))
            # The iteration counter lives in the BD, and goes on from one task to the next.
            done = self._runs_so_far.get(bd, descriptor.iteration_current)
            self._runs_so_far[bd] = done + runs
            first, steps = done % descriptor.iterations, runs
            if task.is_endless or first + steps > descriptor.iterations:
                first, steps = 0, descriptor.iterations
            words = footprint(descriptor, steps)
            start = patch.offset // WORD_BYTES + first * descriptor.iteration_stride
            access = Access(
                patch.buffer, start, start + words.extent, words, task.channel.direction
            )
            if not words.extent:
                continue
            self.accesses.append(access)
            size = None if self._buffer_bytes is None else self._buffer_bytes[access.buffer]
            if size is not None and (start < 0 or access.end * WORD_BYTES > size):
                yield Finding(
                    Rule.BUFFER,
                    f"{task.channel} reaches bytes {start * WORD_BYTES} to "
                    f"{access.end * WORD_BYTES} of buffer {access.buffer}, which has {size}",
                )
            else:
                yield from self._access(task, access, repeats=task.is_endless or runs > steps)

    def _access(self, task: QueuedTask, new: Access, repeats: bool) -> Iterator[Finding]:
        channel, place = task.channel, f"bytes of buffer {new.buffer}"
        if new.direction is Direction.S2MM:
            if repeats or new.footprint.overlaps_itself:
                yield Finding(Rule.OVERLAP, f"{channel} writes {place} twice")
            for other in self._meeting(new, Direction.S2MM):
                message = f"{channel} writes {place} that an unfinished task on {other} writes too"
                yield Finding(Rule.OVERLAP, message)
            for other in self._meeting(new, Direction.MM2S):
                message = f"{channel} writes {place} that an unfinished task on {other} reads"
                yield Finding(Rule.DEPENDENCE, message, proved=False)
        else:
            for other in self._meeting(new, Direction.S2MM):
                message = f"{channel} reads {place} that an unfinished task on {other} writes"
                yield Finding(Rule.DEPENDENCE, message, proved=False)
        self._unfinished[new.direction].setdefault(task, []).append(new)

    def _meeting(self, new: Access, direction: Direction) -> Iterator[Channel]:
        buffer, start, end, words, _ = new
        for other, accesses in self._unfinished[direction].items():
            for old in accesses:
                may_meet = old.start < end and start < old.end and old.buffer == buffer
                if may_meet and overlap(old.footprint, words, start - old.start):
                    yield other.channel

    def finish(self, task: QueuedTask) -> None:
        self._unfinished[task.channel.direction].pop(task, None)
