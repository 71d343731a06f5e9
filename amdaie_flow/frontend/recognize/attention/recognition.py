"""Reads an attention backwards, from the product of its weights and values.

Every tensor becomes a view over that product's loops, so that no transpose, reshape or copy of
heads on the way matters.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from iree.compiler import ir

from amdaie_flow.frontend.reading.contraction import Sum, result_view
from amdaie_flow.frontend.reading.extent import ONE, loop_sizes
from amdaie_flow.frontend.reading.folding import fold
from amdaie_flow.frontend.reading.formula import Apply, Computed, Constant, Formula, Read, Steps
from amdaie_flow.frontend.reading.nest import moves_along
from amdaie_flow.frontend.reading.ranges import TINY_FLOATS
from amdaie_flow.frontend.reading.structured import Structured, element_type, producer
from amdaie_flow.frontend.reading.trace import Tracer, operand_view
from amdaie_flow.frontend.reading.view import View
from amdaie_flow.frontend.recognize.attention import softmax
from amdaie_flow.frontend.recognize.attention.destination import Destination
from amdaie_flow.frontend.recognize.attention.guards import zeroes_empty_rows
from amdaie_flow.frontend.recognize.attention.late_division import late_quotient
from amdaie_flow.frontend.recognize.attention.rows import Weights

_MAX_OPERAND_SCALE = 2.0**16
"""A larger or smaller one may be what keeps the matmul from overflowing, so it stays in place."""


@dataclass(frozen=True)
class Attention:
    first: Sum
    """This is the product of queries and keys."""
    second: Sum
    """This is the product of weights and values. The views below have its loops."""
    query: View
    key: View
    value: View
    widths: tuple[View, View]
    """This is how the query and the key move along the loops that `first` sums."""
    scale: float
    """This is what the query and the key had been multiplied by."""
    scores: Formula
    """The softmax gets these. The one `Computed` is a scaled dot product."""
    output: Destination
    """This is the first tensor that holds the attention's result."""
    weight_type: str
    zero_if_empty: bool
    divides_late: bool
    subtracts_row_max: bool


def read_attention(op: ir.Operation) -> Attention | None:
    second = Sum.of(op)
    if second is None or (factors := _factors(second)) is None or not second.starts_at_zero:
        return None
    for position, values in (factors, factors[::-1]):
        weights = Weights(second.op, position)
        output: Destination | None = Destination(op.result, View.whole(op.result))
        if not softmax.is_normalized(weights):
            output = late_quotient(second, position)
        if (
            output is None
            or (split := softmax.exponent(weights.reading(None), weights.keys)) is None
        ):
            continue
        for read in split[0].reads:
            first = Sum.of(producer(read.view.root))
            if first and (attention := _with_product(first, second, weights, values, output)):
                return attention
    return None


def _with_product(
    first: Sum, second: Sum, weights: Weights, values: int, output: Destination
) -> Attention | None:
    if (factors := _factors(first)) is None:
        return None
    (left, left_scale), (right, right_scale) = (_unscaled(first.op, each) for each in factors)
    known = {first.op.op.result: _product(first, (left, right))}
    formula, keys = weights.reading(None, known), weights.keys
    # The kernel skips roundings on the way. One to fewer than 16 bits is meant to show.
    types = [element_type(second.op.op.result), *(step.type for step in formula.steps)]
    if any(each.startswith(TINY_FLOATS) for each in types):
        return None
    if (split := softmax.exponent(formula, keys)) is None:
        return None
    scores, shift = split
    products = [step for step in scores.steps if isinstance(step, Computed)]
    if len(products) != 1:
        return None
    query, key = products[0].views
    if moves_along(query, keys):
        query, key, left, right = key, query, right, left
    if moves_along(query, keys):
        return None
    scale, empty_shift = left_scale * right_scale, softmax.empty_row_shift(weights, shift)
    zero_if_empty = zeroes_empty_rows(
        weights, formula, lambda view: weights.reading(view, known), scale, empty_shift == -math.inf
    )
    if zero_if_empty is None:
        return None
    value, factor = _unscaled(second.op, values)
    summed = first.op.reduction_loops
    narrow = any(step.type == "bf16" for step in formula.steps[softmax.terms_of(formula) :])
    return Attention(
        first,
        second,
        query,
        key,
        value if factor == 1 else operand_view(second.op, values),
        (left.select(summed), right.select(summed)),
        scale,
        scores,
        output,
        "bf16" if narrow else formula.steps[-1].type,
        zero_if_empty,
        divides_late=output.tensor != second.op.op.result,
        subtracts_row_max=empty_shift is not None,
    )


def _factors(total: Sum) -> tuple[int, int] | None:
    """Gives the operands that a product of floats multiplies."""
    multiplication = total.multiplication
    if multiplication is None or multiplication.name != "arith.mulf" or not total.op.is_projected:
        return None
    if str(multiplication.result.type).startswith(TINY_FLOATS):
        return None
    left, right = map(total.op.widened_operand, multiplication.operands)
    return None if left is None or right is None else (left, right)


def _product(first: Sum, factors: tuple[View, View]) -> Formula:
    type_name = element_type(first.op.op.result)
    steps = Steps()
    place = steps.add(Computed(type_name, tuple(result_view(first.op, view) for view in factors)))
    if not first.starts_at_zero:
        start = steps.include(Tracer(lambda _: True, positions=True).trace(first.op.operands[-1]))
        place = steps.add(Apply(type_name, "arith.addf", (place, start)))
    return steps.formula(place)


def _unscaled(op: Structured, operand: int) -> tuple[View, float]:
    """Gives an operand before it was widened or scaled by positive constants, and the scale."""
    return _scaled_read(Tracer(_only_scales).operand(op, operand)) or (
        operand_view(op, operand),
        1.0,
    )


def _only_scales(op: Structured) -> bool:
    formula = Tracer(_is_scalar).through(op.op, op.op.results[0])
    return _is_scalar(op) or (formula is not None and _scaled_read(formula) is not None)


def _is_scalar(op: Structured) -> bool:
    return all(size == ONE for size in loop_sizes(op))


def _scaled_read(formula: Formula) -> tuple[View, float] | None:
    steps, scale = fold(formula).steps, 1.0
    step = steps[-1]
    while isinstance(step, Apply):
        match step.name, [steps[place] for place in step.operands]:
            case "arith.extf", [source]:
                pass
            case "arith.mulf", [source, Constant(value=x)] | [Constant(value=x), source] if x > 0:
                scale *= x
            case "arith.divf", [source, Constant(value=x)] if x > 0:
                scale /= x
            case _:
                return None
        step = source
    is_mild = 1 / _MAX_OPERAND_SCALE <= scale <= _MAX_OPERAND_SCALE
    return (step.view, scale) if isinstance(step, Read) and is_mild else None
