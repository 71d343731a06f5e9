"""Reads an attention backwards, from the product of its weights and values.

Every tensor becomes a view over that product's loops, so that no transpose, reshape or copy of
heads on the way matters.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import partial

from iree.compiler import ir

from amdaie_flow.frontend.partition.attention import softmax
from amdaie_flow.frontend.partition.attention.destination import Destination
from amdaie_flow.frontend.partition.attention.empty_rows import guards_empty_rows
from amdaie_flow.frontend.partition.attention.late_division import late_quotient
from amdaie_flow.frontend.reading.contraction import Sum, result_view
from amdaie_flow.frontend.reading.extent import ONE, loop_sizes
from amdaie_flow.frontend.reading.folding import fold
from amdaie_flow.frontend.reading.formula import Apply, Computed, Constant, Formula, Read, Steps
from amdaie_flow.frontend.reading.structured import Structured, element_type, producer
from amdaie_flow.frontend.reading.trace import Tracer, view_of
from amdaie_flow.frontend.reading.view import View


@dataclass(frozen=True)
class Attention:
    first: Sum
    """The product of queries and keys."""
    second: Sum
    """The product of weights and values. The views below have its loops."""
    query: View
    key: View
    value: View
    widths: tuple[View, View]
    """How the query and the key move along the loops that `first` sums."""
    scale: float
    """What the query and the key had been multiplied by."""
    scores: Formula
    """What the softmax gets. The one `Computed` is a scaled product of a query and a key."""
    output: Destination
    """The first tensor that holds the attention's result."""
    weight_type: str
    zero_if_empty: bool


def read_attention(op: ir.Operation) -> Attention | None:
    second = Sum.of(op)
    if second is None or (factors := _factors(second)) is None or not second.starts_at_zero:
        return None
    keys = second.op.reduction_loops
    for weights, values in (factors, factors[::-1]):
        trace = partial(Tracer.operand, op=second.op, operand=weights)
        output: Destination | None = Destination(op.result, View.whole(op.result))
        if not softmax.is_normalized(trace, keys):
            output = late_quotient(second, weights)
        if output is None or not guards_empty_rows(trace, keys):
            continue
        scores = softmax.exponent(trace(Tracer(lambda _: True, positions=True)), keys)
        for read in scores.reads if scores else ():
            first = Sum.of(producer(read.view.root))
            if first and (attention := _with_product(first, second, weights, values, output)):
                return attention
    return None


def _with_product(
    first: Sum, second: Sum, weights: int, values: int, output: Destination
) -> Attention | None:
    if (factors := _factors(first)) is None:
        return None
    (left, left_scale), (right, right_scale) = (_unscaled(first.op, each) for each in factors)
    tracer = Tracer(lambda _: True, positions=True)
    tracer.known[first.op.op.result] = _product(first, (left, right), tracer)
    formula = tracer.operand(second.op, weights)
    # The kernel skips roundings on the way. One to fewer than 16 bits is meant to show.
    if any(re.match(r"f[468]E", step.type) for step in formula.steps):
        return None
    keys = second.op.reduction_loops
    quotient, scores = softmax.Quotient.of(formula), softmax.exponent(formula, keys)
    products = [step for step in scores.steps if isinstance(step, Computed)] if scores else []
    if scores is None or len(products) != 1:
        return None
    query, key = products[0].views
    if softmax.moves_along(query, keys):
        query, key, left, right = key, query, right, left
    if softmax.moves_along(query, keys):
        return None
    value, factor = _unscaled(second.op, values)
    summed = first.op.reduction_loops
    narrow = any(step.type == "bf16" for step in formula.steps[softmax.terms_of(formula) :])
    return Attention(
        first,
        second,
        query,
        key,
        value if factor == 1 else _operand_view(second.op, values),
        (left.select(summed), right.select(summed)),
        left_scale * right_scale,
        scores,
        output,
        "bf16" if narrow else formula.steps[-1].type,
        quotient is not None and quotient.zero_if_empty,
    )


def _factors(total: Sum) -> tuple[int, int] | None:
    """The operands that a product of floats multiplies."""
    multiplication = total.multiplication
    if multiplication is None or multiplication.name != "arith.mulf" or not total.op.is_projected:
        return None
    left, right = map(total.widened_operand, multiplication.operands)
    return None if left is None or right is None else (left, right)


def _product(first: Sum, factors: tuple[View, View], tracer: Tracer) -> Formula:
    type_name = element_type(first.op.op.result)
    steps = Steps()
    place = steps.add(Computed(type_name, tuple(result_view(first.op, view) for view in factors)))
    if not first.starts_at_zero:
        start = steps.include(tracer.trace(first.op.operands[-1]))
        place = steps.add(Apply(type_name, "arith.addf", (place, start)))
    return steps.formula(place)


def _unscaled(op: Structured, operand: int) -> tuple[View, float]:
    """An operand before it was widened or multiplied by positive constants, and their product."""
    return _scaled_read(Tracer(_only_scales).operand(op, operand)) or (
        _operand_view(op, operand),
        1.0,
    )


def _operand_view(op: Structured, operand: int) -> View:
    return view_of(op.operands[operand]).over_loops(op.loops_of_operand(operand), loop_sizes(op))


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
    return (step.view, scale) if isinstance(step, Read) else None
