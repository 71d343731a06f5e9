"""Give each lock the lowest free id of its tile.

aie.lock(%tile)      ->  aie.lock(%tile, 1)
aie.lock(%tile, 0)   ->  aie.lock(%tile, 0)
"""

from collections import defaultdict

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.aie import LockOp, devices_in, int32
from amdaie_passes.target import Tile


class AssignLockIds(ModulePass):
    name = "aie-assign-lock-ids"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for device in devices_in(op):
            locks: dict[Tile, list[LockOp]] = defaultdict(list)
            for lock in device.ops_of(LockOp):
                locks[lock.position].append(lock)
            for tile, of_tile in locks.items():
                _assign(tile, of_tile, device.target.spec(tile).locks)


def _assign(tile: Tile, locks: list[LockOp], available: int) -> None:
    if len(locks) > available:
        raise OpError(locks[available], f"tile {tile} needs {len(locks)} locks; it has {available}")
    free = list(range(available))
    for lock in locks:
        if lock.lock_id is not None:
            if (given := lock.lock_id.value.data) not in free:
                problem = "is taken" if given in range(available) else "does not exist"
                raise OpError(lock, f"lock {given} of tile {tile} {problem}")
            free.remove(given)
    for lock in locks:
        if lock.lock_id is None:
            lock.lock_id = int32(free.pop(0))
