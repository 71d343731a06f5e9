"""A kernel's control code as plain data, symbolic in its sizes. This is what a `.vmfb` stores.

Most steps stand for the `amdaie.host` or `amdaie.npu` op of the same name. Memories have names;
`size_of` and `stride_of` name the variables that describe them.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from typing import Any

from amdaie_passes.control import instructions
from amdaie_passes.control.expression import Expression, evaluate
from amdaie_passes.errors import Error
from amdaie_passes.patterns.strided import Pattern
from amdaie_passes.target import Direction, Tile
from amdaie_passes.target.channel import Channel


def argument_name(position: int) -> str:
    return f"argument{position}"


def size_of(memory: str, axis: int) -> str:
    return f"{memory}.size{axis}"


def stride_of(memory: str, axis: int) -> str:
    return f"{memory}.stride{axis}"


@dataclass(frozen=True)
class Argument:
    element_type: str
    element_bytes: int
    shape: tuple[int | None, ...]
    is_read: bool
    is_written: bool


@dataclass(frozen=True)
class Strided:
    """An access pattern over a memory's elements."""

    offset: Expression
    dimensions: tuple[tuple[Expression, Expression], ...]
    """Sizes and strides, outermost first."""

    def at(self, variables: Mapping[str, int]) -> Pattern[int]:
        dimensions = [(evaluate(a, variables), evaluate(b, variables)) for a, b in self.dimensions]
        return Pattern.of(evaluate(self.offset, variables), *dimensions)


@dataclass(frozen=True)
class ShimChannel:
    """A `Channel` of a shim, in the form in which it is stored."""

    column: int
    direction: Direction
    number: int

    @property
    def in_array(self) -> Channel:
        return Channel(Tile(self.column, 0), self.direction, self.number)


@dataclass(frozen=True)
class Stage:
    name: str
    argument: int
    """Past the kernel's arguments, this counts the results of `Encode`."""
    axes: tuple[int, ...]
    sizes: tuple[Expression, ...]
    groups: tuple[int, ...]
    multiples: tuple[int, ...]
    masked: tuple[int, ...] = ()


@dataclass(frozen=True)
class Encode:
    name: str
    format: str
    parameters: tuple[int, ...]
    sources: tuple[str, ...]
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Pack:
    name: str
    source: str
    tiles: Strided
    tile_bytes: int
    order: Strided
    element_bytes: int
    """`order` permutes the packed memory in elements of this size."""


@dataclass(frozen=True)
class Scratch:
    name: str
    size: Expression
    element_bytes: int


@dataclass(frozen=True)
class Load:
    variable: str
    argument: int
    indices: tuple[Expression, ...]


@dataclass(frozen=True)
class Check:
    value: Expression
    low: Expression
    high: Expression
    subject: str
    indices: tuple[Expression, ...]
    reason: str


@dataclass(frozen=True)
class Transfer:
    channel: ShimChannel
    memory: str
    pattern: Strided


@dataclass(frozen=True)
class Start:
    values: tuple[Expression, ...]
    rtp_buffers: tuple[tuple[int, int], ...]
    """For each core, these are the addresses of its parameters and of the lock that it waits on."""


@dataclass(frozen=True)
class Literal:
    """Instructions that were written out by hand."""

    instructions: tuple[instructions.Instruction, ...]


@dataclass(frozen=True)
class Reprogram:
    """Writes and waits among the transfers, such as change routes and give cores' DMAs tasks."""

    instructions: tuple[instructions.Instruction, ...]


@dataclass(frozen=True)
class Loop:
    variable: str
    start: Expression
    stop: Expression
    step: Expression
    body: tuple["Step", ...]


@dataclass(frozen=True)
class Submissions:
    counts: tuple[Expression, ...]
    wave_cycles: Expression
    variables: tuple[str, ...]
    """These name the first wave and the one past the last, for each count."""
    body: tuple["Step", ...]


Step = (
    Stage
    | Encode
    | Pack
    | Scratch
    | Load
    | Check
    | Transfer
    | Start
    | Literal
    | Reprogram
    | Loop
    | Submissions
)


