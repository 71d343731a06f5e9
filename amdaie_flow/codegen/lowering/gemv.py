"""Checks the operands of the `amdaie.gemv` ops, for `codegen.matmul.gemv`."""

from xdsl.ir import Operation, SSAValue

from amdaie_flow.codegen.llvm.types import BF16, F32
from amdaie_flow.codegen.lowering.attention import dense
from amdaie_flow.codegen.lowering.scope import Lowering, MemRef, Scope, UnsupportedError
from amdaie_flow.codegen.matmul import gemv
from amdaie_passes.dialects.amdaie import GemvAxpyOp, GemvDotOp, GemvSumOp


def _dot(scope: Scope, op: GemvDotOp) -> None:
    matrix, partials = _matrix(scope, op.matrix), _partials(scope, op.partials)
    vector, (rows, width) = dense(scope, op.vector, "vector", 1, (BF16,)), matrix.sizes
    operands = scope.builder, matrix.address, vector.address, partials.address, rows, width
    if op.position:
        gemv.emit_segmented_dot(*operands, *map(scope.value, op.position))
    elif (vector.sizes[0], partials.sizes[0]) == (width, rows):
        gemv.emit_dot(*operands)
    else:
        raise UnsupportedError(f"the vector needs {width} elements, and the partials {rows} rows")


def _sum(scope: Scope, op: GemvSumOp) -> None:
    partials, sums = _partials(scope, op.partials), dense(scope, op.sums, "sums", 1, (F32,))
    if sums.sizes != partials.sizes[:1] or sums.sizes[0] % gemv.SUMS:
        raise UnsupportedError(f"there is a sum for each row, and a multiple of {gemv.SUMS} rows")
    gemv.emit_sum(scope.builder, partials.address, sums.address, sums.sizes[0])


def _axpy(scope: Scope, op: GemvAxpyOp) -> None:
    matrix, vector = _matrix(scope, op.matrix), dense(scope, op.vector, "vector", 1, (BF16,))
    accumulator = dense(scope, op.accumulator, "accumulator", 1, (F32,))
    if vector.sizes + accumulator.sizes != matrix.sizes or matrix.sizes[0] % 2:
        raise UnsupportedError(
            "the matrix needs an even number of rows, one for each element of the vector, "
            "and the accumulator's width"
        )
    addresses = matrix.address, vector.address, accumulator.address
    gemv.emit_axpy(scope.builder, *addresses, *matrix.sizes)


def _matrix(scope: Scope, value: SSAValue) -> MemRef:
    matrix = dense(scope, value, "matrix", 2, (BF16,))
    if matrix.sizes[1] % gemv.SUMS:
        raise UnsupportedError(f"the matrix's width must be a multiple of {gemv.SUMS}")
    return matrix


def _partials(scope: Scope, value: SSAValue) -> MemRef:
    partials, lanes = dense(scope, value, "partials", 2, (F32,)), scope.builder.target.dot_lanes
    if partials.sizes[1] != lanes:
        raise UnsupportedError(f"a row has {lanes} partial sums, not {partials.sizes[1]}")
    return partials


LOWERINGS: dict[type[Operation], Lowering] = {
    GemvAxpyOp: _axpy,
    GemvDotOp: _dot,
    GemvSumOp: _sum,
}
