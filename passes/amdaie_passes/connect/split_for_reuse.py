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
%host[0, 0] or %host[32, 0]. Slices that no core reads are no longer fetched. The passes that reuse
connections take a tile only from such a fifo.
"""

from contextlib import suppress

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
from amdaie_passes.patterns.strided import extent

_CHANNELS = 2


class SplitForReuse(ModulePass):
    name = "iree-amdaie-split-logical-objectfifos-for-connection-reuse"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        # Equal parts keep the copies as they were written, which iree-amd-aie's tests expect.
        for fifo in _shared_fifos(op):
            with suppress(CannotCut):
                _cut_evenly(L2Buffer(fifo))
        for fifo in _shared_fifos(op):
            try:
                L2Buffer(fifo).separate_readers()
            except CannotCut as reason:
                remark(fifo, f"not split for connection reuse: {reason}")


def _shared_fifos(module: ModuleOp) -> list[FromMemrefOp]:
    """List the L2 fifos of which a core's third or later input reads only a part."""
    copies = (copy.owner for core in ops_in(module, CoreOp) for copy in core.inputs[_CHANNELS:])
    fifos = []
    for copy in copies:
        if isinstance(copy, DmaCopyOp) and fifo_type(copy.source).level is Level.L2:
            length = fifo_type(copy.source).memref.element_count()
            read = copy.source_slice.static_pattern(length)
            if isinstance(fifo := copy.source.owner, FromMemrefOp) and (
                read is None or extent(read) != range(length)
            ):
                fifos.append(fifo)
    return list(dict.fromkeys(fifos))


def _cut_evenly(buffer: L2Buffer) -> None:
    if any(copy.offset.constant is None for copy in buffer.tile_copies):
        return
    for width in divisors(buffer.length)[:-1]:
        cut = Cut(buffer.length, width)
        if placements := buffer.place(cut):
            for copy in buffer.host_copies:
                _check_offsets(copy)
            buffer.split(cut, placements)
            return


def _check_offsets(copy: Copy) -> None:
    """iree-amd-aie rejects an offset that is an `arith.addi`, and the same IR must fail here."""
    for dimension, offset in enumerate(copy.far_slice.offsets):
        if isinstance(offset, SSAValue) and isinstance(offset.owner, arith.AddiOp):
            raise OpError(
                copy.op,
                f"Unhandled expression for source offset at dim {dimension}: "
                "write the sum as an affine.apply",
            )
