"""Makes the work that stays on the CPU show in reports, each contraction with its reason."""

from collections.abc import Sequence

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.calls import Calls, plain_name
from amdaie_flow.frontend.reading.extent import Extent, product, size_of
from amdaie_flow.frontend.reading.structured import loops_of, nested_ops, ops_in
from amdaie_flow.runtime.dispatch import Kind

ATTENTION = "iree_linalg_ext.attention"

_NOTED = "amdaie.noted"
"""Names the location of an op that has its row already. IREE keeps locations as it rewrites."""
_NOT_A_KERNEL = "not a product, nor a part of a product's tail that the cores can run"


def note_op(
    calls: Calls, name: str, op: ir.Operation, kind: Kind, reason: str, macs: Sequence[Extent]
) -> None:
    with building.before(op):
        calls.note(name, kind, reason, macs)
    op.location = ir.Location.name(_NOTED, op.location)


def attention_macs(op: ir.Operation) -> list[Extent]:
    """Of its two products."""
    query, key, value = (
        loops_of(each.value) or () for each in list(op.attributes["indexing_maps"])[:3]
    )
    sizes = {
        loop: size_of(operand, dimension)
        for operand, loops in zip(op.operands, (query, key, value), strict=False)
        for dimension, loop in enumerate(loops)
        if loop is not None
    }
    head = (set(query) & set(key)) - set(value)
    second = (set(query) | set(key) | set(value)) - head
    return [
        product(size for loop, size in sizes.items() if loop in loops)
        for loops in (set(query) | set(key), second)
    ]


def note_dispatches(calls: Calls, module: ir.Operation) -> None:
    """Once IREE has outlined its dispatches, note those that have no row yet."""
    top_level = ops_in(module.regions[0].blocks[0])
    noted = {
        op.attributes["sym_name"].value
        for op in top_level
        if op.name == "flow.executable" and any(map(_is_noted, nested_ops(op)))
    }
    for function in (op for op in top_level if op.name == "util.func"):
        for op in list(nested_ops(function)):
            if op.name == "flow.dispatch":
                executable, *_, entry = op.attributes["entry_points"][0].value
                if executable not in noted:
                    name = plain_name(entry.replace("$async", "").replace("_dispatch_", "_cpu_"))
                    with building.before(op):
                        calls.note(name, "other", _NOT_A_KERNEL)


def _is_noted(op: ir.Operation) -> bool:
    return op.name.startswith(("linalg.", "iree_linalg_ext.")) and _NOTED in str(op.location)
