"""Finds how accurate each float value in an epilogue's body has to be."""

from collections import defaultdict
from enum import IntEnum

from xdsl.dialects.builtin import IntegerType, bf16
from xdsl.ir import Block, Operation, SSAValue


class Demand(IntEnum):
    BF16 = 0
    """Only bf16 values depend on it."""
    F32 = 1
    QUANTISED = 2
    """It is later rounded to a whole number, so it is correctly rounded if it can be."""
    EXACT = 3
    """An integer result depends on it."""


# A small error in an operand of these can be a large one in the result.
_OF_OPERANDS = {
    "arith.cmpf": Demand.F32,
    **dict.fromkeys(("arith.fptosi", "arith.fptoui", "math.trunc"), Demand.QUANTISED),
    **dict.fromkeys(("math.round", "math.roundeven", "math.floor", "math.ceil"), Demand.QUANTISED),
}


def demands(body: Block) -> dict[Operation, Demand]:
    """Return the demand on each op but the yield, in order."""
    *ops, results = body.ops
    needed: dict[SSAValue, Demand] = defaultdict(lambda: Demand.BF16)
    for value in results.operands:
        needed[value] = Demand.EXACT if isinstance(value.type, IntegerType) else Demand.F32
    found = {}
    for op in reversed(ops):
        demand = max((needed[result] for result in op.results), default=Demand.BF16)
        if demand is Demand.F32 and op.results[0].type == bf16:
            demand = Demand.BF16
        found[op] = demand
        for operand in op.operands:
            needed[operand] = max(needed[operand], demand, _OF_OPERANDS.get(op.name, demand))
    return {op: found[op] for op in ops}