@dataclass(frozen=True)
class TransferProgram:
    arguments: tuple[Argument, ...]
    steps: tuple[Step, ...]

    @cached_property
    def loaded_arguments(self) -> frozenset[int]:
        """The values of these arguments decide the transfers."""
        return frozenset(step.argument for step in _walk(self.steps) if isinstance(step, Load))

    @cached_property
    def fixed_instructions(self) -> tuple[tuple[instructions.Instruction, ...], ...]:
        """The runs of instructions that are the same for every shape, in order."""
        fixed = (step for step in _walk(self.steps) if isinstance(step, Literal | Reprogram))
        return tuple(step.instructions for step in fixed)

    @cached_property
    def sole_stages(self) -> dict[int, Stage]:
        """Gives the stage of each argument that the DMAs reach through that one stage alone."""
        steps = list(_walk(self.steps))
        origins = list(range(len(self.arguments)))
        names = {argument_name(position): position for position in origins}
        for step in steps:
            if isinstance(step, Stage):
                names[step.name] = origins[step.argument]
            elif isinstance(step, Encode):
                origins.append(names[step.sources[0]] if step.sources else -1)
        moved = {step.memory for step in steps if isinstance(step, Transfer)}
        stages = [step for step in steps if isinstance(step, Stage) and step.name in moved]
        counts = Counter(names[name] for name in moved if name in names)
        return {names[step.name]: step for step in stages if counts[names[step.name]] == 1}

    def part_of(self, memory: str) -> tuple[int, int] | None:
        """Gives the rows and columns that a transfer takes of a memory, if they are static."""
        for step in _walk(self.steps):
            if isinstance(step, Transfer) and step.memory == memory:
                match [size for size, _ in step.pattern.dimensions if size != 1]:
                    case [*_, int(rows), int(columns)] if rows and columns:
                        return rows, columns
        return None

    def to_json(self) -> Any:
        return _encode(self)

    @staticmethod
    def from_json(data: Any) -> "TransferProgram":
        try:
            program = _decode(data)
        except (KeyError, TypeError, ValueError) as error:
            raise Error(f"a kernel's transfer program is malformed ({error})") from None
        if not isinstance(program, TransferProgram):
            raise Error("a kernel has no transfer program")
        return program


def _walk(steps: Iterable[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        if isinstance(step, Loop | Submissions):
            yield from _walk(step.body)


# These names, and those of the classes' fields, are part of the stored format.
_KINDS: Mapping[str, type] = {
    "program": TransferProgram,
    "argument": Argument,
    "strided": Strided,
    "channel": ShimChannel,
    "stage": Stage,
    "encode": Encode,
    "pack": Pack,
    "scratch": Scratch,
    "load": Load,
    "check": Check,
    "transfer": Transfer,
    "start": Start,
    "literal": Literal,
    "reprogram": Reprogram,
    "loop": Loop,
    "submissions": Submissions,
    "write": instructions.Write,
    "masked write": instructions.MaskedWrite,
    "block write": instructions.BlockWrite,
    "address patch": instructions.AddressPatch,
    "token wait": instructions.TokenWait,
    "tile": Tile,
    "direction": Direction,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}
_VERSION_1_FIELDS = {"mailboxes": "rtp_buffers", "pass_cycles": "wave_cycles"}


def _encode(value: Any) -> Any:
    if isinstance(value, Direction):
        return {"kind": _NAMES[Direction], "value": int(value)}
    if isinstance(value, Tile):
        return {"kind": _NAMES[Tile], **value._asdict()}
    if is_dataclass(value):
        members = {field.name: _encode(getattr(value, field.name)) for field in fields(value)}
        return {"kind": _NAMES[type(value)], **members}
    return [_encode(item) for item in value] if isinstance(value, tuple) else value


def _decode(data: Any) -> Any:
    if isinstance(data, dict):
        members: dict[str, Any] = {
            _VERSION_1_FIELDS.get(name) or name: _decode(member)
            for name, member in data.items()
            if name != "kind"
        }
        return _KINDS[data["kind"]](**members)
    return tuple(map(_decode, data)) if isinstance(data, list) else data
