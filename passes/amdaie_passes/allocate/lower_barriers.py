"""Turn barriers into signals between neighbouring cores.

    barrier below(1) above(2)    ->    use_lock(%from_below, AcquireGreaterOrEqual(1))
                                       use_lock(%to_above, Release(1))
                                       use_lock(%from_above, AcquireGreaterOrEqual(1))
                                       use_lock(%to_below, Release(1))

A core reaches only the locks of the tiles next to it. So one signal is passed up the column and one
down, and a core that has seen both knows that all have arrived.
"""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from amdaie_passes.allocate.locks import LockPool
from amdaie_passes.building import Writer
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.amdaie import BarrierOp, LockAction, UseLockOp, WorkgroupOp, tile_of
from amdaie_passes.editing import ops_in
from amdaie_passes.target import Tile

_UP, _DOWN = 1, -1


class LowerBarriers(ModulePass):
    name = "amdaie-lower-barriers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for workgroup in ops_in(op, WorkgroupOp):
            barriers = {tile_of(core.tile): ops_in(core, BarrierOp) for core in workgroup.cores}
            _check_partners(barriers)
            signals = _Signals(workgroup)
            for tile, own in barriers.items():
                for barrier in own:
                    Rewriter.replace_op(barrier, signals.relayed(tile, _rows(barrier, tile)))


def _rows(barrier: BarrierOp, tile: Tile) -> range:
    return range(tile.row - barrier.below.value.data, tile.row + barrier.above.value.data + 1)


def _check_partners(barriers: dict[Tile, list[BarrierOp]]) -> None:
    spans = {(tile, _rows(barrier, tile)) for tile, own in barriers.items() for barrier in own}
    for tile, own in barriers.items():
        for barrier in own:
            for row in (rows := _rows(barrier, tile)):
                if (other := Tile(tile.column, row), rows) not in spans:
                    raise OpError(barrier, f"tile {other} has no barrier with the same cores")


class _Signals:
    """A signal's lock lies on the tile that waits for it."""

    def __init__(self, workgroup: WorkgroupOp) -> None:
        self._pool, self._body = LockPool(workgroup), workgroup.body.block
        self._cores = {tile_of(core.tile): core for core in workgroup.cores}
        self._first_core = next(iter(workgroup.cores), None)
        self._locks: dict[tuple[Tile, int], SSAValue] = {}

    def relayed(self, tile: Tile, rows: range) -> list[UseLockOp]:
        """Each core first serves the signal that starts nearer to it, so both travel at once."""
        ops = []
        for direction in (
            (_UP, _DOWN) if tile.row - rows[0] <= rows[-1] - tile.row else (_DOWN, _UP)
        ):
            if tile.row - direction in rows:
                ops.append(UseLockOp(self._lock(tile, direction), LockAction.ACQUIRE_AT_LEAST))
            if tile.row + direction in rows:
                following = Tile(tile.column, tile.row + direction)
                ops.append(UseLockOp(self._lock(following, direction), LockAction.RELEASE))
        return ops

    def _lock(self, tile: Tile, direction: int) -> SSAValue:
        if (tile, direction) not in self._locks:
            core, name = self._cores[tile], "from_below" if direction == _UP else "from_above"
            writer = Writer(self._body, InsertPoint(self._body, self._first_core))
            self._locks[tile, direction] = writer.value(self._pool.take(core.tile, 0, core), name)
        return self._locks[tile, direction]
