"""Paths for all nets, by negotiated congestion (McMurchie and Ebeling's PathFinder).

Every net takes its cheapest tree, even over full links. Such links then grow dearer and their nets
choose again, until those that have another path have taken it. Channels are chosen afterwards,
which keeps the graph to four nodes a tile.
"""

import heapq
from collections.abc import Mapping, Sequence

from amdaie_passes.aie.router.links import Links, joins
from amdaie_passes.aie.router.nets import Net, Stream
from amdaie_passes.diagnostics import OpError
from amdaie_passes.target import Tile
from amdaie_passes.target.switch import Terminal

Path = tuple[int, ...]
"""Links, from the source on. It is empty within one switch."""

Tree = dict[Stream, Path]

_ROUNDS = 100


def find_paths(links: Links, nets: Sequence[Net]) -> list[Tree]:
    router = _Router(links)
    trees = [router.add(net) for net in nets]
    for _ in range(_ROUNDS):
        if not (overfull := router.overfull()):
            return trees
        router.raise_prices(overfull)
        for index, net in enumerate(nets):
            if not links_of(trees[index]).isdisjoint(overfull):
                router.remove(trees[index])
                trees[index] = router.add(net)
    for number in router.overfull():
        tail, head, channels = links.all[number]
        users = [s for tree in trees for s, path in tree.items() if number in path]
        raise OpError(
            users[-1].flow,
            f"found no route from {users[-1].source} to {users[-1].dest}: too many streams need "
            f"the {len(channels)} free channels from tile {tail.tile} to tile {head.tile}",
        )
    return trees


def links_of(tree: Tree) -> set[int]:
    return {link for path in tree.values() for link in path}


class _Router:
    def __init__(self, links: Links) -> None:
        self._links = links
        self._spare = [len(link.channels) for link in links.all]
        self._history = [1] * len(links.all)

    def overfull(self) -> list[int]:
        return [link for link, spare in enumerate(self._spare) if spare < 0]

    def raise_prices(self, overfull: list[int]) -> None:
        for link in overfull:
            self._history[link] -= self._spare[link]

    def remove(self, tree: Tree) -> None:
        for link in links_of(tree):
            self._spare[link] += 1

    def add(self, net: Net) -> Tree:
        tree: Tree = {}
        known: dict[tuple[Terminal, Terminal], Path] = {}
        for stream in sorted(net, key=lambda s: _distance(s.source.tile, s.dest.tile)):
            ends = stream.source, stream.dest
            if ends not in known:
                known[ends] = self._search(stream, known)
            tree[stream] = known[ends]
        for link in links_of(tree):
            self._spare[link] -= 1
        return tree

    def _price(self, link: int) -> int:
        return self._history[link] * (1 + max(0, 1 - self._spare[link]))

    def _search(self, stream: Stream, known: Mapping[tuple[Terminal, Terminal], Path]) -> Path:
        """A* search. It may branch off a path from its source, or join one to its destination."""
        source, dest = stream.source, stream.dest
        if source.tile == dest.tile and joins(dest.tile.kind, source.port, dest.port):
            return ()
        prefixes = {
            p[n]: p[: n + 1] for (s, _), p in known.items() if s == source for n in range(len(p))
        }
        suffixes = {
            p[n]: p[n + 1 :] for (_, d), p in known.items() if d == dest for n in range(len(p))
        }
        queue: list[tuple[int, int, Path]] = []
        visited: set[int] = set()

        def reach(path: Path, cost: int) -> None:
            to_go = 0 if suffixes else _distance(self._links.all[path[-1]].head.tile, dest.tile)
            heapq.heappush(queue, (cost + to_go, -cost, path))

        def extend(path: Path, cost: int, choices: list[int]) -> None:
            for link in choices:
                if link not in visited and link not in prefixes:
                    reach((*path, link), cost + (0 if link in suffixes else self._price(link)))

        for prefix in prefixes.values():
            reach(prefix, 0)
        extend((), 0, self._links.leaving(source))
        while queue:
            _, negated_cost, path = heapq.heappop(queue)
            if (last := path[-1]) in suffixes:
                return path + suffixes[last]
            tile, port = self._links.all[last].head
            if tile == dest.tile and joins(tile.kind, port, dest.port):
                return path
            if last not in visited:
                visited.add(last)
                extend(path, -negated_cost, self._links.successors[last])
        raise OpError(stream.flow, f"the switches have no way from {source} to {dest}")


def _distance(a: Tile, b: Tile) -> int:
    return abs(a.column - b.column) + abs(a.row - b.row)
