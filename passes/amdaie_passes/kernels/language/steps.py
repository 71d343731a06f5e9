"""A core's program is a list of these steps. Each but a loop is a transfer or one call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from xdsl.ir import Block, SSAValue

from amdaie_passes.building import type_of
from amdaie_passes.dialects import tl
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.kernels.language.terms import Slot
from amdaie_passes.target.matmul_costs import KernelCycles
from amdaie_passes.tile import MicroKernel


class Role(Enum):
    TILE = "tile"
    ROW = "row"
    """This vector has an element for each column."""
    COLUMN = "column"
    """This vector has an element for each row."""
    FLAT = "flat"
    """All the formula's operands are vectors along one axis, or all are numbers."""


class Span(NamedTuple):
    """This is one axis of what a formula computes, and where it lies in the value."""

    axis: tl.Axis | None = None
    place: int | None = None


Frame = tuple[Span, ...]
"""A frame has rows and columns, or at most one axis. An empty span is padding."""


@dataclass(frozen=True, eq=False)
class Formula:
    scalar: Block
    inputs: Sequence[tuple[Slot | None, Role]]
    """The first has the frame's whole shape. Where no slot does, None stands for the result."""
    frame: Frame


@dataclass(frozen=True, eq=False)
class Load:
    target: Slot
    memory: SSAValue
    shape: tl.Shape
    frame: Frame


@dataclass(frozen=True, eq=False)
class Store:
    formula: Formula
    memory: SSAValue
    shape: tl.Shape

    @property
    def frame(self) -> Frame:
        return self.formula.frame


def item_bytes(transfer: Load | Store) -> int:
    return element_bytes(type_of(transfer.memory))


@dataclass(frozen=True, eq=False)
class Map:
    """If the target has fewer axes than the frame, the formula reduces each row into it."""

    target: Slot
    formula: Formula

    @property
    def is_reduction(self) -> bool:
        return len(self.target.axes) < len(self.formula.frame)


@dataclass(frozen=True, eq=False)
class ReduceColumns:
    target: Slot
    source: Slot
    scalar: Block


@dataclass(frozen=True, eq=False)
class Matmul:
    target: Slot
    lhs: Slot
    rhs: Slot
    form: MicroKernel
    cycles: KernelCycles
    from_zero: bool


@dataclass(frozen=True, eq=False)
class Transpose:
    target: Slot
    source: Slot


@dataclass(frozen=True, eq=False)
class Fill:
    target: Slot
    source: float | Slot | SSAValue
    """This is a constant, a slot that holds a number, or a size."""


@dataclass(frozen=True, eq=False)
class Mask:
    """The target gets 1 for each element of its axis that exists, and 0 past the ragged edge."""

    target: Slot


@dataclass(frozen=True, eq=False)
class Loop:
    name: str
    steps: list["Step"] = field(default_factory=list)


Step = Load | Store | Map | ReduceColumns | Matmul | Transpose | Fill | Mask | Loop


def nested(
    steps: Sequence[Step], around: tuple[Loop, ...] = ()
) -> Iterator[tuple[Step, tuple[Loop, ...]]]:
    """Give every step in order, with the loops around it."""
    for step in steps:
        yield step, around
        if isinstance(step, Loop):
            yield from nested(step.steps, (*around, step))


def slots_of(step: Step) -> list[Slot]:
    inputs = step.formula.inputs if isinstance(step, Map | Store) else ()
    named = [*vars(step).values(), *(slot for slot, _ in inputs)]
    return [each for each in named if isinstance(each, Slot)]


def share_buffers(steps: Sequence[Step]) -> dict[Slot, Slot]:
    """Give each computed slot the first of those that take turns in its buffer."""
    order = list(nested(steps))
    loaded = {step.target for step, _ in order if isinstance(step, Load)}
    ends = {loop: number for number, (_, around) in enumerate(order) for loop in around}
    firsts: dict[Slot, tuple[int, tuple[Loop, ...]]] = {}
    lasts: dict[Slot, int] = {}
    for number, (step, around) in enumerate(order):
        for slot in (each for each in slots_of(step) if each not in loaded):
            _, outside = firsts.setdefault(slot, (number, around))
            # A slot that is older than a loop has to last through all the loop's trips.
            lasts[slot] = max([number, *(ends[loop] for loop in around if loop not in outside)])
    owners: dict[Slot, Slot] = {}
    free_from: dict[Slot, int] = {}
    for slot, (first, _) in firsts.items():
        free = (each for each, last in free_from.items() if last < first)
        alike = (x for x in free if x.element == slot.element and _sorted(x) == _sorted(slot))
        owners[slot] = next(alike, slot)
        free_from[owners[slot]] = lasts[slot]
    return owners


def _sorted(slot: Slot) -> list[str]:
    return sorted(map(str, slot.axes))
