"""Give each slice of a core's third and later inputs an L2 fifo of its own.

Such an input has no channel of its own. Once split, its slices can be put in any order onto
another input's connection. Before:

    %l2 = from_memref ... : memref<2x32x32xi32, 1>
    dma_cpy_nd(%l2[0, 0, 0] [2, 32, 32] [1024, 32, 1], %host[0, 0] [64, 32] [128, 1])
    %c0 = dma_cpy_nd(%top[] [] [],    %l2[0, 0, 0] [1, 32, 32] [1024, 32, 1])
    %c1 = dma_cpy_nd(%bottom[] [] [], %l2[1, 0, 0] [1, 32, 32] [1024, 32, 1])
    core(%tile_0, in : [%a0, %b, %c0], ...)
    core(%tile_1, in : [%a1, %b, %c1], ...)

After, %c0 and %c1 each read all of a memref<1x32x32xi32, 1>, which a copy of its own fills from
%host[0, 0] or %host[32, 0]. Slices that no core reads are no longer fetched.
"""

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from amdaie_passes.connect.cut import CannotCut, Cut
from amdaie_passes.connect.l2_buffer import Copy, L2Buffer
from amdaie_passes.diagnostics import OpError, remark
from amdaie_passes.dialects.amdaie import CoreOp, DmaCopyOp, FromMemrefOp, Level, fifo_type
from amdaie_passes.editing import ops_in
from amdaie_passes.integers import divisors

_INPUT_CHANNELS = 2


class SplitForReuse(ModulePass):
    name = "iree-amdaie-split-logical-objectfifos-for-connection-reuse"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        fifos = dict.fromkeys(
            copy.owner.source.owner
            for core in ops_in(op, CoreOp)
            for copy in core.inputs[_INPUT_CHANNELS:]
            if isinstance(copy.owner, DmaCopyOp)
        )
        for fifo in fifos:
            if isinstance(fifo, FromMemrefOp) and fifo_type(fifo.result).level is Level.L2:
                try:
                    _split(L2Buffer(fifo))
                except CannotCut as reason:
                    remark(fifo, f"not split for connection reuse: {reason}")


def _split(buffer: L2Buffer) -> None:
    if any(copy.offset.constant is None for copy in buffer.tile_copies):
        raise CannotCut("a tile reads it at an offset that is not constant")
    for width in divisors(buffer.length)[:-1]:
        cut = Cut(buffer.length, width)
        if placements := buffer.place(cut):
            for copy in buffer.host_copies:
                _check_offsets(copy)
            buffer.split(cut, placements)
            return
    raise CannotCut("what the tiles read does not lie in separate parts of it")


def _check_offsets(copy: Copy) -> None:
    """iree-amd-aie rejects an offset that is an `arith.addi`, and the same IR must fail here."""
    for dimension, offset in enumerate(copy.far_slice.offsets):
        if isinstance(offset, SSAValue) and isinstance(offset.owner, arith.AddiOp):
            raise OpError(
                copy.op,
                f"Unhandled expression for source offset at dim {dimension}: "
                "write the sum as an affine.apply",
            )
