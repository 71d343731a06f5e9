"""Follows a convolution's image back through its padding, its widening and its zero point.

The cores pad, so the padded tensor is never made. They multiply the bytes of a quantised image as
they are, and pad with its zero point: `sum((x - z) * w) = sum(x * w) - z * sum(w)`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.reading.extent import ONE, constant
from amdaie_flow.frontend.reading.formula import WIDENING, Apply, Constant, Formula, Read
from amdaie_flow.frontend.reading.ranges import Range, range_of
from amdaie_flow.frontend.reading.structured import (
    Structured,
    element_type,
    integer_width,
    is_tensor,
    ops_in,
    producer,
    shape_of,
)
from amdaie_flow.frontend.reading.trace import Tracer
from amdaie_flow.frontend.reading.view import Run, View
from amdaie_flow.frontend.recognize.convolution.loops import Loops, static

_UNCHANGING = (*WIDENING, "arith.constant", "linalg.yield")
_LARGEST_SHIFTED = 16
"""Taking a zero point of this many bits from as many never wraps in i32."""


@dataclass(frozen=True)
class Image:
    """Its values are those of `root`, and `fill` in the padding, all less `zero_point`."""

    root: ir.Value
    view: View
    """Its dimensions are the batch, y, x, the groups and the channels, without the padding."""
    is_signed: bool = True
    zero_point: int = 0
    padding: tuple[int, int] = (0, 0)
    """This many elements lie before the first, along y and x."""
    fill: float = 0

    @property
    def codes(self) -> Range:
        """Bounds an integer image, with its padding and before the zero point comes off."""
        width = integer_width(element_type(self.root)) or 0
        own = range_of(self.root) if self.is_signed else Range.of_type(width, signed=False)
        return Range(min(own.low, int(self.fill)), max(own.high, int(self.fill)))

    def converted(self, type_name: str) -> "Image":
        if element_type(self.root) == type_name:
            return self
        root = building.cast_elements(self.root, type_name, signed=self.is_signed)
        return replace(self, root=root, view=replace(self.view, root=root))

    def padded_along_x(self, size: int) -> "Image":
        """Has the CPU pad the rows to `size`, if they run along one of the root's dimensions."""
        whole, runs = View.whole(self.root), [run for (run,) in self.view.dimensions]
        places = {run: place for place, (run,) in enumerate(whole.dimensions)}
        after = size - self.padding[1] - static(runs[2].size.static)
        if not (self.padding[1] or after > 0) or self.view.offset:
            return self
        if runs[2] not in places or any(run not in places and run.size != ONE for run in runs):
            return self
        widths = {places[runs[2]]: (self.padding[1], max(0, after))}
        root = building.padded(self.root, widths, self.fill)
        padded = View.whole(root).dimensions
        dimensions = (padded[places[run]] if run in places else (run,) for run in runs)
        view = View(root, tuple(dimensions))
        return replace(self, root=root, view=view, padding=(self.padding[0], 0))


class _Reading(NamedTuple):
    read: Read
    is_signed: bool
    zero_point: int


def image_of(values: ir.Value, loops: Loops, *, may_shift: bool) -> Image:
    """`values` has what the op multiplies or pools, in the shape of its operand."""
    choices = [(*_UNCHANGING, "arith.subi")] * may_shift + [_UNCHANGING, ()]
    for names in choices:
        outer = _reading(Tracer(_only(names)).trace(values))
        view = outer and _in_order(outer.read.view, loops)
        if outer and view:
            plain = Image(view.root, view, outer.is_signed, outer.zero_point)
            return _unpadded(values, loops, names, outer) or plain
    view = _in_order(View.whole(values), loops)
    assert view is not None
    return Image(values, view)


