"""On a shared connection, a core keeps its own tile's objects and discards the others."""

from collections.abc import Sequence

from xdsl.dialects import memref
from xdsl.dialects.builtin import MemRefType, NoneAttr, StridedLayoutAttr, i8
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from amdaie_passes.building import Writer, type_of
from amdaie_passes.connect.reuse.operand_tiles import Operand, OperandTile, OversubscribedCores
from amdaie_passes.dialects.amdaie import Access, AccessOp, FromMemrefOp, ObjectFifoType, fifo_type
from amdaie_passes.dialects.elements import element_bytes, total_bytes
from amdaie_passes.editing import erase_with_operands, ops_in
from amdaie_passes.integers import round_up
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.views import view_of

COPY_BYTES = 64
"""Cores copy in vectors of up to this size."""


class CoreDemux:
    """It gives each core one private buffer, with room for a tile of each extra operand.

    Copying into that frees each object at once, so no core's epilogue holds up the others' tiles.
    """

    def __init__(self, cores: OversubscribedCores, operands: Sequence[Operand]) -> None:
        body = cores.kernel.body.block
        self.writer = writer = Writer(body, InsertPoint.at_start(body))
        self._cores = cores
        self._offsets: dict[OperandTile, int] = {}
        size = 0
        for operand in operands:
            self._offsets |= dict.fromkeys(operand, size)
            size += round_up(max(each.tile.length for each in operand), COPY_BYTES)
        space = fifo_type(operands[0][0].forward.target).memref.memory_space
        scratch = MemRefType(i8, [size], memory_space=space)
        memory = writer.value(memref.AllocOp([], [], scratch), "scratch")
        self._scratch = {}
        for core in cores.cores:
            with writer.at(InsertPoint.before(core)):
                fifo = FromMemrefOp(memory, [core.tile], ObjectFifoType(type_of(memory)))
                self._scratch[core] = writer.value(fifo, "scratch_fifo")

    def receive(
        self,
        each: OperandTile,
        carrier: SSAValue,
        *,
        before: int = 0,
        after: int = 0,
        skip: int = 0,
    ) -> None:
        """Take the tile from the fifo `carrier`, discarding objects `before` and `after` it.

        A tile that shares one object with others starts `skip` bytes into it.
        """
        writer, offset = self.writer, self._offsets[each]
        size = total_bytes(fifo_type(carrier).memref)
        whole, rest = divmod(each.tile.length, size)
        runs = [(range(whole), size)] if whole else []
        runs += [(range(whole, whole + 1), min(size, round_up(rest, COPY_BYTES)))] if rest else []
        for read in ops_in(each.core, AccessOp):
            if read.fifo is not each.forward.target:
                continue
            with writer.at(InsertPoint.before(read)):
                scratch = writer.value(AccessOp(self._scratch[each.core], Access.NONE), "scratch")
                self._discard(carrier, before)
                for objects, length in runs:
                    with writer.loop(objects.start, objects.stop) as number:
                        start = Polynomial.of(number) * size + offset
                        self._keep(carrier, range(skip, skip + length), scratch, start)
                self._discard(carrier, after)
                tile = memref.ViewOp(scratch, writer.index(offset), [], fifo_type(read.fifo).memref)
                view = view_of(writer.add(tile).result, read.result.type, writer.builder)
            Rewriter.replace_op(read, [], [view])

    def finish(self, strategy: ReuseStrategy) -> None:
        """Drop the inputs and the copies that nothing needs any more."""
        channels = self._cores.channels
        for core in self._cores.cores:
            Rewriter.replace_op(core, core.with_copies(core.inputs[:channels], core.outputs))
        erase_with_operands(copy for each in self._offsets for copy in (each.forward, each.fetch))
        strategy.attach_to(self._cores.kernel)

    def _discard(self, carrier: SSAValue, count: int) -> None:
        if count:
            with self.writer.loop(0, count):
                self.writer.value(AccessOp(carrier, Access.READ), "discarded")

    def _keep(self, carrier: SSAValue, kept: range, scratch: SSAValue, start: Polynomial) -> None:
        """Copy some bytes of the next object. They are no tile of the carrier's own shape."""
        writer, objects = self.writer, fifo_type(carrier).memref
        unit = element_bytes(objects)
        layout = StridedLayoutAttr([1], kept.start // unit) if kept.start else NoneAttr()
        run, plain = (
            MemRefType(objects.element_type, [len(kept) // unit], each, objects.memory_space)
            for each in (layout, NoneAttr())
        )
        source = writer.value(AccessOp(carrier, Access.READ, run), "kept")
        slot = writer.value(memref.ViewOp(scratch, writer.index(start), [], plain), "slot")
        writer.add(memref.CopyOp(source, slot))
