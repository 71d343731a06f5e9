"""Gives a module with state a function that waits until the state is computed.

IREE returns from a call as soon as its results are ready. Work that only feeds a global goes on in
the background, and may still be reading the caller's arguments.
"""

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.reading.structured import ops_in
from amdaie_flow.runtime.linkage import SETTLE

_FENCE = "!hal.fence"


def is_state(op: ir.Operation) -> bool:
    return op.name == "util.global" and "is_mutable" in op.attributes


def add_settling(module: ir.Operation) -> None:
    """This runs after IREE's phase `hal`, where each tensor of state has a fence beside it."""
    fences = [
        op.attributes["sym_name"].value
        for op in ops_in(module.regions[0].blocks[0])
        if is_state(op) and str(op.attributes["type"].value) == _FENCE
    ]
    building.add_symbols(
        module,
        f"""util.func public @{SETTLE}() {{
          %for_ever = arith.constant -1 : i32
          %none = util.null : {_FENCE}
          %status = hal.fence.await until([%none]) timeout_millis(%for_ever) flags("None") : i32
          util.status.check_ok %status, "the module's state could not be computed"
          util.return
        }}""",
    )
    *_, template, check, _ = ops_in(ir.SymbolTable(module)[SETTLE].regions[0].blocks[0])
    with building.before(template):
        loaded = [
            building.make("util.global.load", _FENCE, **{"global": ir.FlatSymbolRefAttr.get(name)})
            for name in fences
        ]
        operands = [template.operands[0], *loaded]
        check.operands[0] = building.make(
            template.name, "i32", *operands, flags=template.attributes["flags"]
        )
    template.erase()
