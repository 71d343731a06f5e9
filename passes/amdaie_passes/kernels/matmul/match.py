"""Read a function as a matmul, and check that it is the one that it looks like.

Distributing keeps only the operands, the maps and the epilogue's body. Anything else that the
function said, such as another starting value or another operator, would be lost.
"""

from collections.abc import Sequence

from xdsl.dialects import arith, func, memref
from xdsl.dialects.builtin import FixedBitwidthType, FloatAttr, IntegerAttr, StringAttr
from xdsl.dialects.linalg.ops import FillOp, GenericOp
from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr
from xdsl.traits import is_side_effect_free

from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.hal import target_of
from amdaie_passes.kernels.matmul.kernel import Matmul, MatmulOperand
from amdaie_passes.kernels.matmul.packed import dequantize_of
from amdaie_passes.tile import Loops, Operand


def match_matmul(function: func.FuncOp) -> Matmul | None:
    if function.is_declaration or function.sym_visibility == StringAttr("private"):
        return None
    generics = [op for op in function.body.ops if isinstance(op, GenericOp)]
    if len(generics) != 2:
        return None
    contraction, epilogue = generics
    if len(contraction.inputs) != 2 or list(contraction.outputs) != list(epilogue.inputs[:1]):
        return None

    left, right, accumulator = operands_of(contraction)
    in_epilogue, *others = operands_of(epilogue)
    if sorted(in_epilogue.loops) != list(range(epilogue.get_num_loops())):
        raise OpError(epilogue, "the epilogue must visit each sum once")
    renamed = dict(zip(in_epilogue.loops, accumulator.loops, strict=True))
    others = [Operand(o.value, tuple(renamed[loop] for loop in o.loops)) for o in others]
    _check_operands(contraction, [left, right, *others])
    _check_ops(function, contraction, epilogue)
    check_epilogue(epilogue)

    depth = tuple(loop for loop in left.loops if loop not in accumulator.loops)
    if set(depth) != set(right.loops) - set(accumulator.loops):
        raise OpError(contraction, "a matmul sums only over loops that both operands have")
    if set(accumulator.loops) - {*left.loops, *right.loops}:
        raise OpError(contraction, "each loop of a matmul's result comes from an operand")
    batch = tuple(loop for loop in accumulator.loops if loop in left.loops and loop in right.loops)

    def multiplied(operand: Operand, element: BlockArgument) -> MatmulOperand:
        width = tuple(loop for loop in operand.loops if loop not in batch + depth)
        is_unsigned = any(isinstance(use.operation, arith.ExtUIOp) for use in element.uses)
        return MatmulOperand(operand, width, operand.contiguous_loop not in width, is_unsigned)

    lhs, rhs = map(multiplied, (left, right), contraction.body.block.args)
    inputs, results = others[: len(epilogue.inputs) - 1], others[len(epilogue.inputs) - 1 :]
    # Results leave the cores in rows, so make N the contiguous dimension: (A B)^T = B^T A^T.
    # Quantised weights go on the right in any case.
    is_transposed = results[0].contiguous_loop in lhs.width
    if dequantize_of(lhs.operand) or (is_transposed and not dequantize_of(rhs.operand)):
        lhs, rhs = rhs, lhs
    if dequantize_of(lhs.operand) or (dequantize_of(rhs.operand) and not _is_n_by_k(rhs, depth)):
        raise OpError(contraction, "one operand may be dequantised, and its loops are N and K")
    return Matmul(function, lhs, rhs, batch, depth, epilogue, inputs, results)


def _is_n_by_k(weights: MatmulOperand, depth: Loops) -> bool:
    return len(depth) == 1 and weights.operand.loops == (*weights.width, *depth)


def operands_of(generic: GenericOp) -> list[Operand]:
    operands = []
    for value, indexing in zip(generic.operands, generic.indexing_maps, strict=True):
        indices = indexing.data.results
        loops = tuple(index.position for index in indices if isinstance(index, AffineDimExpr))
        if len(set(loops)) != len(indices):
            raise OpError(generic, "each axis of an operand must have a loop of its own")
        operands.append(Operand(value, loops))
    return operands


def _check_operands(contraction: Operation, operands: Sequence[Operand]) -> None:
    values = [operand.value for operand in operands[2:]]
    for operand in operands[:2]:
        values += op.operands if (op := dequantize_of(operand)) else [operand.value]
    if not all(isinstance(value, BlockArgument) for value in values):
        raise OpError(contraction, "a kernel's operands and results must be its arguments")
    for operand in operands:
        if not isinstance(operand.type.element_type, FixedBitwidthType):
            raise OpError(contraction, f"the elements of {operand.type} have no fixed size")
    left, right = (str(operand.type.element_type) for operand in operands[:2])
    if left != right or left not in target_of(contraction).mac_shapes:
        raise OpError(contraction, f"the cores do not multiply {left} by {right}")


def _check_ops(function: func.FuncOp, contraction: GenericOp, epilogue: GenericOp) -> None:
    (accumulator,) = contraction.outputs
    if not isinstance(accumulator.owner, memref.AllocOp):
        raise OpError(contraction, "a matmul sums into a memref.alloc")
    fills = [op for op in function.body.ops if _clears(op, accumulator)]
    if len(fills) != 1 or not fills[0].is_before_in_block(contraction):
        raise OpError(contraction, "a matmul's accumulator starts from one linalg.fill of zero")
    for op in function.body.ops:
        is_part = op in (accumulator.owner, *fills, contraction, epilogue)
        is_end = isinstance(op, memref.DeallocOp | func.ReturnOp)
        if not (is_part or is_end or is_side_effect_free(op)):
            raise OpError(op, f"{op.name} is part of neither the matmul nor its epilogue")
    if not _is_multiply_add(contraction):
        raise OpError(contraction, "a matmul's body widens its operands, multiplies them and adds")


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


def check_epilogue(epilogue: GenericOp) -> None:
    body, inputs = epilogue.body.block, len(epilogue.inputs)
    available = {*body.args[:inputs], *(value for op in body.ops for value in op.results)}
    for op in body.ops:
        if not available.issuperset(op.operands):
            raise OpError(op, "an epilogue computes from its inputs and its own constants alone")
    for indexing in epilogue.indexing_maps.data[inputs:]:
        if len(indexing.data.results) != epilogue.get_num_loops():
            raise OpError(epilogue, "each result of an epilogue has an element for each sum")
