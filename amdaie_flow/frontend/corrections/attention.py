"""Writes `iree_linalg_ext.attention` and `linalg.softmax` out as products and elementwise ops.

What stays on the CPU then sums in f32 and gives zeros for a row without keys, as PyTorch does.
IREE's own attention is also silently wrong for heads wider than 128.
"""

import math
from collections.abc import Sequence

from iree.compiler import ir
from iree.compiler.dialects.arith import CmpFPredicate

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.reading.extent import ZERO, Extent, loop_sizes, sizes_of
from amdaie_flow.frontend.reading.intervals import lowest_of
from amdaie_flow.frontend.reading.structured import (
    Loops,
    Structured,
    element_type,
    host_ops,
    integer_width,
    is_encoded,
    loops_of,
    ops_in,
    shape_of,
)

_Operand = tuple[ir.Value, Loops]


def expand_attention(module: ir.Operation) -> None:
    for op in host_ops(module):
        if op.name in _EXPANDERS and len(op.results):
            with building.before(op):
                result = building.cast_elements(_EXPANDERS[op.name](op), element_type(op.result))
                result = building.make("tensor.cast", op.result.type, result)
            op.result.replace_all_uses_with(result)
            op.erase()
    drop_empty_ops(module)


def drop_empty_ops(module: ir.Operation) -> None:
    """An op without iterations leaves its outputs as they were. IREE would divide by zero."""
    for op in filter(None, map(Structured.of, host_ops(module))):
        if ZERO in loop_sizes(op):
            op.replace_by(op.operands[op.input_count :])


class Nest:
    """Makes ops over some of a fused op's loops, in the type of its sums."""

    def __init__(self, operands: Sequence[_Operand]) -> None:
        self.sizes: dict[int | None, Extent] = {}
        for tensor, loops in operands:
            for loop, size in zip(loops, sizes_of(tensor), strict=True):
                if loop not in self.sizes or size.static is not None:
                    self.sizes[loop] = size
        self.type = "f64" if element_type(operands[0][0]) == "f64" else "f32"

    def number(self, value: float) -> ir.Value:
        attribute = ir.FloatAttr.get(ir.Type.parse(self.type), value)
        return building.make("arith.constant", self.type, value=attribute)

    def apply(self, name: str, *operands: ir.Value) -> ir.Value:
        return building.make(name, self.type, *(building.cast(x, self.type) for x in operands))

    def generic(
        self, inputs: Sequence[_Operand], loops: Loops, body: building.Body, start: float = 0
    ) -> _Operand:
        """Reduces the inputs' loops that `loops` lacks, from `start`."""
        output = building.empty([self.sizes[loop] for loop in loops], self.type)
        used = (loop for _, each in inputs for loop in each if loop is not None)
        order = list(dict.fromkeys([*loops, *used]))
        if len(order) > len(loops):
            output = building.filled(output, self.number(start))
        operands = [*inputs, (output, loops)]
        maps = [
            building.indexing_map(
                len(order), tuple(None if loop is None else order.index(loop) for loop in each)
            )
            for _, each in operands
        ]
        tensors = [tensor for tensor, _ in operands]
        return building.generic(tensors, maps, body, range(len(loops), len(order))), loops

    def product(self, left: _Operand, right: _Operand, loops: Loops) -> _Operand:
        def body(a: ir.Value, b: ir.Value, total: ir.Value) -> ir.Value:
            return building.add(total, self.apply("arith.mulf", a, b))

        return self.generic([left, right], loops, body)

    def softmax(self, scores: _Operand, rows: Loops, *, zero_if_empty: bool) -> _Operand:
        def shifted(score: ir.Value, row_max: ir.Value, _: ir.Value) -> ir.Value:
            return self.apply("math.exp", self.apply("arith.subf", score, row_max))

        def share(term: ir.Value, total: ir.Value, _: ir.Value) -> ir.Value:
            quotient = self.apply("arith.divf", term, total)
            if not zero_if_empty:
                return quotient
            zero, equal = self.number(0), building.integer(CmpFPredicate.OEQ)
            is_empty = building.make("arith.cmpf", "i1", total, zero, predicate=equal)
            return building.make("arith.select", self.type, is_empty, zero, quotient)

        lowest = lowest_of(self.type) if zero_if_empty else -math.inf
        row_max = self.generic([scores], rows, lambda *x: self.apply("arith.maximumf", *x), lowest)
        terms = self.generic([scores, row_max], scores[1], shifted)
        row_sum = self.generic([terms], rows, building.add)
        return self.generic([terms, row_sum], scores[1], share)


def _softmax(op: ir.Operation) -> ir.Value:
    loops = tuple(range(len(shape_of(op.result))))
    rows = tuple(loop for loop in loops if loop != op.attributes["dimension"].value)
    scores = op.operands[0], loops
    return Nest([scores]).softmax(scores, rows, zero_if_empty=False)[0]


def _attention(op: ir.Operation) -> ir.Value:
    maps = [loops_of(each.value) or () for each in op.attributes["indexing_maps"]]
    operands = list(zip(map(_unpacked, op.operands), maps, strict=True))
    query, key, value, scale, *mask, output = operands
    nest = Nest(operands)
    keys = [loop for loop in key[1] if loop in value[1] and loop not in output[1]]
    indexed = {loop for _, loops in (query, key, *mask) for loop in loops}
    rows = tuple(loop for loop in output[1] if loop in indexed)
    loops = (*rows, *keys)

    def score_mod(product: ir.Value, factor: ir.Value, *rest: ir.Value) -> ir.Value:
        score = _region(op, nest.apply("arith.mulf", product, factor), loops)
        if not mask:
            return building.cast(score, nest.type)
        if integer_width(str(rest[0].type)) is None:
            return nest.apply("arith.addf", score, rest[0])
        choices = building.cast(score, nest.type), nest.number(-math.inf)
        return building.make("arith.select", nest.type, building.cast(rest[0], "i1"), *choices)

    products = nest.product(query, key, tuple(x for x in loops if x in (*query[1], *key[1])))
    scores = nest.generic([products, scale, *mask], loops, score_mod)
    weights, _ = nest.softmax(scores, rows, zero_if_empty=True)
    if (narrow := element_type(value[0])) in ("bf16", "f16"):
        weights = building.cast_elements(weights, narrow)
    return nest.product((weights, loops), value, output[1])[0]


def _unpacked(tensor: ir.Value) -> ir.Value:
    """The CPU gives each boolean of a packed mask a byte, which the cores can read."""
    is_packed = is_encoded(tensor) and element_type(tensor) == "i1"
    return building.cast_elements(tensor, "i8", signed=False) if is_packed else tensor


def _region(op: ir.Operation, score: ir.Value, loops: Loops) -> ir.Value:
    """Applies the op's own score_mod, in an op whose loops are `loops`."""
    block = op.regions[0].blocks[0]
    values = {block.arguments[0]: building.cast(score, str(block.arguments[0].type))}
    *scalars, last = ops_in(block)
    for scalar in scalars:
        if scalar.name == "iree_linalg_ext.index":
            loop = scalar.attributes["dim"].value
            results = [building.loop_index(loops.index(loop))]
        else:
            results = building.cloned(scalar, values).results
        values.update(zip(scalar.results, results, strict=True))
    return values.get(last.operands[0], last.operands[0])


_EXPANDERS = {"iree_linalg_ext.attention": _attention, "linalg.softmax": _softmax}
