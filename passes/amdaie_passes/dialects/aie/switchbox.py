"""Routing leaves these settings of the stream switches in place of the flows."""

from collections import Counter
from collections.abc import Iterable, Sequence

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
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import HasParent, NoTerminator
from xdsl.utils.exceptions import VerifyException

from amdaie_passes.dialects.aie.attributes import BundleAttr, port_of, port_properties
from amdaie_passes.dialects.aie.device import DeviceOp, TileElement, TileOp, defined_by
from amdaie_passes.dialects.aie.syntax import Body
from amdaie_passes.target import TileKind
from amdaie_passes.target.switch import Port


class _InterconnectOp(TileElement):
    body = region_def("single_block")
    result = result_def(IndexType)

    traits = traits_def(HasParent(DeviceOp), NoTerminator())
    custom_directives = (Body,)
    assembly_format = "`(` $tile `)` custom<Body>($body) attr-dict"

    def __init__(self, tile: SSAValue | Operation, ops: Iterable[Operation] = ()) -> None:
        super().__init__(
            operands=[tile], regions=[Region(Block(list(ops)))], result_types=[IndexType()]
        )

    @property
    def inputs(self) -> list[Port]:
        """Return the ports in use, each circuit's source once however many outputs repeat it."""
        circuits = dict.fromkeys(op.source for op in self.body.ops if isinstance(op, ConnectOp))
        return [*circuits, *(op.source for op in self.body.ops if isinstance(op, PacketRulesOp))]

    @property
    def outputs(self) -> list[Port]:
        return [op.dest for op in self.body.ops if isinstance(op, ConnectOp | MasterSetOp)]

    def verify_(self) -> None:
        defined_by(self.tile, TileOp)
        for side, ports in (("input", self.inputs), ("output", self.outputs)):
            for port, uses in Counter(ports).items():
                if uses > 1:
                    raise VerifyException(f"{side} {port} is set more than once")


@irdl_op_definition
class SwitchboxOp(_InterconnectOp):
    name = "aie.switchbox"


@irdl_op_definition
class ShimMuxOp(_InterconnectOp):
    """Joins a shim's DMA channels to the South ports of its switch, which it calls North."""

    name = "aie.shim_mux"

    def verify_(self) -> None:
        _InterconnectOp.verify_(self)
        if self.position.kind is not TileKind.SHIM:
            raise VerifyException(f"{self.position} is not a shim tile")


@irdl_op_definition
class ConnectOp(IRDLOperation):
    """An output repeats an input."""

    name = "aie.connect"

    source_bundle = prop_def(BundleAttr)
    source_channel = prop_def(IntegerAttr[I32])
    dest_bundle = prop_def(BundleAttr)
    dest_channel = prop_def(IntegerAttr[I32])

    traits = traits_def(HasParent(SwitchboxOp, ShimMuxOp))
    assembly_format = (
        "`<` $source_bundle `:` $source_channel `,` $dest_bundle `:` $dest_channel `>` attr-dict"
    )

    def __init__(self, source: Port, dest: Port) -> None:
        super().__init__(
            properties=port_properties(source, "source_") | port_properties(dest, "dest_")
        )

    @property
    def source(self) -> Port:
        return port_of(self.source_bundle, self.source_channel)

    @property
    def dest(self) -> Port:
        return port_of(self.dest_bundle, self.dest_channel)


@irdl_op_definition
class AmselOp(IRDLOperation):
    """Rules send packets to this arbiter and master select, and outputs take them from it."""

    name = "aie.amsel"

    arbiter = prop_def(IntegerAttr[I8], prop_name="arbiterID")
    select = prop_def(IntegerAttr[I8], prop_name="msel")
    result = result_def(IndexType)

    traits = traits_def(HasParent(SwitchboxOp))
    assembly_format = "`<` $arbiterID `>` `(` $msel `)` attr-dict"

    def __init__(self, arbiter: int, select: int) -> None:
        super().__init__(
            properties={"arbiterID": IntegerAttr(arbiter, i8), "msel": IntegerAttr(select, i8)},
            result_types=[IndexType()],
        )


@irdl_op_definition
class MasterSetOp(IRDLOperation):
    """This output takes packets from some master selects of one arbiter."""

    name = "aie.masterset"

    dest_bundle = prop_def(BundleAttr)
    dest_channel = prop_def(IntegerAttr[I32])
    amsels = var_operand_def(IndexType)
    keep_pkt_header = opt_prop_def(BoolAttr)
    result = result_def(IndexType)

    traits = traits_def(HasParent(SwitchboxOp))
    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "`(` $dest_bundle `:` $dest_channel `,` $amsels `)` attr-dict"

    def __init__(self, dest: Port, amsels: Sequence[AmselOp], keep_header: bool = False) -> None:
        keep = BoolAttr.from_bool(True) if keep_header else None
        super().__init__(
            operands=[amsels],
            properties={**port_properties(dest, "dest_"), "keep_pkt_header": keep},
            result_types=[IndexType()],
        )

    @property
    def dest(self) -> Port:
        return port_of(self.dest_bundle, self.dest_channel)

    def verify_(self) -> None:
        if len({defined_by(amsel, AmselOp).arbiter for amsel in self.amsels}) != 1:
            raise VerifyException("an output listens to exactly one arbiter")


@irdl_op_definition
class PacketRulesOp(IRDLOperation):
    """This input sorts packets by their ids. The first rule that matches applies."""

    name = "aie.packet_rules"

    source_bundle = prop_def(BundleAttr)
    source_channel = prop_def(IntegerAttr[I32])
    body = region_def("single_block")

    traits = traits_def(HasParent(SwitchboxOp), NoTerminator())
    custom_directives = (Body,)
    assembly_format = "`(` $source_bundle `:` $source_channel `)` custom<Body>($body) attr-dict"

    def __init__(self, source: Port, rules: Sequence["RuleOp"]) -> None:
        super().__init__(
            properties=port_properties(source, "source_"), regions=[Region(Block(rules))]
        )

    @property
    def source(self) -> Port:
        return port_of(self.source_bundle, self.source_channel)

    @property
    def rules(self) -> list["RuleOp"]:
        return [op for op in self.body.ops if isinstance(op, RuleOp)]


@irdl_op_definition
class RuleOp(IRDLOperation):
    name = "aie.rule"

    mask = prop_def(IntegerAttr[I8])
    value = prop_def(IntegerAttr[I8])
    amsel = operand_def(IndexType)

    traits = traits_def(HasParent(PacketRulesOp))
    assembly_format = "`(` $mask `,` $value `,` $amsel `)` attr-dict"

    def __init__(self, mask: int, value: int, amsel: AmselOp) -> None:
        super().__init__(
            operands=[amsel],
            properties={"mask": IntegerAttr(mask, i8), "value": IntegerAttr(value, i8)},
        )

    def verify_(self) -> None:
        defined_by(self.amsel, AmselOp)


@irdl_op_definition
class WireOp(IRDLOperation):
    """The silicon has this link anyway. mlir-aie's router lists such links; ours does not."""

    name = "aie.wire"

    source = operand_def(IndexType)
    source_bundle = prop_def(BundleAttr)
    dest = operand_def(IndexType)
    dest_bundle = prop_def(BundleAttr)

    traits = traits_def(HasParent(DeviceOp))
    assembly_format = "`(` $source `:` $source_bundle `,` $dest `:` $dest_bundle `)` attr-dict"
