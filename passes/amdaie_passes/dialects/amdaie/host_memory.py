"""The host prepares memory for the DMAs: staged operands, encodings, packed objects and scratch."""

from collections.abc import Sequence
from typing import cast

from xdsl.dialects.builtin import (
    I32,
    IndexType,
    IntegerAttr,
    MemRefType,
    StringAttr,
    i8,
    i32,
)
from xdsl.dialects.utils import DynamicIndexList
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from amdaie_passes.control.layout import BROADCAST
from amdaie_passes.dialects.amdaie.strided import (
    Integers,
    TwoSlicesOp,
    integers,
    join_indices,
    slice_fields,
    slice_format,
    split_indices,
)
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.patterns.polynomial import Index
from amdaie_passes.patterns.slices import Slice


@irdl_op_definition
class StageOp(IRDLOperation):
    """Give `source` as the DMAs need it: a view where that will do, else a copy by the host.

    The view has `source`'s `axes` (-1 broadcasts) of the given `sizes`. Each run of `groups[i]`
    of them is collapsed into dimension `i`, and padded with zeros to a multiple of `multiples[i]`.
    The kernel ignores the padding of the dimensions in `masked`, so that may hold anything.
    """

    name = "amdaie.host.stage"

    source = operand_def(MemRefType)
    dynamic_sizes = var_operand_def(IndexType)
    static_sizes = prop_def(Integers)
    axes = prop_def(Integers)
    groups = prop_def(Integers)
    multiples = prop_def(Integers)
    masked = opt_prop_def(Integers)
    result = result_def(MemRefType)

    traits = traits_def(Pure())
    assembly_format = (
        "$source `axes` $axes `sizes` custom<DynamicIndexList>($dynamic_sizes, $static_sizes)"
        " `groups` $groups `multiples` $multiples (`masked` $masked^)?"
        " attr-dict `:` type($source) `->` type($result)"
    )
    custom_directives = (DynamicIndexList,)

    def __init__(
        self,
        source: SSAValue,
        axes: Sequence[int],
        sizes: Sequence[Index],
        groups: Sequence[int],
        multiples: Sequence[int],
        result: MemRefType,
        masked: Sequence[int] = (),
    ) -> None:
        static_sizes, dynamic_sizes = split_indices(sizes)
        properties = {
            "static_sizes": static_sizes,
            "axes": integers(axes),
            "groups": integers(groups),
            "multiples": integers(multiples),
            "masked": integers(masked) if masked else None,
        }
        super().__init__(
            operands=[source, dynamic_sizes], properties=properties, result_types=[result]
        )

    @property
    def sizes(self) -> tuple[Index, ...]:
        return join_indices(self.static_sizes, self.dynamic_sizes)

    def verify_(self) -> None:
        if not len(self.sizes) == len(self.axes) == sum(self.groups.get_values()):
            raise VerifyException("each axis has a size and belongs to one group")
        if not len(self.groups) == len(self.multiples) == self.result.type.get_num_dims():
            raise VerifyException("each dimension of the result has a group and a multiple")
        if any(multiple < 1 for multiple in self.multiples.get_values()):
            raise VerifyException("multiples are positive")
        if any(group < 0 for group in self.groups.get_values()):
            raise VerifyException("a group cannot have a negative number of axes")
        rank = cast(MemRefType, self.source.type).get_num_dims()
        if not all(BROADCAST <= axis < rank for axis in self.axes.get_values()):
            raise VerifyException(f"an axis is one of the source's {rank}, or {BROADCAST}")


@irdl_op_definition
class EncodeOp(IRDLOperation):
    """The host converts constants to the bytes of a `format`, once. A stage may follow.

    The sources, if any, are arguments or their stages. The runtime has a function for each format,
    which gets them and the `parameters`.
    """

    name = "amdaie.host.encode"

    sources = var_operand_def(MemRefType)
    format = prop_def(StringAttr)
    parameters = prop_def(Integers)
    result = result_def(MemRefType)

    traits = traits_def(Pure())
    assembly_format = (
        "$format $parameters `(` $sources `)` attr-dict `:` functional-type($sources, $result)"
    )

    def __init__(
        self,
        sources: Sequence[SSAValue],
        format: str,
        parameters: Sequence[int],
        result: MemRefType,
    ) -> None:
        properties = {"format": StringAttr(format), "parameters": integers(parameters)}
        super().__init__(operands=[sources], properties=properties, result_types=[result])

    def verify_(self) -> None:
        memories = [cast(MemRefType, each.type) for each in (*self.sources, self.result)]
        if not all(memory.has_static_shape() for memory in memories):
            raise VerifyException("every shape must be static")
        if self.result.type.element_type != i8:
            raise VerifyException("the result is made of bytes")


@irdl_op_definition
class PackOp(TwoSlicesOp):
    """Whole objects of a shared connection, filled by the host from a slice of `source`.

    Each step of the slice's first dimension is padded with zeros to `tile_bytes`. Those bytes,
    and zeros after them, go to the result's elements in the order of the target slice.
    """

    name = "amdaie.host.pack"

    source = operand_def(MemRefType)
    tile_bytes = prop_def(IntegerAttr[I32])
    result = result_def(MemRefType)

    traits = traits_def(Pure())
    assembly_format = (
        f"$source {slice_format('source')} `tile_bytes` $tile_bytes"
        f" `into` ` ` {slice_format('target')} attr-dict `:` type($source) `->` type($result)"
    )
    custom_directives = (DynamicIndexList,)

    def __init__(
        self, source: SSAValue, tiles: Slice, tile_bytes: int, order: Slice, result: MemRefType
    ) -> None:
        operands, properties = slice_fields(target=order, source=tiles)
        properties["tile_bytes"] = IntegerAttr(tile_bytes, i32)
        super().__init__(operands=[source, *operands], properties=properties, result_types=[result])

    def verify_(self) -> None:
        super().verify_()
        element_bytes(self.result.type)


@irdl_op_definition
class HostScratchOp(IRDLOperation):
    """New zeros in the host's memory. They fill up a ragged object, or take its surplus."""

    name = "amdaie.host.scratch"

    size = operand_def(IndexType)
    result = result_def(MemRefType)

    traits = traits_def(Pure())
    assembly_format = "`(` $size `)` attr-dict `:` type($result)"

    def __init__(self, size: SSAValue, result: MemRefType) -> None:
        super().__init__(operands=[size], result_types=[result])

    def verify_(self) -> None:
        element_bytes(self.result.type)
        if self.result.type.get_num_dims() != 1:
            raise VerifyException("scratch memory has one dimension")
