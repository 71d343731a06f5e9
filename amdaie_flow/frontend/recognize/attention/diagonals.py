"""Finds the steps of a formula that depend only on how far a key lies after its query."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from iree.compiler import ir
from numpy.lib.stride_tricks import as_strided

from amdaie_flow.frontend.reading.constants import stored_elements
from amdaie_flow.frontend.reading.extent import ONE, ZERO, Extent, extent_of, static_sum
from amdaie_flow.frontend.reading.folding import comparison_of, constant_of
from amdaie_flow.frontend.reading.formula import Apply, Constant, Formula, Position, Read, Step
from amdaie_flow.frontend.reading.structured import is_tensor, producer
from amdaie_flow.frontend.reading.trace import MAX_DEPTH
from amdaie_flow.frontend.reading.view import View

_WIDE_INTEGERS = ("index", "i64", "i32")
_SAME_NUMBER = ("arith.index_cast", "arith.extsi", "arith.trunci")
_SIGNS = {"arith.addi": 1, "arith.subi": -1}
_MAX_CUTS = 4
_MAX_COEFFICIENT = 2**24
"""Sums of positions and sizes with smaller constants and coefficients do not wrap."""

_Linear = Counter[int | Extent]
"""This holds the coefficients of loops, of run-time values, and of `ONE`."""


@dataclass(frozen=True)
class Diagonals:
    """Holds a value for each distance: the key's index less the query's."""

    query_loop: int
    from_end: bool
    """Tells whether both are counted from their ends."""
    cuts: frozenset[int]
    """At these distances the value may differ from the one before."""
    value: Callable[[int], Constant]


def diagonal_steps(formula: Formula, key_loop: int) -> dict[int, Diagonals]:
    """Gives them by their places. Each view has a run for each loop."""
    found, linear = {}, _linear_steps(formula)
    for place, step in enumerate(formula.steps):
        if isinstance(step, Read):
            found[place] = _stored(step, key_loop)
        elif isinstance(step, Apply):
            found[place] = _compared(formula, linear, step, key_loop)
    return {place: diagonals for place, diagonals in found.items() if diagonals is not None}


def _compared(
    formula: Formula, linear: Sequence[_Linear | None], step: Apply, key_loop: int
) -> Diagonals | None:
    """Reads a comparison of positions, or of the size of their difference with a constant."""
    if step.name != "arith.cmpi" or (test := comparison_of(step)) is None:
        return None
    left, right = (formula.steps[place] for place in step.operands)
    if isinstance(left, Apply) and left.name == "math.absi" and isinstance(right, Constant):
        difference, limit = _combined(linear[left.operands[0]], Counter(), 1), int(right.value)
        measure: Callable[[int], int] = abs
    else:
        difference, limit, measure = (
            _combined(linear[step.operands[0]], linear[step.operands[1]], -1),
            0,
            int,
        )
    if difference is None or (sign := difference.pop(key_loop, 0)) not in (1, -1):
        return None
    number = difference.pop(ONE, 0)
    loops = [each for each in difference if isinstance(each, int)]
    if len(loops) != 1 or difference.pop(loops[0]) != -sign:
        return None
    if difference and not _are_lengths(difference, formula.views, loops[0], key_loop, sign):
        return None
    edges = (sign * (edge - number) for edge in (limit, -limit))
    return Diagonals(
        loops[0],
        bool(difference),
        frozenset(cut for edge in edges for cut in (edge, edge + 1)),
        lambda distance: constant_of(test(measure(sign * distance + number), limit), "i1"),
    )


def _are_lengths(terms: _Linear, views: Sequence[View], query: int, key: int, sign: int) -> bool:
    """Tells whether the terms are the number of queries less the number of keys."""
    queries, keys = ({view.sizes[loop] for view in views} for loop in (query, key))
    return any(terms == {first: sign, second: -sign} for first in queries for second in keys)


def _linear_steps(formula: Formula) -> list[_Linear | None]:
    """Gives each step as a sum of positions and sizes, where it is one that cannot wrap."""
    sizes = {size for view in formula.views for size in view.sizes}
    found: list[_Linear | None] = []
    for step in formula.steps:
        terms = _linear(step, found) if step.type in _WIDE_INTEGERS else None
        is_small = terms is not None and all(
            abs(coefficient) < _MAX_COEFFICIENT
            and (isinstance(term, int) or term.is_size or term in sizes)
            for term, coefficient in terms.items()
        )
        found.append(terms if is_small else None)
    return found


def _linear(step: Step, earlier: Sequence[_Linear | None]) -> _Linear | None:
    if isinstance(step, Constant):
        return Counter({ONE: int(step.value)})
    if isinstance(step, Position) or (isinstance(step, Read) and _counts(step.view.root)):
        return _address(step.view)
    if isinstance(step, Read) and not is_tensor(step.view.root):
        return _scalar(step.view.root)
    if isinstance(step, Apply) and step.name in _SAME_NUMBER:
        return earlier[step.operands[0]]
    if isinstance(step, Apply) and step.name in _SIGNS:
        return _combined(earlier[step.operands[0]], earlier[step.operands[1]], _SIGNS[step.name])
    return None


def _counts(tensor: ir.Value) -> bool:
    """Tells whether it is a stored 0, 1, 2, ..., as JAX writes its positions."""
    elements = stored_elements(tensor)
    return elements is not None and np.array_equal(elements, np.arange(elements.size))


def _address(view: View) -> _Linear | None:
    strides = [run.stride.static for (run,) in view.dimensions]
    moving: _Linear = Counter({loop: stride for loop, stride in enumerate(strides) if stride})
    return None if None in strides else _sum(moving, *map(_term, view.offset))


def _combined(left: _Linear | None, right: _Linear | None, sign: int) -> _Linear | None:
    return None if left is None or right is None else _sum(left, _times(right, sign))


def _scalar(value: ir.Value) -> _Linear:
    pending, total = [(value, 1)], Counter[int | Extent]()
    for visited, (value, sign) in enumerate(pending):
        op = producer(value) if visited < MAX_DEPTH else None
        if op and op.name in _SIGNS:
            pending += [(op.operands[0], sign), (op.operands[1], sign * _SIGNS[op.name])]
        elif op and op.name == "arith.index_cast" and str(op.operands[0].type) in _WIDE_INTEGERS:
            pending.append((op.operands[0], sign))
        else:
            total = _sum(total, _times(_term(extent_of(value)), sign))
    return total


def _term(extent: Extent) -> _Linear:
    return Counter({extent: 1} if extent.static is None else {ONE: extent.static})


def _times(terms: _Linear, factor: int) -> _Linear:
    return Counter({term: coefficient * factor for term, coefficient in terms.items()})


def _sum(*parts: _Linear) -> _Linear:
    total: _Linear = Counter()
    for part in parts:
        total.update(part)
    return Counter({term: coefficient for term, coefficient in total.items() if coefficient})


def _stored(read: Read, key_loop: int) -> Diagonals | None:
    """Reads a constant matrix whose diagonals each hold one value, perhaps copied for each head."""
    runs = {loop: run for loop, (run,) in enumerate(read.view.dimensions) if run.stride != ZERO}
    if key_loop not in runs or len(runs) < 2:
        return None
    if (elements := stored_elements(read.view.root)) is None:
        return None
    strides = [run.stride.static or 0 for run in runs.values()]
    if min(strides) <= 0 or (offset := static_sum(read.view.offset)) is None or offset < 0:
        return None
    elements = elements[offset:]
    # A slice of run-time length is judged by all that it could take before the next stride.
    rooms = (min((x for x in strides if x > stride), default=elements.size) for stride in strides)
    sizes = [
        run.size.static or -(-room // stride)
        for run, room, stride in zip(runs.values(), rooms, strides, strict=True)
    ]
    if 0 in sizes:
        return None
    if np.dot(np.subtract(sizes, 1), strides) >= elements.size:
        return None
    values = as_strided(elements, sizes, [stride * elements.itemsize for stride in strides])
    loops = list(runs)
    for query_loop in (loop for loop in loops if loop != key_loop):
        planes = np.moveaxis(values, (loops.index(query_loop), loops.index(key_loop)), (-2, -1))
        matrix = planes.reshape(-1, *planes.shape[-2:])[0]
        if (planes == matrix).all() and (matrix[1:, 1:] == matrix[:-1, :-1]).all():
            return _of_matrix(matrix, query_loop, read.type)
    return None


def _of_matrix(matrix: np.ndarray, query_loop: int, type_name: str) -> Diagonals | None:
    line, first = np.concatenate([matrix[::-1, 0], matrix[0, 1:]]), 1 - len(matrix)
    cuts = np.flatnonzero(line[1:] != line[:-1]) + 1 + first
    if len(cuts) > _MAX_CUTS:
        return None

    def value(distance: int) -> Constant:
        return constant_of(line[np.clip(distance - first, 0, len(line) - 1)], type_name)

    return Diagonals(query_loop, False, frozenset(map(int, cuts)), value)
