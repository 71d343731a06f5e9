"""Transfers, waits and parameters as people write them, before they become instructions."""

from xdsl.dialects.builtin import (
    I32,
    I64,
    BoolAttr,
    DenseArrayBase,
    FlatSymbolRefAttrConstr,
    IndexType,
    IntegerAttr,
    MemRefType,
    i64,
)
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
)
from xdsl.utils.exceptions import VerifyException

from amdaie_passes.dialects.aie import (
    DirectionAttr,
    LockOp,
    PacketInfoAttr,
    TileOp,
    bd_chain,
    defined_by,
    int32,
)
from amdaie_passes.dialects.aie.syntax import refuse_unknown_attributes
from amdaie_passes.dialects.elements import element_bytes

_DIMENSIONS = 4


@irdl_op_definition
class DmaMemcpyNdOp(IRDLOperation):
    """This is one task on a named shim channel, in BD `id`. Lists run from the outermost in."""

    name = "aiex.npu.dma_memcpy_nd"

    memref = operand_def(MemRefType)
    static_offsets = prop_def(DenseArrayBase[I64])
    static_sizes = prop_def(DenseArrayBase[I64])
    static_strides = prop_def(DenseArrayBase[I64])
    packet = opt_prop_def(PacketInfoAttr)
    metadata = prop_def(FlatSymbolRefAttrConstr)
    id = prop_def(IntegerAttr[I64])
    issue_token = prop_def(BoolAttr, default_value=BoolAttr.from_bool(False))
    burst_length = prop_def(IntegerAttr[I64], default_value=IntegerAttr(0, i64))

    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = (
        "`(` $memref `` $static_offsets `` $static_sizes `` $static_strides"
        " (`,` `packet` `=` $packet^)? `)` attr-dict `:` type($memref)"
    )

    def verify_(self) -> None:
        refuse_unknown_attributes(self)
        assert isinstance(self.memref.type, MemRefType)
        element_bytes(self.memref.type)
        lists = (self.static_offsets, self.static_sizes, self.static_strides)
        if any(len(entries) != _DIMENSIONS for entries in lists):
            raise VerifyException(f"expected {_DIMENSIONS} offsets, sizes and strides")


@irdl_op_definition
class DmaWaitOp(IRDLOperation):
    """Waits for one token from a named shim channel."""

    name = "aiex.npu.dma_wait"

    symbol = prop_def(FlatSymbolRefAttrConstr)

    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "attr-dict"


@irdl_op_definition
class RtpWriteOp(IRDLOperation):
    """Writes a run-time parameter: word `index` of a tile's buffer."""

    name = "aiex.npu.rtp_write"

    buffer = prop_def(FlatSymbolRefAttrConstr)
    index = prop_def(IntegerAttr[I32])
    value = prop_def(IntegerAttr[I32])

    assembly_format = "`(` $buffer `,` $index `,` $value `)` attr-dict"


@irdl_op_definition
class SetLockOp(IRDLOperation):
    name = "aiex.set_lock"

    lock = operand_def(IndexType)
    value = prop_def(IntegerAttr[I32])

    assembly_format = "`(` $lock `,` $value `)` attr-dict"

    def verify_(self) -> None:
        defined_by(self.lock, LockOp)


class DmaTaskBase(IRDLOperation):
    """Writes a chain of BDs, a block for each. `aiex.dma_start_task` queues it."""

    issue_token = prop_def(BoolAttr, default_value=BoolAttr.from_bool(False))
    repeat_count = prop_def(IntegerAttr[I32], default_value=int32(0))
    body = region_def()
    result = result_def(IndexType)

    irdl_options = (ParsePropInAttrDict(),)

    def verify_(self) -> None:
        refuse_unknown_attributes(self)
        if not self.body.blocks or not bd_chain(self.body.blocks[0]):
            raise VerifyException("a task starts with a BD")


@irdl_op_definition
class DmaConfigureTaskOp(DmaTaskBase):
    name = "aiex.dma_configure_task"

    tile = operand_def(IndexType)
    direction = prop_def(DirectionAttr)
    channel = prop_def(IntegerAttr[I32])
    packet = opt_prop_def(PacketInfoAttr)

    assembly_format = "`(` $tile `,` $direction `,` $channel (`,` $packet^)? `)` $body attr-dict"

    def verify_(self) -> None:
        DmaTaskBase.verify_(self)
        defined_by(self.tile, TileOp)


@irdl_op_definition
class DmaConfigureTaskForOp(DmaTaskBase):
    """This is a task on a named shim channel."""

    name = "aiex.dma_configure_task_for"

    alloc = prop_def(FlatSymbolRefAttrConstr)

    assembly_format = "$alloc $body attr-dict"


class _TaskUseOp(IRDLOperation):
    task = operand_def(IndexType)

    assembly_format = "`(` $task `)` attr-dict"

    def __init__(self, task: DmaTaskBase) -> None:
        super().__init__(operands=[task])

    @property
    def configured(self) -> DmaTaskBase:
        assert isinstance(self.task.owner, DmaTaskBase)
        return self.task.owner

    def verify_(self) -> None:
        if not isinstance(self.task.owner, DmaTaskBase):
            raise VerifyException("expected the result of aiex.dma_configure_task")


@irdl_op_definition
class DmaStartTaskOp(_TaskUseOp):
    name = "aiex.dma_start_task"


@irdl_op_definition
class DmaAwaitTaskOp(_TaskUseOp):
    """Waits for the task's token, and frees its BDs."""

    name = "aiex.dma_await_task"


@irdl_op_definition
class DmaFreeTaskOp(_TaskUseOp):
    """Lets later tasks take this one's BDs. It does not wait."""

    name = "aiex.dma_free_task"
