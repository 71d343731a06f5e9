"""Check that a kernel is the product that it looks like.

Distributing keeps only its operands, its maps and its tail's body. Anything else that it said,
such as another starting value or another operator, would be lost.
"""

from xdsl.dialects import arith, func, memref
from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.dialects.linalg.ops import FillOp, GenericOp
from xdsl.ir import Operation, SSAValue
from xdsl.traits import is_side_effect_free

from amdaie_passes.diagnostics import OpError


def check_form(function: func.FuncOp, contraction: GenericOp, tail: GenericOp) -> None:
    (sums,) = contraction.outputs
    if not isinstance(sums.owner, memref.AllocOp):
        raise OpError(contraction, "a product sums into a memref.alloc")
    fills = [op for op in function.body.ops if _clears(op, sums)]
    if len(fills) != 1 or not fills[0].is_before_in_block(contraction):
        raise OpError(contraction, "a product's sums start from one linalg.fill of zero")
    for op in function.body.ops:
        is_part = op in (sums.owner, *fills, contraction, tail)
        is_end = isinstance(op, memref.DeallocOp | func.ReturnOp)
        if not (is_part or is_end or is_side_effect_free(op)):
            raise OpError(op, f"{op.name} is part of neither the product nor its tail")
    if not _is_multiply_add(contraction):
        raise OpError(contraction, "a product's body widens its factors, multiplies them and adds")
    _check_tail(tail)


def _clears(op: Operation, memory: SSAValue) -> bool:
    if not isinstance(op, FillOp) or list(op.outputs) != [memory]:
        return False
    match op.inputs[0].owner:
        case arith.ConstantOp(value=IntegerAttr() | FloatAttr() as constant):
            return constant.value.data == 0
    return False


def _is_multiply_add(contraction: GenericOp) -> bool:
    left, right, partial = contraction.body.block.args
    *ops, end = contraction.body.ops
    match ops:
        case [
            *casts,
            arith.MuliOp() | arith.MulfOp() as term,
            arith.AddiOp() | arith.AddfOp() as total,
        ]:
            widened = {
                cast.operands[0]: cast.results[0]
                for cast in casts
                if isinstance(cast, arith.ExtFOp | arith.ExtSIOp | arith.ExtUIOp)
            }
            return (
                len(widened) == len(casts)
                and set(term.operands) == {widened.get(each, each) for each in (left, right)}
                and set(total.operands) == {partial, *term.results}
                and tuple(end.operands) == total.results
            )
    return False


def _check_tail(tail: GenericOp) -> None:
    body, inputs = tail.body.block, len(tail.inputs)
    available = {*body.args[:inputs], *(value for op in body.ops for value in op.results)}
    for op in body.ops:
        if not available.issuperset(op.operands):
            raise OpError(op, "a tail computes from its inputs and its own constants alone")
    for indexing in tail.indexing_maps.data[inputs:]:
        if len(indexing.data.results) != tail.get_num_loops():
            raise OpError(tail, "each result of a tail has an element for each sum")
