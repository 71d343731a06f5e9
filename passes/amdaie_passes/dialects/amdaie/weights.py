"""These ops take packed weights: one at stage `dispatch`, and the others on a core.

`amdaie_passes.weight_formats` describes the bytes that the cores' ops read.
"""

from typing import cast

from xdsl.dialects.builtin import (
    I64,
    IndexType,
    IntegerAttr,
    MemRefType,
    StringAttr,
    UnitAttr,
    bf16,
    i1,
    i8,
    i64,
)
from xdsl.ir import Attribute
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from amdaie_passes.integers import ceil_div
from amdaie_passes.weight_formats import SLAB_DEPTH, CodeFormat, Offset

_OPERANDS = "`(` operands `)` attr-dict `:` type(operands)"
_DEPTHS = (SLAB_DEPTH, 2 * SLAB_DEPTH)
_OFFSETS = {offset.name.lower(): offset for offset in Offset}


@irdl_op_definition
class DequantizeOp(IRDLOperation):
    """The result stands for an N x K matrix of weights, which only a matmul may read.

    Each is (code - zero point) * scale, or code * scale + minimum. The scales and the offsets have
    a row for each output or one for all, and a column for each `group` along K or one for all.
    Along `packed_axis`, a byte holds two codes of 4 bits. Without it, a byte holds one code.
    """

    name = "amdaie.dequantize"

    codes = operand_def(MemRefType)
    scales = operand_def(MemRefType)
    offsets = opt_operand_def(MemRefType)
    result = result_def(MemRefType)
    bits = prop_def(IntegerAttr[I64])
    group = opt_prop_def(IntegerAttr[I64])
    packed_axis = opt_prop_def(IntegerAttr[I64])
    high_nibble_first = opt_prop_def(UnitAttr)
    is_signed = opt_prop_def(UnitAttr)
    offset = opt_prop_def(StringAttr)
    """It says what the `offsets` are: "zero_point" or "minimum"."""

    traits = traits_def(Pure())
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = f"{_OPERANDS} `->` type($result)"

    @property
    def group_size(self) -> int:
        """Return 0 if one scale serves all of K."""
        return self.group.value.data if self.group is not None else 0

    @property
    def axis(self) -> int | None:
        return None if self.packed_axis is None else self.packed_axis.value.data

    @property
    def format(self) -> CodeFormat:
        """A group that is longer than a block has its scale repeated."""
        depth = max(each for each in _DEPTHS if self.group_size % each == 0)
        offset = _OFFSETS[self.offset.data] if self.offset else Offset.NONE
        return CodeFormat(self.bits.value.data, depth, self.is_signed is not None, offset)

    def verify_(self) -> None:
        codes, *scales, weights = (cast(MemRefType, v.type) for v in (*self.operands, self.result))
        if any(
            t.get_num_dims() != 2 or not t.has_static_shape() for t in (codes, *scales, weights)
        ):
            raise VerifyException("its operands and its result are matrices of static shape")
        if codes.element_type != i8 or any(t.element_type != bf16 for t in (*scales, weights)):
            raise VerifyException("the codes are i8, and all else is bf16")
        allowed = ("zero_point", "minimum") if self.offsets else (None,)
        if (self.offset.data if self.offset else None) not in allowed:
            raise VerifyException('offsets go with an offset of "zero_point" or "minimum"')
        bits, axis = self.bits.value.data, self.axis
        if (bits, axis) not in ((8, None), (4, None), (4, 0), (4, 1)):
            raise VerifyException(
                "codes have 8 bits, or else 4 and perhaps a packed_axis of 0 or 1"
            )
        if self.group is not None and (self.group_size < 1 or self.group_size % SLAB_DEPTH):
            raise VerifyException(f"a group is a multiple of {SLAB_DEPTH} weights")
        outputs, depth = shape = weights.get_shape()
        least = [ceil_div(size, 1 + (at == axis)) for at, size in enumerate(shape)]
        if 0 in shape or any(map(int.__lt__, codes.get_shape(), least)):
            raise VerifyException(f"the codes must cover {outputs} x {depth} weights, at least one")
        groups = ceil_div(depth, self.group_size or depth)
        for rows, columns in (each.get_shape() for each in scales):
            if rows not in (1, outputs) or columns not in (1, groups):
                raise VerifyException(f"scales and offsets broadcast to {outputs} x {groups}")


