"""These ops multiply a vector and a row-major bf16 matrix on a core, and accumulate in f32."""

from xdsl.dialects.builtin import IndexType, MemRefType
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, var_operand_def
from xdsl.utils.exceptions import VerifyException


@irdl_op_definition
class GemvDotOp(IRDLOperation):
    """Multiply each row of `matrix` by `vector`, and leave partial sums in a row of `partials`.

    With a `position`, which is `(first, period)`, the matrix is a piece of a wider one. Its rows
    are then the segments from number `first` on, of which `period` make one row of the whole. A
    row that an earlier piece began goes on from its partial sums.
    """

    name = "amdaie.gemv.dot"

    matrix = operand_def(MemRefType)
    vector = operand_def(MemRefType)
    partials = operand_def(MemRefType)
    position = var_operand_def(IndexType)

    assembly_format = (
        "`(` $matrix `,` $vector `,` $partials `)` (`position` `(` $position^ `)`)? attr-dict"
        " `:` type($matrix) `,` type($vector) `,` type($partials)"
    )

    def verify_(self) -> None:
        if len(self.position) not in (0, 2):
            raise VerifyException("a position is a first segment and a period")


@irdl_op_definition
class GemvSumOp(IRDLOperation):
    """Add up each row of `partials`. The rows come in sixteens."""

    name = "amdaie.gemv.sum"

    partials = operand_def(MemRefType)
    sums = operand_def(MemRefType)

    assembly_format = "`(` $partials `,` $sums `)` attr-dict `:` type($partials) `,` type($sums)"


@irdl_op_definition
class GemvAxpyOp(IRDLOperation):
    """Add each row of `matrix`, times its element of `vector`, to `accumulator`."""

    name = "amdaie.gemv.axpy"

    matrix = operand_def(MemRefType)
    vector = operand_def(MemRefType)
    accumulator = operand_def(MemRefType)

    assembly_format = (
        "`(` $matrix `,` $vector `,` $accumulator `)` attr-dict"
        " `:` type($matrix) `,` type($vector) `,` type($accumulator)"
    )
