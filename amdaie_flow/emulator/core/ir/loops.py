"""The loops of a function."""

from collections import Counter
from typing import NamedTuple

from amdaie_flow.emulator.core.ir.program import Function


class Loop(NamedTuple):
    header: str
    latch: str
    blocks: frozenset[str]


def find_loops(function: Function) -> list[Loop]:
    """One for each edge that goes back, so every cycle of blocks holds a header."""
    entry = next(iter(function.blocks))
    loops, seen = [], {entry}
    path = {entry: iter(function.successors(entry))}
    while path:
        label = next(reversed(path))
        successor = next(path[label], None)
        if successor is None:
            path.popitem()
        elif successor in path:
            loops.append(Loop(successor, label, _between(function, successor, label)))
        elif successor not in seen:
            seen.add(successor)
            path[successor] = iter(function.successors(successor))
    return loops


def trip_promises(function: Function, loops: list[Loop]) -> dict[Loop, tuple[int, ...]]:
    """A loop's trips are well defined only if no other has the same header or latch."""
    headers, latches = Counter(loop.header for loop in loops), Counter(loop.latch for loop in loops)
    return {
        loop: trips
        for loop in loops
        if (trips := function.blocks[loop.latch][-1].trips)
        and headers[loop.header] == latches[loop.latch] == 1
    }


def _between(function: Function, header: str, latch: str) -> frozenset[str]:
    blocks, pending = {header}, [latch]
    while pending:
        if (label := pending.pop()) not in blocks:
            blocks.add(label)
            pending += function.predecessors[label]
    return frozenset(blocks)
