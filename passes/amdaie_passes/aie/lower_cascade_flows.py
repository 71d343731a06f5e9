"""Turn cascade flows into the sides on which each core's cascade comes in and goes out.

aie.cascade_flow(%left, %right)  ->  aie.configure_cascade(%left, North, East)
                                     aie.configure_cascade(%right, West, South)
"""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.aie import (
    CascadeFlowOp,
    ConfigureCascadeOp,
    DeviceOp,
    TileOp,
    defined_by,
    devices_in,
)
from amdaie_passes.target.switch import Bundle

_SIDES = {(1, 0): (Bundle.EAST, Bundle.WEST), (0, -1): (Bundle.SOUTH, Bundle.NORTH)}
"""The step from source to destination gives the source's side and the destination's."""


class LowerCascadeFlows(ModulePass):
    name = "aie-lower-cascade-flows"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for device in devices_in(op):
            _lower(device)


def _lower(device: DeviceOp) -> None:
    configured = {op.tile for op in device.ops_of(ConfigureCascadeOp)}
    inputs: dict[SSAValue, Bundle] = {}
    outputs: dict[SSAValue, Bundle] = {}
    flows = list(device.ops_of(CascadeFlowOp))
    for flow in flows:
        source, dest = (defined_by(tile, TileOp).position for tile in flow.operands)
        sides = _SIDES.get((dest.column - source.column, dest.row - source.row))
        if sides is None:
            raise OpError(
                flow, f"a cascade goes one core east or south, so not from {source} to {dest}"
            )
        if flow.source in configured or outputs.setdefault(flow.source, sides[0]) is not sides[0]:
            raise OpError(flow, f"the cascade output of tile {source} is taken")
        if flow.dest in configured or inputs.setdefault(flow.dest, sides[1]) is not sides[1]:
            raise OpError(flow, f"the cascade input of tile {dest} is taken")
    for flow in flows:
        device.body.block.erase_op(flow)
    device.body.block.add_ops(
        ConfigureCascadeOp(tile, inputs.get(tile, Bundle.NORTH), outputs.get(tile, Bundle.SOUTH))
        for tile in outputs | inputs
    )
