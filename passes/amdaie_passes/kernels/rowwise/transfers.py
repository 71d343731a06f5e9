"""What the host sends and takes. Each transfer has a block's rows for one column of cores."""

from collections.abc import Iterator, Sequence
from operator import mul

from amdaie_passes.building import Number
from amdaie_passes.kernels.rowwise.body import Stage, Step
from amdaie_passes.kernels.rowwise.kernel import View, consecutive
from amdaie_passes.kernels.rowwise.nest import Nest
from amdaie_passes.kernels.rowwise.plan import RowTile, RowwisePlan
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.tile import Builder, HostArray


class HostProgram(Nest):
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
