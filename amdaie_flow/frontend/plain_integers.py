"""Finds the integer arguments for which any value is as good as another.

The others may be indices, divisors, shifts or loop bounds.
"""

from iree.compiler import ir

from amdaie_flow.frontend.reading.structured import nested_ops, users

_TOTAL_OPS = {"linalg.yield"} | {
    f"arith.{name}"
    for group in ("addi subi muli andi ori xori", "minsi minui maxsi maxui cmpi select")
    for name in f"{group} extsi extui trunci bitcast constant".split()
}
"""Integer ops that are defined for all operands."""
_MOVES = {
    *(f"tensor.{name}" for name in ("cast", "collapse_shape", "concat", "expand_shape")),
    *(f"tensor.{name}" for name in ("extract_slice", "insert_slice")),
    *(f"hal.tensor.{name}" for name in ("barrier", "export", "import")),
    "flow.tensor.bitcast",
}
_ENDS = ("hal.buffer_view.dim", "tensor.dim", "util.return")


def is_plain_integer(argument: ir.Value) -> bool:
    """Tells whether all that depends on the argument is moved about or goes through total ops."""
    pending, seen = [argument], set()
    while pending:
        for op in users(pending.pop()):
            if op.name in _ENDS or op in seen:
                continue
            if op.name not in _MOVES and not _is_total(op):
                return False
            seen.add(op)
            pending += (result for result in op.results if str(result.type) != "!hal.fence")
    return True


def _is_total(op: ir.Operation) -> bool:
    return op.name.startswith("linalg.") and all(each.name in _TOTAL_OPS for each in nested_ops(op))
