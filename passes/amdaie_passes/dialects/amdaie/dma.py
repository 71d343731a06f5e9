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

from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.amdaie.attributes import (
    ConnectionTypeAttr,
    ObjectFifoType,
)
from amdaie_passes.dialects.amdaie.resources import ChannelOp, FlowOp
from amdaie_passes.dialects.amdaie.strided import TwoSlicesOp, slice_fields, slice_format
from amdaie_passes.dialects.amdaie.structure import expect_results_of
from amdaie_passes.patterns.slices import Slice

_FIFO_TYPES = "`:` ` ` `(` type($target) `,` type($source) `)`"


class CopyOp(TwoSlicesOp):
    """This is a copy between two fifos. It moves bytes, so their element types may differ."""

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
    """A copy to or from the host is one transfer. One between tiles forwards each object."""

    name = "amdaie.dma_cpy_nd"


@irdl_op_definition
class CircularDmaCopyOp(CopyOp):
    """Forwards each object that arrives."""

    name = "amdaie.circular_dma_cpy_nd"


@irdl_op_definition
class ConnectionOp(IRDLOperation):
    """This is a stream from one fifo to another, with its channels once they are assigned."""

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
        user = next(iter(value.uses)).operation
        raise OpError(user, f"expected the result of an {ConnectionOp.name}")
    return value.owner
