"""Split each L2 fifo between the columns, so that no memory tile serves the whole array.

Before, with two columns:

    %l2 = from_memref ... : memref<2x32x32xi32, 1>
    dma_cpy_nd(%l2[0, 0, 0] [2, 32, 32] [1024, 32, 1], %host[0, 0] [64, 32] [128, 1])
    dma_cpy_nd(%top[] [] [],    %l2[0, 0, 0] [1, 32, 32] [1024, 32, 1])
    dma_cpy_nd(%bottom[] [] [], %l2[1, 0, 0] [1, 32, 32] [1024, 32, 1])

After:

    %l2_0, %l2_1 = from_memref ... : memref<1x32x32xi32, 1>
    dma_cpy_nd(%l2_0[0, 0, 0] [1, 32, 32] [1024, 32, 1], %host[0, 0] [32, 32] [128, 1])
    dma_cpy_nd(%l2_1[0, 0, 0] [1, 32, 32] [1024, 32, 1], %host[32, 0] [32, 32] [128, 1])
    dma_cpy_nd(%top[] [] [],    %l2_0[0, 0, 0] [1, 32, 32] [1024, 32, 1])
    dma_cpy_nd(%bottom[] [] [], %l2_1[0, 0, 0] [1, 32, 32] [1024, 32, 1])

Where the tiles take slices in turn, as at `2 * %i` and `2 * %i + 1`, the parts interleave.
"""

from collections.abc import Mapping
from math import gcd

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp
from xdsl.passes import ModulePass

from amdaie_passes.connect.cut import CannotCut, Cut, Placement, column_parts
from amdaie_passes.connect.l2_buffer import Copy, L2Buffer
from amdaie_passes.diagnostics import OpError, remark
from amdaie_passes.dialects.amdaie import CoreOp, FromMemrefOp, Level, TileOp, fifo_type, tile_of
from amdaie_passes.dialects.amdaie.queries import columns_served
from amdaie_passes.dialects.hal import target_config
from amdaie_passes.editing import made_by, ops_in
from amdaie_passes.patterns.polynomial import constant_of


class SplitObjectFifos(ModulePass):
    name = "iree-amdaie-split-logical-objectfifos"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        configured = target_config(op).get("num_cols")
        if not isinstance(configured, IntegerAttr) or configured.value.data < 1:
            raise OpError(
                op,
                "the module has no number of columns specified in the target attribute "
                "configuration. This device-specific information is required to correctly split "
                "logical objectFifos; set num_cols in its hal.executable.target",
            )
        for function in op.ops:
            tiles = [made_by(core.tile, TileOp, core) for core in ops_in(function, CoreOp)]
            in_use = {constant_of(tile.column) for tile in tiles}
            columns = configured.value.data if None in in_use or not in_use else len(in_use)
            for fifo in ops_in(function, FromMemrefOp):
                if fifo_type(fifo.result).level is Level.L2 and not _is_under_its_cores(fifo):
                    try:
                        _split(L2Buffer(fifo), columns)
                    except CannotCut as reason:
                        remark(fifo, f"not split between the columns: {reason}")


def _is_under_its_cores(fifo: FromMemrefOp) -> bool:
    """Tell whether it was placed in the only column that it serves."""
    columns = {tile_of(tile).column for tile in fifo.tiles}
    return len(columns) == 1 and columns == columns_served(fifo.result)


def _split(buffer: L2Buffer, columns: int) -> None:
    outermost = next((size for size in buffer.shape if size > 1), 1)
    offsets = {copy.offset for copy in buffer.tile_copies}
    parts = int(column_parts(columns, outermost, len(offsets)))
    loop_steps = [
        coefficient for offset in offsets for coefficient, values in offset.terms if values
    ]
    for period in (gcd(buffer.length, *loop_steps), buffer.length):
        if period == buffer.length and parts == 1:
            return
        cut = Cut(period, period // parts)
        if period % parts == 0 and (placements := buffer.place(cut)):
            may_spread = period < buffer.length and buffer.is_idle
            buffer.split(cut, _spread_evenly(cut, placements) if may_spread else placements)
            return
    raise CannotCut(f"a copy to or from a tile may reach into more than one of its {parts} parts")


def _spread_evenly(cut: Cut, placements: Mapping[Copy, Placement]) -> Mapping[Copy, Placement]:
    """As iree-amd-aie does, spread the copies evenly where a part would get none.

    They then move other data than before, so this is only for copies whose data nothing uses.
    """
    if len({part for part, _ in placements.values()}) == cut.parts:
        return placements
    order = {copy: rank for rank, copy in enumerate(placements)}
    remark(next(iter(order)).op, "nothing uses this copy's data, so its part was chosen freely")
    return {
        copy: Placement(order[copy] * cut.parts // len(order), offset)
        for copy, (_, offset) in placements.items()
    }
