"""The `aiex` dialect has the ops of a runtime sequence. It reads as mlir-aie's does."""

from xdsl.ir import Dialect

from amdaie_passes.dialects.aiex.instructions import (
    AddressPatchOp,
    BlockWriteOp,
    MaskWrite32Op,
    RegisterWriteBase,
    SyncOp,
    Write32Op,
)
from amdaie_passes.dialects.aiex.transfers import (
    DmaAwaitTaskOp,
    DmaConfigureTaskForOp,
    DmaConfigureTaskOp,
    DmaFreeTaskOp,
    DmaMemcpyNdOp,
    DmaStartTaskOp,
    DmaTaskBase,
    DmaWaitOp,
    RtpWriteOp,
    SetLockOp,
)

AIEX = Dialect(
    "aiex",
    [
        AddressPatchOp,
        BlockWriteOp,
        DmaAwaitTaskOp,
        DmaConfigureTaskForOp,
        DmaConfigureTaskOp,
        DmaFreeTaskOp,
        DmaMemcpyNdOp,
        DmaStartTaskOp,
        DmaWaitOp,
        MaskWrite32Op,
        RtpWriteOp,
        SetLockOp,
        SyncOp,
        Write32Op,
    ],
)

__all__ = [
    "AIEX",
    "AddressPatchOp",
    "BlockWriteOp",
    "DmaAwaitTaskOp",
    "DmaConfigureTaskForOp",
    "DmaConfigureTaskOp",
    "DmaFreeTaskOp",
    "DmaMemcpyNdOp",
    "DmaStartTaskOp",
    "DmaTaskBase",
    "DmaWaitOp",
    "MaskWrite32Op",
    "RegisterWriteBase",
    "RtpWriteOp",
    "SetLockOp",
    "SyncOp",
    "Write32Op",
]
