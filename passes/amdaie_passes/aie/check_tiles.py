"""Refuse tiles that the array does not have, before any pass asks about them.

aie.device(npu1) { aie.tile(4, 2) }  // error: npu1 has no tile (4, 2)
"""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.aie import TileOp, devices_in


class CheckTiles(ModulePass):
    name = "aie-check-tiles"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for device in devices_in(op):
            target = device.target
            for tile in device.ops_of(TileOp):
                if tile.position not in target:
                    raise OpError(
                        tile,
                        f"{target.name} has no tile {tile.position}: "
                        f"it has {target.columns} columns and {target.rows} rows",
                    )
