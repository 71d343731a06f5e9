"""A piece of a kernel is an outline, which decides its instructions, and the words that fill it."""

import hashlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from amdaie_passes.control.issue import Step, Task, descriptor
from amdaie_passes.control.unroll import StartCores
from amdaie_passes.target import Direction, Target, TileKind, registers
from amdaie_passes.target.description import WORD_BYTES

Words = NDArray[np.int64]

_BD_WORDS = registers.BD_SPACING // WORD_BYTES


@dataclass(frozen=True, eq=False)
class Piece:
    """This part of a kernel's work needs nothing on the array from the parts before it."""

    steps: Sequence[Step]
    cycles: int
    """The planner expects it to take this long, or has not said if this is 0."""
    target: Target

    @cached_property
    def outline(self) -> bytes:
        """Pieces with equal outlines get the same instructions, but for their `words`."""
        return hashlib.sha256(repr(list(map(_outline, self.steps))).encode()).digest()

    @cached_property
    def words(self) -> Words:
        return np.array(words_of(self.steps, self.target), np.int64)

    @cached_property
    def ddr_bytes(self) -> int:
        shapes = (step.shape for step in self.steps if isinstance(step, Task))
        return sum(shape.runs * shape.words.length for shape in shapes) * WORD_BYTES

    @cached_property
    def writes(self) -> Hashable:
        """These are its writes to the host's memory, counted from the first in each region."""
        tasks = [step for step in self.steps if isinstance(step, Task)]
        firsts: dict[int, int] = {}
        return tuple(
            (task.start - firsts.setdefault(task.region, task.start), task.shape)
            for task in tasks
            if task.channel.direction is Direction.S2MM
        )


def words_of(steps: Sequence[Step], target: Target) -> list[int]:
    """Lists the BDs, offsets, repeat counts and parameters, less what a stream adds to them."""
    words: list[int] = []
    for step in steps:
        if isinstance(step, Task):
            push = registers.Task(0, step.shape.runs, False).encode(TileKind.SHIM)
            words += (*descriptor(step, target), step.start * WORD_BYTES, push)
        elif isinstance(step, StartCores):
            words += step.words * len(step.rtp_buffers)
    return words


def patched_instructions(steps: Sequence[Step]) -> Iterator[list[tuple[int, int]]]:
    """For each step that has `words`, tells which of its instructions hold them, and how many.

    A task inside a chain has no push, but it never repeats, so that word never changes.
    """
    for step in steps:
        if isinstance(step, Task):
            yield [(0, _BD_WORDS), (1, 1), (2, 1)]
        elif isinstance(step, StartCores):
            yield [(2 * core, len(step.words)) for core in range(len(step.rtp_buffers))]


def _outline(step: Step) -> object:
    if isinstance(step, Task):
        (column, _), direction, number = step.channel
        return column, int(direction), number, step.region, step.can_chain
    return (len(step.words), step.rtp_buffers) if isinstance(step, StartCores) else step
