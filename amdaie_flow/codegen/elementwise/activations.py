"""Finds the activations in an epilogue's body by their values, however the model spells them."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import Block, Operation, SSAValue

from amdaie_flow.codegen.elementwise.constants import known_value
from amdaie_flow.codegen.elementwise.demand import Demand, demands
from amdaie_flow.codegen.elementwise.vector_math.gates import Gate, fit_gate

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "math.exp": np.exp,
    "math.exp2": np.exp2,
    "math.tanh": np.tanh,
    "math.erf": np.vectorize(math.erf),
    "math.erfc": np.vectorize(math.erfc),
}
# Only smooth ops count, since samples could miss what a comparison does.
_SMOOTH_OPS: dict[str, Callable[..., Any]] = {
    **_FUNCTIONS,
    **dict.fromkeys(("arith.extf", "arith.truncf"), np.positive),
    **dict.fromkeys(("math.fpowi", "math.powf"), np.power),
    "arith.negf": np.negative,
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "math.fma": lambda a, b, c: a * b + c,
}


class Activation(NamedTuple):
    argument: SSAValue
    gate: Gate


def activations_in(body: Block) -> dict[Operation, Activation]:
    """Return them under their last ops. Only those that need no more than bf16 are found."""
    found = {}
    for op, demand in demands(body).items():
        if demand is Demand.BF16 and op.name in ("arith.mulf", "arith.divf"):
            for argument, ops in _functions_of_one_value(body, op):
                with np.errstate(all="ignore"):
                    gate = fit_gate(partial(_evaluate, ops, argument))
                if gate:
                    found[op] = Activation(argument, gate)
                    break
    return found


def _functions_of_one_value(
    body: Block, last: Operation
) -> Iterator[tuple[SSAValue, Sequence[Operation]]]:
    """Yield each value from which alone `last` follows, with the ops between the two."""
    needed: set[SSAValue] = {last.results[0]}
    ops: list[Operation] = []
    for op in reversed(body.ops):
        if needed.isdisjoint(op.results):
            continue
        if op.name not in _SMOOTH_OPS:
            return
        ops = [op, *ops]
        needed -= set(op.results)
        needed |= {each for each in op.operands if known_value(each) is None}
        if len(needed) == 1 and any(each.name in _FUNCTIONS for each in ops):
            yield next(iter(needed)), ops


def _evaluate(
    ops: Sequence[Operation], argument: SSAValue, x: NDArray[np.float64]
) -> NDArray[np.float64]:
    values = {argument: x}
    for op in ops:
        operands = (values[each] if each in values else known_value(each) for each in op.operands)
        values[op.results[0]] = _SMOOTH_OPS[op.name](*operands)
    return values[ops[-1].results[0]]
