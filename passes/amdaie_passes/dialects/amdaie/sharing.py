"""How an operand without channels of its own uses those of another, its carrier."""

from collections.abc import Sequence

from xdsl.dialects.builtin import I32, IndexType, IntegerAttr, i32
from xdsl.ir import Block, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import NoTerminator
from xdsl.utils.exceptions import VerifyException

from amdaie_passes.dialects.amdaie.attributes import Level, ObjectFifoType, fifo_type
from amdaie_passes.dialects.amdaie.dma import ConnectionOp, CopyOp
from amdaie_passes.dialects.amdaie.resources import expect_results_of
from amdaie_passes.dialects.amdaie.strided import Integers, integers
from amdaie_passes.dialects.amdaie.structure import TileOp
from amdaie_passes.patterns.strided import Pattern


def stream_of(value: SSAValue) -> CopyOp | ConnectionOp:
    """A copy, or the connection that it has become."""
    if not isinstance(value.owner, CopyOp | ConnectionOp):
        raise VerifyException(f"expected the result of a copy or of an {ConnectionOp.name}")
    return value.owner


@irdl_op_definition
class PacketOp(IRDLOperation):
    """A walk of the cargo, which goes to the carrier's fifo on `tiles` alone."""

    name = "amdaie.packet"

    tiles = var_operand_def(IndexType)
    offset = prop_def(IntegerAttr[I32])
    sizes = prop_def(Integers)
    strides = prop_def(Integers)

    assembly_format = (
        "`from` $offset `sizes` $sizes `strides` $strides `to` ` ` `{` $tiles `}` attr-dict"
    )

    def __init__(self, walk: Pattern[int], tiles: Sequence[SSAValue]) -> None:
        sizes, strides = map(integers, zip(*walk.dimensions, strict=True))
        properties = {"offset": IntegerAttr(walk.offset, i32), "sizes": sizes, "strides": strides}
        super().__init__(operands=[tiles], properties=properties)

    @property
    def pattern(self) -> Pattern[int]:
        dimensions = zip(self.sizes.get_values(), self.strides.get_values(), strict=True)
        return Pattern.of(self.offset.value.data, *dimensions)

    def verify_(self) -> None:
        expect_results_of(TileOp, self.tiles)
        if not self.tiles or len(self.sizes) != len(self.strides):
            raise VerifyException("a packet goes to a tile, and has a stride for each size")


@irdl_op_definition
class InterleaveOp(IRDLOperation):
    """Give `cargo` a turn on both channels of the fifo that `carrier` drains.

    The turn comes after `position` of every `period` objects. The first `arriving` elements of the
    cargo then come from the host, and leave as the packets in the body.
    """

    name = "amdaie.interleave"

    carrier = operand_def(IndexType)
    cargo = operand_def(ObjectFifoType)
    position = prop_def(IntegerAttr[I32])
    period = prop_def(IntegerAttr[I32])
    arriving = prop_def(IntegerAttr[I32])
    body = region_def("single_block")

    traits = traits_def(NoTerminator())
    assembly_format = (
        "`(` $carrier `,` $cargo `)` `after` $position `of` $period `arriving` $arriving"
        " $body attr-dict `:` type($cargo)"
    )

    def __init__(
        self,
        carrier: SSAValue,
        cargo: SSAValue,
        position: int,
        period: int,
        arriving: int,
        packets: Sequence[PacketOp],
    ) -> None:
        numbers = {"position": position, "period": period, "arriving": arriving}
        super().__init__(
            operands=[carrier, cargo],
            properties={name: IntegerAttr(number, i32) for name, number in numbers.items()},
            regions=[Region(Block(packets))],
        )

    @property
    def packets(self) -> list[PacketOp]:
        return [op for op in self.body.ops if isinstance(op, PacketOp)]

    def verify_(self) -> None:
        fifos = (stream_of(self.carrier).source, self.cargo)
        if any(fifo_type(fifo).level is not Level.L2 for fifo in fifos):
            raise VerifyException("the cargo and the carrier's source lie in a memory tile")
        if (
            not 0 <= self.position.value.data <= self.period.value.data
            or not self.period.value.data
        ):
            raise VerifyException("the position lies within a period of one object or more")
        if not self.packets or len(self.packets) != len(self.body.ops):
            raise VerifyException(f"the body is a list of {PacketOp.name}")


@irdl_op_definition
class BorrowOp(IRDLOperation):
    """`borrower`, from the host to cores, has no channels. It takes those of `lender`.

    It has the cores' channels, and the shim channel that feeds the lender, once each core has taken
    `objects` objects from the lender. They go back after the last transfer that borrows them.
    """

    name = "amdaie.borrow"

    borrower = operand_def(IndexType)
    lender = operand_def(IndexType)
    objects = prop_def(IntegerAttr[I32])

    assembly_format = "$borrower `from` $lender `after` $objects attr-dict"

    def __init__(self, borrower: SSAValue, lender: SSAValue, objects: int) -> None:
        properties = {"objects": IntegerAttr(objects, i32)}
        super().__init__(operands=[borrower, lender], properties=properties)

    def verify_(self) -> None:
        streams = stream_of(self.borrower), stream_of(self.lender)
        levels = [fifo_type(fifo).level for op in streams for fifo in (op.source, op.target)]
        if levels != [Level.L3, Level.L1, Level.L2, Level.L1] or self.objects.value.data < 1:
            raise VerifyException("the host's stream to cores borrows from a memory tile's")
