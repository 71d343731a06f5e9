"""A core's side of a shared connection: keep its own tile's objects, and discard the others."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import memref
from xdsl.dialects.builtin import MemRefType, i8
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from amdaie_passes.building import Writer, type_of
from amdaie_passes.connect.reuse.delivery import Crowd, Delivery
from amdaie_passes.dialects.amdaie import (
    Access,
    AccessOp,
    FromMemrefOp,
    ObjectFifoType,
    fifo_type,
)
from amdaie_passes.dialects.elements import element_bytes, total_bytes
from amdaie_passes.editing import erase_with_operands, ops_in
from amdaie_passes.integers import round_up
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.views import window

COPY_BYTES = 64
"""Cores copy in vectors of up to this size."""


class Unloading:
    """Gives each core one private buffer, with room for a tile of each extra operand."""

    def __init__(self, crowd: Crowd, operands: Sequence[Sequence[Delivery]]) -> None:
        body = crowd.kernel.body.block
        self.writer = writer = Writer(body, InsertPoint.at_start(body))
        self._crowd = crowd
        self._offsets: dict[Delivery, int] = {}
        size = 0
        for operand in operands:
            self._offsets |= dict.fromkeys(operand, size)
            size += round_up(max(each.tile.length for each in operand), COPY_BYTES)
        space = fifo_type(operands[0][0].forward.target).memref.memory_space
        scratch = MemRefType(i8, [size], memory_space=space)
        memory = writer.value(memref.AllocOp([], [], scratch), "scratch")
        self._scratch = {}
        for core in crowd.cores:
            with writer.at(InsertPoint.before(core)):
                fifo = FromMemrefOp(memory, [core.tile], ObjectFifoType(type_of(memory)))
                self._scratch[core] = writer.value(fifo, "scratch_fifo")

    def receive(
        self, each: Delivery, carrier: SSAValue, *, before: int = 0, after: int = 0, skip: int = 0
    ) -> None:
        """Take the tile from the fifo `carrier`; the rest is as in `_Reader`."""
        scratch, offset = self._scratch[each.core], self._offsets[each]
        reader = _Reader(carrier, scratch, offset, before, after, skip)
        for read in ops_in(each.core, AccessOp):
            if read.fifo is each.forward.target:
                reader.replace(read, self.writer)

    def finish(self, way: ReuseStrategy) -> None:
        """Drop the inputs and the copies that nothing needs any more."""
        crowd = self._crowd
        for core in crowd.cores:
            Rewriter.replace_op(core, core.with_copies(core.inputs[: crowd.channels], core.outputs))
        erase_with_operands(copy for each in self._offsets for copy in (each.forward, each.fetch))
        way.attach_to(crowd.kernel)


@dataclass(frozen=True)
class _Reader:
    carrier: SSAValue
    """The fifo in which the objects arrive."""
    scratch: SSAValue
    """A private fifo of bytes, which holds the tile from `offset` on."""
    offset: int
    before: int
    after: int
    """How many objects to discard before and after those of the tile."""
    skip: int
    """The bytes ahead of a tile that shares one object with others."""

    def replace(self, read: AccessOp, writer: Writer) -> None:
        """Copying frees each object at once, so no core's tail holds up the others' tiles."""
        arriving = fifo_type(self.carrier).memref
        size = total_bytes(arriving)
        whole, rest = divmod(total_bytes(type_of(read.result)), size)
        with writer.at(InsertPoint.before(read)):
            scratch = writer.value(AccessOp(self.scratch, Access.NONE), "scratch")
            self._discard(writer, self.before)
            self._keep(writer, scratch, range(whole), arriving)
            if rest:
                length = min(size, round_up(rest, COPY_BYTES)) // element_bytes(arriving)
                part = MemRefType(
                    arriving.element_type, [length], memory_space=arriving.memory_space
                )
                self._keep(writer, scratch, range(whole, whole + 1), part)
            self._discard(writer, self.after)
            start = writer.index(self.offset)
            tile = writer.value(memref.ViewOp(scratch, start, [], type_of(read.result)))
        Rewriter.replace_op(read, [], [tile])

    def _discard(self, writer: Writer, count: int) -> None:
        if count:
            with writer.loop(0, count):
                writer.value(AccessOp(self.carrier, Access.READ), "discarded")

    def _keep(self, writer: Writer, scratch: SSAValue, objects: range, part: MemRefType) -> None:
        if not objects:
            return
        with writer.loop(objects.start, objects.stop) as number:
            source = writer.value(AccessOp(self.carrier, Access.READ), "kept")
            start = Polynomial.of(number) * total_bytes(type_of(source)) + self.offset
            if part != source.type:
                source = window(
                    writer, source, part, Polynomial.of(self.skip // element_bytes(part))
                )
            slot = writer.value(memref.ViewOp(scratch, writer.index(start), [], part), "slot")
            writer.add(memref.CopyOp(source, slot))
