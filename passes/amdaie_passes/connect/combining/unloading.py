"""A core's side of a shared connection: keep its own tile's objects, and discard the others."""

from dataclasses import dataclass

from xdsl.dialects import memref
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from amdaie_passes.building import Writer, element_bytes, memref_type, total_bytes, type_of
from amdaie_passes.dialects.amdaie import Access, AccessOp, Level, fifo_type
from amdaie_passes.patterns.polynomial import Polynomial

COPY_BYTES = 64
"""Cores copy in vectors of up to this size."""


@dataclass(frozen=True)
class Unloading:
    carrier: SSAValue
    """The fifo in which the objects arrive."""
    scratch: SSAValue
    """A private fifo of bytes, which holds the tile from `offset` on."""
    offset: int
    before: int
    after: int
    """How many objects to discard before and after those of the tile."""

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
                length = min(size, -(-rest // COPY_BYTES) * COPY_BYTES) // element_bytes(arriving)
                part = memref_type(arriving.element_type, [length], Level.L1)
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
                cast = memref.ReinterpretCastOp.from_dynamic(
                    source, [0], part.get_shape(), [1], part
                )
                source = writer.value(cast)
            slot = writer.value(memref.ViewOp(scratch, writer.index(start), [], part), "slot")
            writer.add(memref.CopyOp(source, slot))
