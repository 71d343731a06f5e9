"""Write a kernel at stage `distribute`: its waves, the host's transfers, and each core's program.

    with array.waves(counts, cycles) as (i, j):        scf.forall (%i, %j) in (...) {
        array.fetch("lhs", host, position)               amdaie.dma_cpy_nd  // L3 -> L2
        for core in array.cores():                 ->    amdaie.dma_cpy_nd  // L2 <-> L1
            ... core.read("lhs") ...                     amdaie.core(%tile, in : [...]) { ... }
        array.store("result", host, position)            amdaie.dma_cpy_nd  // L2 -> L3
                                                       }

Every fifo and buffer comes from the kernel's `Wiring`, so the planner has counted it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise, product
from operator import mul
from typing import Any, NamedTuple

from xdsl.dialects import arith, func, memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, IntegerAttr, MemRefType, i8, i32
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint

from amdaie_passes.building import Number, Writer, memref_type, type_of
from amdaie_passes.dialects import amdaie
from amdaie_passes.dialects.amdaie import Level, ObjectFifoType, fifo_type
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.dialects.hal import target_of
from amdaie_passes.dialects.scf import ForallOp
from amdaie_passes.editing import users
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.patterns.slices import Slice
from amdaie_passes.patterns.strided import row_major_strides
from amdaie_passes.settings import columns_of
from amdaie_passes.target import Tile
from amdaie_passes.tile.buffers import BY_COLUMN, Buffer, Stream
from amdaie_passes.tile.core import Core
from amdaie_passes.tile.grid import CoreCoord
from amdaie_passes.tile.operand import HostArray
from amdaie_passes.tile.routines import Library
from amdaie_passes.tile.wiring import Wiring

Axis = tuple[Number, Number, Number]
"""One dimension of a slice: its offset, size and stride."""

Position = Callable[[Mapping[str, int]], Sequence[Number]]
"""It maps a core's index on each axis of the grid to the first element of that core's part."""


class _End(NamedTuple):
    """A core's end of a copy."""

    fifo: SSAValue
    copy: SSAValue


