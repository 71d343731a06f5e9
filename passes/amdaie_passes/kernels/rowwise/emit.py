"""A row-wise kernel's program. The host and the cores go through the same nest of loops.

    send the inputs that never change, such as a norm's weights
    for each block of rows:             // Each core has a tile's rows of it.
      for each head, batch, ...:
        send the inputs that changed
        for each stage: compute         // Where a row takes several spans: for each, send, compute.
        take the results

The last block may be ragged. Zeros fill up its inputs, and its surplus results go to scratch
memory, so no row is read or written that the operands do not have.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from math import ceil
from operator import mul

from xdsl.ir import SSAValue

from amdaie_passes.building import Number, Writer, type_of
from amdaie_passes.kernels.rowwise.body import Slot, Stage, Step
from amdaie_passes.kernels.rowwise.cost import Estimate
from amdaie_passes.kernels.rowwise.kernel import Rowwise, View, consecutive
from amdaie_passes.kernels.rowwise.plan import REPEATED, RowTile, RowwisePlan
from amdaie_passes.kernels.rowwise.search import tile_of
from amdaie_passes.patterns.polynomial import Polynomial, product
from amdaie_passes.target.timing import timing_of
from amdaie_passes.tile import Buffer, Builder, Core, HostArray, loop_sizes


def emit(array: Builder, kernel: Rowwise, plan: RowwisePlan) -> None:
    tile = tile_of(kernel, plan)
    sizes = loop_sizes(array, kernel.operands) | {REPEATED: tile.rows}
    tilings = map(tile.tiling, kernel.views)
    staged = [each.stage(array, sizes, masked=range(len(each.groups))) for each in tilings]
    rows, *counts = (product(sizes[loop] for loop in group) for group in kernel.nest)
    block = tile.rows * plan.rows * plan.columns
    blocks = array.parameter(array.floor_div(rows + (block - 1), block), "blocks")
    trips = [array.parameter(count, "count") for count in counts]
    with array.waves([1], ceil(Estimate(tile, plan, timing_of(kernel.target)).cycles)):
        _Host(array, tile, plan, staged, rows).write(counts)
        for core in array.cores():
            _Core(core, tile, blocks).write(trips)


class _Nest(ABC):
    def __init__(self, writer: Writer, tile: RowTile) -> None:
        self._writer, self._tile, self._kernel = writer, tile, tile.kernel
        self._indices: list[Number] = []
        """The loops that are open, after the one over the blocks, have these."""

    def write(self, counts: Sequence[Number]) -> None:
        self._send_held(depth=0)
        for _ in self._blocks():
            self._inside(counts)

    def _inside(self, counts: Sequence[Number]) -> None:
        self._send_held(depth=1 + len(self._indices))
        if counts:
            with self._writer.loop(0, counts[0]) as index:
                self._indices.append(index)
                self._inside(counts[1:])
                self._indices.pop()
            return
        *reducing, last = self._kernel.stages
        for stage in reducing:
            for _, columns in self._spans(stage, exact=True):
                self._compute(stage.steps, columns)
        for span, columns in self._spans(last, exact=False):
            self._compute(last.steps, columns)
            for run in self._runs(self._kernel.results):
                self._move(run, span, is_result=True)

    def _send_held(self, depth: int) -> None:
        for run in self._runs(self._kernel.inputs):
            if self._kernel.depth_of(run[0]) == depth and not self._is_streamed(run[0]):
                self._move(run, 0)

    def _runs(self, views: Sequence[View]) -> list[list[View]]:
        return [run for run in self._kernel.runs if run[0] in views]

    def _is_streamed(self, view: View) -> bool:
        return bool(view.row) and self._tile.spans > 1

    def _spans(self, stage: Stage, exact: bool) -> Iterator[tuple[Number, int]]:
        """Yield spans with their columns. Only an `exact` stage leaves out the padding."""
        tile = self._tile
        whole, rest = divmod(self._kernel.width, tile.span) if exact else (tile.spans, 0)
        self._begin(stage)
        for first, count, columns in ((0, whole, tile.span), (whole, min(rest, 1), rest)):
            if count:
                with self._writer.repeat(count, "span") as number:
                    span = Polynomial.of(number) + first
                    for run in self._runs(self._kernel.read_by(stage)):
                        if self._is_streamed(run[0]):
                            self._move(run, span)
                    yield span, columns if exact else tile.pitch

    @abstractmethod
    def _blocks(self) -> Iterator[None]:
        """Yield in each loop over blocks of rows."""

    @abstractmethod
    def _move(self, run: Sequence[View], span: Number, is_result: bool = False) -> None: ...

    @abstractmethod
    def _begin(self, stage: Stage) -> None: ...

    @abstractmethod
    def _compute(self, steps: Sequence[Step], columns: int) -> None: ...


class _Host(_Nest):
    def __init__(
        self,
        array: Builder,
        tile: RowTile,
        plan: RowwisePlan,
        staged: Sequence[HostArray],
        rows: Polynomial,
    ) -> None:
        super().__init__(array, tile)
        self._array, self._plan, self._staged, self._rows = array, plan, staged, rows
        self._first_row = Polynomial.of(0)
        self._is_ragged = False

    def _blocks(self) -> Iterator[None]:
        array, block = self._array, self._tile.rows * self._plan.rows * self._plan.columns
        whole = array.floor_div(self._rows, block, "blocks")
        if whole != 0:
            with array.loop(0, whole, "block") as number:
                self._first_row = Polynomial.of(number) * block
                yield
        self._first_row, self._is_ragged = whole * block, True
        if (ragged := array.minimum(self._rows - self._first_row, 1)) != 0:
            with array.loop(0, ragged):
                yield

    def _move(self, run: Sequence[View], span: Number, is_result: bool = False) -> None:
        """The halves of an operand go in a loop, so that their transfers can fold into one."""
        for view, count in consecutive(run):
            with self._array.repeat(count) as number:
                fixed = [*map(Polynomial.of, view.fixed.values())]
                fixed[-1:] = [index + number for index in fixed[-1:]]
                self._transfer(view, [*fixed, *self._indices], span, is_result)

    def _transfer(self, view: View, outer: Sequence[Number], span: Number, is_result: bool) -> None:
        tile, host = self._tile, self._staged[self._kernel.views.index(view)]
        start = sum(map(mul, host.strides, outer), Polynomial.of(0))
        if not view.row:
            self._send_per_row(view, host, start)
            return
        elements = tile.object_columns(view) * view.interleaved
        count, stride = tile.rows * self._plan.rows, host.strides[-2]
        has_rows = self._kernel.has_rows(view)
        with self._array.repeat(tile.objects(view)) as number:
            across = (Polynomial.of(span) * tile.objects(view) + number) * elements
            for column in range(self._plan.columns):
                first = self._first_row + column * count
                present = self._present(self._rows - first, count) if has_rows else count
                piece = (0, present, stride), (start + first * stride + across, elements, 1)
                size = Polynomial.of(present) * (elements * view.operand.element_bytes)
                filler = Polynomial.of(self._plan.rows * tile.object_bytes) - size
                if is_result:
                    self._array.store_piece("results", column, host.fifo, *piece, filler=filler)
                else:
                    self._array.fetch_piece("inputs", column, host.fifo, *piece, filler=filler)

    def _send_per_row(self, view: View, host: HostArray, start: Polynomial) -> None:
        """Each core's object begins with a number for each of its rows."""
        tile, plan = self._tile, self._plan
        has_rows = self._kernel.has_rows(view)
        for core in range(plan.columns * plan.rows):
            first = (self._first_row + core * tile.rows) * has_rows
            present = self._present(host.sizes[-1] - first, tile.rows)
            filler = Polynomial.of(tile.object_bytes) - present * view.operand.element_bytes
            piece = start + first, present, 1
            self._array.fetch_piece("inputs", core // plan.rows, host.fifo, piece, filler=filler)

    def _present(self, left: Polynomial, count: int) -> Polynomial:
        if not self._is_ragged:
            return Polynomial.of(count)
        return self._array.maximum(self._array.minimum(left, count), 0, "present")

    def _begin(self, stage: Stage) -> None:
        """The host computes nothing."""

    def _compute(self, steps: Sequence[Step], columns: int) -> None:
        """The host computes nothing."""


class _Core(_Nest):
    def __init__(self, core: Core, tile: RowTile, blocks: Number) -> None:
        super().__init__(core, tile)
        self._core, self._count, self._scratch = core, blocks, core.private("scratch")
        self._offsets = dict(zip(tile.buffers, tile.offsets(), strict=False))
        self._held = {slot: self._buffer(slot) for slot in tile.buffers}

    def _blocks(self) -> Iterator[None]:
        with self._core.loop(0, self._count, "block"):
            yield

    def _move(self, run: Sequence[View], span: Number, is_result: bool = False) -> None:
        """Copy between the objects and the tiles. That also parts pairs, or joins them."""
        core, tile, view = self._core, self._tile, run[0]
        shape = (tile.rows, tile.object_columns(view)) if view.row else (1, tile.rows)
        strides = shape[1] * view.interleaved, view.interleaved
        whole = Buffer("object", view.operand.type.element_type, (shape[0] * strides[0],)).type
        shape = min(shape[0], tile.held_rows(view)), shape[1]
        first, last = (self._offsets[next(iter(each.slots))] for each in (view, run[-1]))
        apart = (last - first) // max(1, len(run) - 1)
        with core.repeat(len(run)) as member, core.repeat(tile.objects(view)) as number:
            moved = core.write("results", whole) if is_result else core.read("inputs", whole)
            for slot, index in view.slots.items():
                held = self._buffer(slot, Polynomial.of(member) * apart)
                inner = core.slice(held, shape, (tile.pitch, 1), Polynomial.of(number) * shape[1])
                outer = core.slice(moved, shape, strides, index)
                core.copy(*((inner, outer) if is_result else (outer, inner)))

    def _buffer(self, slot: Slot, shift: Number = 0) -> SSAValue:
        buffer, offset = self._tile.buffers[slot], Polynomial.of(shift) + self._offsets[slot]
        return self._core.view(self._scratch, buffer.type, offset, buffer.name)

    def _begin(self, stage: Stage) -> None:
        for step in stage.per_row:
            inputs = [self._held[slot] for slot in step.inputs]
            self._core.map("per_row", step.scalar, inputs, self._held[step.result])
        for step in stage.steps:
            if step.start is not None:
                self._core.fill(self._held[step.result], step.start)

    def _compute(self, steps: Sequence[Step], columns: int) -> None:
        for step in steps:
            slots = dict.fromkeys([*step.inputs, step.result])
            parts = {slot: self._corner(self._held[slot], columns) for slot in slots}
            name = "rows" if step.start is None else "reduce_rows"
            inputs = [parts[slot] for slot in step.inputs]
            self._core.map(name, step.scalar, inputs, parts[step.result])

    def _corner(self, held: SSAValue, columns: int) -> SSAValue:
        tile = self._tile
        if type_of(held).get_num_dims() == 1:
            return self._core.slice(held, [tile.rows], [1], 0)
        pitch = tile.pitch if type_of(held).get_shape()[0] == tile.rows else 0
        return self._core.slice(held, [tile.rows, columns], [pitch, 1], 0)
