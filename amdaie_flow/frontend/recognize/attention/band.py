"""Turns causal and sliding-window masks into bounds on the keys that a query sees.

Between the cuts of its diagonal steps the scores' formula is folded. If the result hides the keys
at either end, and is the same in all the rest, the bounds and that rest say it all.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from amdaie_flow.frontend.reading.extent import Extent
from amdaie_flow.frontend.reading.folding import fold
from amdaie_flow.frontend.reading.formula import Formula
from amdaie_flow.frontend.recognize.attention.diagonals import Diagonals, diagonal_steps
from amdaie_flow.frontend.recognize.attention.scores import in_f32, score_interval

_UNDERFLOW = 104
"""The `exp` of anything below minus this is zero in f32."""


@dataclass(frozen=True)
class Band:
    """Its fields mean what they do in `amdaie.attention`."""

    query_loop: int
    keys_before: int | None
    keys_after: int | None
    from_end: bool


@dataclass(frozen=True)
class KeptRun:
    """A query sees the keys from `before` places before it to `after` places after it."""

    before: int | None
    after: int | None
    scores: Formula
    """All of those keys have these."""
    hides_finitely: bool
    """Some other key's score is finite, and vanishes only beside that of a key in the run."""


def split_band(
    scores: Formula, scale: float, sizes: Sequence[Extent], rows: Sequence[int], key_loop: int
) -> tuple[Band | None, Formula]:
    """Gives the bounds, and the scores of the keys within them."""
    steps = {n: x for n, x in diagonal_steps(scores, key_loop).items() if x.position is None}
    frames = {(each.query_loop, each.from_end) for each in steps.values()}
    if len(frames) != 1:
        return None, scores
    ((query_loop, from_end),) = frames
    if query_loop is None or query_loop not in rows:
        return None, scores
    queries, keys = sizes[query_loop], sizes[key_loop]
    behind, ahead = (size.static or math.inf for size in (queries, keys)[:: -1 if from_end else 1])
    every_cut = set().union(*(each.cuts for each in steps.values()))
    run = kept_run(scores, scale, steps, (cut for cut in every_cut if 1 - behind < cut < ahead))
    if run is None:
        return None, scores
    if run.before is None and run.after is None:
        return None, run.scores
    band = Band(query_loop, run.before, run.after, from_end)
    if run.hides_finitely and not _leaves_a_key(band, queries, keys):
        return None, scores
    return band, run.scores


def kept_run(
    scores: Formula, scale: float, steps: Mapping[int, Diagonals], distances: Iterable[int]
) -> KeptRun | None:
    """The steps change at the `distances`. None means that the keys seen are not one such run."""
    cuts = sorted(distances)
    # Piece n lies between cuts n - 1 and n.
    pieces = [
        in_f32(fold(scores, {place: each.value(distance) for place, each in steps.items()}))
        for distance in [cuts[0] - 1 if cuts else 0, *cuts]
    ]
    # A finite score hides its key only if it lies so far under another that its `exp` is zero.
    intervals = [score_interval(piece, scale) for piece in pieces]
    highest = max(each.low for each in intervals)
    seen = [place for place, each in enumerate(intervals) if not _hides(each.high, highest)]
    if not seen or any(piece != pieces[seen[0]] for piece in pieces[seen[0] : seen[-1] + 1]):
        return None
    hidden = (each for place, each in enumerate(intervals) if place not in seen)
    return KeptRun(
        -cuts[seen[0] - 1] if seen[0] else None,
        cuts[seen[-1]] - 1 if seen[-1] < len(cuts) else None,
        pieces[seen[0]],
        any(each.high > -math.inf for each in hidden),
    )


def _hides(score: float, beside: float) -> bool:
    return score == -math.inf or beside - score > _UNDERFLOW


def _leaves_a_key(band: Band, queries: Extent, keys: Extent) -> bool:
    """Tells whether it does for every query, whatever the lengths at run time."""
    before, after = (math.inf if x is None else x for x in (band.keys_before, band.keys_after))
    if queries == keys:
        surplus: float = 0
    elif queries.static is None or band.from_end:
        surplus = math.inf
    else:
        surplus = queries.static - (keys.static or 1)
    return min(before, after) >= 0 and surplus <= (after if band.from_end else before)
