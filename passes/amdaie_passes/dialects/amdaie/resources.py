"""What a tile has only so many of: memory, locks, channels, and the flows between channels."""

from collections.abc import Iterable, Sequence

from xdsl.dialects.builtin import I32, BoolAttr, IndexType, IntegerAttr, MemRefType, i32
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    attr_def,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    var_operand_def,
)
from xdsl.utils.exceptions import VerifyException

from amdaie_passes.dialects.amdaie.attributes import (
    ChannelDirection,
    ChannelDirectionAttr,
    LockAction,
    LockActionAttr,
)
from amdaie_passes.dialects.amdaie.structure import TileOp


def expect_results_of(kind: type[Operation], values: Iterable[SSAValue]) -> None:
    """Handles are all of type `index`, so verifiers look at the ops that made them."""
    if not all(isinstance(value.owner, kind) for value in values):
        raise VerifyException(f"expected the result of an {kind.name}")


@irdl_op_definition
class BufferOp(IRDLOperation):
    name = "amdaie.buffer"

    tile = operand_def(IndexType)
    result = result_def(MemRefType)

    assembly_format = "`(` $tile `)` attr-dict `:` type($result)"

    def __init__(self, tile: SSAValue, memref: MemRefType) -> None:
        super().__init__(operands=[tile], result_types=[memref])

    def verify_(self) -> None:
        expect_results_of(TileOp, [self.tile])


@irdl_op_definition
class LockOp(IRDLOperation):
    name = "amdaie.lock"

    tile = operand_def(IndexType)
    number = prop_def(IntegerAttr[I32])
    initial = opt_prop_def(IntegerAttr[I32])
    result = result_def(IndexType)

    assembly_format = "`(` $tile `(` $number `)` (`,` $initial^)? `)` attr-dict"

    def __init__(self, tile: SSAValue, number: int, initial: int) -> None:
        super().__init__(
            operands=[tile],
            properties={"number": IntegerAttr(number, i32), "initial": IntegerAttr(initial, i32)},
            result_types=[IndexType()],
        )

    def verify_(self) -> None:
        expect_results_of(TileOp, [self.tile])


@irdl_op_definition
class UseLockOp(IRDLOperation):
    name = "amdaie.use_lock"

    lock = operand_def(IndexType)
    action = prop_def(LockActionAttr)
    amount = prop_def(IntegerAttr[I32])

    assembly_format = "`(` $lock `,` $action `(` $amount `)` `)` attr-dict"

    def __init__(self, lock: SSAValue, action: LockAction, amount: int = 1) -> None:
        super().__init__(
            operands=[lock],
            properties={"action": LockActionAttr(action), "amount": IntegerAttr(amount, i32)},
        )

    def verify_(self) -> None:
        expect_results_of(LockOp, [self.lock])


@irdl_op_definition
class ChannelOp(IRDLOperation):
    name = "amdaie.channel"

    tile = operand_def(IndexType)
    number = prop_def(IntegerAttr[I32])
    direction = prop_def(ChannelDirectionAttr)
    result = result_def(IndexType)

    assembly_format = (
        "`(` $tile `,` $number `,` `port_type` `=` `DMA` `,` `direction` `=` $direction `)`"
        " attr-dict"
    )

    def __init__(self, tile: SSAValue, number: int, direction: ChannelDirection) -> None:
        super().__init__(
            operands=[tile],
            properties={
                "number": IntegerAttr(number, i32),
                "direction": ChannelDirectionAttr(direction),
            },
            result_types=[IndexType()],
        )

    def verify_(self) -> None:
        expect_results_of(TileOp, [self.tile])


@irdl_op_definition
class FlowOp(IRDLOperation):
    """A stream through the switches, from source channels to target channels."""

    name = "amdaie.flow"

    sources = var_operand_def(IndexType)
    targets = var_operand_def(IndexType)
    is_packet_flow = attr_def(BoolAttr)
    result = result_def(IndexType)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    assembly_format = "`(` `{` $sources `}` `->` `{` $targets `}` `)` attr-dict"

    def __init__(
        self, sources: Sequence[SSAValue], targets: Sequence[SSAValue], *, is_packet_flow: bool
    ) -> None:
        super().__init__(
            operands=[sources, targets],
            attributes={"is_packet_flow": BoolAttr.from_bool(is_packet_flow)},
            result_types=[IndexType()],
        )

    def verify_(self) -> None:
        expect_results_of(ChannelOp, self.operands)
