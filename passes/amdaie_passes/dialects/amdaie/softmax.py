"""The online softmax on a core's tiles: what stands between attention's two products.

Tiles lie in strips. With `m` queries, `n` keys and `t` columns in the target's MAC block:

    scores     memref<n/t x m x t x f32>        element (i, j) is at [j / t][i][j % t]
    weights    memref<n/8 x m x 8 x bf16>       the left factor of the second product
    sums       memref<width/t x m x t x f32>    the weighted sum of the values so far
    rows       memref<2 x m x t x f32>          each row's maximum and total weight

Only these ops read `rows`, so what its lanes hold is up to their code generator.
"""

from xdsl.dialects.builtin import Float32Type, FloatAttr, IndexType, MemRefType, UnitAttr
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
)


class _PartialOp(IRDLOperation):
    """An op on the attention over some of the keys."""

    sums = operand_def(MemRefType)
    rows = operand_def(MemRefType)

    assembly_format = "`(` $sums `,` $rows `)` attr-dict `:` type($sums) `,` type($rows)"


@irdl_op_definition
class SoftmaxResetOp(_PartialOp):
    """Start again with no keys seen: the sums become zero."""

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
    """That of the steps on both cores."""

    irdl_options = (ParsePropInAttrDict(),)


@irdl_op_definition
class SoftmaxStepOp(IRDLOperation):
    """Turn `scale * scores` into weights, and rescale the sums so that the two go together.

    Row `i` sees column `j` if `lowest <= j - i <= highest` and `j < keys`. An unseen score, even a
    NaN, gets weight zero, as does minus infinity. The scores may be overwritten.
    """

    name = "amdaie.softmax.step"

    scores = operand_def(MemRefType)
    weights = operand_def(MemRefType)
    sums = operand_def(MemRefType)
    rows = operand_def(MemRefType)
    lowest = operand_def(IndexType)
    highest = operand_def(IndexType)
    keys = operand_def(IndexType)
    scale = prop_def(FloatAttr[Float32Type])
    """Positive."""
    fast = opt_prop_def(UnitAttr)
    """Allows the target's own approximate exponential."""

    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = (
        "`(` $scores `,` $weights `,` $sums `,` $rows `)` `band` `(` $lowest `,` $highest `)`"
        " `keys` `(` $keys `)` attr-dict"
        " `:` type($scores) `,` type($weights) `,` type($sums) `,` type($rows)"
    )


@irdl_op_definition
class SoftmaxInvertOp(IRDLOperation):
    """After the last key: turn each row's total weight into the factor that normalises it.

    A row without weight gets zero, or NaN with `nan_if_empty`.
    """

    name = "amdaie.softmax.invert"

    rows = operand_def(MemRefType)
    nan_if_empty = opt_prop_def(UnitAttr)

    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "`(` $rows `)` attr-dict `:` type($rows)"


@irdl_op_definition
class SoftmaxNormalizeOp(IRDLOperation):
    """Some strips of the sums times their rows' factors, as bf16 or f32 in the same layout."""

    name = "amdaie.softmax.normalize"

    sums = operand_def(MemRefType)
    rows = operand_def(MemRefType)
    output = operand_def(MemRefType)

    assembly_format = (
        "`(` $sums `,` $rows `,` $output `)` attr-dict"
        " `:` type($sums) `,` type($rows) `,` type($output)"
    )
