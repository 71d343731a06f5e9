"""Run a transfer program for known sizes, folding loops into the transfers' own dimensions.

Transfers keep the program's order, in which each can finish once those before it are under way.
A fold keeps that true, because it leaves each channel with a single task for the whole loop.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product

from amdaie_passes.control import program
from amdaie_passes.control.expression import Expression, evaluate, is_affine, mentions
from amdaie_passes.control.instructions import Instruction
from amdaie_passes.control.memories import HostMemory, Memory
from amdaie_passes.control.recipes import Objects
from amdaie_passes.control.tasks import Move, count_tasks
from amdaie_passes.errors import Error
from amdaie_passes.patterns.fitting import fit
from amdaie_passes.patterns.strided import Pattern
from amdaie_passes.patterns.units import in_bytes, in_units
from amdaie_passes.target import Direction, DmaLimits
from amdaie_passes.target.description import WORD_BYTES

MAX_TASKS = 200_000
"""One dispatch may have this many. The largest layers of today's models need a few thousand."""

_UNEVENNESS = 4
"""Work is refused early once it is too much even if its later boxes are this many times smaller."""

_MOST_SCATTERING = 16
"""A mapping may multiply a transfer's tasks by this much before a copy becomes the better way."""


class Scattered(Exception):
    """The DMAs cannot reach these arguments where they lie, or only with too many tasks."""

    def __init__(self, arguments: Sequence[int]) -> None:
        self.arguments = arguments


@dataclass(frozen=True)
class StartCores:
    words: tuple[int, ...]
    rtp_buffers: tuple[tuple[int, int], ...]
    """For each core, these are the addresses of its parameters and of the lock that it waits on."""


Action = Move[int] | StartCores | Instruction
"""A move names its region by the index."""
_Unmapped = Move[Memory] | StartCores | Instruction


@dataclass(frozen=True)
class Box:
    """A part of a kernel's work that needs nothing on the array from the parts before it."""

    actions: list[Action]
    cycles: int = 0
    """The planner expects it to take this long; 0 if it has not said."""