class Builder(Writer):
    """Tiles and fifos go before the loop over the waves, whenever they are first wanted."""

    def __init__(
        self, function: func.FuncOp, wiring: Wiring, library: Library, peers: tuple[Any, ...] = ()
    ) -> None:
        super().__init__(function.body.block)
        self.peers = peers
        """These kernels of its kind share its plan and its cores. It is one of them."""
        self.wiring, self._function, self._library = wiring, function, library
        self._corner = Tile(columns_of(function).start, target_of(function).first_core_row)
        self._declarations = InsertPoint.at_end(function.body.block)
        self._tiles: dict[Tile, SSAValue] = {}
        self._memories: dict[str, SSAValue] = {}
        self._in_memory_tiles: dict[str, list[SSAValue]] = {}
        self._in_cores: dict[tuple[str, tuple[SSAValue, ...]], SSAValue] = {}

    def parameter(self, value: Number, name: str) -> Polynomial:
        """Pass a number to the cores at each launch, which keeps it out of the configuration."""
        return Polynomial.of(self.value(amdaie.ParameterOp(self.index(value)), name))

    def count(self, size: Polynomial, step: int) -> Polynomial:
        """Count the steps that make up `size`, which is a multiple of `step`."""
        if size.constant is not None or step == 1:
            return size // step
        return Polynomial.of(self.value(arith.DivUIOp(self.index(size), self.index(step)), "count"))

    @contextmanager
    def waves(self, counts: Sequence[Number], cycles: Number) -> Iterator[list[Polynomial]]:
        """Loop over the waves. Each takes about `cycles`, by which a long launch is cut up."""
        grid = self.wiring.grid
        chains = grid.groups(grid.cores, grid.chain_axes)
        before = {core[1:]: other for chain in chains for other, core in pairwise(chain)}
        for core in grid.cores:
            if other := before.get(core[1:]):
                self.add(amdaie.CascadeFlowOp(self._tile(other), self._tile(core)))
        for stream in (*self.wiring.inputs, self.wiring.output):
            fifos = self.wiring.receivers(stream)
            self._in_memory_tiles[stream.name] = [self._buffer(stream, each) for each in fifos]
        bounds = [Polynomial.of(count).materialize(self.builder) for count in counts]
        self.add(amdaie.WaveCyclesOp(self.index(cycles)))
        loop = self.add(ForallOp(bounds))
        self._declarations = InsertPoint.before(loop)
        with self.at(InsertPoint.at_end(loop.body.block)):
            yield [*map(Polynomial.of, loop.induction_variables)]
            self._connect_unused()

    def _connect_unused(self) -> None:
        """An empty transfer keeps a connection that only other kernels on this wiring use."""
        for name, fifos in self._in_memory_tiles.items():
            for fifo in fifos:
                copies = users(fifo, amdaie.DmaCopyOp)
                if all(
                    fifo_type(x).level is not Level.L3 for c in copies for x in (c.source, c.target)
                ):
                    ends = (self._in_host(self.scratch(0)), self._slice((0, 0, 1))), (fifo, Slice())
                    target, source = ends if name == self.wiring.output.name else ends[::-1]
                    self._copy(*target, *source)

    # The host's side. Its transfers start in the order written.

    def fetch(
        self, name: str, host: HostArray, position: Position, fifo: int = 0, *, stride: Number = 0
    ) -> None:
        """Send one object of a stream. `stride` parts the tiles of a part that stacks several."""
        target, part = (
            self._in_memory_tiles[name][fifo],
            self._part(name, host, position, fifo, stride),
        )
        self._copy(target, self._slice(*_whole(target)), host.fifo, part)

    def store(self, name: str, host: HostArray, position: Position) -> None:
        """Take one object of the output."""
        (source,), part = self._in_memory_tiles[name], self._part(name, host, position, 0, 0)
        self._copy(host.fifo, part, source, self._slice(*_whole(source)))

    def fetch_piece(
        self, name: str, fifo: int, memory: SSAValue, *axes: Axis, filler: Number = 0
    ) -> None:
        """Send any piece of a stream, then `filler` bytes. The memory tile cuts out objects."""
        for host, part in self._pieces(memory, axes, filler):
            self._copy(self._in_memory_tiles[name][fifo], Slice(), host, part)

    def store_piece(
        self, name: str, fifo: int, memory: SSAValue, *axes: Axis, filler: Number = 0
    ) -> None:
        for host, part in self._pieces(memory, axes, filler):
            self._copy(host, part, self._in_memory_tiles[name][fifo], Slice())

    def scratch(self, size: Number) -> SSAValue:
        """Return new bytes in the host's memory, which are zero."""
        memory = memref_type(i8, [DYNAMIC_INDEX], Level.L3)
        return self.value(amdaie.HostScratchOp(self.index(size), memory), "scratch")

    def _pieces(
        self, memory: SSAValue, axes: Sequence[Axis], filler: Number
    ) -> Iterator[tuple[SSAValue, Slice]]:
        if all(size != 0 for _, size, _ in axes):
            yield self._in_host(memory), self._slice(*axes)
        if filler != 0:
            yield self._in_host(self.scratch(filler)), self._slice((0, filler, 1))

    def _part(
        self, name: str, host: HostArray, position: Position, fifo: int, stride: Number
    ) -> Slice:
        stream, grid = self.wiring.stream(name), self.wiring.grid
        own = list(product(*(range(grid.axes[axis]) for axis in stream.separate)))[fifo]
        first = dict.fromkeys(grid.axes, 0) | dict(zip(stream.separate, own, strict=True))

        def offset(**along: int) -> Polynomial:
            return sum(map(mul, host.strides, position(first | along)), Polynomial.of(0))

        start, axes = offset(), [axis for axis in stream.split if axis not in stream.separate]
        steps = {axis: offset(**{axis: 1}) - start for axis in axes if grid.axes[axis] > 1}
        last = {axis: size - 1 for axis, size in grid.axes.items() if axis not in stream.separate}
        reached = sum((step * last[axis] for axis, step in steps.items()), start)
        assert offset(**last) == reached, "the parts lie evenly along the axes of the split"
        *stacked, rows, columns = stream.part
        columns = columns * stream.tile.element_bytes // element_bytes(fifo_type(host.fifo).memref)
        return self._slice(
            *((0, grid.axes[axis], step) for axis, step in steps.items()),
            *((0, count, stride) for count in stacked),
            (0, rows, host.strides[-2]),
            (start, columns, 1),
        )

    def _in_host(self, memory: SSAValue) -> SSAValue:
        if isinstance(memory.type, ObjectFifoType):
            return memory
        return self.value(amdaie.FromMemrefOp(memory, [], ObjectFifoType(type_of(memory))), "host")

    # The cores' side.

    def cores(self) -> Iterator[Core]:
        """Connect the streams to the cores, and then enter each core in turn."""
        wiring = self.wiring
        ends = {each.name: self._connect(each) for each in (*wiring.inputs, wiring.output)}
        private = {each.name: each for each in wiring.private if each.depth}

        def private_on(name: str, at: CoreCoord) -> SSAValue:
            return self._on_cores(private[name], [at])

        for at in wiring.grid.cores:
            tile = self._tile(at)
            own = {name: each[tile] for name, each in ends.items() if tile in each}
            fifos = {name: end.fifo for name, end in own.items()}
            fifos |= {name: private_on(name, at) for name in private}
            inputs = [end.copy for name, end in own.items() if name != wiring.output.name]
            outputs = [end.copy for name, end in own.items() if name == wiring.output.name]
            op = self.add(amdaie.CoreOp(tile, inputs, outputs))
            op.stack_size = IntegerAttr(int(wiring.stack_bytes), i32)
            body = InsertPoint(op.body.block, op.body.block.last_op)
            yield Core(
                self, body, self._function, self._library, wiring.grid, at, fifos, private_on
            )

    def _connect(self, stream: Stream) -> dict[SSAValue, _End]:
        """Broadcast each part of an input, or join the output's. Return each tile's end."""
        is_output = stream is self.wiring.output
        tile = stream.tile.untyped(stream.name) if is_output else stream.tile
        walk = [(0, *step) for step in stream.walk]
        landing = (
            self._slice(*((0, *step) for step in stream.landing)) if stream.landing else Slice()
        )
        fifos = zip(self._in_memory_tiles[stream.name], self.wiring.receivers(stream), strict=True)
        ends: dict[SSAValue, _End] = {}
        for shared, parts in fifos:
            outer = _whole(shared)[: -len(stream.part)]
            choices = ([(index, 1, stride) for index in range(size)] for _, size, stride in outer)
            for place, cores in zip(product(*choices), parts, strict=True):
                fifo, part = self._on_cores(tile, cores), self._slice(*place, *walk)
                if is_output:
                    copy = self._copy(shared, part, fifo, Slice())
                else:
                    copy = self._copy(fifo, landing, shared, part)
                ends |= dict.fromkeys(map(self._tile, cores), _End(fifo, copy))
        return ends

    # Declarations.

    def _buffer(self, stream: Stream, parts: Sequence[Sequence[CoreCoord]]) -> SSAValue:
        """Declare a fifo in the memory tiles. Stage `connect` splits it, outermost size first."""
        columns = len({core.column for core, *_ in parts})
        sizes = (columns, len(parts) // columns) if stream is self.wiring.output else (len(parts),)
        memory = memref_type(stream.tile.element, (*sizes, *stream.part), Level.L2)
        tiles = [self._tile(parts[0][0]._replace(row=-1))] if stream.separate == BY_COLUMN else []
        return self._fifo(
            self._alloc(memory, f"{stream.name}_l2"), tiles, stream.depth, stream.repeat_count
        )

    def _on_cores(self, buffer: Buffer, cores: Sequence[CoreCoord]) -> SSAValue:
        if buffer.name not in self._memories:
            self._memories[buffer.name] = self._alloc(buffer.type, buffer.name)
        if (key := (buffer.name, tuple(map(self._tile, cores)))) not in self._in_cores:
            self._in_cores[key] = self._fifo(self._memories[buffer.name], key[1], buffer.depth)
        return self._in_cores[key]

    def _alloc(self, memory: MemRefType, name: str) -> SSAValue:
        with self.at(self._declarations):
            return self.value(memref.AllocOp([], [], memory), name)

    def _fifo(
        self, memory: SSAValue, tiles: Sequence[SSAValue], depth: int, repeat_count: int = 1
    ) -> SSAValue:
        kind = ObjectFifoType(type_of(memory), int(depth), int(repeat_count))
        with self.at(self._declarations):
            return self.value(amdaie.FromMemrefOp(memory, tiles, kind), f"{memory.name_hint}_fifo")

    def _tile(self, core: CoreCoord) -> SSAValue:
        column, row = tile = Tile(self._corner.column + core.column, self._corner.row + core.row)
        if tile not in self._tiles:
            with self.at(self._declarations):
                op = amdaie.TileOp(self.index(column), self.index(row))
                self._tiles[tile] = self.value(op, f"tile_c{column}r{row}")
        return self._tiles[tile]

    def _slice(self, *axes: Axis) -> Slice:
        offsets, sizes, strides = (
            [Polynomial.of(index).materialize(self.builder) for index in indices]
            for indices in zip(*axes, strict=True)
        )
        return Slice(offsets, sizes, strides)

    def _copy(self, target: SSAValue, into: Slice, source: SSAValue, out_of: Slice) -> SSAValue:
        return self.value(amdaie.DmaCopyOp(target, into, source, out_of))


def _whole(fifo: SSAValue) -> list[tuple[int, int, int]]:
    shape = fifo_type(fifo).memref.get_shape()
    return [(0, *each) for each in zip(shape, row_major_strides(shape), strict=True)]
