"""Turns terms into steps: whatever has to lie in a core's memory is computed here."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import inf

from xdsl.dialects.builtin import f32, i1, i8, i32
from xdsl.ir import Attribute, Operation, SSAValue

from amdaie_passes.dialects import tl
from amdaie_passes.kernels.language import terms
from amdaie_passes.kernels.language.axes import Axes
from amdaie_passes.kernels.language.steps import (
    Fill,
    Formula,
    Frame,
    Load,
    Loop,
    Map,
    Mask,
    ReduceColumns,
    Role,
    Span,
    Step,
    Transpose,
)
from amdaie_passes.kernels.language.terms import Apply, Constant, Read, Slot, Term
from amdaie_passes.tile import LANES

_IDENTITIES: Mapping[tuple[str, Attribute], float] = {
    ("add", f32): 0.0,
    ("add", i32): 0,
    ("maximum", f32): -inf,
    ("maximum", i32): -(2**31),
}


class StepWriter:
    def __init__(self, axes: Axes, origin: Operation) -> None:
        self.axes, self.origin = axes, origin
        self.steps: list[Step] = []
        self.loads: dict[Slot, Load] = {}
        self._loops = [Loop("", self.steps)]
        self._masks: dict[tuple[Loop, tl.Axis], Slot] = {}

    def add(self, step: Step) -> None:
        self._loops[-1].steps.append(step)

    @contextmanager
    def loop(self, name: str) -> Iterator[None]:
        self.add(loop := Loop(name))
        self._loops.append(loop)
        yield
        self._loops.pop()

    def new(self, element: Attribute, frame: Frame) -> Read:
        axes = tuple(span.axis for span in frame if span.axis is not None)
        return Read(Slot(i32 if element == i1 else element, axes, self.origin), _places(frame))

    def load(self, memory: SSAValue, shape: tl.Shape, element: Attribute) -> Read:
        """A tile is fetched once, at the start of the innermost loop that indexes it."""
        read = self.new(element, self.axes.frame(shape))
        for slot, load in self.loads.items():
            if (load.memory, load.shape) == (memory, shape):
                return Read(slot, read.places)
        self.loads[read.slot] = load = Load(read.slot, memory, shape, self.axes.as_rows(shape))
        home = next((each for each in self._loops[::-1] if each.name in shape), self._loops[0])
        home.steps.insert(sum(isinstance(each, Load) for each in home.steps), load)
        return read

    def hold(self, term: Term, frame: Frame, width: int | None = None) -> Read:
        """Give the term as a slot, in whichever orientation needs no transposing."""
        frame = oriented(term, frame)
        if (
            isinstance(term, Read)
            and term.places == _places(frame)
            and (width is None or term.slot.takes_width(width))
        ):
            return term
        read = self.new(term.element, frame)
        read.slot.width = width
        self.write(term, read.slot, frame)
        return read

    def copy(self, term: Term, frame: Frame) -> Term:
        """Give the term from a slot of its own."""
        read = self.new(term.element, frame)
        self.write(term, read.slot, frame)
        return terms.converted(read, term.element)

    def write(self, term: Term, target: Slot, frame: Frame) -> None:
        if isinstance(term, Constant):
            self.add(Fill(target, term.number))
        elif term != Read(target, _places(frame)):
            self.add(Map(target, self.formula(terms.converted(term, target.element), frame)))

    def before_broadcast(self, term: Term, own: Frame, frame: Frame) -> Term:
        """What is the same for many elements is computed once, unless it is only a conversion."""
        if len(own) < len(frame) and isinstance(terms.unconverted(term), Apply):
            return self.copy(term, own)
        return term

    def formula(self, term: Term, frame: Frame, combiner: str | None = None) -> Formula:
        def computable(each: Term) -> Term:
            if isinstance(each, Read):
                return self._laid_out(each, frame)
            # The code generator makes integers only by exact ops, so the others come before.
            is_approximate = isinstance(each, Apply) and each.function in terms.APPROXIMATE
            if is_approximate and term.element in (i8, i32):
                return self.copy(each, tuple(x for x in frame if x.place is not None))
            return each

        term = terms.rewritten(term, computable)
        roles = {read: _role(read, frame) for read in terms.reads(term)}
        is_one_row = len(frame) == 2 and frame[0].axis is None
        whole = (Role.TILE, Role.FLAT, *[Role.ROW] * is_one_row)
        ordered = sorted(roles, key=lambda read: roles[read] not in whole)
        arguments: list[Term] = [*ordered]
        inputs: list[tuple[Slot | None, Role]] = [(read.slot, roles[read]) for read in ordered]
        if not any(role in whole for role in roles.values()):
            arguments.insert(0, Apply("the result", term.element, ()))
            inputs.insert(0, (None, Role.TILE))
        return Formula(terms.scalar_body(term, arguments, combiner), inputs, frame)

    def _laid_out(self, read: Read, frame: Frame) -> Read:
        if len(read.places) == 2 and read.places != _places(frame):
            turned = self.new(read.element, frame)
            self.add(Transpose(turned.slot, read.slot))
            return turned
        if not read.places and frame and frame[0].axis is not None:
            spread = self.new(read.element, frame[:1])
            self.add(Fill(spread.slot, read.slot))
            return spread
        return read

    def masked(self, term: Term, span: Span, number: float) -> Term:
        """Put `number` in place of whatever lies past the ragged edge of an axis."""
        axis, place = span
        assert axis is not None and place is not None
        if isinstance(axis, int) and axis % self.axes.column_multiple == 0:
            return term
        if (key := (self._loops[-1], axis)) not in self._masks:
            self._masks[key] = Slot(i8, (axis,), self.origin)
            self.add(Mask(self._masks[key]))
        exists = terms.converted(Read(self._masks[key], (place,)), i1)
        wide = terms.converted(term, i32 if term.element in (i8, i32) else f32)
        chosen = terms.apply("where", wide.element, exists, wide, Constant(number, wide.element))
        return terms.converted(chosen, term.element)

    def reduce(self, combiner: str, term: Term, frame: Frame, place: int) -> Term:
        if not (along := [span for span in frame if span.place == place]):
            return term
        frame, identity = oriented(term, frame), _IDENTITIES[combiner, term.element]
        term = self.masked(term, along[0], identity)
        result = self.new(term.element, tuple(span for span in frame if span.place != place))
        if place != frame[-1].place:
            source = self.hold(term, frame, LANES)
            self.add(Fill(result.slot, identity))
            self.add(
                ReduceColumns(
                    result.slot, source.slot, terms.scalar_body(source, [source], combiner)
                )
            )
            return result
        # Integers are reduced in scalar loops, so their formula gets a vector loop of its own.
        if term.element == i32 or all(len(x.places) < len(frame) for x in terms.reads(term)):
            term = self.copy(term, frame)
        formula = self.formula(term, (Span(), *frame)[-2:], combiner)
        self.add(Fill(result.slot, identity))
        self.add(Map(result.slot, formula))
        return result


def oriented(term: Term, frame: Frame) -> Frame:
    first = next((each.places for each in terms.reads(term) if len(each.places) == 2), None)
    return frame if first in (None, _places(frame)) else frame[::-1]


def _places(frame: Frame) -> tuple[int, ...]:
    return tuple(span.place for span in frame if span.place is not None)


def _role(read: Read, frame: Frame) -> Role:
    if len(frame) < 2:
        return Role.FLAT
    if len(read.places) == 2:
        return Role.TILE
    return Role.ROW if read.places == (frame[1].place,) else Role.COLUMN
