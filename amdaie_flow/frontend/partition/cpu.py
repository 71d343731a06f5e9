"""Makes the work that stays on the CPU show in reports, each contraction with its reason."""

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.calls import Calls, plain_name
from amdaie_flow.frontend.reading.structured import nested_ops, ops_in

_NOTED = "amdaie.noted"
"""Names the location of an op that has its row already. IREE keeps locations as it rewrites."""
_NOT_A_KERNEL = "not a matmul, nor a part of a matmul's epilogue that the cores can run"


def mark_noted(op: ir.Operation) -> None:
    op.location = ir.Location.name(_NOTED, op.location)


def is_noted(op: ir.Operation) -> bool:
    return op.name.startswith("linalg.") and _NOTED in str(op.location)


def note_dispatches(calls: Calls, module: ir.Operation) -> None:
    """Once IREE has outlined its dispatches, note those that have no row yet."""
    top_level = ops_in(module.regions[0].blocks[0])
    noted = {
        op.attributes["sym_name"].value
        for op in top_level
        if op.name == "flow.executable" and any(map(is_noted, nested_ops(op)))
    }
    for function in (op for op in top_level if op.name == "util.func"):
        for op in list(nested_ops(function)):
            if op.name == "flow.dispatch":
                executable, *_, entry = op.attributes["entry_points"][0].value
                if executable not in noted:
                    name = plain_name(entry.replace("$async", "").replace("_dispatch_", "_cpu_"))
                    with building.before(op):
                        calls.note(name, "other", _NOT_A_KERNEL)
