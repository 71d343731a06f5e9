"""Hand out the locks of a workgroup's tiles."""

from collections import defaultdict

from xdsl.ir import Operation, SSAValue

from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.amdaie import LockOp, WorkgroupOp, tile_of
from amdaie_passes.dialects.hal import target_of
from amdaie_passes.target import Tile


class LockPool:
    def __init__(self, workgroup: WorkgroupOp) -> None:
        self._workgroup = workgroup
        self._taken: dict[Tile, set[int]] = defaultdict(set)
        for op in workgroup.body.ops:
            if isinstance(op, LockOp):
                self._taken[tile_of(op.tile)].add(op.number.value.data)

    def take(self, tile: SSAValue, initial: int, user: Operation) -> LockOp:
        position = tile_of(tile)
        count = target_of(self._workgroup).spec(position).locks
        number = next((n for n in range(count) if n not in self._taken[position]), None)
        if number is None:
            raise OpError(user, f"tile {position} needs more than its {count} locks")
        self._taken[position].add(number)
        return LockOp(tile, number, initial)
