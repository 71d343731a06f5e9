"""What one core does in one pass: an online softmax over its key tiles, then the merge."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Protocol

from xdsl.dialects import arith, func, scf
from xdsl.ir import Block, SSAValue
from xdsl.rewriter import InsertPoint

from amdaie_passes.building import Writer
from amdaie_passes.dialects.amdaie import Access, AccessOp
from amdaie_passes.distribute.attention.array import Array
from amdaie_passes.distribute.attention.plan import Seat
from amdaie_passes.distribute.attention.routines import Routines
from amdaie_passes.distribute.attention.sweep import Bounds, Sweep
from amdaie_passes.distribute.attention.tiles import Strips, Tiles
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.views import window


class KeyTiles(Protocol):
    """Where a core's tiles come from. In each step it asks for these, in this order."""

    def keys(self, writer: Writer, bounds: Bounds) -> SSAValue: ...
    def values(self, writer: Writer) -> SSAValue: ...


@dataclass(frozen=True)
class Workspace:
    """The core's private fifos."""

    scores: SSAValue
    weights: SSAValue
    sums: SSAValue
    rows: SSAValue


def workspaces(array: Array, tiles: Tiles) -> dict[Seat, Workspace]:
    names = [field.name for field in fields(Workspace)]
    fifos = [array.private(getattr(tiles, name).type, name) for name in names]
    return {seat: Workspace(*(each[seat] for each in fifos)) for seat in array.plan.seats}


class CoreProgram:
    """Written as `attend` to one source of keys or several, then `finish`."""

    def __init__(
        self,
        writer: Writer,
        routines: Routines,
        seat: Seat,
        space: Workspace,
        queries: Callable[[Writer], SSAValue],
    ) -> None:
        self._writer, self._routines, self._seat, self._space = writer, routines, seat, space
        self._plan = routines.tiles.plan
        self._sums, self._rows = self._own(space.sums, "sums"), self._own(space.rows, "rows")
        self._call(routines.reset(), self._sums, self._rows)
        self._queries = queries(writer)

    def attend(self, sweep: Sweep, source: KeyTiles, masks: SSAValue | None = None) -> None:
        """`masks` has a tile for each step from 0 on."""
        writer, routines, plan, seat = self._writer, self._routines, self._plan, self._seat
        first_query = sweep.first_query + seat.sharer % plan.query_tiles * plan.m
        with writer.loop(sweep.first, sweep.stop, "step") as step:
            first_key = sweep.key_at(step, plan) + seat.stage * plan.n
            bounds = sweep.bounds.within(first_query, first_key)
            # The tiles are broadcast, so a core takes even those that it has no use for.
            is_seen = self._sees_any(bounds)

            keys, scores = source.keys(writer, bounds), self._own(self._space.scores, "scores")
            with self._if(is_seen):
                self._call(routines.score(), self._queries, keys, scores)

            weights = self._own(self._space.weights, "weights")
            with self._if(is_seen):
                if masks is not None:
                    mask = self._part(masks, routines.tiles.mask, step)
                    self._call(routines.change(), scores, mask)
                elif routines.tiles.attention.changes_scores:
                    self._call(routines.change(), scores)
                limits = map(writer.index, (bounds.lowest, bounds.highest, bounds.keys))
                self._call(routines.step(), scores, weights, self._sums, self._rows, *limits)

            values = source.values(writer)
            with self._if(is_seen):
                self._call(routines.weigh(), weights, values, self._sums)

    def finish(self, results: SSAValue | None) -> None:
        """Only the last stage has a fifo of `results`."""
        writer, routines, partial = self._writer, self._routines, (self._sums, self._rows)
        if self._seat.stage > 0:
            self._call(routines.merge(), *partial)
        if results is None:
            self._call(routines.send(), *partial)
            return
        self._call(routines.invert(), self._rows)
        part = routines.tiles.result_sums
        with writer.loop(0, routines.tiles.sums.columns // part.columns) as number:
            sums = self._part(self._sums, part, number)
            out = writer.value(AccessOp(results, Access.WRITE), "out")
            self._call(routines.normalize(), sums, self._rows, out)

    def _sees_any(self, bounds: Bounds) -> SSAValue:
        writer = self._writer
        first, stop = bounds.seen_keys(writer, Polynomial.of(0), self._plan.m)
        in_tile = writer.value(arith.MinSIOp(stop, writer.index(self._plan.n)))
        return writer.value(arith.CmpiOp(first, in_tile, "slt"), "is_seen")

    def _part(self, whole: SSAValue, part: Strips, number: SSAValue) -> SSAValue:
        start = Polynomial.of(number) * part.type.element_count()
        return window(self._writer, whole, part.type, start)

    def _own(self, fifo: SSAValue, name: str) -> SSAValue:
        return self._writer.value(AccessOp(fifo, Access.NONE), name)

    def _call(self, function: func.FuncOp, *arguments: SSAValue) -> None:
        self._writer.add(func.CallOp(function.sym_name.data, arguments, []))

    @contextmanager
    def _if(self, condition: SSAValue) -> Iterator[None]:
        self._writer.add(scf.IfOp(condition, [], [Block([end := scf.YieldOp()])]))
        with self._writer.at(InsertPoint.before(end)):
            yield
