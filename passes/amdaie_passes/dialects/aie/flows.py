"""Streams between ports, before they are routed."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import I8, I32, BoolAttr, IndexType, IntegerAttr, i8
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
)
from xdsl.traits import HasParent, NoTerminator
from xdsl.utils.exceptions import VerifyException

from amdaie_passes.dialects.aie.attributes import BundleAttr, port_of, port_properties
from amdaie_passes.dialects.aie.device import DeviceOp, TileElement, TileOp, defined_by
from amdaie_passes.dialects.aie.syntax import Body
from amdaie_passes.target.switch import Bundle, Port


class Endpoint(NamedTuple):
    """A flow starts or ends here."""

    tile: TileOp
    port: Port

    @staticmethod
    def dma(tile: TileOp, channel: int) -> "Endpoint":
        return Endpoint(tile, Port(Bundle.DMA, channel))

    def __str__(self) -> str:
        return f"{self.port} of tile {self.tile.position}"


def _endpoint(tile: SSAValue, bundle: BundleAttr, channel: IntegerAttr[I32]) -> Endpoint:
    return Endpoint(defined_by(tile, TileOp), port_of(bundle, channel))


@irdl_op_definition
class FlowOp(IRDLOperation):
    """This is a circuit. Flows with one source are a broadcast."""

    name = "aie.flow"

    source_tile = operand_def(IndexType)
    source_bundle = prop_def(BundleAttr)
    source_channel = prop_def(IntegerAttr[I32])
    dest_tile = operand_def(IndexType)
    dest_bundle = prop_def(BundleAttr)
    dest_channel = prop_def(IntegerAttr[I32])

    traits = traits_def(HasParent(DeviceOp))
    assembly_format = (
        "`(` $source_tile `,` $source_bundle `:` $source_channel `,`"
        " $dest_tile `,` $dest_bundle `:` $dest_channel `)` attr-dict"
    )

    def __init__(self, source: Endpoint, dest: Endpoint) -> None:
        super().__init__(
            operands=[source.tile, dest.tile],
            properties=port_properties(source.port, "source_")
            | port_properties(dest.port, "dest_"),
        )

    @property
    def sources(self) -> list[Endpoint]:
        return [_endpoint(self.source_tile, self.source_bundle, self.source_channel)]

    @property
    def dests(self) -> list[Endpoint]:
        return [_endpoint(self.dest_tile, self.dest_bundle, self.dest_channel)]

    def verify_(self) -> None:
        for tile in self.operands:
            defined_by(tile, TileOp)


@irdl_op_definition
class PacketFlowOp(IRDLOperation):
    """Packets with one id, from each of the sources to all of the destinations."""

    name = "aie.packet_flow"

    packet_id = prop_def(IntegerAttr[I8], prop_name="ID")
    keep_pkt_header = opt_prop_def(BoolAttr)
    priority_route = opt_prop_def(BoolAttr)
    body = region_def("single_block")

    traits = traits_def(HasParent(DeviceOp), NoTerminator())
    irdl_options = (ParsePropInAttrDict(),)
    custom_directives = (Body,)
    assembly_format = "`(` $ID `)` custom<Body>($body) attr-dict"

    def __init__(
        self,
        packet_id: int,
        source: Endpoint,
        dests: Sequence[Endpoint],
        keep_header: bool = False,
    ) -> None:
        ends: list[Operation] = [PacketSourceOp(source), *map(PacketDestOp, dests)]
        super().__init__(
            properties={
                "ID": IntegerAttr(packet_id, i8),
                "keep_pkt_header": BoolAttr.from_bool(True) if keep_header else None,
            },
            regions=[Region(Block(ends))],
        )

    @property
    def sources(self) -> list[Endpoint]:
        return [op.endpoint for op in self.body.ops if isinstance(op, PacketSourceOp)]

    @property
    def dests(self) -> list[Endpoint]:
        return [op.endpoint for op in self.body.ops if isinstance(op, PacketDestOp)]

    def verify_(self) -> None:
        if {type(op) for op in self.body.ops} != {PacketSourceOp, PacketDestOp}:
            raise VerifyException("a packet flow holds sources, destinations and nothing else")


class _PacketEndOp(TileElement):
    bundle = prop_def(BundleAttr)
    channel = prop_def(IntegerAttr[I32])

    traits = traits_def(HasParent(PacketFlowOp))
    assembly_format = "`<` $tile `,` $bundle `:` $channel `>` attr-dict"

    def __init__(self, end: Endpoint) -> None:
        super().__init__(operands=[end.tile], properties=port_properties(end.port))

    @property
    def endpoint(self) -> Endpoint:
        return _endpoint(self.tile, self.bundle, self.channel)


@irdl_op_definition
class PacketSourceOp(_PacketEndOp):
    name = "aie.packet_source"


@irdl_op_definition
class PacketDestOp(_PacketEndOp):
    name = "aie.packet_dest"
