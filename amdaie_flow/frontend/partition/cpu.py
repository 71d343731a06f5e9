"""Makes the work that stays on the CPU show in reports, each contraction with its reason."""

import re

from iree.compiler import ir

from amdaie_flow.frontend.host.joining import is_join
from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.calls import Calls, plain_name
from amdaie_flow.frontend.reading.structured import nested_ops, ops_in

_NOTED = "amdaie.noted"
"""Names the location of an op that has its row already. IREE keeps locations as it rewrites."""
_REASON = "amdaie.reason "
_REASON_IN = re.compile(f'"{re.escape(_REASON)}([^"]*)"')
_NOT_A_KERNEL = "it has ops that the cores lack, or needs no result of theirs"


def mark_noted(op: ir.Operation) -> None:
    op.location = ir.Location.name(_NOTED, op.location)


def give_reason(op: ir.Operation, reason: str) -> None:
    """The row of whichever dispatch IREE puts the op in will have this reason."""
    if op.name.startswith("linalg."):
        # Of an op that it fuses into another, IREE keeps only the body.
        for each in (op, *nested_ops(op)):
            each.location = ir.Location.name(_REASON + reason, each.location)


def is_noted(op: ir.Operation) -> bool:
    return op.name.startswith("linalg.") and _NOTED in str(op.location)


def note_dispatches(calls: Calls, module: ir.Operation) -> None:
    """Once IREE has outlined its dispatches, note those that have no row yet."""
    top_level = ops_in(module.regions[0].blocks[0])
    reasons = {
        op.attributes["sym_name"].value: _reason(op)
        for op in top_level
        if op.name == "flow.executable" and not any(map(is_noted, nested_ops(op)))
    }
    for function in (op for op in top_level if op.name == "util.func" and not is_join(op)):
        for op in list(nested_ops(function)):
            if op.name == "flow.dispatch":
                executable, *_, entry = op.attributes["entry_points"][0].value
                if executable in reasons:
                    name = plain_name(entry.replace("$async", "").replace("_dispatch_", "_cpu_"))
                    with building.before(op):
                        calls.note(name, "other", reasons[executable])


def _reason(executable: ir.Operation) -> str:
    for op in nested_ops(executable):
        if found := _REASON_IN.search(str(op.location)):
            return found[1]
    return _NOT_A_KERNEL
