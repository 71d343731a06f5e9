"""These ops let an operand without channels of its own use those of another, its carrier."""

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
from amdaie_passes.dialects.amdaie.strided import Integers, integers
from amdaie_passes.dialects.amdaie.structure import TileOp, expect_results_of
from amdaie_passes.patterns.strided import Pattern


def stream_of(value: SSAValue) -> CopyOp | ConnectionOp:
    """Return a copy, or the connection that it has become."""
    if not isinstance(value.owner, CopyOp | ConnectionOp):
        raise VerifyException(f"expected the result of a copy or of an {ConnectionOp.name}")
    return value.owner


@irdl_op_definition
class PacketOp(IRDLOperation):
    """This walk of the secondary fifo goes to the carrier's fifo on `tiles` alone."""

    name = "amdaie.packet"

    tiles = var_operand_def(IndexType)
    offset = prop_def(IntegerAttr[I32])
    sizes = prop_def(Integers)
    strides = prop_def(Integers)

    assembly_format = (
        "`from` $offset `sizes` $sizes `strides` $strides `to` ` ` `{` $tiles `}` attr-dict"
    )

    def __init__(self, walk: Pattern[int], tiles: Sequence[SSAValue]) -> None:
        sizes, strides = integers(walk.sizes), integers(walk.strides)
        properties = {"offset": IntegerAttr(walk.offset, i32), "sizes": sizes, "strides": strides}
        super().__init__(operands=[tiles], properties=properties)

    @property
    def pattern(self) -> Pattern[int]:
        sizes, strides = self.sizes.get_values(), self.strides.get_values()
        return Pattern.strided(self.offset.value.data, sizes, strides)

    def verify_(self) -> None:
        expect_results_of(TileOp, self.tiles)
        if not self.tiles or len(self.sizes) != len(self.strides):
            raise VerifyException("a packet goes to a tile, and has a stride for each size")


@irdl_op_definition
class InterleaveOp(IRDLOperation):
    """Give `secondary_fifo` a slot on both channels of the fifo that `carrier` drains.

    The slot comes after `position` of every `period` objects. The first `arriving` elements of the
    secondary fifo then come from the host, and leave as the packets in the body.
    """

    name = "amdaie.interleave"

    carrier = operand_def(IndexType)
    secondary_fifo = operand_def(ObjectFifoType)
    position = prop_def(IntegerAttr[I32])
    period = prop_def(IntegerAttr[I32])
    arriving = prop_def(IntegerAttr[I32])
    body = region_def("single_block")

    traits = traits_def(NoTerminator())
    assembly_format = (
        "`(` $carrier `,` $secondary_fifo `)` `after` $position `of` $period `arriving` $arriving"
        " $body attr-dict `:` type($secondary_fifo)"
    )

    def __init__(
        self,
        carrier: SSAValue,
        secondary_fifo: SSAValue,
        position: int,
        period: int,
        arriving: int,
        packets: Sequence[PacketOp],
    ) -> None:
        numbers = {"position": position, "period": period, "arriving": arriving}
        super().__init__(
            operands=[carrier, secondary_fifo],
            properties={name: IntegerAttr(number, i32) for name, number in numbers.items()},
            regions=[Region(Block(packets))],
        )

    @property
    def packets(self) -> list[PacketOp]:
        return [op for op in self.body.ops if isinstance(op, PacketOp)]

    def verify_(self) -> None:
        fifos = (stream_of(self.carrier).source, self.secondary_fifo)
        if any(fifo_type(fifo).level is not Level.L2 for fifo in fifos):
            raise VerifyException(
                "the secondary fifo and the carrier's source lie in a memory tile"
            )
        if (
            not 0 <= self.position.value.data <= self.period.value.data
            or not self.period.value.data
        ):
            raise VerifyException("the position lies within a period of one object or more")
        if not self.packets or len(self.packets) != len(self.body.ops):
            raise VerifyException(f"the body is a list of {PacketOp.name}")


@irdl_op_definition
class ReuseChannelOp(IRDLOperation):
    """`stream`, from the host to cores, has no channels. It reuses those of `carrier`.

    It has the cores' channels, and the shim channel that feeds the carrier, once each core has
    taken `objects` objects from the carrier. They go back after the last transfer that reuses them.
    """

    name = "amdaie.reuse_channel"

    stream = operand_def(IndexType)
    carrier = operand_def(IndexType)
    objects = prop_def(IntegerAttr[I32])

    assembly_format = "$stream `from` $carrier `after` $objects attr-dict"

    def __init__(self, stream: SSAValue, carrier: SSAValue, objects: int) -> None:
        properties = {"objects": IntegerAttr(objects, i32)}
        super().__init__(operands=[stream, carrier], properties=properties)

    def verify_(self) -> None:
        streams = stream_of(self.stream), stream_of(self.carrier)
        levels = [fifo_type(fifo).level for op in streams for fifo in (op.source, op.target)]
        if levels != [Level.L3, Level.L1, Level.L2, Level.L1] or self.objects.value.data < 1:
            raise VerifyException(
                "the host's stream to cores reuses the channels of a memory tile's"
            )
