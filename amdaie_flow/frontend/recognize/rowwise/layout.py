"""Finds the loops of a row-wise kernel, and cuts its rows into parts that each have one formula.

A rotary embedding has two parts: the halves of a row, or its even and odd elements. One trip of
the kernel computes an element of every part, and a reduction takes them all.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product as combinations

from amdaie_flow.frontend.partition.kernel import Refusal
from amdaie_flow.frontend.reading.extent import ONE, ZERO, Extent, constant, static_sum
from amdaie_flow.frontend.reading.formula import Apply, Formula, Position, Read, Step, Steps
from amdaie_flow.frontend.reading.nest import Loop, loop_nest, moves_along, size_of_loop
from amdaie_flow.frontend.reading.view import Run, View
from amdaie_flow.frontend.recognize.rowwise.region import NOT_ALONG_ROWS
from amdaie_flow.frontend.recognize.rowwise.tracing import CHOICE, Reduced

ROW_REDUCE = "amdaie.row_reduce."
"""A step's name is this and then the op that combines the row."""
MAX_INTERLEAVED = 4

_MAX_PARTS = 8
_GOOD_WIDTHS = range(32, 4097)
_NO_NEST = "its operands are reshaped in ways that no one loop nest walks"


@dataclass(frozen=True)
class Layout:
    """Each view has one run for each loop. The last loop goes along a part of a row."""

    steps: Steps
    results: dict[View, int]
    """Each part of the destination has its place among the steps."""

    @property
    def needed(self) -> list[int]:
        return sorted(self.steps.needed_by(*self.results.values()))


def layouts(formula: Formula, destination: View) -> Iterator[Layout]:
    """Gives those with the longest rows and the fewest parts first."""
    if not (nest := loop_nest([destination, *formula.views])):
        raise Refusal(_NO_NEST)
    for length in _row_lengths(formula, destination, nest):
        if length.static is None:
            raise Refusal("the width of its rows is dynamic; export it as static")
        yield from _cut_up(*_by_rows(formula, destination, nest, length))


def _cut_up(formula: Formula, destination: View) -> Iterator[Layout]:
    views = [destination, *formula.views]
    count = len(destination.dimensions) - 1
    along = loop_nest([view.select([count]) for view in views])
    if not along:
        raise Refusal(_NO_NEST)
    moved = {
        view: replace(view, dimensions=(*view.dimensions[:-1], *((x[n],) for x in along)))
        for n, view in enumerate(views)
    }
    formula = _with_wide_statistics(formula.map_views(moved.get) or formula)
    sizes = [size_of_loop(loop).static or 0 for loop in along]
    for row, width in _cuts(sizes):
        starts = [range(0, size, width if n == row else 1) for n, size in enumerate(sizes)]
        parts = [_Part(row, width, start) for start in combinations(*starts)]
        if (layout := _in_parts(formula, moved[destination], parts)) is not None:
            yield layout


def _by_rows(
    formula: Formula, destination: View, nest: Sequence[Loop], length: Extent
) -> tuple[Formula, View]:
    """Gives each view a dimension for each loop that counts rows, and then one for the row."""
    views = [destination, *formula.views]
    outer, along = _peel(nest, length)
    moved = {
        view: replace(view, dimensions=(*((x[n],) for x in outer), tuple(x[n] for x in along)))
        for n, view in enumerate(views)
    }
    steps = Steps()
    place = _unfold(formula.map_views(moved.get) or formula, length, steps)
    return steps.formula(place), moved[destination]


def _row_lengths(formula: Formula, destination: View, nest: Sequence[Loop]) -> list[Extent]:
    *outer, innermost = map(size_of_loop, nest)
    if reductions := [step for step in formula.steps if isinstance(step, Reduced)]:
        return [reductions[0].length]
    if outer and outer[-1].static and (innermost.static or math.inf) <= MAX_INTERLEAVED:
        return [outer[-1] * innermost, innermost]
    if any(isinstance(step, Position) for step in formula.steps):
        return [innermost]
    # Any factor would do. The model's own rows are how its other kernels lay the tensor out.
    own, factor = destination.sizes[-1], innermost.coefficient.numerator
    if (own.static or 0) >= _GOOD_WIDTHS.start and own.divides(innermost):
        return [own]
    widths = (n for n in range(min(factor, _GOOD_WIDTHS[-1]), 1, -1) if factor % n == 0)
    return [next(map(constant, widths), innermost)]


def _peel(nest: Sequence[Loop], length: Extent) -> tuple[list[Loop], list[Loop]]:
    """Divides the nest, so that the inner loops make `length` trips."""
    outer, inner = list(nest), list[Loop]()
    while length != ONE:
        if not outer:
            raise Refusal(NOT_ALONG_ROWS)
        size = size_of_loop(loop := outer.pop())
        if size.static is None or not size.divides(length):
            if not length.divides(size):
                raise Refusal(NOT_ALONG_ROWS)
            outer.append(tuple(run.split(length)[0] for run in loop))
            size = length
        inner.insert(0, tuple(Run(size, run.stride) for run in loop))
        length /= size
    if not inner:
        raise Refusal("its rows have one element")
    return outer, inner


