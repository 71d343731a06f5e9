"""Write one core's program for one wave: take tiles, compute on them, and send them on."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import copy

from xdsl.dialects import func, memref
from xdsl.dialects.builtin import MemRefType, StridedLayoutAttr
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Attribute, Block, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.rewriter import InsertPoint

from amdaie_passes.building import Number, Writer, type_of
from amdaie_passes.dialects.amdaie import Access, AccessOp
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.tile import clearing, routines
from amdaie_passes.tile.grid import CoreCoord, Grid
from amdaie_passes.views import reshaped, window


class Core(Writer):
    """`core["m"]` is this core's index on the grid's axis "m"."""

    def __init__(
        self,
        array: Writer,
        at: InsertPoint,
        kernel: func.FuncOp,
        library: routines.Library,
        grid: Grid,
        coord: CoreCoord,
        fifos: Mapping[str, SSAValue],
        private_on: Callable[[str, CoreCoord], SSAValue],
    ) -> None:
        super().__init__(array, at)
        self._kernel, self._library, self._coord = kernel, library, coord
        self._fifos, self._private_on = fifos, private_on
        self.is_first = grid.link(coord.along) == 0
        """It is the first core of its chain, so nothing arrives on its cascade."""
        self.is_last = grid.link(coord.along) == grid.chain_length - 1
        """It is the last core of its chain, and writes the output."""

    def __getitem__(self, axis: str) -> int:
        return self._coord.along[axis]

    @property
    def row(self) -> int:
        return self._coord.row

    # Tiles. An object of a stream is held until its last use.

    def read(self, stream: str, tile: MemRefType | None = None) -> SSAValue:
        """An object of plain bytes may be viewed as a `tile`."""
        taken = self.value(AccessOp(self._fifos[stream], Access.READ), stream)
        return taken if tile is None else self.view(taken, tile, name=stream)

    def write(self, stream: str, tile: MemRefType) -> SSAValue:
        return self.view(self.value(AccessOp(self._fifos[stream], Access.WRITE)), tile, name=stream)

    def private(self, buffer: str) -> SSAValue:
        return self.value(AccessOp(self._fifos[buffer], Access.NONE), buffer)

    def private_of(self, row: int, buffer: str) -> SSAValue:
        """Reach into the memory of this column's core in `row`, which is at most one away."""
        fifo = self._private_on(buffer, self._coord._replace(row=row))
        return self.value(AccessOp(fifo, Access.NONE), buffer)

    def view(
        self, memory: SSAValue, tile: MemRefType, offset: Number = 0, name: str | None = None
    ) -> SSAValue:
        """View plain bytes, from `offset` on, as a tile."""
        return self.value(memref.ViewOp(memory, self.index(offset), [], tile), name)

    def part(self, whole: SSAValue, shape: Sequence[int], number: Number) -> SSAValue:
        """Cut `whole` into consecutive parts of `shape`, and view one of them."""
        memory = type_of(whole)
        part = MemRefType(memory.element_type, shape, memory_space=memory.memory_space)
        view = window(self, whole, part, Polynomial.of(number) * part.element_count())
        view.name_hint = whole.name_hint
        return view

    def slice(
        self, whole: SSAValue, shape: Sequence[int], strides: Sequence[int], offset: Number
    ) -> SSAValue:
        """View any strided part of `whole`. The numbers count its elements."""
        memory, layout = type_of(whole), StridedLayoutAttr(strides, None)
        part = MemRefType(memory.element_type, shape, layout, memory.memory_space)
        start = [self.index(offset)]
        cast = memref.ReinterpretCastOp.from_dynamic(whole, start, shape, strides, part)
        return self.value(cast, whole.name_hint)

    # Computing on tiles. Each of these calls a function, which all cores and kernels share.

    def fill(self, tile: SSAValue, number: float) -> None:
        self.call("fill", routines.fill, tile, number=number)

    def clear(self, tile: SSAValue, first: Number, *, along_rows: bool) -> None:
        """Set each row to zero from its column `first` on, or else all rows from `first` on."""
        routine = clearing.clear_columns if along_rows else clearing.clear_rows
        self.call("clear", routine, tile, self.index(first))

    def fill_with(self, tile: SSAValue, scalar: SSAValue) -> None:
        self.add(FillOp([scalar], [tile], []))

    def copy(self, source: SSAValue, target: SSAValue) -> None:
        self.call("copy", routines.copy, source, target)

    def matmul(
        self,
        name: str,
        form: routines.MicroKernel,
        lhs: SSAValue,
        rhs: SSAValue,
        accumulator: SSAValue,
        from_zero: bool | SSAValue = False,
    ) -> None:
        """Add `lhs @ rhs` to the accumulator. The core may decide `from_zero` as it runs."""
        flag = [] if isinstance(from_zero, bool) else [from_zero]
        operands = lhs, rhs, accumulator, *flag
        self.call(name, routines.matmul, *operands, form=form, from_zero=from_zero is True)

    def map(self, name: str, scalar: Block, inputs: Sequence[SSAValue], output: SSAValue) -> None:
        """Apply the body of a `linalg.generic` to each element of the first input.

        The tiles may differ in the width of their strips. One with fewer rows repeats, as do a
        single strip and a vector with a number for each row. The output may be one of the inputs.
        Row-major tiles will do too. If the output is a vector, `scalar` reduces each row into it.
        """
        tiles = list(dict.fromkeys([*inputs, output]))
        roles = tuple(map(tiles.index, [*inputs, output]))
        self.call(name, routines.elementwise, *tiles, scalar=scalar, roles=roles)

    def reduce(
        self, name: str, scalar: Block, start: float, inputs: Sequence[SSAValue], rows: SSAValue
    ) -> None:
        """Reduce each row to an f32, from `start` on. `scalar` ends in an addition or a maximum."""
        self.call(name, routines.row_reduction, *inputs, rows, scalar=scalar, start=start)

    def sum_along_cascade(self, accumulator: SSAValue, received: str) -> None:
        """Add up the chain's accumulators in its last core. `received` names a private buffer."""
        shape = [type_of(accumulator).element_count()]
        if not self.is_first:
            room = self.private(received)
            self.call("receive", routines.receive, reshaped(self, accumulator, shape), room)
        if not self.is_last:
            self.call("send", routines.send, reshaped(self, accumulator, shape))

    def run(
        self, op: type[IRDLOperation], *operands: SSAValue, **properties: Attribute | None
    ) -> None:
        """Run an op that has a code generator of its own."""
        name = op.name.removeprefix("amdaie.").replace(".", "_")
        self.call(name, routines.single_op, *operands, op=op, **properties)

    def call(
        self, name: str, routine: Callable[..., None], *arguments: SSAValue, **options: Hashable
    ) -> None:
        """Call the function whose body `routine(writer, *arguments, **options)` writes."""
        function = self._library.function(name, routine, arguments, options, self._kernel, self._in)
        self.add(func.CallOp(function.sym_name.data, arguments, []))

    def _in(self, body: Block) -> "Core":
        """Return a writer for a function, which may call others but reaches no fifo."""
        core = copy(self)
        Writer.__init__(core, body)
        core._fifos = {}
        return core
