"""The host and the cores go through the same nest of loops.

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

from amdaie_passes.building import Number, Writer
from amdaie_passes.kernels.rowwise.body import Stage, Step
from amdaie_passes.kernels.rowwise.kernel import View
from amdaie_passes.kernels.rowwise.plan import RowTile
from amdaie_passes.patterns.polynomial import Polynomial


class Nest(ABC):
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
