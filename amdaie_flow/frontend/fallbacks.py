"""Says what a host module does where nothing serves its imports, as in `iree-run-module`."""

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.calls import BUFFERS, LAUNCH, NOTE, NUMBERS

_ADVICE = (
    "this module runs its NPU dispatches only in amdaie-run or amdaie_flow.load; "
    "for IREE's tools, compile it with `amdaie-compile --runtime iree`"
)
_FAILED_PRECONDITION = 9

_FALLBACKS = {
    # Inlining a function that always fails makes IREE crash, or lose the failure.
    LAUNCH: f"""(%ordinal: i64, %buffers: {BUFFERS}, %numbers: {NUMBERS}) -> {BUFFERS}
        attributes {{inlining_policy = #util.inline.never}} {{
      %status = arith.constant {_FAILED_PRECONDITION} : i32
      util.status.check_ok %status, "{_ADVICE}"
      util.return %buffers : {BUFFERS}
    }}""",
    NOTE: f"(%ordinal: i64, %numbers: {NUMBERS}) {{ util.return }}",
}


def add_fallbacks(module: ir.Operation) -> None:
    for name, function in _FALLBACKS.items():
        if name in (symbols := ir.SymbolTable(module)):
            # IREE would drop a private one as unused. Its tools do not list names like this.
            fallback = f"__{name.replace('.', '_')}_fallback"
            symbols[name].attributes["vm.fallback"] = ir.FlatSymbolRefAttr.get(fallback)
            building.add_symbols(module, f"util.func public @{fallback}{function}")
