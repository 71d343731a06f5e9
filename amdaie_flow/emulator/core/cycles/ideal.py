"""Bounds on the best schedule of a graph of ops."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from amdaie_flow.emulator.core.cycles.slots import Op, Slot

# Slots that share their work, and how many ops they issue together in a cycle.
_PORTS = (
    *(((slot,), 1) for slot in Slot if slot is not Slot.LOAD),
    ((Slot.LDA, Slot.LDB, Slot.LOAD), 2),
)


def length(ops: Sequence[Op], spills: Counter[Slot]) -> int:
    """Counts the cycles from the first issue to the last result.

    A slot cannot start before the inputs of some op of its own are there, and after its last
    issue the results that depend on that op are still to come.
    """
    starts = _starts(ops, dict.fromkeys(ops, 0))
    tails = {op: _duration(op) for op in ops}
    for op in reversed(ops):
        for source in filter(tails.__contains__, op.inputs):
            tails[source] = max(tails[source], _delay(source, op) + tails[op])
    cycles = max((starts[op] + tails[op] for op in ops), default=0)
    issues = _issues(ops, spills)
    for port, width in _PORTS:
        own = {
            op: op.cost.issues for op in ops if op.cost and op.cost.issues and op.cost.slot in port
        }
        head = min((starts[op] for op in own), default=0)
        tail = min((tails[op] - _issue_cycles(op) for op in own), default=0)
        cycles = max(cycles, head + _busy(issues, port, width) + tail)
    return cycles


def interval(ops: Sequence[Op], spills: Counter[Slot], carried: Mapping[Op, Sequence[Op]]) -> int:
    """A pipelined loop's interval is its busiest slot, or its longest recurrence."""
    issues = _issues(ops, spills)
    cycles = max(1, *(_busy(issues, port, width) for port, width in _PORTS))
    for start, lasts in carried.items():
        for last in lasts:
            # The next trip's readers wait for `last` as this trip's waited for its forerunner.
            firsts = {op: _delay(last, op, start) for op in ops if start in op.inputs}
            if start.cost:
                firsts = {start: _delay(last, start)}
            cycles = max(cycles, _starts(ops, firsts).get(last, 0))
    return cycles


def _starts(ops: Iterable[Op], earliest: Mapping[Op, int]) -> dict[Op, int]:
    """Gives the start of each op in `earliest`, and of all that depend on them."""
    starts = dict(earliest)
    for op in ops:
        for source in filter(starts.__contains__, op.inputs):
            starts[op] = max(starts.get(op, 0), starts[source] + _delay(source, op))
    return starts


def _delay(source: Op, user: Op, seen_as: Op | None = None) -> int:
    is_chained = source.cost is not None and source.cost.slot is Slot.VEC
    if is_chained and (seen_as or source) in user.gaps:
        return user.gaps[seen_as or source]
    return _duration(source)


def _duration(op: Op) -> int:
    return op.cost.latency + max(0, _issue_cycles(op) - 1) if op.cost else 0


def _issue_cycles(op: Op) -> int:
    assert op.cost
    return -(-op.cost.issues // 2) if op.cost.slot is Slot.LOAD else op.cost.issues


def _issues(ops: Iterable[Op], spills: Counter[Slot]) -> Counter[Slot]:
    issues = spills.copy()
    for op in ops:
        if op.cost:
            issues[op.cost.slot] += op.cost.issues
    return issues


def _busy(issues: Counter[Slot], port: Iterable[Slot], width: int) -> int:
    return -(-sum(issues[slot] for slot in port) // width)
