"""Chooses how many blocks of C stay in accumulators, and how far k is unrolled."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from amdaie_flow.codegen.llvm.types import BF16
from amdaie_flow.codegen.matmul.multiplier import Multiplier, Slots

_LOOP_LATENCY = 20
"""Cycles to fill and drain the pipeline."""
_MAC_INTERVAL = 4
"""Cycles between two MACs on one accumulator."""
_BUNDLES_FOR_DOUBLE_TIME = 1500
"""The price of program memory: 15 bundles more must save 1% of the time."""
_MAX_BUNDLES = 160


class Group(NamedTuple):
    """The blocks that one trip of the innermost loop multiplies."""

    rows: int
    depth: int
    columns: int


class Run(NamedTuple):
    """Along one axis: `trips` times `length` blocks, from block `start` on."""

    start: int
    trips: int
    length: int


def runs(blocks: int, length: int) -> list[Run]:
    """Whole groups, and then a shorter one for what is left."""
    trips, rest = divmod(blocks, length)
    return [Run(0, trips, length), *([Run(blocks - rest, 1, rest)] if rest else [])]


def choose_group(multiplier: Multiplier) -> Group:
    return min(_candidates(multiplier), key=lambda group: _price(multiplier, group))


def _candidates(multiplier: Multiplier) -> Iterator[Group]:
    blocked, costs = multiplier.blocked, multiplier.costs()
    depths = range(1, min(blocked.depth.size, _MAX_BUNDLES) + 1)
    if blocked.product.result_type == BF16:  # Storing rounds, so it must happen only once.
        depths = range(blocked.depth.size, blocked.depth.size + 1)
    for rows in range(1, min(blocked.rows.size, costs.max_sums) + 1):
        widest = min(blocked.columns.size, costs.max_sums // rows, costs.max_operands - rows)
        yield from (Group(rows, *rest) for rest in itertools.product(depths, range(1, widest + 1)))


def _price(multiplier: Multiplier, group: Group) -> tuple[float, float]:
    blocked = multiplier.blocked
    sizes = (blocked.rows.size, blocked.depth.size, blocked.columns.size)
    cycles = bundles = 0.0
    for rows, depth, columns in itertools.product(*map(runs, sizes, group)):
        trip = _trip_cycles(multiplier, Group(rows.length, depth.length, columns.length))
        cycles += depth.trips * (rows.trips * columns.trips * trip + _LOOP_LATENCY)
        bundles += trip + _LOOP_LATENCY / 2
    return max(bundles - _MAX_BUNDLES, 0), cycles * (1 + bundles / _BUNDLES_FOR_DOUBLE_TIME)


def _trip_cycles(multiplier: Multiplier, group: Group) -> float:
    costs, accesses = multiplier.costs(), multiplier.sum_accesses()
    sums = group.rows * group.columns
    counts = (
        (group.rows * group.depth, costs.a),
        (group.columns * group.depth, costs.b),
        (sums, Slots(accesses, accesses, accesses, macs=group.depth * costs.macs)),
    )
    slots = Slots(*map(sum, zip(*([n * ops for ops in each] for n, each in counts), strict=True)))
    return max(slots.cycles, group.depth * costs.macs * _MAC_INTERVAL / 2)
