"""Data movement: copies between fifos, and the connections that they become."""

from collections.abc import Sequence

from xdsl.dialects.builtin import IndexType
from xdsl.dialects.utils import DynamicIndexList
from xdsl.ir import SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_attr_def,
    opt_operand_def,
    result_def,
    var_operand_def,
)
from xdsl.utils.exceptions import VerifyException

from amdaie_passes.dialects.amdaie.attributes import ConnectionTypeAttr, ObjectFifoType
from amdaie_passes.dialects.amdaie.resources import ChannelOp, FlowOp, expect_results_of
from amdaie_passes.dialects.amdaie.strided import TwoSlicesOp, slice_fields, slice_format
from amdaie_passes.patterns.slices import Slice

_FIFO_TYPES = "`:` ` ` `(` type($target) `,` type($source) `)`"


class CopyOp(TwoSlicesOp):
    """A copy between two fifos. It moves bytes, so their element types may differ."""

    target = operand_def(ObjectFifoType)
    source = operand_def(ObjectFifoType)
    result = result_def(IndexType)

    assembly_format = (
        f"`(` $target {slice_format('target')} `,` $source {slice_format('source')} `)`"
        f" attr-dict {_FIFO_TYPES}"
    )
    custom_directives = (DynamicIndexList,)

    def __init__(
        self, target: SSAValue, target_slice: Slice, source: SSAValue, source_slice: Slice
    ) -> None:
        operands, properties = slice_fields(target=target_slice, source=source_slice)
        super().__init__(
            operands=[target, source, *operands], properties=properties, result_types=[IndexType()]
        )


@irdl_op_definition
class DmaCopyOp(CopyOp):
    """To or from the host, one transfer. Between tiles, it forwards each object that arrives."""

    name = "amdaie.dma_cpy_nd"


@irdl_op_definition
class CircularDmaCopyOp(CopyOp):
    """Forwards each object that arrives."""

    name = "amdaie.circular_dma_cpy_nd"


@irdl_op_definition
class ConnectionOp(IRDLOperation):
    """A stream from one fifo to another, with its channels once they are assigned."""

    name = "amdaie.connection"

    target = operand_def(ObjectFifoType)
    target_channels = var_operand_def(IndexType)
    source = operand_def(ObjectFifoType)
    source_channels = var_operand_def(IndexType)
    flow = opt_operand_def(IndexType)
    connection_type = opt_attr_def(ConnectionTypeAttr)
    result = result_def(IndexType)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    assembly_format = (
        "`(` $target (` ` `{` $target_channels^ `}`)? `,` $source (` ` `{` $source_channels^ `}`)?"
        f" (`,` `flow` `=` $flow^)? `)` attr-dict {_FIFO_TYPES}"
    )

    def __init__(
        self,
        target: SSAValue,
        source: SSAValue,
        target_channels: Sequence[SSAValue] = (),
        source_channels: Sequence[SSAValue] = (),
        flow: SSAValue | None = None,
    ) -> None:
        super().__init__(
            operands=[target, target_channels, source, source_channels, flow],
            result_types=[IndexType()],
        )

    def verify_(self) -> None:
        expect_results_of(ChannelOp, [*self.target_channels, *self.source_channels])
        expect_results_of(FlowOp, [self.flow] if self.flow else [])


def connection_of(value: SSAValue) -> ConnectionOp:
    if not isinstance(value.owner, ConnectionOp):
        raise VerifyException(f"expected the result of an {ConnectionOp.name}")
    return value.owner


@irdl_op_definition
class NpuCircularDmaCopyOp(TwoSlicesOp):
    """How the ends of a connection that lie on tiles walk each of their objects."""

    name = "amdaie.npu.circular_dma_cpy_nd"

    connection = operand_def(IndexType)
    result = result_def(IndexType)

    assembly_format = (
        f"$connection `(` {slice_format('target')} `,` ` ` {slice_format('source')} `)` attr-dict"
    )
    custom_directives = (DynamicIndexList,)

    def __init__(self, connection: SSAValue, target_slice: Slice, source_slice: Slice) -> None:
        operands, properties = slice_fields(target=target_slice, source=source_slice)
        super().__init__(
            operands=[connection, *operands], properties=properties, result_types=[IndexType()]
        )

    def verify_(self) -> None:
        super().verify_()
        connection_of(self.connection)


@irdl_op_definition
class NpuDmaCopyOp(TwoSlicesOp):
    """One transfer between the host's memory and a connection."""

    name = "amdaie.npu.dma_cpy_nd"

    connection = operand_def(IndexType)
    target = opt_operand_def(ObjectFifoType)
    source = opt_operand_def(ObjectFifoType)

    assembly_format = (
        f"$connection `(` ($target^)? {slice_format('target')} `,` ` ` `` ($source^)?"
        f" {slice_format('source')} `)` attr-dict `:`"
        " (`target_type` `=` type($target)^)? (`source_type` `=` type($source)^)?"
    )
    custom_directives = (DynamicIndexList,)

    def __init__(
        self, connection: SSAValue, host: SSAValue, host_slice: Slice, *, to_host: bool
    ) -> None:
        if to_host:
            ends, slices = [host, None], slice_fields(target=host_slice, source=Slice())
        else:
            ends, slices = [None, host], slice_fields(target=Slice(), source=host_slice)
        super().__init__(operands=[connection, *ends, *slices[0]], properties=slices[1])

    @property
    def host_side(self) -> tuple[SSAValue, Slice]:
        if self.target is not None and self.source is None:
            return self.target, self.target_slice
        if self.source is not None and self.target is None:
            return self.source, self.source_slice
        raise VerifyException("name the host's memory as the target or as the source")

    def verify_(self) -> None:
        super().verify_()
        connection_of(self.connection)
        _ = self.host_side