class CodesOp(IRDLOperation):
    """These ops read `blocks` of codes, which are rows of bytes."""

    bits = prop_def(IntegerAttr[I64])
    depth = prop_def(IntegerAttr[I64])
    is_signed = opt_prop_def(UnitAttr)
    offset = prop_def(StringAttr)

    irdl_options = (ParsePropInAttrDict(),)

    @staticmethod
    def properties_of(format: CodeFormat) -> dict[str, Attribute | None]:
        return {
            "bits": IntegerAttr(format.bits, i64),
            "depth": IntegerAttr(format.depth, i64),
            "is_signed": UnitAttr() if format.is_signed else None,
            "offset": StringAttr(format.offset.name.lower()),
        }

    @property
    def format(self) -> CodeFormat:
        sizes = self.bits.value.data, self.depth.value.data
        return CodeFormat(*sizes, self.is_signed is not None, _OFFSETS[self.offset.data])

    def verify_(self) -> None:
        if self.bits.value.data not in (4, 8) or self.depth.value.data not in _DEPTHS:
            raise VerifyException("codes have 4 or 8 bits, in blocks of depth 32 or 64")
        if self.offset.data not in _OFFSETS:
            raise VerifyException(f"the offset is one of {', '.join(_OFFSETS)}")


@irdl_op_definition
class CodesUnpackOp(CodesOp):
    """Write the weights as a K x N tile of bf16, in strips as wide as a MAC block."""

    name = "amdaie.codes.unpack"

    blocks = operand_def(MemRefType)
    tile = operand_def(MemRefType)

    assembly_format = _OPERANDS


@irdl_op_definition
class CodesDotOp(IRDLOperation):
    """For each of `count` slabs, sum code * x and x alone into `partials`. There are 4 or more.

    `blocks` are plain bytes, and the format comes as numbers, so one function serves every format:
    the bytes, slabs and planes of a block. `first` and `period` are those of `amdaie.codes.gemv`.
    """

    name = "amdaie.codes.dot"

    blocks = operand_def(MemRefType)
    vector = operand_def(MemRefType)
    partials = operand_def(MemRefType)
    first = operand_def(IndexType)
    period = operand_def(IndexType)
    count = operand_def(IndexType)
    block_bytes = operand_def(IndexType)
    slabs = operand_def(IndexType)
    planes = operand_def(IndexType)

    assembly_format = _OPERANDS


@irdl_op_definition
class CodesGemvOp(CodesOp):
    """Multiply a vector by a piece of a packed matrix, which has a block in each of its rows.

    These are the blocks from number `first` on, of which `period` make one row of the whole. Each
    such row has 16 `sums`. It goes on from their old values if an earlier piece began it. Rows
    past the last of `sums` all go there.

    The vector is gone by then: `amdaie.codes.dot` has left what is needed of it in `partials`.
    """

    name = "amdaie.codes.gemv"

    blocks = operand_def(MemRefType)
    partials = operand_def(MemRefType)
    sums = operand_def(MemRefType)
    first = operand_def(IndexType)
    period = operand_def(IndexType)

    assembly_format = _OPERANDS


@irdl_op_definition
class Bfp16MatmulOp(IRDLOperation):
    """Add `lhs` times some blocks of bfp16 weights to `accumulator`, or with `clear` replace it.

    The other two are tiles in strips, and `lhs` is rounded to bfp16.
    """

    name = "amdaie.bfp16.matmul"

    lhs = operand_def(MemRefType)
    blocks = operand_def(MemRefType)
    accumulator = operand_def(MemRefType)
    clear = operand_def(i1)

    assembly_format = _OPERANDS


@irdl_op_definition
class Bfp16GemvOp(IRDLOperation):
    """This is `amdaie.codes.gemv` for bfp16, in one step. A row has 8 sums."""

    name = "amdaie.bfp16.gemv"

    blocks = operand_def(MemRefType)
    vector = operand_def(MemRefType)
    sums = operand_def(MemRefType)
    first = operand_def(IndexType)
    period = operand_def(IndexType)

    assembly_format = _OPERANDS
