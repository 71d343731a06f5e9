"""Keeps a global that remembers another one's earlier value apart from it.

IREE 3.14 takes a global that is only ever given another's value to be that other one, even if the
other changes. A barrier hides where the value comes from.
"""

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.reading.structured import nested_ops, producer


def separate_state_copies(module: ir.Operation) -> None:
    for store in [op for op in nested_ops(module) if op.name == "util.global.store"]:
        value = store.operands[0]
        if _only_source(value) not in (None, store.attributes["global"].value):
            with building.before(store):
                store.operands[0] = building.make("util.optimization_barrier", value.type, value)


def _only_source(value: ir.Value) -> str | None:
    """Name the global that the value is made from alone. Later folding may leave just its load."""
    names: set[str] = set()
    pending, seen = [value], {value}
    while pending and len(names) < 2:
        if (op := producer(pending.pop())) is None:
            return None
        if op.name == "util.global.load":
            names.add(op.attributes["global"].value)
        pending += (fresh := set(op.operands) - seen)
        seen |= fresh
    return names.pop() if len(names) == 1 else None
