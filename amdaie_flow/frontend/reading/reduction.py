"""Reads a reduction as the scalar op that joins its terms."""

from __future__ import annotations

import math
from dataclasses import dataclass

from iree.compiler import ir
from iree.compiler.dialects.arith import CmpFPredicate

from amdaie_flow.frontend.reading.structured import Structured, producer
from amdaie_flow.frontend.reading.trace import splat_value

_GREATER = (CmpFPredicate.OGT, CmpFPredicate.OGE, CmpFPredicate.UGT, CmpFPredicate.UGE)


@dataclass(frozen=True)
class Reduction:
    """Describes one result of an op, which joins a term from each iteration by one scalar op."""

    op: Structured
    result: ir.Value
    name: str
    """This is the scalar op's name."""
    start: float | None
    """It is None unless it is a constant. An undefined start counts as zero."""
    term: ir.Value
    """This value of the body depends on inputs alone."""

    @staticmethod
    def giving(result: ir.Value) -> Reduction | None:
        if (op := Structured.of(producer(result))) is None:
            return None
        output = op.input_count + result.result_number
        if not op.is_projected or not op.reduction_loops or op.loops[output] != op.loops[-1]:
            return None
        if (joining := _joining(op.yielded[result.result_number])) is None:
            return None
        name, *operands = joining
        terms = [each for each in operands if op.operand_behind(each) != output]
        if len(terms) != 1 or any(each >= op.input_count for each in op.operands_behind(terms[0])):
            return None
        source = producer(op.operands[output])
        start = 0 if source and source.name == "tensor.empty" else splat_value(op.operands[output])
        return Reduction(op, result, name, start, terms[0])

    @property
    def starts_neutral(self) -> bool:
        return self.start == (0 if self.name == "arith.addf" else -math.inf)


def _joining(value: ir.Value) -> tuple[str, ir.Value, ir.Value] | None:
    """Gives the name and the operands of a binary op. A select of the greater is a maximum."""
    if (op := producer(value)) is None:
        return None
    if op.name == "arith.select" and (test := producer(op.operands[0])) is not None:
        is_greater = test.name == "arith.cmpf" and test.attributes["predicate"].value in _GREATER
        if is_greater and list(test.operands) == list(op.operands)[1:]:
            return "arith.maximumf", test.operands[0], test.operands[1]
    return (op.name, op.operands[0], op.operands[1]) if len(op.operands) == 2 else None
