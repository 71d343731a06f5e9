"""The rules about what the unfinished tasks of different channels may share: locks and arbiters."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from amdaie_passes.control.verify.hazard import Finding, Rule
from amdaie_passes.control.verify.routes import Routes
from amdaie_passes.control.verify.tasks import QueuedTask
from amdaie_passes.target import Tile, TileKind, registers
from amdaie_passes.target.descriptor import LockUse


class _Lock(NamedTuple):
    tile: Tile
    number: int


class _Claim(NamedTuple):
    verb: str
    tile: Tile
    number: int


_ACQUIRE, _RELEASE, _ARBITER = "acquire", "release", "arbitrate"


class Sharing:
    def __init__(self, words: Mapping[int, int], routes: Routes) -> None:
        """`words` is a live view of the registers."""
        self._words = words
        self._routes = routes
        self._claims: dict[QueuedTask, list[_Claim]] = {}
        self._claimants: dict[_Claim, dict[QueuedTask, None]] = defaultdict(dict)
        self._unchecked: dict[QueuedTask, None] = {}

    def copy(self, words: Mapping[int, int], routes: Routes) -> "Sharing":
        other = Sharing(words, routes)
        other._claims = dict(self._claims)
        other._claimants.update((claim, dict(tasks)) for claim, tasks in self._claimants.items())
        return other

    def start(self, task: QueuedTask) -> None:
        if any(bd.acquire or bd.release or bd.packet for bd in task.bds.values()):
            self._unchecked[task] = None

    def finish(self, task: QueuedTask) -> None:
        self._unchecked.pop(task, None)
        for claim in self._claims.pop(task, ()):
            del self._claimants[claim][task]

    def reroute(self) -> None:
        """Judge every sender of packets again, since a switch has changed."""
        for task in [task for task in self._claims if any(bd.packet for bd in task.bds.values())]:
            self.finish(task)
            self.start(task)

    def check(self) -> Iterator[tuple[QueuedTask, Finding]]:
        """Judge the tasks started since the last check. No task may have finished in between."""
        tasks, self._unchecked = self._unchecked, {}
        for task in tasks:
            self._claims[task] = list(dict.fromkeys(self._claims_of(task)))
        for task in tasks:
            for claim in self._claims[task]:
                if claim.verb == _ARBITER and claim[1:] in self._routes.token_arbiters:
                    message = (
                        f"packets of {task.channel} can block tokens at arbiter {claim.number} "
                        f"of tile {claim.tile}"
                    )
                    yield task, Finding(Rule.ARBITER, message, proved=False)
                for rival in self._claimants[claim]:
                    if rival.channel != task.channel and (found := self._judge(claim, task, rival)):
                        yield task, found
                self._claimants[claim][task] = None

    def _claims_of(self, task: QueuedTask) -> Iterator[_Claim]:
        for bd in task.bds.values():
            for verb, use in ((_ACQUIRE, bd.acquire), (_RELEASE, bd.release)):
                if use is not None:
                    yield _Claim(verb, *self._lock(task, use))
        for route in self._routes.of_packets(task):
            yield from (_Claim(_ARBITER, *arbiter) for arbiter in sorted(route.arbiters))

    def _lock(self, task: QueuedTask, use: LockUse) -> _Lock:
        viewer = task.channel.tile
        window = next(
            w for w in registers.dma_windows(viewer.kind)[::-1] if w.lock_base <= use.lock
        )
        return _Lock(window.tile_from(viewer), use.lock - window.lock_base)

    def _judge(self, claim: _Claim, task: QueuedTask, rival: QueuedTask) -> Finding | None:
        verb, tile, number = claim
        if verb != _ARBITER:
            message = f"{rival.channel} and {task.channel} race to {verb} lock {number} of {tile}"
            return Finding(Rule.LOCK_RACE, message, proved=False)
        ours, theirs = (
            [route for route in self._routes.of_packets(t) if (tile, number) in route.arbiters]
            for t in (task, rival)
        )
        if not any(a.ends & b.ends for a in ours for b in theirs):
            problem = "without merging, so one can block the other"
        elif not self._take_turns(task, rival):
            problem = "and merge in an order that no lock or wait fixes"
        else:
            return None
        sharers = f"packets of {rival.channel} and {task.channel}"
        message = f"{sharers} share arbiter {number} of tile {tile} {problem}"
        return Finding(Rule.ARBITER, message, proved=False)

    def _take_turns(self, *tasks: QueuedTask) -> bool:
        """Tells whether the locks that guard their packets hold too little for two to be under way.

        Those locks, with all the locks that feed them, must be a closed system: no BD puts more
        into it than it took out, and no core can reach it.
        """
        guards = [[bd.acquire for bd in task.bds.values() if bd.packet] for task in tasks]
        needed = sum(min(_taken(use) for use in uses) for uses in guards)
        if not all(_taken(use) for uses in guards for use in uses):
            return False
        system = list(
            {
                self._lock(t, use)
                for t, uses in zip(tasks, guards, strict=True)
                for use in uses
                if use
            }
        )
        for lock in system:
            feeders = [
                (task, bd.acquire, bd.release.value)
                for task in self._claims
                for bd in task.bds.values()
                if bd.release and self._lock(task, bd.release) == lock
            ]
            if not feeders and lock.tile.kind is TileKind.CORE:
                return False
            for task, acquire, released in feeders:
                if acquire is None or released > _taken(acquire):
                    return False
                if (source := self._lock(task, acquire)) not in system:
                    system.append(source)
        return sum(self._words.get(registers.lock_address(*lock), 0) for lock in system) < needed


def _taken(use: LockUse | None) -> int:
    return 0 if use is None else max(0, -use.value)
