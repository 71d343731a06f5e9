"""These ops run the online softmax on a core's tiles, between attention's two matmuls.

Tiles lie in strips. With `m` queries, `n` keys and `t` columns in the target's MAC block:

    scores        memref<n/t x m x t x f32>        element (i, j) is at [j / t][i][j % t]
    probs         memref<n/8 x m x 8 x bf16>       unnormalised; the left operand of P x V
    accumulator   memref<width/t x m x t x f32>    P x V so far
    rows          memref<2 x m x t x f32>          row_max and row_sum

Only these ops read `rows`, so what its lanes hold is up to their code generator.
"""

from xdsl.dialects.builtin import (
    I64,
    Float32Type,
    FloatAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    UnitAttr,
)
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
)


class _PartialOp(IRDLOperation):
    """These ops work on the attention over some of the keys."""

    accumulator = operand_def(MemRefType)
    rows = operand_def(MemRefType)

    assembly_format = (
        "`(` $accumulator `,` $rows `)` attr-dict `:` type($accumulator) `,` type($rows)"
    )


@irdl_op_definition
class SoftmaxResetOp(_PartialOp):
    """Start again with no keys seen: the accumulator becomes zero."""

    name = "amdaie.softmax.reset"


@irdl_op_definition
class SoftmaxSendOp(_PartialOp):
    """Put the partial result on the cascade, for the next core's `amdaie.softmax.merge`."""

    name = "amdaie.softmax.send"


@irdl_op_definition
class SoftmaxMergeOp(_PartialOp):
    """Take the partial result of other keys off the cascade, and merge it into this one."""

    name = "amdaie.softmax.merge"

    scale = prop_def(FloatAttr[Float32Type])
    """The steps on both cores had this scale."""

    irdl_options = (ParsePropInAttrDict(),)


@irdl_op_definition
class SoftmaxStepOp(IRDLOperation):
    """Turn `scale * scores` into probabilities, and rescale the accumulator to go with them.

    Row `i` sees column `j` if `lowest <= j - i <= highest` and `j < keys`. An unseen score, even a
    NaN, gets probability zero, as does minus infinity. The scores may be overwritten.
    """

    name = "amdaie.softmax.step"

    scores = operand_def(MemRefType)
    probs = operand_def(MemRefType)
    accumulator = operand_def(MemRefType)
    rows = operand_def(MemRefType)
    lowest = operand_def(IndexType)
    highest = operand_def(IndexType)
    keys = operand_def(IndexType)
    scale = prop_def(FloatAttr[Float32Type])
    """It is positive."""
    fast = opt_prop_def(UnitAttr)
    """This allows the target's own approximate exponential."""
    rows_per_query = opt_prop_def(IntegerAttr[I64])
    """This many consecutive rows have the same `i`."""

    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = (
        "`(` $scores `,` $probs `,` $accumulator `,` $rows `)` `band` `(` $lowest `,` $highest `)`"
        " `keys` `(` $keys `)` attr-dict"
        " `:` type($scores) `,` type($probs) `,` type($accumulator) `,` type($rows)"
    )


@irdl_op_definition
class SoftmaxInvertOp(IRDLOperation):
    """After the last key, turn each row sum into the scale that normalises its row.

    A row whose sum is zero gets zero, or NaN with `nan_if_empty`.
    """

    name = "amdaie.softmax.invert"

    rows = operand_def(MemRefType)
    nan_if_empty = opt_prop_def(UnitAttr)

    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "`(` $rows `)` attr-dict `:` type($rows)"


@irdl_op_definition
class SoftmaxNormalizeOp(IRDLOperation):
    """Scale each row in some strips of the accumulator, giving bf16 or f32 in the same layout."""

    name = "amdaie.softmax.normalize"

    accumulator = operand_def(MemRefType)
    rows = operand_def(MemRefType)
    output = operand_def(MemRefType)

    assembly_format = (
        "`(` $accumulator `,` $rows `,` $output `)` attr-dict"
        " `:` type($accumulator) `,` type($rows) `,` type($output)"
    )
