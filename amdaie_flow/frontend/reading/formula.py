"""Describes one element of a tensor, as straight-line code over elements of views."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from iree.compiler import ir

from amdaie_flow.frontend.reading.structured import element_type, integer_width
from amdaie_flow.frontend.reading.view import View

WIDENING = ("arith.extf", "arith.extsi", "arith.extui")
CASTS = (*WIDENING, "arith.truncf", "arith.trunci", "arith.sitofp", "arith.uitofp")


@dataclass(frozen=True)
class Read:
    type: str
    view: View


@dataclass(frozen=True)
class Position:
    """Holds a loop's index: the address that `view` gives, whose root means nothing."""

    type: str
    view: View


@dataclass(frozen=True)
class Computed:
    """Holds an element that a kernel computes, from the places in `views`."""

    type: str
    views: tuple[View, ...]


@dataclass(frozen=True)
class Constant:
    type: str
    text: str
    """This is it as an attribute, which tells -0 from 0 and is equal to itself even for NaN."""
    value: float = field(compare=False)

    @staticmethod
    def of(attribute: ir.Attribute) -> Constant:
        type_name = "i1" if isinstance(attribute, ir.BoolAttr) else str(attribute.type)
        return Constant(type_name, str(attribute), attribute.value)


@dataclass(frozen=True)
class Apply:
    type: str
    name: str
    operands: tuple[int, ...]
    """These are the places of earlier steps."""
    predicate: int | None = None


Step = Read | Position | Computed | Constant | Apply


@dataclass(frozen=True)
class Formula:
    steps: tuple[Step, ...]
    """The last is the value. All the others contribute to it."""

    @staticmethod
    def reading(value: ir.Value) -> Formula:
        return Formula((Read(element_type(value), View.whole(value)),))

    @property
    def view(self) -> View | None:
        """Gives the view, if the formula only reads it."""
        return step.view if isinstance(step := self.steps[-1], Read) else None

    @property
    def reads(self) -> list[Read]:
        return [step for step in self.steps if isinstance(step, Read)]

    @property
    def views(self) -> list[View]:
        views: list[View] = []
        for step in self.steps:
            if isinstance(step, Read | Position | Computed):
                views += step.views if isinstance(step, Computed) else [step.view]
        return views

    def part(self, result: int) -> Formula:
        """Gives the formula of one step."""
        kept = {old: new for new, old in enumerate(sorted(_needed_by(self.steps, [result])))}
        steps = (self.steps[place] for place in kept)
        return Formula(
            tuple(
                replace(step, operands=tuple(kept[place] for place in step.operands))
                if isinstance(step, Apply)
                else step
                for step in steps
            )
        )

    def with_views(self, views: Iterable[View]) -> Formula:
        """Replaces its views, in the order of `views`."""
        remaining = iter(views)
        return self.map_views(lambda _: next(remaining)) or self

    def map_views(self, change: Callable[[View], View | None]) -> Formula | None:
        """Gives none if `change` gives None for any view."""
        steps = list(self.steps)
        for place, step in enumerate(steps):
            if isinstance(step, Read | Position):
                if (view := change(step.view)) is None:
                    return None
                steps[place] = replace(step, view=view)
            elif isinstance(step, Computed):
                views = tuple(filter(None, map(change, step.views)))
                if len(views) < len(step.views):
                    return None
                steps[place] = replace(step, views=views)
        return Formula(tuple(steps))


class Steps:
    """Gathers steps, each once, and folds the casts that would bring 64-bit types to the cores."""

    def __init__(self) -> None:
        self.all: list[Step] = []
        self._places: dict[Step, int] = {}

    def add(self, step: Step) -> int:
        if isinstance(step, Apply) and step.name in CASTS:
            source = self.all[step.operands[0]]
            if isinstance(source, Constant) and (folded := _cast(source, step)) is not None:
                return self.add(folded)
            if isinstance(source, Apply) and _undoes(step, source):
                return self._resize(source, step.type)
        if step not in self._places:
            self._places[step] = len(self.all)
            self.all.append(step)
        return self._places[step]

    def include(self, formula: Formula) -> int:
        places: list[int] = []
        for step in formula.steps:
            if isinstance(step, Apply):
                step = replace(step, operands=tuple(places[place] for place in step.operands))
            places.append(self.add(step))
        return places[-1]

    def needed_by(self, *results: int) -> set[int]:
        return _needed_by(self.all, results)

    def formula(self, result: int) -> Formula:
        return Formula(tuple(self.all)).part(result)

    def _resize(self, extension: Apply, type_name: str) -> int:
        source = self.all[extension.operands[0]]
        if source.type == type_name:
            return extension.operands[0]
        is_wider = (integer_width(type_name) or 0) > (integer_width(source.type) or 0)
        name = extension.name if is_wider else "arith.trunci"
        return self.add(Apply(type_name, name, extension.operands))


def _needed_by(steps: Sequence[Step], results: Iterable[int]) -> set[int]:
    needed = set(results)
    for place in reversed(range(len(steps))):
        if place in needed and isinstance(step := steps[place], Apply):
            needed.update(step.operands)
    return needed


def _undoes(cast: Apply, source: Apply) -> bool:
    return cast.name == "arith.trunci" and source.name in ("arith.extsi", "arith.extui")


def _cast(source: Constant, cast: Apply) -> Constant | None:
    if cast.name in ("arith.extf", "arith.truncf") or (
        cast.name == "arith.sitofp" and source.type != "i1"
    ):
        return Constant.of(ir.FloatAttr.get(ir.Type.parse(cast.type), float(source.value)))
    return None
