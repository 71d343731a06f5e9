"""The loads and stores that a block needs beyond its own, for want of registers."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from amdaie_flow.emulator.core.cycles.slots import File, Isa, Op, Slot

_Value = tuple[Op, int]
"""A result, and the trip that made it."""
_Step = tuple[_Value, list[_Value]]
_RELOADS = {File.VECTOR: Slot.LOAD, File.ACCUMULATOR: Slot.LDA}


def count_spills(
    order: Sequence[Op], carried: Mapping[Op, Sequence[Op]] | None, isa: Isa, port_bits: int
) -> Counter[Slot]:
    """Counts for one trip of a loop that has `carried` values, or for a block that runs once."""
    trips = 1 if carried is None else 3  # Of a loop, the middle trip is typical.

    def values(op: Op, trip: int) -> list[_Value]:
        if op.cost:
            return [(op, trip)]
        if trip and carried and op in carried:
            return [value for last in carried[op] for value in values(last, trip - 1)]
        return [(op, 0)]

    steps = [
        ((op, trip), [value for source in op.inputs for value in values(source, trip)])
        for trip in range(trips)
        for op in order
    ]
    spills: Counter[Slot] = Counter()
    for file, room in isa.register_bits.items():
        stored, reloaded = _traffic(steps, file, room)
        spills[Slot.ST] += -(-stored[trips // 2] // port_bits)
        spills[_RELOADS[file]] += -(-reloaded[trips // 2] // port_bits)
    return spills


def frugal_order(ops: Sequence[Op]) -> list[Op]:
    """Arithmetic as written; what feeds it as late, and what only drains it as early, as can be."""
    users = defaultdict(list)
    for op in ops:
        for source in op.inputs:
            users[source].append(op)
    order: dict[Op, None] = {}

    def is_ready(op: Op) -> bool:
        return all(each in order or not each.file or not each.cost for each in op.inputs)

    def drains(op: Op) -> bool:
        return op.cost is not None and op.cost.slot is Slot.ST

    anchors = [op for op in ops if op.cost and op.cost.slot in (Slot.VEC, Slot.ST)]
    pending = [*anchors, *ops][::-1]
    while pending:
        op = pending.pop()
        if op in order:
            continue
        if missing := [each for each in op.inputs if each.cost and each not in order]:
            pending += [op, *reversed(missing)]
        else:
            order[op] = None
            pending += [user for user in users[op] if op.file and drains(user) and is_ready(user)]
    return list(order)


def _traffic(steps: Sequence[_Step], file: File, room: int) -> tuple[Counter[int], Counter[int]]:
    """Bits stored and reloaded in each trip, when the value needed last is the one to go."""
    uses: dict[_Value, list[int]] = defaultdict(list)
    for time in reversed(range(len(steps))):
        for value in dict.fromkeys(steps[time][1]):
            uses[value].append(time)
    resident: dict[_Value, int] = {}
    in_memory: set[_Value] = set()
    stored: Counter[int] = Counter()
    reloaded: Counter[int] = Counter()

    def admit(value: _Value, trip: int) -> None:
        while resident and sum(resident.values()) + value[0].bits > room:
            victim = max(resident, key=lambda each: uses[each][-1])
            bits = resident.pop(victim)
            if victim not in in_memory:
                in_memory.add(victim)
                stored[trip] += bits
        resident[value] = value[0].bits

    for result, inputs in steps:
        trip = result[1]
        needed = [value for value in dict.fromkeys(inputs) if value[0].file is file]
        for value in needed:
            if value not in resident:
                reloaded[trip] += value[0].bits * (value in in_memory)
                admit(value, trip)
        for value in needed:
            uses[value].pop()
            if not uses[value]:
                resident.pop(value, None)
        if result[0].file is file and uses[result]:
            admit(result, trip)
    return stored, reloaded
