"""Finds the fewest loops that walk several views of one shape together."""

from collections.abc import Iterable, Sequence

from amdaie_flow.frontend.reading.extent import ONE, ZERO, Extent
from amdaie_flow.frontend.reading.view import Dimension, Run, View

Loop = tuple[Run, ...]
"""This tells how each view moves with the loop. Each has the size in its own terms."""


def loop_nest(views: Sequence[View]) -> list[Loop] | None:
    """Lists them outermost first, or gives None if no one nest has the ends of all the runs."""
    nest: list[Loop] = []
    for dimensions in zip(*(view.dimensions for view in views), strict=True):
        if (loops := _common_loops(dimensions)) is None:
            return None
        for loop in loops:
            if all(run.size == ONE for run in loop):
                continue
            if nest and all(map(Run.continues, nest[-1], loop)):
                pairs = zip(nest.pop(), loop, strict=True)
                loop = tuple(Run(outer.size * run.size, run.stride) for outer, run in pairs)
            nest.append(loop)
    return nest


def size_of_loop(loop: Loop) -> Extent:
    """Takes it from a view that moves with the loop, and static if any has it so."""
    return min(loop, key=lambda run: (run.size.static is None, run.stride == ZERO)).size


def moves_along(view: View, dimensions: Iterable[int]) -> bool:
    runs = (run for dimension in dimensions for run in view.dimensions[dimension])
    return any(run.stride != ZERO and run.size != ONE for run in runs)


def _common_loops(dimensions: Sequence[Dimension]) -> list[Loop] | None:
    remaining = [list(dimension) for dimension in dimensions]
    loops = []
    while edges := [runs[-1].size for runs in remaining if len(runs) > 1]:
        size = min(edges, key=lambda edge: edge.estimate)
        if not all(size.divides(edge) for edge in edges):
            return None
        loop = []
        for runs in remaining:
            runs[-1], inner = runs[-1].split(size)
            if len(runs) > 1 and runs[-1].size == ONE:
                runs.pop()
            loop.append(inner)
        loops.append(tuple(loop))
    return [tuple(runs[0] for runs in remaining), *reversed(loops)]
