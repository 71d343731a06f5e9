"""A loop over tiles is traced for two trips, which shows whether Python carries anything over."""

import inspect
import linecache
import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from numbers import Number
from types import FrameType

import numpy as np
from xdsl.ir import Block

from amdaie_flow.tile.trace import CARRY_ADVICE, Dimension, Scope, Trace
from amdaie_flow.tile.values import Size, Tile
from amdaie_passes.dialects import tl
from amdaie_passes.equivalence import fingerprint
from amdaie_passes.errors import Error


@dataclass(frozen=True, eq=False)
class Index:
    """It stands for one trip's tile of a dimension."""

    name: str
    dimension: Dimension

    def __repr__(self) -> str:
        return self.name


def trips(dimensions: Sequence[Dimension]) -> Iterator[Index | tuple[Index, ...]]:
    trace, here = Trace.current(), inspect.currentframe()
    assert here is not None and here.f_back is not None
    frame, line = here.f_back, trace.line
    indices = tuple(map(Index, _names(trace, frame, len(dimensions)), dimensions))
    trace.loop_sizes |= {each.name: each.dimension for each in indices}
    # The loops of the grid are one op, and inner ones are nested.
    levels = [indices] if len(trace.scopes) == 1 else [(each,) for each in indices]
    sizes = [[Size(each.dimension).as_tile().value for each in level] for level in levels]
    names, found = len(trace.loop_names), []
    for is_rehearsal in (True, False):
        del trace.loop_names[names:]
        ops = []
        for level, values in zip(levels, sizes, strict=True):
            block = Block()
            ops.append(trace.add(tl.TilesOp([each.name for each in level], values, block), line))
            trace.scopes.append(Scope(block, {each.name: each for each in level}))
        depth = len(trace.scopes)
        yield indices if len(indices) > 1 else indices[0]
        if len(trace.scopes) != depth:
            raise Error("a loop over tiles inside this one was left early")
        for _ in levels:
            for memory, (tile, last_set) in trace.scopes[-1].written.items():
                trace.add(tl.StoreOp(tile, memory), last_set)
            trace.scopes.pop()
        variables = {name: _state(trace, value) for name, value in frame.f_locals.items()}
        found.append((fingerprint(ops[0].regions[0]), variables))
        if is_rehearsal:
            ops[0].detach()
            ops[0].drop_all_references()
    _check_alike(*found)


def _check_alike(*trips: tuple[Hashable, dict[str, object]]) -> None:
    (first_ops, before), (second_ops, after) = trips
    for name, state in after.items():
        if before.get(name) != state:
            raise Error(
                f"the Python variable `{name}` changes from trip to trip of this loop, which the "
                f"cores cannot follow; {CARRY_ADVICE}"
            )
    if first_ops != second_ops:
        raise Error(f"this loop's second trip differs from its first; {CARRY_ADVICE}")


def _state(trace: Trace, value: object, depth: int = 4) -> object:
    """Gives what must be the same after every trip. A trip's own tiles are all alike."""
    match value:
        case Tile():
            return id(value.base) if trace.is_visible(value.base) else "a tile of the trip"
        case Size():
            return id(value.dimension)
        case Number() | str() | None:
            return repr(value)
        case np.ndarray():
            return value.tobytes()
        case dict() if depth:
            return _state(trace, list(value.items()), depth - 1)
        case list() | tuple() | set() if depth:
            return [_state(trace, each, depth - 1) for each in value]
    return type(value).__name__


def _names(trace: Trace, frame: FrameType, wanted: int) -> list[str]:
    """Messages and the IR call a loop what the `for` statement does, if its source is there."""
    statement = re.search(
        r"\bfor (.+?) in ", linecache.getline(frame.f_code.co_filename, frame.f_lineno)
    )
    stems = re.findall(r"\b[A-Za-z_][A-Za-z0-9_]*\b", statement[1]) if statement else []
    for stem in stems if len(stems) == wanted else ["i"] * wanted:
        candidates = (f"{stem}{number if number > 1 else ''}" for number in count(1))
        trace.loop_names.append(next(x for x in candidates if x not in trace.loop_names))
    return trace.loop_names[-wanted:]
