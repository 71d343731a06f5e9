"""Tiles, fifos and copies: the vocabulary in which a kernel is laid over the array."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from xdsl.dialects import arith, func, memref
from xdsl.dialects.builtin import IntegerAttr, MemRefType, i32
from xdsl.ir import Block, SSAValue
from xdsl.rewriter import InsertPoint

from amdaie_passes.building import Writer, type_of
from amdaie_passes.dialects.amdaie import (
    CoreOp,
    DmaCopyOp,
    FromMemrefOp,
    ObjectFifoType,
    TileOp,
    WaveCyclesOp,
    fifo_type,
)
from amdaie_passes.dialects.scf import ForallOp
from amdaie_passes.patterns.polynomial import Index, Polynomial
from amdaie_passes.patterns.slices import Slice
from amdaie_passes.patterns.strided import row_major_strides
from amdaie_passes.target import Tile

Axis = tuple[Index | Polynomial, Index | Polynomial, Index | Polynomial]
"""One dimension of a slice: its offset, size and stride."""


class Fabric(Writer):
    """Writes the body of a kernel. Tiles and fifos go before the loop over the array's passes."""

    def __init__(self, body: Block) -> None:
        super().__init__(body)
        self._declarations = InsertPoint.at_end(body)
        self._tiles: dict[Tile, SSAValue] = {}

    def tile(self, tile: Tile) -> SSAValue:
        if tile not in self._tiles:
            with self.at(self._declarations):
                op = TileOp(self.index(tile.column), self.index(tile.row))
                self._tiles[tile] = self.value(op, f"tile_c{tile.column}r{tile.row}")
        return self._tiles[tile]

    def memory(self, memref_type: MemRefType, name: str) -> SSAValue:
        with self.at(self._declarations):
            return self.value(memref.AllocOp([], [], memref_type), name)

    def fifo(
        self, memory: SSAValue, tiles: Sequence[Tile] = (), depth: int = 2, repeat_count: int = 1
    ) -> SSAValue:
        """Without `tiles`, a later pass places it."""
        places = [self.tile(tile) for tile in tiles]
        with self.at(self._declarations):
            op = FromMemrefOp(memory, places, ObjectFifoType(type_of(memory), depth, repeat_count))
            return self.value(op, f"{memory.name_hint}_fifo")

    def slice(self, *axes: Axis) -> Slice:
        offsets, sizes, strides = (
            [Polynomial.of(index).materialize(self.builder) for index in indices]
            for indices in zip(*axes, strict=True)
        )
        return Slice(offsets, sizes, strides)

    def copy(self, target: SSAValue, into: Slice, source: SSAValue, out_of: Slice) -> SSAValue:
        return self.value(DmaCopyOp(target, into, source, out_of))

    def count(self, size: Polynomial, step: int) -> Polynomial:
        """How many steps make up `size`, which is a multiple of `step`."""
        if size.constant is not None or step == 1:
            return size // step
        return Polynomial.of(self.value(arith.DivUIOp(self.index(size), self.index(step)), "count"))

    @contextmanager
    def passes(self, counts: Sequence[Polynomial], cycles: Polynomial) -> Iterator[list[SSAValue]]:
        """The loop over the array's passes, each of which takes about `cycles`."""
        bounds = [count.materialize(self.builder) for count in counts]
        self.add(WaveCyclesOp(self.index(cycles)))
        loop = self.add(ForallOp(bounds))
        self._declarations = InsertPoint.before(loop)
        with self.at(InsertPoint.at_end(loop.body.block)):
            yield list(loop.induction_variables)

    @contextmanager
    def core(
        self, tile: Tile, inputs: Sequence[SSAValue], outputs: Sequence[SSAValue], stack_bytes: int
    ) -> Iterator[None]:
        core = self.add(CoreOp(self.tile(tile), inputs, outputs))
        core.stack_size = IntegerAttr(stack_bytes, i32)
        with self.at(InsertPoint(core.body.block, core.body.block.last_op)):
            yield


def part_of(fifo: SSAValue, *index: int) -> list[Axis]:
    """The axes of what lies at `index` in an object: with no index, of all of it."""
    shape = fifo_type(fifo).memref.get_shape()
    whole = list(zip([0] * len(shape), shape, row_major_strides(shape), strict=True))
    return [
        *((at, 1, axis[2]) for at, axis in zip(index, whole, strict=False)),
        *whole[len(index) :],
    ]


@contextmanager
def rewriting(kernel: func.FuncOp) -> Iterator[Fabric]:
    """Give `kernel` a new body. The old one can be read until the new one is complete."""
    body = kernel.body.block
    old = Block([body.detach_op(op) for op in list(body.ops)])
    yield Fabric(body)
    body.add_op(func.ReturnOp())
    old.erase(safe_erase=False)
