"""Reads the integer steps of a formula as sums of loop indices, sizes and one run-time position."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from iree.compiler import ir

from amdaie_flow.frontend.reading.constants import stored_elements
from amdaie_flow.frontend.reading.extent import ONE, Extent, extent_of
from amdaie_flow.frontend.reading.formula import (
    Apply,
    Computed,
    Constant,
    Formula,
    Position,
    Read,
    Step,
)
from amdaie_flow.frontend.reading.nest import moves_along
from amdaie_flow.frontend.reading.structured import is_tensor, producer
from amdaie_flow.frontend.reading.trace import MAX_DEPTH
from amdaie_flow.frontend.reading.view import View

Term = int | Extent | Formula
"""A term is a loop, a size or `ONE`, or a position: one integer that the data gives."""
Linear = Counter[Term]

_WIDE_INTEGERS = ("index", "i64", "i32")
_SAME_NUMBER = ("arith.index_cast", "arith.extsi", "arith.trunci")
_SIGNS = {"arith.addi": 1, "arith.subi": -1}
_MAX_COEFFICIENT = 2**24
"""Sums of indices and sizes with smaller constants and coefficients do not wrap."""


def linear_steps(formula: Formula) -> list[Linear | None]:
    """Gives each step's sum, if any. It cannot wrap as long as its position, if any, is small.

    Each view has one run for each loop.
    """
    sizes = {size for view in formula.views for size in view.sizes}
    found: list[Linear | None] = []
    for place, step in enumerate(formula.steps):
        terms = _linear(step, found) if step.type in _WIDE_INTEGERS else None
        is_small = terms is not None and all(
            abs(coefficient) < _MAX_COEFFICIENT
            and (not isinstance(term, Extent) or term.is_size or term in sizes)
            for term, coefficient in terms.items()
        )
        found.append(terms if is_small else _position(formula, place))
    return found


def combined(left: Linear | None, right: Linear | None, sign: int) -> Linear | None:
    """Two positions could hide each other's wrapping, so they give None."""
    if left is None or right is None or (positions(left) and positions(right)):
        return None
    return _sum(left, _times(right, sign))


def positions(terms: Linear) -> list[Formula]:
    return [term for term in terms if isinstance(term, Formula)]


def _linear(step: Step, earlier: Sequence[Linear | None]) -> Linear | None:
    if isinstance(step, Constant):
        return Counter({ONE: int(step.value)})
    if isinstance(step, Position) or (isinstance(step, Read) and _counts(step.view.root)):
        return _address(step.view)
    if isinstance(step, Read) and not is_tensor(step.view.root):
        return _scalar(step.view.root)
    if isinstance(step, Apply) and step.name in _SAME_NUMBER:
        return earlier[step.operands[0]]
    if isinstance(step, Apply) and step.name in _SIGNS:
        return combined(earlier[step.operands[0]], earlier[step.operands[1]], _SIGNS[step.name])
    return None


def _position(formula: Formula, place: int) -> Linear | None:
    if formula.steps[place].type not in _WIDE_INTEGERS:
        return None
    part = formula.part(place)
    if any(isinstance(step, Computed) or not step.type.startswith("i") for step in part.steps):
        return None
    uniform = part.map_views(
        lambda view: (
            None if moves_along(view, range(len(view.dimensions))) else view.select(()).shifted()
        )
    )
    return None if uniform is None else Counter({uniform: 1})


def _counts(tensor: ir.Value) -> bool:
    """Tells whether it is a stored 0, 1, 2, ..., as JAX writes its positions."""
    elements = stored_elements(tensor)
    return elements is not None and np.array_equal(elements, np.arange(elements.size))


def _address(view: View) -> Linear | None:
    strides = [run.stride.static for (run,) in view.dimensions]
    moving: Linear = Counter({loop: stride for loop, stride in enumerate(strides) if stride})
    return None if None in strides else _sum(moving, *map(_term, view.offset))


def _scalar(value: ir.Value) -> Linear:
    pending, total = [(value, 1)], Counter[Term]()
    for visited, (value, sign) in enumerate(pending):
        op = producer(value) if visited < MAX_DEPTH else None
        if op and op.name in _SIGNS:
            pending += [(op.operands[0], sign), (op.operands[1], sign * _SIGNS[op.name])]
        elif op and op.name == "arith.index_cast" and str(op.operands[0].type) in _WIDE_INTEGERS:
            pending.append((op.operands[0], sign))
        else:
            total = _sum(total, _times(_term(extent_of(value)), sign))
    return total


def _term(extent: Extent) -> Linear:
    return Counter({extent: 1} if extent.static is None else {ONE: extent.static})


def _times(terms: Linear, factor: int) -> Linear:
    return Counter({term: coefficient * factor for term, coefficient in terms.items()})


def _sum(*parts: Linear) -> Linear:
    total: Linear = Counter()
    for part in parts:
        total.update(part)
    return Counter({term: coefficient for term, coefficient in total.items() if coefficient})
