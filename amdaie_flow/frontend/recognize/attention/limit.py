"""Stops an attention at the last key that its mask lets through, at a run-time position.

A decode step then reads the filled part of its KV cache, and not the whole of it.
"""

from dataclasses import dataclass

from iree.compiler import ir

from amdaie_flow.frontend.corrections.indices import drops_updates
from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.evaluation import evaluate_index
from amdaie_flow.frontend.reading.extent import ONE, Extent, extent_of
from amdaie_flow.frontend.reading.formula import Formula
from amdaie_flow.frontend.reading.structured import producer
from amdaie_flow.frontend.recognize.attention.band import Band, kept_run
from amdaie_flow.frontend.recognize.attention.diagonals import diagonal_steps
from amdaie_flow.frontend.recognize.attention.loops import Loops
from amdaie_flow.frontend.recognize.cache.scatters import written_blocks


@dataclass(frozen=True)
class Limit:
    """The first query sees no key after `position + offset`, and each later one a key more."""

    position: Formula
    offset: int
    queries: Extent
    keys: Extent
    is_exact: bool
    """The limit is known to lie within the keys, and stands in for the mask."""

    def build(self) -> Extent:
        """Makes the ops that count the keys to read."""
        first = building.add(evaluate_index(self.position), building.number(self.offset))
        queries, keys = building.index(self.queries), building.index(self.keys)
        count = building.add(first, queries)
        if self.is_exact:
            count = building.make("arith.maxsi", "index", count, building.number(0))
            return extent_of(building.make("arith.minsi", "index", count, keys))
        return extent_of(building.select(building.fits(first, queries, keys), count, keys))


def split_limit(
    scores: Formula, scale: float, loops: Loops
) -> tuple[Limit | None, Band | None, Formula]:
    """Also gives the bounds among the keys up to the limit, and the scores within those."""
    (key_loop,) = loops.keys
    steps = {n: x for n, x in diagonal_steps(scores, key_loop).items() if x.position is not None}
    frames = {(each.query_loop, each.position) for each in steps.values()}
    if len(frames) != 1:
        return None, None, scores
    ((query_loop, position),) = frames
    run = kept_run(scores, scale, steps, set().union(*(each.cuts for each in steps.values())))
    if run is None or run.after is None or query_loop not in (None, *loops.rows):
        return None, None, scores
    assert position is not None
    queries = ONE if query_loop is None else loops.sizes[query_loop]
    # Bounds count along a loop over queries, so a window round one query stays a mask.
    is_exact = (
        not run.hides_finitely
        and (query_loop is not None or run.before is None)
        and _is_checked(loops.key.root, position, run.after, queries, loops.sizes[key_loop])
    )
    limit = Limit(position, run.after, queries, loops.sizes[key_loop], is_exact)
    if not is_exact:
        return limit, None, scores
    before = None if run.before is None else run.before + run.after
    return limit, None if query_loop is None else Band(query_loop, before, 0, True), run.scores


def _is_checked(
    cache: ir.Value, position: Formula, offset: int, queries: Extent, keys: Extent
) -> bool:
    """Tells whether an append to the cache fails unless the limit lies within the keys."""
    if (op := producer(cache)) is None or drops_updates(op):
        return False
    return any(
        (span.position, span.size, span.room) == (position, queries, keys) and span.offset >= offset
        for spans in written_blocks(op)
        for span in spans
    )