def _unfold(formula: Formula, length: Extent, steps: Steps) -> int:
    """Adds the formula to `steps`, with the terms of each reduction laid along the row."""
    places: list[int] = []
    for step in formula.steps:
        if isinstance(step, Reduced):
            if step.length != length or any(moves_along(view, [-1]) for view in step.views):
                raise Refusal(NOT_ALONG_ROWS)
            terms = step.terms.with_views(
                replace(start, dimensions=(*start.dimensions[:-1], *view.dimensions))
                for start, view in zip(step.views, step.terms.views, strict=True)
            )
            step = Apply(step.type, ROW_REDUCE + step.combiner, (_unfold(terms, length, steps),))
        elif isinstance(step, Apply):
            step = replace(step, operands=tuple(places[each] for each in step.operands))
        places.append(steps.add(step))
    return places[-1]


def _with_wide_statistics(formula: Formula) -> Formula:
    """Reduces in f32, and stays in f32 from there until the model converts or stores a value."""
    steps, places = Steps(), list[int]()

    def cast(place: int, type_name: str) -> int:
        if steps.all[place].type == type_name or steps.all[place].type not in ("bf16", "f32"):
            return place
        name = "arith.extf" if type_name == "f32" else "arith.truncf"
        return steps.add(Apply(type_name, name, (place,)))

    for step in formula.steps:
        if isinstance(step, Apply):
            operands = tuple(places[each] for each in step.operands)
            types = (formula.steps[each].type for each in step.operands)
            is_widened = any(steps.all[x].type != y for x, y in zip(operands, types, strict=True))
            if is_widened and step.name == "arith.extf":
                places.append(operands[0])
                continue
            if is_widened or step.name.startswith(ROW_REDUCE):
                operands = tuple(cast(each, "f32") for each in operands)
                step = replace(step, type="f32" if step.type == "bf16" else step.type)
            step = replace(step, operands=operands)
        places.append(steps.add(step))
    return steps.formula(cast(places[-1], formula.steps[-1].type))


def _cuts(sizes: Sequence[int]) -> list[tuple[int, int]]:
    """Lists which loop along the row could be the kernel's last, each with a part's width."""
    total = math.prod(sizes)
    cuts = [
        (row, size // count)
        for row, size in reversed(list(enumerate(sizes)))
        for count in range(1, min(size, _MAX_PARTS + 1))
        if size % count == 0 and total // size * count <= _MAX_PARTS
    ]
    return sorted(cuts, key=lambda cut: -cut[1])


@dataclass(frozen=True)
class _Part:
    row: int
    """Of the loops along the row, this one remains."""
    width: int
    start: tuple[int, ...]

    def of(self, view: View) -> View:
        count = len(self.start)
        along = [run for (run,) in view.dimensions[-count:]]
        shifts = (run.stride * constant(at) for run, at in zip(along, self.start, strict=True))
        last = (Run(constant(self.width), along[self.row].stride),)
        return View(view.root, (*view.dimensions[:-count], last), ()).shifted(*view.offset, *shifts)


def _in_parts(formula: Formula, destination: View, parts: Sequence[_Part]) -> Layout | None:
    steps = Steps()
    places: list[list[int]] = []
    for step in formula.steps:
        if isinstance(step, Apply) and step.name.startswith(ROW_REDUCE):
            places.append([_reduce(step, places[step.operands[0]], steps)] * len(parts))
            continue
        found = [
            _in_part(step, part, [each[n] for each in places], steps)
            for n, part in enumerate(parts)
        ]
        if None in found:
            return None
        places.append([place for place in found if place is not None])
    return Layout(steps, dict(zip((x.of(destination) for x in parts), places[-1], strict=True)))


def _reduce(step: Apply, terms: Sequence[int], steps: Steps) -> int:
    combiner = step.name.removeprefix(ROW_REDUCE)
    combined = reduce(lambda left, right: steps.add(Apply("f32", combiner, (left, right))), terms)
    return steps.add(replace(step, operands=(combined,)))


def _in_part(step: Step, part: _Part, earlier: Sequence[int], steps: Steps) -> int | None:
    """Gives None if a choice does not fall the same way for the whole part."""
    if isinstance(step, Read | Position):
        return steps.add(replace(step, view=part.of(step.view)))
    if not isinstance(step, Apply):
        return steps.add(step)
    operands = tuple(earlier[each] for each in step.operands)
    if step.name != CHOICE:
        return steps.add(replace(step, operands=operands))
    position = steps.all[operands[0]]
    assert isinstance(position, Position) and step.predicate is not None
    *outer, last = (run.stride for (run,) in position.view.dimensions)
    first = static_sum(position.view.offset)
    if first is None or last.static is None or any(stride != ZERO for stride in outer):
        return None
    sides = {at < step.predicate for at in (first, first + last.static * (part.width - 1))}
    return None if len(sides) > 1 else operands[1 if sides.pop() else 2]
