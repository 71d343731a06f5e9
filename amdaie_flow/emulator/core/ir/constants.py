"""The values that an operand such as a conf word can take."""

import operator
from collections.abc import Iterator
from itertools import product

from amdaie_flow.emulator.core.ir.program import Function, Operand

_FOLDED = {"or": operator.or_, "add": operator.add, "xor": operator.xor}
_MOST = 16


def possible_values(
    function: Function, operand: Operand, visiting: frozenset[Operand] = frozenset()
) -> frozenset[int] | None:
    """Gives an i32's values if they are few, and follow from constants and flags alone."""
    values: set[int] = set()
    for each in _alternatives(function, operand):
        source = function.definitions.get(each.value)
        if each.integer is not None:
            values.add(each.integer)
        elif source is None or each in visiting:
            return None
        elif (source.opcode == "zext" and source.operands[0].type == "i1") or (
            source.opcode == "and" and source.operands[1].integer == 1
        ):
            values |= {0, 1}
        elif source.opcode in _FOLDED:
            a, b = (possible_values(function, side, visiting | {each}) for side in source.operands)
            if a is None or b is None:
                return None
            values |= {_FOLDED[source.opcode](*pair) for pair in product(a, b)}
        else:
            return None
    return frozenset(values) if len(values) <= _MOST else None


def _alternatives(function: Function, operand: Operand) -> Iterator[Operand]:
    """Yields what phis and selects choose `operand` from."""
    pending, seen = [operand], set()
    while pending:
        if (each := pending.pop()) in seen:
            continue
        seen.add(each)
        source = function.definitions.get(each.value)
        if source and source.opcode in ("phi", "select"):
            pending += source.operands[source.opcode == "select" :]
        else:
            yield each
