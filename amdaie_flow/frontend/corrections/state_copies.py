"""Keeps a global that is given another one's value apart from it.

IREE 3.14 takes a global that is only ever given another's value to be that other one, even if the
other changes or the two start out different. It also makes a global of every constant expression.
It leaves a public global alone.
"""

from iree.compiler import ir

from amdaie_flow.frontend.reading.constants import is_constant
from amdaie_flow.frontend.reading.structured import Structured, nested_ops, ops_in, producer


def separate_state_copies(module: ir.Operation) -> None:
    symbols = ir.SymbolTable(module)
    for holder in ops_in(module.regions[0].blocks[0]):
        for store in [op for op in nested_ops(holder) if op.name == "util.global.store"]:
            value, name = store.operands[0], store.attributes["global"].value
            is_weight = holder.name == "util.initializer" and is_constant(value)
            if not is_weight and _may_fold_to_another(value, name):
                symbols[name].attributes["sym_visibility"] = ir.StringAttr.get("public")


def _may_fold_to_another(value: ir.Value, name: str) -> bool:
    """It cannot if it depends on an argument, a kernel's result or the old value of `name`."""
    pending, seen = [value], {value}
    while pending:
        if (op := producer(pending.pop())) is None or op.name == "util.call":
            return False
        if op.name == "util.global.load" and op.attributes["global"].value == name:
            return False
        pending += (fresh := set(_read_operands(op)) - seen)
        seen |= fresh
    return True


def _read_operands(op: ir.Operation) -> list[ir.Value]:
    """An output that the op only overwrites is no source of its result."""
    if (structured := Structured.of(op)) is None:
        return list(op.operands)
    pairs = zip(op.operands, structured.body.arguments, strict=False)
    return [operand for operand, argument in pairs if any(True for _ in argument.uses)]
