"""Decides which of Peano's schedulers gets a run of instructions, and what it makes of it."""

from collections.abc import Sequence
from typing import NamedTuple

from amdaie_flow.emulator.core.cycles.peano.banks import Stall, bank_stalls
from amdaie_flow.emulator.core.cycles.peano.modulo import (
    Bound,
    NoScheduleError,
    Pipeliner,
    resource_bound,
)
from amdaie_flow.emulator.core.cycles.peano.nodes import Body
from amdaie_flow.emulator.core.cycles.peano.straight import schedule_once, trip_cycles
from amdaie_flow.emulator.core.cycles.peano.table import Issues, length

# These are the defaults of Peano's options, for the pipeliners before and after allocation.
_FIRST_MAX_BOUND = 27
_FIRST_TRIES = 10
_FIRST_MAX_STAGES = 3
_FIRST_LEAVES_BELOW = 11
_SECOND_MAX_INTERVAL = 60
_SECOND_TRIES = 20

_POINTER_REGISTERS = 7
_SLACK = 1
"""Peano's pipelined loops take this many cycles a trip more than ours. It is fitted."""
_MOST_STAGES_SEEN = 8
"""No schedule in the calibration has more."""


class Schedule(NamedTuple):
    length: int
    """A run, or a loop's first trip, takes this many cycles."""
    interval: int
    """Each further trip adds this many."""
    stalls: Sequence[Stall]
    is_backed: bool
    """Published schedules back the rules for code like this."""
    reason: str


class _Pipeline(NamedTuple):
    interval: int
    issues: Issues
    obstacle: str
    """This stopped the next shorter interval, if one was tried."""


def schedule_run(body: Body, spills: int) -> Schedule:
    issues = schedule_once(body)
    cycles = length(issues)
    reason = f"it spills, with {spills} loads and stores" if spills else "it is not a loop"
    return Schedule(cycles, cycles, bank_stalls(issues, 2 * cycles + 1), not spills, reason)


def schedule_loop(body: Body, spills: int, least_trips: int, is_marked: bool) -> Schedule:
    """`is_marked` says that the loop carries `llvm.loop.pipeline.disable`."""
    once, bound = schedule_once(body), resource_bound(body)
    trip, needs = trip_cycles(once), f"it needs {bound.cycles} cycles for {bound.cause}"

    def unpipelined(reason: str, is_backed: bool = True) -> Schedule:
        first, stalls = max(length(once), trip), bank_stalls(once, trip)
        return Schedule(first, trip, stalls, is_backed, f"not pipelined: {reason}")

    if spills:
        return unpipelined(f"it spills, with {spills} loads and stores a trip", is_backed=False)
    pointers = len({node.access.object for node in body.nodes if node.access})
    if pointers > _POINTER_REGISTERS:
        return unpipelined(f"its {pointers} pointers spill", is_backed=False)
    if bound.cycles > _SECOND_MAX_INTERVAL:
        # Without the mark, the scheduler before allocation is known to reorder into spills.
        return unpipelined(f"{needs}, above {_SECOND_MAX_INTERVAL}", is_backed=is_marked)
    if least_trips < 2:
        return unpipelined("it is not known to make two trips")
    if trip <= bound.cycles + _SLACK:
        return unpipelined(f"{needs} anyway")
    try:
        interval, issues, obstacle = _pipeline(
            Pipeliner(body, once), bound, trip, least_trips, is_marked
        )
    except NoScheduleError as error:
        return unpipelined(f"{needs}, but no interval in reach gets past {error}")
    stages, again = _stages(issues, interval), interval + _SLACK
    reason = f"{stages} stages: {needs}"
    reason += f", and a shorter interval is stopped by {obstacle}" if obstacle else ""
    stalls = bank_stalls(issues, interval)
    return Schedule(max(length(issues), again), again, stalls, stages <= _MOST_STAGES_SEEN, reason)


def _pipeline(
    pipeliner: Pipeliner, bound: Bound, trip: int, least_trips: int, is_marked: bool
) -> _Pipeline:
    """Gives the schedule that Peano would take, or raises what stops the longest interval."""
    end = min(bound.cycles + _SECOND_TRIES, _SECOND_MAX_INTERVAL + 1, trip - _SLACK)
    meets_first_pipeliner = not is_marked and bound.cycles <= _FIRST_MAX_BOUND
    interval, obstacle, deep = bound.cycles, "", None
    while interval < end and not (deep and interval > bound.cycles + _FIRST_TRIES):
        step = 1
        try:
            issues = pipeliner.schedule(interval)
        except NoScheduleError as error:
            # A longer interval also shortens the trip, so half of the shortfall may be enough.
            obstacle, step = str(error), max(1, error.shortfall // 2)
        else:
            found, stages = _Pipeline(interval, issues, obstacle), _stages(issues, interval)
            is_deep = stages > _FIRST_MAX_STAGES and interval >= _FIRST_LEAVES_BELOW
            if stages > least_trips:
                obstacle = "having more stages than trips"
            elif meets_first_pipeliner and is_deep:
                deep = deep or found
                obstacle = f"the first pipeliner's limit of {_FIRST_MAX_STAGES} stages"
            else:
                return found
        interval += step
    if deep is None:
        raise NoScheduleError(obstacle)
    return deep


def _stages(issues: Issues, interval: int) -> int:
    cycles = [cycle for each in issues.values() for cycle in each]
    return (max(cycles) - min(cycles)) // interval + 1
