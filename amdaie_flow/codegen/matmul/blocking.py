"""Chooses the multiplier, how many blocks of C stay in accumulators, and how far k is unrolled."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from amdaie_flow.codegen.llvm.types import BF16
from amdaie_flow.codegen.matmul.multiplier import Costs, Multiplier, Slots

_LOOP_LATENCY = 25
"""A pipelined loop takes this many cycles to set up, fill and drain."""
_POINTER_STEPS = Slots(loads=3)
_BUNDLES_FOR_DOUBLE_TIME = 4000
"""Program memory has a price: 40 bundles more must save 1% of the time."""
_MAX_BUNDLES = 160


class Group(NamedTuple):
    """One trip of the innermost loop multiplies this many blocks."""

    rows: int
    depth: int
    columns: int


class Blocking(NamedTuple):
    multiplier: Multiplier
    group: Group
    repeats: int = 1
    """This many groups along k are added up before the accumulators are stored."""


class Run(NamedTuple):
    """A run covers `trips` times `length` blocks of one axis, from block `start` on."""

    start: int
    trips: int
    length: int


def runs(blocks: int, length: int) -> list[Run]:
    """Return whole groups, and then a shorter one for what is left."""
    trips, rest = divmod(blocks, length)
    return [Run(0, trips, length), *([Run(blocks - rest, 1, rest)] if rest else [])]


def choose_blocking(multipliers: Sequence[Multiplier]) -> Blocking:
    return min((each for multiplier in multipliers for each in _candidates(multiplier)), key=_price)


def _candidates(multiplier: Multiplier) -> Iterator[Blocking]:
    blocked, max_staged = multiplier.blocked, multiplier.costs.max_staged
    for group in _groups(multiplier):
        repeats, rest = 1, 0
        if blocked.matmul.result_type == BF16:  # Storing rounds, so it must happen only once.
            repeats, rest = divmod(blocked.depth.size, group.depth)
        can_stage = repeats == 1 and group.depth * group.columns <= (max_staged or 0)
        if rest == 0 and (max_staged is None or can_stage):
            yield Blocking(multiplier, group, repeats)


def _groups(multiplier: Multiplier) -> Iterator[Group]:
    blocked, costs = multiplier.blocked, multiplier.costs
    for rows in range(1, min(blocked.rows.size, costs.max_accumulators) + 1):
        widest = min(
            blocked.columns.size, costs.max_accumulators // rows, costs.max_operands - rows
        )
        for columns in range(1, widest + 1):
            deepest = max(1, _MAX_BUNDLES // (rows * columns * costs.macs))
            for depth in range(1, min(blocked.depth.size, deepest) + 1):
                yield Group(rows, depth, columns)


def _price(blocking: Blocking) -> tuple[float, float]:
    blocked, costs = blocking.multiplier.blocked, blocking.multiplier.costs
    sizes = (blocked.rows.size, blocked.depth.size, blocked.columns.size)
    cycles = bundles = 0.0
    for rows, depth, columns in itertools.product(*map(runs, sizes, blocking.group)):
        trip = _trip_cycles(costs, Group(rows.length, depth.length, columns.length))
        if blocking.repeats > 1:  # Nothing then hides the loads and stores of C.
            cycles += rows.trips * columns.trips * (2 * _LOOP_LATENCY + trip / 2)
        staging = depth.length * columns.length * costs.staging.cycles
        # Staging comes between the loops over rows, which are otherwise run together.
        overhead = columns.trips * (staging + 2 * _LOOP_LATENCY) if staging else _LOOP_LATENCY
        cycles += depth.trips * (rows.trips * columns.trips * trip + overhead)
        bundles += trip + (staging + _LOOP_LATENCY) / 2
    return max(bundles - _MAX_BUNDLES, 0), cycles * (1 + bundles / _BUNDLES_FOR_DOUBLE_TIME)


def _trip_cycles(costs: Costs, group: Group) -> int:
    counted = (
        (group.rows * group.depth, costs.a),
        (group.columns * group.depth, costs.b),
        (group.rows * group.columns, costs.c),
        (math.prod(group), Slots(macs=costs.macs)),
        (1, _POINTER_STEPS),
    )
    slots = Slots(*(sum(n * each[slot] for n, each in counted) for slot in range(len(Slots()))))
    return max(slots.cycles, group.depth * costs.wait)
