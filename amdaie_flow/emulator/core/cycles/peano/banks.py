"""The stalls that a block would suffer if two of its streams of accesses shared a bank."""

from collections import defaultdict
from itertools import combinations
from typing import NamedTuple

from amdaie_flow.emulator.core.cycles.peano.table import Issues
from amdaie_flow.emulator.core.state import STALL_PARTS

_REACH = 4
"""Peano's own schedule is taken to put an access within this many cycles of where ours does."""


class Stall(NamedTuple):
    """The block takes longer by `parts` whenever the two pointers lie in one bank."""

    first: str
    second: str
    parts: int


def bank_stalls(issues: Issues, period: int) -> list[Stall]:
    """Two accesses to one bank in one cycle cost one more. This counts the expected meetings."""
    pointers: dict[tuple[str, bool], str] = {}
    turns: dict[tuple[str, bool], set[int]] = defaultdict(set)
    for node, cycles in issues.items():
        if node.access:
            stream = node.access.object, node.access.is_store
            pointers.setdefault(stream, node.access.pointer)
            turns[stream].update(cycle % period for cycle in cycles)
    near = {shift % period for shift in range(-_REACH, _REACH + 1)}
    stalls = []
    for first, second in combinations(turns, 2):
        if first[1] and second[1]:  # There is only one store slot.
            continue
        others = turns[second]
        meetings = sum((turn + shift) % period in others for turn in turns[first] for shift in near)
        if parts := round(STALL_PARTS * meetings / len(near)):
            stalls.append(Stall(pointers[first], pointers[second], parts))
    return stalls
