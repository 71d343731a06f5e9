"""Read a function as a convolution and its epilogue, and check that it holds nothing else."""

from xdsl.dialects import func, memref
from xdsl.dialects.builtin import AnyFloat, f32, i32
from xdsl.dialects.linalg.ops import GenericOp
from xdsl.ir import BlockArgument
from xdsl.traits import is_side_effect_free
from xdsl.utils.hints import isa

from amdaie_passes.building import type_of
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.amdaie import ConvolutionOp
from amdaie_passes.dialects.hal import target_of
from amdaie_passes.kernels.convolution.kernel import (
    BATCH,
    CHANNEL,
    FILTER,
    GROUP,
    IMAGE_X,
    IMAGE_Y,
    TAP_X,
    TAP_Y,
    Convolution,
    X,
    Y,
)
from amdaie_passes.kernels.matmul.kernel import MatmulOperand
from amdaie_passes.kernels.matmul.match import check_epilogue, operands_of
from amdaie_passes.tile import Operand


def match_convolution(function: func.FuncOp) -> Convolution | None:
    ops = [] if function.is_declaration else list(function.body.ops)
    if not any(isinstance(op, ConvolutionOp) for op in ops):
        return None
    ends = memref.AllocOp | memref.DeallocOp | func.ReturnOp
    match [op for op in ops if not isinstance(op, ends) and not is_side_effect_free(op)]:
        case [ConvolutionOp() as op, GenericOp() as epilogue] if op.sums in epilogue.inputs[:1]:
            pass
        case _:
            raise OpError(
                function, "it must hold one convolution, and then one epilogue of its sums"
            )
    sums, *others = operands_of(epilogue)
    if sums.loops != (BATCH, Y, X, GROUP, FILTER) or epilogue.get_num_loops() != len(sums.loops):
        raise OpError(epilogue, "the epilogue's loops must be the dimensions of the sums")
    check_epilogue(epilogue)
    _check_types(op)
    arguments = (*op.operands[:-1], *epilogue.operands[1:])
    if not all(isinstance(each, BlockArgument) for each in arguments):
        raise OpError(op, "a kernel's operands and results must be its arguments")
    if not isinstance(op.sums.owner, memref.AllocOp):
        raise OpError(op, "a convolution sums into a memref.alloc")

    image = Operand(op.image, (BATCH, IMAGE_Y, IMAGE_X, GROUP, CHANNEL))
    filters = Operand(op.filter, (GROUP, FILTER, TAP_Y, TAP_X, CHANNEL)) if op.filter else image
    lhs = MatmulOperand(image, (BATCH, Y, X), True, op.unsigned_image is not None)
    rhs = MatmulOperand(filters, (FILTER,), False, op.unsigned_filter is not None)
    inputs, results = others[: len(epilogue.inputs) - 1], others[len(epilogue.inputs) - 1 :]
    depth = (TAP_Y, TAP_X, CHANNEL)
    return Convolution(function, lhs, rhs, (GROUP,), depth, epilogue, inputs, results, op)


def _check_types(op: ConvolutionOp) -> None:
    element, wide = (type_of(each).element_type for each in (op.image, op.sums))
    if str(element) not in target_of(op).mac_shapes and (op.filter or element != f32):
        raise OpError(op, f"the cores do not {'multiply' if op.filter else 'pool'} {element}")
    if wide != (wanted := f32 if isa(element, AnyFloat) else i32):
        raise OpError(op, f"the cores sum {element} in {wanted}, not in {wide}")