@dataclass
class Unroller:
    host: HostMemory
    limits: DmaLimits
    submission_cycles: int
    """One submission may take this long, as the planner models it."""
    _variables: dict[str, int] = field(default_factory=dict)
    _loaded: set[str] = field(default_factory=set)
    _memories: dict[str, Memory] = field(default_factory=dict)

    def boxes(self, steps: Sequence[program.Step]) -> list[Box]:
        for position, memory in enumerate(self.host.sources):
            self._bind(program.argument_name(position), memory)
        boxes = [Box([])]
        for step in steps:
            if not isinstance(step, program.Submissions):
                boxes[-1].actions.extend(self._mapped(self._actions([step])))
                continue
            parts = self._cut(step, keeps_rows=False)
            # A box that skips an operand relies on a panel that an earlier box left in the array.
            if any(self._sources(part) < self._sources(parts[0]) for part in parts):
                parts = self._cut(step, keeps_rows=True)
            boxes += [*parts, Box([])]
        return [box for box in boxes if box.actions]

    def _bind(self, name: str, memory: Memory) -> None:
        self._memories[name] = memory
        for axis, size in enumerate(memory.layout.sizes):
            self._variables[program.size_of(name, axis)] = size
            self._variables[program.stride_of(name, axis)] = memory.layout.strides[axis]

    def _cut(self, step: program.Submissions, *, keeps_rows: bool) -> list[Box]:
        """If it `keeps_rows`, no box ends part of the way along the innermost count of waves."""
        wave_cycles = max(1, self._value(step.wave_cycles))
        counts = [self._value(count) for count in step.counts]
        room = max(1, self.submission_cycles // wave_cycles, *(counts[-1:] if keeps_rows else ()))
        axes = []
        for count in reversed(counts):
            check_task_count(count // room)
            axes.append([(first, min(first + room, count)) for first in range(0, count, room)])
            room = max(1, room // max(1, count))
        boxes: list[Box] = []
        total, boxes_left = 0, math.prod(map(len, axes))
        for box in product(*reversed(axes)):
            bounds = (bound for axis in box for bound in axis)
            self._variables.update(zip(step.variables, bounds, strict=True))
            waves = math.prod(stop - start for start, stop in box)
            actions = list(self._mapped(self._actions(step.body)))
            boxes.append(Box(actions, waves * wave_cycles))
            total, boxes_left = total + len(actions), boxes_left - 1
            check_task_count(total + boxes_left * (len(actions) // _UNEVENNESS))
        return boxes

    def _sources(self, box: Box) -> set[tuple[int, ...]]:
        """The box reads these arguments."""
        moves = (action for action in box.actions if isinstance(action, Move))
        reads = (move for move in moves if move.channel.direction is Direction.MM2S)
        return {self.host.regions[move.region].arguments for move in reads}

    def _mapped(self, actions: Sequence[_Unmapped]) -> Iterator[Action]:
        for action in actions:
            if not isinstance(action, Move):
                yield action
                continue
            memory = action.region
            if action.gap is not None:
                yield Move(action.channel, memory.region, action.words, action.gap)
                continue
            room = _MOST_SCATTERING * count_tasks(action, self.limits)
            for words in _pieces(memory, action.words):
                move = None if words is None else Move(action.channel, memory.region, words)
                if move is None or (room := room - count_tasks(move, self.limits)) < 0:
                    raise Scattered(self.host.regions[memory.region].arguments)
                yield move

    def _actions(self, steps: Sequence[program.Step]) -> list[_Unmapped]:
        actions: list[_Unmapped] = []
        for step in steps:
            match step:
                case program.Transfer():
                    actions += self._transfer(step)
                case program.Loop():
                    actions += self._loop(step)
                case program.Stage():
                    self._bind(step.name, self.host.stage(step, list(map(self._value, step.sizes))))
                case program.Encode():
                    sources = [self._memories[name] for name in step.sources]
                    self._bind(step.name, self.host.encode(step, sources))
                case program.Pack():
                    self._pack(step)
                case program.Scratch():
                    self._bind(
                        step.name,
                        self.host.scratch(step.name, self._value(step.size), step.element_bytes),
                    )
                case program.Load():
                    self._loaded.add(step.variable)
                    indices = list(map(self._value, step.indices))
                    self._variables[step.variable] = self.host.load(step.argument, indices)
                case program.Check():
                    self._check(step)
                case program.Start():
                    words = tuple(_word(self._value(value)) for value in step.values)
                    actions.append(StartCores(words, step.rtp_buffers))
                case program.Literal() | program.Reprogram():
                    actions += step.instructions
                case program.Submissions():
                    raise Error("amdaie.npu.submissions must stand at the top of the control code")
        return actions

    def _check(self, step: program.Check) -> None:
        value, low, high = map(self._value, (step.value, step.low, step.high))
        if not low <= value <= high:
            place = list(map(self._value, step.indices)) or ""
            allowed = f"{low}" if low == high else f"from {low} to {high}"
            raise Error(f"{step.subject}{place} is {value}, but must be {allowed}: {step.reason}")

    def _pack(self, step: program.Pack) -> None:
        source = self._memories[step.source]
        tiles, order = source.locate(step.tiles.at(self._variables)), step.order.at(self._variables)
        objects = Objects(source.view(tiles), step.tile_bytes, order, step.element_bytes)
        self._memories[step.name] = self.host.pack(source, objects)

    def _transfer(self, step: program.Transfer) -> list[Move[Memory]]:
        pattern = step.pattern.at(self._variables)
        if pattern.length <= 0:
            return []
        outermost = step.pattern.dimensions[:1]
        if not any(size == 2 and mentions(stride, self._loaded) for size, stride in outermost):
            return [self._move(step, pattern)]
        (_, stride), *inner = pattern.dimensions
        first, second = (Pattern(pattern.offset + each, tuple(inner)) for each in (0, stride))
        return self._pair(self._move(step, first), self._move(step, second))

    def _pair(self, first: Move[Memory], second: Move[Memory]) -> list[Move[Memory]]:
        """Join two reads whose distance comes from a table, if a stride could span any distance.

        So another table gives the same tasks, and is patched in. No stride is 0, so a table that
        names one place twice takes two tasks.
        """
        memory, farthest = first.region, self.limits.max_stride
        gap = second.words.offset - first.words.offset
        is_read = first.channel.direction is Direction.MM2S
        is_in_reach = not memory.mappings and memory.size <= farthest * WORD_BYTES
        if not (is_read and is_in_reach and gap > 0):
            return [first, second]
        words = first.words.repeated(2, farthest)
        starts, visited = fit(words, self.limits)
        # The gap will replace the stand-in, which must not have merged with an inner dimension.
        is_one_bd = starts.length == 1 and visited.dimensions[0] == (2, farthest)
        return [Move(first.channel, memory, words, gap)] if is_one_bd else [first, second]

    def _move(self, step: program.Transfer, pattern: Pattern[int]) -> Move[Memory]:
        memory = self._memories[step.memory]
        words = in_units(in_bytes(memory.locate(pattern), memory.element_bytes), WORD_BYTES)
        if words is None:
            raise Error(f"a transfer is not made of aligned words of {WORD_BYTES} bytes")
        if step.channel.direction is Direction.MM2S:
            self.host.regions[memory.region].is_read = True
        else:
            self.host.regions[memory.region].is_written = True
        return Move(step.channel, memory, words)

    def _loop(self, loop: program.Loop) -> Sequence[_Unmapped]:
        def iteration(value: int) -> list[_Unmapped]:
            self._variables[loop.variable] = value
            return self._actions(loop.body)

        if (step := self._value(loop.step)) <= 0:
            raise Error("a loop in the control code needs a positive step")
        values = range(self._value(loop.start), self._value(loop.stop), step)
        if len(values) < 2 or not _only_shifts(loop.body, frozenset([loop.variable])):
            actions: list[_Unmapped] = []
            for value in values:
                actions += iteration(value)
                check_task_count(max(len(actions), len(values)))
            return actions

        # The last iteration gives the strides, and shows that all those before it are in bounds.
        first, last = (
            [action for action in iteration(value) if isinstance(action, Move)]
            for value in (values[0], values[-1])
        )
        distances = [b.words.offset - a.words.offset for a, b in zip(first, last, strict=True)]
        if any(distance % (len(values) - 1) for distance in distances):
            raise Error(f"a transfer is not made of aligned words of {WORD_BYTES} bytes")
        strides = [distance // (len(values) - 1) for distance in distances]
        return self._fold(list(zip(first, strides, strict=True)), len(values))

    def _fold(self, moves: Sequence[tuple[Move[Memory], int]], count: int) -> list[Move[Memory]]:
        def folded(length: int) -> Iterator[Move[Memory]]:
            check_task_count(count // length * max(1, len(moves)))
            for first in range(0, count, length):
                for move, stride in moves:
                    yield move.shifted(first * stride).repeated(min(length, count - first), stride)

        # A gap belongs to the outermost dimension, so the loop cannot become another around it.
        has_gaps = any(move.gap is not None for move, _ in moves)
        if not has_gaps and len({move.channel for move, _ in moves}) == len(moves):
            for length in (count, self.limits.max_repeats, self.limits.max_iterations):
                if length <= count and all(map(self._is_one_task, folded(length))):
                    return list(folded(length))
        return list(folded(1))

    def _is_one_task(self, move: Move[Memory]) -> bool:
        words = move.region.mapped(move.words)
        return words is not None and count_tasks(Move(move.channel, 0, words), self.limits) == 1

    def _value(self, expression: Expression) -> int:
        return evaluate(expression, self._variables)


def check_task_count(count: int) -> None:
    if count > MAX_TASKS:
        raise Error(f"the dispatch needs more than {MAX_TASKS:,} transfers; split it into parts")


def _pieces(memory: Memory, words: Pattern[int]) -> Iterator[Pattern[int] | None]:
    """Maps the words in as few pieces as their outer dimensions allow. None is one that fails."""
    words = words.coalesced() if memory.mappings else words
    if (whole := memory.mapped(words)) is not None or len(words.dimensions) < 2:
        yield whole
        return
    (size, stride), *inner = words.dimensions
    for step in range(size):
        yield from _pieces(memory, Pattern(words.offset + step * stride, tuple(inner)))


def _word(parameter: int) -> int:
    if not -(2**31) <= parameter < 2**31:
        raise Error(f"a core's parameter is {parameter:,}, which does not fit 32 bits")
    return parameter & 0xFFFF_FFFF


def _only_shifts(steps: Sequence[program.Step], variables: frozenset[str]) -> bool:
    """Tells whether `steps` are transfers that a step of a variable moves by a fixed distance."""
    for step in steps:
        if isinstance(step, program.Transfer):
            fixed = [number for dimension in step.pattern.dimensions for number in dimension]
            shifts = is_affine(step.pattern.offset, variables)
        elif isinstance(step, program.Loop):
            fixed = [step.start, step.stop, step.step]
            shifts = _only_shifts(step.body, variables | {step.variable})
        else:
            return False
        if not shifts or any(mentions(number, variables) for number in fixed):
            return False
    return True
