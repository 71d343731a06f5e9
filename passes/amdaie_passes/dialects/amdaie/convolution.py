"""These are the convolution of stage `dispatch`, and a core's part in it."""

from typing import cast

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    I64,
    FloatAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    UnitAttr,
    i32,
)
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    base,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from amdaie_passes.dialects.amdaie.strided import Integers


@irdl_op_definition
class ConvolutionOp(IRDLOperation):
    """The op slides a window over an image, and overwrites `sums`.

        image       batch x height x width x groups x channels
        filter      groups x filters x window's height x window's width x channels
        sums        batch x output's height x output's width x groups x filters

    Tap `t` of output `i` reads the image at `i * stride + t * dilation - padding`, on each axis.
    Outside the image it reads `fill`. Without a filter the op pools: each group is one channel, and
    gets the sum of its taps, or their `maximum`.
    """

    name = "amdaie.convolution"

    image = operand_def(MemRefType)
    filter = opt_operand_def(MemRefType)
    sums = operand_def(MemRefType)
    window = prop_def(Integers)
    strides = prop_def(Integers)
    dilations = prop_def(Integers)
    padding = prop_def(Integers)
    fill = prop_def(base(IntegerAttr) | base(FloatAttr))
    maximum = opt_prop_def(UnitAttr)
    unsigned_image = opt_prop_def(UnitAttr)
    unsigned_filter = opt_prop_def(UnitAttr)

    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = (
        "$image `:` type($image) (`filter` $filter^ `:` type($filter))?"
        " `into` $sums `:` type($sums) attr-dict"
    )

    def verify_(self) -> None:
        for name, least in (("window", 1), ("strides", 1), ("dilations", 1), ("padding", 0)):
            numbers = getattr(self, name).get_values()
            if len(numbers) != 2 or min(numbers) < least:
                raise VerifyException(f"`{name}` needs two numbers of at least {least}")
        types = [cast(MemRefType, each.type) for each in self.operands]
        if any(each.get_num_dims() != 5 for each in types):
            raise VerifyException("each operand has five dimensions")
        image, *filters, sums = (each.get_shape() for each in types)
        if any(size in (0, DYNAMIC_INDEX) for size in (*image[1:], *sums[1:])):
            raise VerifyException("only the batch may be dynamic or empty")
        if (image[0], image[3]) != (sums[0], sums[3]):
            raise VerifyException("the image and the sums must agree in batch and groups")
        if filters and filters[0] != (*sums[3:], *self.window.get_values(), image[4]):
            raise VerifyException("the filter's shape must follow from the others and the window")
        if not filters and (image[4], sums[4]) != (1, 1):
            raise VerifyException("a pool has one channel and one result in each group")
        if filters and self.maximum:
            raise VerifyException("only a pool takes a maximum")
        if any(each.element_type != self.fill.type for each in types[:-1]):
            raise VerifyException("the image, the filter and `fill` must have one type")


@irdl_op_definition
class WindowOp(IRDLOperation):
    """A core cuts a rectangle out of a patch of an image, as a tile with a row for each pixel.

        patch       memref<height x width x channels x T>       a pixel has 64 bytes
        tile        memref<channels/w x pixels x w x T>         in strips

    The rectangle is `width` pixels wide, and starts at (`y`, `x`). It may start before the patch,
    but not end past it. Only the patch's first `rows` and `columns` hold data, and of each pixel
    only the first `bytes`, rounded up to two. Elsewhere each word of the tile gets `fill`'s bits.
    """

    name = "amdaie.window"

    patch = operand_def(MemRefType)
    tile = operand_def(MemRefType)
    y = operand_def(IndexType)
    x = operand_def(IndexType)
    rows = operand_def(IndexType)
    columns = operand_def(IndexType)
    bytes = operand_def(IndexType)
    fill = operand_def(IndexType)
    width = prop_def(IntegerAttr[I64])

    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = (
        "$patch `[` $y `,` $x `]` `valid` `[` $rows `,` $columns `,` $bytes `]` `fill` $fill"
        " `into` $tile attr-dict `:` type($patch) `,` type($tile)"
    )


@irdl_op_definition
class RoundedDotOp(IRDLOperation):
    """This scalar op multiplies its factors in pairs, and adds the products up in 64 bits.

    The result is the low word of that sum over `2 ** shift`, rounded to nearest even.
    """

    name = "amdaie.rounded_dot"

    factors = var_operand_def(i32)
    shift = operand_def(i32)
    result = result_def(i32)

    traits = traits_def(Pure())
    assembly_format = "`(` $factors `)` `shift` $shift attr-dict"

    def verify_(self) -> None:
        if not self.factors or len(self.factors) % 2:
            raise VerifyException("the factors must come in pairs")
