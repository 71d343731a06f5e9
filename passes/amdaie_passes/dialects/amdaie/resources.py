"""A tile has only so much memory, and so many locks, channels and flows between channels."""

from collections.abc import Sequence

from xdsl.dialects.builtin import (
    I32,
    BoolAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    Signedness,
    StringAttr,
    i32,
)
from xdsl.ir import SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    attr_def,
    irdl_op_definition,
    operand_def,
    opt_attr_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from amdaie_passes.dialects.amdaie.attributes import (
    ChannelDirection,
    ChannelDirectionAttr,
    LockAction,
    LockActionAttr,
    PortType,
    PortTypeAttr,
)
from amdaie_passes.dialects.amdaie.structure import TileOp, expect_results_of


def _expect_between(low: int, high: int, **numbers: IntegerAttr[I32] | None) -> None:
    for name, number in numbers.items():
        if number is not None and not low <= number.value.data <= high:
            raise VerifyException(f"its {name} is from {low} to {high}, not {number.value.data}")


@irdl_op_definition
class BufferOp(IRDLOperation):
    name = "amdaie.buffer"

    tile = operand_def(IndexType)
    sym_name = opt_attr_def(StringAttr)
    address = opt_attr_def(IntegerAttr[I32])
    mem_bank = opt_attr_def(IntegerAttr.constr(IntegerType(32, Signedness.UNSIGNED)))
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
        _expect_between(0, 127, number=self.number)
        _expect_between(-128, 255, initial=self.initial)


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
        _expect_between(-128, 255, amount=self.amount)


@irdl_op_definition
class BdIdOp(IRDLOperation):
    name = "amdaie.bd_id"

    tile = operand_def(IndexType)
    number = operand_def(IndexType)
    result = result_def(IndexType)

    traits = traits_def(Pure())
    assembly_format = "`(` $tile `,` $number `)` attr-dict"


@irdl_op_definition
class ChannelOp(IRDLOperation):
    name = "amdaie.channel"

    tile = operand_def(IndexType)
    number = prop_def(IntegerAttr[I32])
    port_type = opt_prop_def(PortTypeAttr)
    direction = prop_def(ChannelDirectionAttr)
    result = result_def(IndexType)

    assembly_format = (
        "`(` $tile `,` $number `,` (`port_type` `=` $port_type^ `,`)? `direction` `=`"
        " $direction `)` attr-dict"
    )

    def __init__(self, tile: SSAValue, number: int, direction: ChannelDirection) -> None:
        super().__init__(
            operands=[tile],
            properties={
                "number": IntegerAttr(number, i32),
                "port_type": PortTypeAttr(PortType.DMA),
                "direction": ChannelDirectionAttr(direction),
            },
            result_types=[IndexType()],
        )

    @property
    def is_dma(self) -> bool:
        return self.port_type is None or self.port_type.data is PortType.DMA

    def verify_(self) -> None:
        expect_results_of(TileOp, [self.tile])
        _expect_between(0, 127, number=self.number)


@irdl_op_definition
class FlowOp(IRDLOperation):
    """This is a stream through the switches, from source channels to target channels."""

    name = "amdaie.flow"

    sources = var_operand_def(IndexType)
    targets = var_operand_def(IndexType)
    is_packet_flow = attr_def(BoolAttr)
    packet_id = opt_attr_def(IntegerAttr.constr(IntegerType(8, Signedness.UNSIGNED)))
    keep_pkt_header = opt_attr_def(BoolAttr)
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
        if len(self.sources) > 1 and len(self.targets) > 1:
            raise VerifyException("a flow has one source or one target")
        if not self.is_packet_flow.value.data and (self.packet_id is not None or self.keeps_header):
            raise VerifyException("only a packet flow has a packet_id or keeps headers")

    @property
    def keeps_header(self) -> bool:
        return self.keep_pkt_header is not None and bool(self.keep_pkt_header.value.data)
