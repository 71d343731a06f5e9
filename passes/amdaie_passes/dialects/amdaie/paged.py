"""Attention over a paged, quantised cache: the kernel of stage `dispatch`, and a core's part.

A row of `width` codes of 4 bits is `width / 2` bytes. One of 3 bits is `width / 4` bytes of the
two low bits, then `width / 8` bytes of the high bit. In each byte the lowest bits come first.
"""

from xdsl.dialects.builtin import I64, Float32Type, FloatAttr, IndexType, IntegerAttr, MemRefType
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    var_operand_def,
)


@irdl_op_definition
class PagedAttentionOp(IRDLOperation):
    """Each sequence's queries attend to its cached prefix, and causally to its own keys.

        query               tokens x query heads x width; so is the output, which comes last
        key, value          tokens x key heads x width
        *_codes             pages x slots x key heads x bytes
        *_scales            pages x slots x key heads x blocks
        *_codebook          16 or 8 numbers
        block_table         sequences x pages of a sequence
        prefix_lengths      sequences
        query_starts        sequences + 1; without it, all tokens are one sequence

    A cached number is its code's entry in the codebook, times the scale of its block. One array of
    pages x slots x key heads x bytes may stand for the codes and the scales. It then interleaves
    them, and the properties count the scales of a key and of a value.
    """

    name = "amdaie.paged_attention"

    inputs = var_operand_def(MemRefType)
    output = operand_def(MemRefType)
    scale = prop_def(FloatAttr[Float32Type])
    k_blocks = opt_prop_def(IntegerAttr[I64])
    v_blocks = opt_prop_def(IntegerAttr[I64])

    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "`(` operands `)` attr-dict `:` type(operands)"


@irdl_op_definition
class UnpackOp(IRDLOperation):
    """Turn the codes of `n` keys or values into a tile of bf16.

        codes       memref<n x bytes x i8>          a row for each key
        scales      memref<n x count x bf16>        aligned to 32 bytes only
        codebook    memref<16 x bf16>, or 8         16 means codes of 4 bits, and 8 of 3
        tile        memref<width/w x n x w x bf16>  element (i, j) is at [j / w][i][j % w]

    A row has `blocks` equal blocks, and block `b` of row `i` has the scale `[i][first_scale + b]`.
    Rows from `keys` on become zeros, whatever their codes and scales are. With `first_byte`, a row
    of `codes` holds more than these codes, which start there. With `shares`, the tile's columns are
    cut into so many, and only those of `share` are written. `spare` is a tile of f32 that may be
    overwritten. Unpacking is faster with one in another bank than the stack.
    """

    name = "amdaie.unpack"

    codes = operand_def(MemRefType)
    scales = operand_def(MemRefType)
    codebook = operand_def(MemRefType)
    tile = operand_def(MemRefType)
    first_scale = operand_def(IndexType)
    keys = operand_def(IndexType)
    spare = opt_operand_def(MemRefType)
    blocks = prop_def(IntegerAttr[I64])
    first_byte = opt_prop_def(IntegerAttr[I64])
    share = opt_prop_def(IntegerAttr[I64])
    shares = opt_prop_def(IntegerAttr[I64])

    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = (
        "`(` $codes `,` $scales `,` $codebook `,` $tile `)` `first_scale` `(` $first_scale `)`"
        " `keys` `(` $keys `)` (`spare` `(` $spare^ `:` type($spare) `)`)? attr-dict"
        " `:` type($codes) `,` type($scales) `,` type($codebook) `,` type($tile)"
    )