def _unpadded(
    values: ir.Value, loops: Loops, names: Sequence[str], outer: _Reading
) -> Image | None:
    """Looks through a pad with a constant, if that pads only the axes of the windows."""
    pad, seen = producer(outer.read.view.root), _in_order(outer.read.view, loops)
    if pad is None or pad.name != "tensor.pad" or len(pad.operands) > 1 or seen is None:
        return None
    fill = Tracer(_only(())).trace(ops_in(pad.regions[0].blocks[0])[-1].operands[0]).steps[-1]
    lows, highs = (list(pad.attributes[f"static_{side}"]) for side in ("low", "high"))
    if not isinstance(fill, Constant) or min(*lows, *highs) < 0 or seen.offset:
        return None
    whole = [run for (run,) in View.whole(pad.result).dimensions]
    places = [_dimension_along(dimension[0], whole) for dimension in seen.dimensions[1:3]]
    padded = {place for place, pair in enumerate(zip(lows, highs, strict=True)) if any(pair)}
    if not padded <= set(places) or len(padded) != sum(place in padded for place in places):
        return None

    def stretched(view: View) -> View | None:
        """Gives the padded tensor the addresses that it would have, were it not shifted."""
        if any(len(view.dimensions[place]) > 1 for place in padded):
            return None
        dimensions = (
            (Run(run.size, each[0].stride),) if place in padded else each
            for place, (each, run) in enumerate(zip(view.dimensions, whole, strict=True))
        )
        return replace(view, dimensions=tuple(dimensions))

    tracer, source = Tracer(_only(names)), pad.operands[0]
    for inside in (tracer.trace(source), Formula.reading(source)):
        tracer = Tracer(_only(names))
        tracer.known[pad.result] = inside.map_views(stretched) or Formula.reading(pad.result)
        inner = _reading(tracer.trace(values))
        if inner and (view := _in_order(inner.read.view, loops)) and view.root != pad.result:
            break
    else:
        return None
    padding, dimensions = [0, 0], list(view.dimensions)
    for axis, place in enumerate(places):
        if place is not None:
            padding[axis], (run,) = lows[place], dimensions[1 + axis]
            size = min(static(shape_of(source)[place]), static(run.size.static))
            dimensions[1 + axis] = (Run(constant(size), run.stride),)
    value = fill.value if outer.is_signed else fill.value % 2 ** (integer_width(fill.type) or 0)
    view, value = replace(view, dimensions=tuple(dimensions)), value - outer.zero_point
    y, x = padding
    return Image(view.root, view, *inner[1:], (y, x), value + inner.zero_point)


def _dimension_along(run: Run, whole: Sequence[Run]) -> int | None:
    """Finds the dimension of a tensor that the run goes along, one element at a time."""
    sizes = (run.size.static or 0, *(each.size.static or 0 for each in whole))
    fitting = (
        place
        for place, each in enumerate(whole)
        if each.stride == run.stride and 1 < sizes[0] <= sizes[1 + place]
    )
    return next(fitting, None)


def _only(names: Sequence[str]) -> Callable[[Structured], bool]:
    return lambda op: all(scalar.name in names for scalar in ops_in(op.body))


def _reading(formula: Formula) -> _Reading | None:
    """Matches a tensor's element that is widened, and then perhaps has a constant taken off."""
    steps, zero_point, is_signed = formula.steps, 0, True
    step = steps[-1]
    while isinstance(step, Apply) and step.name == "arith.extsi":
        step = steps[step.operands[0]]
    if isinstance(step, Apply) and step.name == "arith.subi":
        step, shift = (steps[place] for place in step.operands)
        while isinstance(shift, Apply) and shift.name == "arith.extsi":
            shift = steps[shift.operands[0]]
        if not isinstance(shift, Constant) or (integer_width(step.type) or 0) < 32:
            return None
        zero_point = int(shift.value)
    while isinstance(step, Apply) and step.name in WIDENING:
        # Extending with the sign and then with zeros is not one extension.
        if step.name == "arith.extsi" and not is_signed:
            return None
        is_signed, step = step.name != "arith.extui", steps[step.operands[0]]
    if not isinstance(step, Read) or not is_tensor(step.view.root) or step.type == "i1":
        return None
    bits = max(integer_width(step.type) or 0, zero_point.bit_length())
    return None if zero_point and bits > _LARGEST_SHIFTED else _Reading(step, is_signed, zero_point)


def _in_order(view: View, loops: Loops) -> View | None:
    """Gives none unless each dimension is one run through memory."""
    places = loops.image_dimensions
    dimensions = tuple((Run(ONE, ONE),) if at is None else view.dimensions[at] for at in places)
    return replace(view, dimensions=dimensions) if max(map(len, dimensions)) == 1 else None
