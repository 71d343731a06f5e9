"""The values that an operand such as a conf word may take."""

import operator
from itertools import product

from amdaie_flow.emulator.core.ir.program import Function, Operand

_FOLDED = {"or": operator.or_, "add": operator.add, "xor": operator.xor, "sub": operator.sub}
_MOST = 16


def likely_values(
    function: Function, operand: Operand, visiting: frozenset[str] = frozenset()
) -> set[int]:
    """What cannot be traced counts as a flag, 0 or 1. So check the value as the code runs."""
    if operand.integer is not None:
        return {operand.integer}
    if operand.value in visiting:
        return set()
    source = function.definitions.get(operand.value)
    if source is None or source.opcode not in ("phi", "select", *_FOLDED):
        return {0, 1}
    inputs = source.operands[1:] if source.opcode == "select" else source.operands
    values = [likely_values(function, each, visiting | {operand.value}) for each in inputs]
    if source.opcode in _FOLDED:
        values = [{_FOLDED[source.opcode](*pair) for pair in product(*values)}]
    return set(sorted(set().union(*values))[:_MOST])
