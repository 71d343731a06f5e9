"""Chooses the multiplier, how many blocks of C stay in accumulators, and how far k is unrolled."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from amdaie_flow.codegen.llvm.types import BF16
from amdaie_flow.codegen.matmul.multiplier import Costs, Multiplier, Slots

_CALL_CYCLES = 75
"""A loop in a function of its own takes this long to call, fill and drain."""
_INNER_LOOP_CYCLES = 45
_POINTER_STEPS = Slots(loads=4)
_HANDOVER_CYCLES = 10
"""The MACs pause this long while all of the accumulators are stored and loaded again."""
_MOST_INTERVAL = 58
"""Peano pipelines no loop whose trips start more than 60 cycles apart."""
_UNPIPELINED_CYCLES = 30
_BUNDLES_FOR_DOUBLE_TIME = 4000
"""Program memory has a price: 40 bundles more must save 1% of the time."""
_MOST_BUNDLES = 360
_MOST_MACS = 128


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
        whole, rest = divmod(blocked.depth.size, group.depth)
        # Storing a bf16 rounds it, so that must happen only once.
        can_sweep = blocked.matmul.result_type != BF16 or group.depth == blocked.depth.size
        if can_sweep and (max_staged is None or group.depth * group.columns <= max_staged):
            yield Blocking(multiplier, group)
        if whole > 1 and rest == 0 and max_staged is None:
            yield Blocking(multiplier, group, whole)


def _groups(multiplier: Multiplier) -> Iterator[Group]:
    blocked, costs = multiplier.blocked, multiplier.costs
    for rows in range(1, min(blocked.rows.size, costs.max_accumulators) + 1):
        widest = min(
            blocked.columns.size, costs.max_accumulators // rows, costs.max_operands - rows
        )
        for columns in range(1, widest + 1):
            deepest = max(1, _MOST_MACS // (rows * columns * costs.macs))
            for depth in range(1, min(blocked.depth.size, deepest) + 1):
                yield Group(rows, depth, columns)


def _price(blocking: Blocking) -> tuple[float, ...]:
    (multiplier, group, repeats), cycles, bundles = blocking, 0.0, 0.0
    blocked, costs = multiplier.blocked, multiplier.costs
    sizes = (blocked.rows.size, blocked.depth.size // repeats, blocked.columns.size)
    for rows, depth, columns in itertools.product(*map(runs, sizes, group)):
        part = Group(rows.length, depth.length, columns.length)
        trip = (_sweeping_trip if repeats == 1 else _inner_trip)(costs, part)
        whole = trip * repeats
        if repeats > 1:  # Nothing then hides the loads and stores of C.
            whole += _INNER_LOOP_CYCLES + 2 * part.rows * part.columns * costs.c.stores
        staging = part.depth * part.columns * costs.staging.cycles
        # Staging comes between the loops over rows, which are otherwise run together.
        overhead = columns.trips * (staging + 2 * _CALL_CYCLES) if staging else _CALL_CYCLES
        cycles += depth.trips * (rows.trips * columns.trips * whole + overhead)
        bundles += trip + (staging + _CALL_CYCLES) / 4
    growth = bundles * multiplier.builder.size_weight / _BUNDLES_FOR_DOUBLE_TIME
    # Of two groups that tie, aie2 schedules the taller one better. On aie2p neither wins.
    height = group.rows * (multiplier.builder.target.isa == "aie2")
    return max(bundles - _MOST_BUNDLES, 0), cycles * (1 + growth), -height


def _sweeping_trip(costs: Costs, group: Group) -> float:
    blocks = group.rows * group.columns
    slots, stores = _slots(costs, group, blocks), blocks * costs.c.stores
    share = blocks / costs.max_accumulators
    macs = max(slots.macs, group.depth * costs.wait * share) + _HANDOVER_CYCLES * share
    interval = 1 + max(slots.cycles, macs)
    if interval > _MOST_INTERVAL:
        return max(interval, group.depth * costs.wait) + _UNPIPELINED_CYCLES
    # C lies in one bank, where a load and a store in one cycle stall the core.
    return interval + stores**2 / interval


def _inner_trip(costs: Costs, group: Group) -> float:
    interval = 1 + max(_slots(costs, group, 0).cycles, group.depth * costs.wait)
    return interval + _UNPIPELINED_CYCLES * (interval > _MOST_INTERVAL)


def _slots(costs: Costs, group: Group, blocks_of_c: int) -> Slots:
    a_blocks, b_blocks = group.rows * group.depth, group.columns * group.depth
    counted = (
        (a_blocks, costs.a),
        (b_blocks, costs.b),
        (blocks_of_c, costs.c),
        (math.prod(group), Slots(macs=costs.macs)),
        (1, _POINTER_STEPS),
    )
    slots = Slots(*(sum(n * each[slot] for n, each in counted) for slot in range(len(Slots()))))
    # Two loads through one pointer never share a bundle.
    alone = max(a_blocks * costs.a.loads, b_blocks * costs.b.loads)
    return slots._replace(loads=max(slots.loads, 2 * alone))
