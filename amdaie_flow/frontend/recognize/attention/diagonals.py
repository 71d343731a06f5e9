"""Finds the steps of a formula that depend only on how far a key lies after its query."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided

from amdaie_flow.frontend.reading.constants import stored_elements
from amdaie_flow.frontend.reading.extent import ONE, ZERO, static_sum
from amdaie_flow.frontend.reading.folding import comparison_of, constant_of
from amdaie_flow.frontend.reading.formula import Apply, Constant, Formula, Read
from amdaie_flow.frontend.reading.linear import Linear, Term, combined, linear_steps, positions

_MAX_CUTS = 4


@dataclass(frozen=True)
class Diagonals:
    """Holds a value for each distance: the key's index less the query's."""

    query_loop: int | None
    """Only a distance from a position may lack it."""
    from_end: bool
    """Tells whether both are counted from their ends."""
    cuts: frozenset[int]
    """At these distances the value may differ from the one before."""
    value: Callable[[int], Constant]
    position: Formula | None = None
    """The queries are counted from this run-time value."""


def diagonal_steps(formula: Formula, key_loop: int) -> dict[int, Diagonals]:
    """Gives them by their places. Each view has a run for each loop."""
    found, linear = {}, linear_steps(formula)
    for place, step in enumerate(formula.steps):
        if isinstance(step, Read):
            found[place] = _stored(step, key_loop)
        elif isinstance(step, Apply):
            found[place] = _compared(formula, linear, step, key_loop)
    return {place: diagonals for place, diagonals in found.items() if diagonals is not None}


def _compared(
    formula: Formula, linear: Sequence[Linear | None], step: Apply, key_loop: int
) -> Diagonals | None:
    """Reads a comparison of positions, or of the size of their difference with a constant."""
    if step.name != "arith.cmpi" or (test := comparison_of(step)) is None:
        return None
    left, right = (formula.steps[place] for place in step.operands)
    if isinstance(left, Apply) and left.name == "math.absi" and isinstance(right, Constant):
        difference, limit = combined(linear[left.operands[0]], Counter(), 1), int(right.value)
        measure: Callable[[int], int] = abs
    else:
        difference, limit, measure = (
            combined(linear[step.operands[0]], linear[step.operands[1]], -1),
            0,
            int,
        )
    if difference is None or (sign := difference.pop(key_loop, 0)) not in (1, -1):
        return None
    number = difference.pop(ONE, 0)
    loops = [each for each in difference if isinstance(each, int)]
    position = next(iter(positions(difference)), None)
    counted: list[Term] = [*loops, *filter(None, [position])]
    if len(loops) > 1 or not counted or any(difference.pop(each) != -sign for each in counted):
        return None
    if difference and (position or not _are_lengths(difference, formula, loops[0], key_loop, sign)):
        return None
    edges = (sign * (edge - number) for edge in (limit, -limit))
    return Diagonals(
        next(iter(loops), None),
        bool(difference),
        frozenset(cut for edge in edges for cut in (edge, edge + 1)),
        lambda distance: constant_of(test(measure(sign * distance + number), limit), "i1"),
        position,
    )


def _are_lengths(terms: Linear, formula: Formula, query: int, key: int, sign: int) -> bool:
    """Tells whether the terms are the number of queries less the number of keys."""
    queries, keys = ({view.sizes[loop] for view in formula.views} for loop in (query, key))
    return any(terms == {first: sign, second: -sign} for first in queries for second in keys)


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
