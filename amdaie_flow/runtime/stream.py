"""A submission's instructions are issued, proved and encoded once, and patched from then on."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from amdaie_flow.binary import txn
from amdaie_flow.runtime.device import Part
from amdaie_flow.runtime.executable import Configuration, Kernel
from amdaie_flow.runtime.family import Filled
from amdaie_passes.control.issue import Place, Work, issue
from amdaie_passes.control.piece import Piece, patched_instructions
from amdaie_passes.control.program import Literal
from amdaie_passes.control.verify import Verifier
from amdaie_passes.target import Target
from amdaie_passes.target.description import WORD_BYTES


class _Site(NamedTuple):
    """Some of a piece's `words` stand at these positions in each of its instances.

    The positions count through the `parts`, as if those lay end to end.
    """

    words: NDArray[np.intp]
    positions: NDArray[np.intp]
    parts: list[int]


class Entry(NamedTuple):
    """One piece of a kernel stands at this point of a submission."""

    kernel: Kernel
    configuration: Configuration
    family: int
    piece: int
    places: Mapping[int, Place]


class Stream:
    """It serves all kernels whose pieces have the outlines of those that it was made for."""

    def __init__(
        self,
        entries: Sequence[Entry],
        pieces: Sequence[Sequence[Filled]],
        buffer_sizes: Sequence[int],
        target: Target,
        verifier_of: Callable[[Kernel], Verifier],
    ) -> None:
        self.parts: list[Part] = []
        self._target, self._verifier_of, self._buffer_sizes = target, verifier_of, buffer_sizes
        self._examples = {(entry.family, entry.piece): entry for entry in entries}
        outlines = {(family, at): pieces[family][at].piece for family, at in self._examples}
        self._held = {key: Filled(piece, piece.words) for key, piece in outlines.items()}
        self._proved = {key: self._claim(key, piece) for key, piece in outlines.items()}
        self._origins: defaultdict[tuple[int, int], list[list[tuple[int, int]]]] = defaultdict(list)
        self._starts: list[Sequence[int]] = []
        self._sites: dict[tuple[int, int], list[_Site]] = {}
        for _, group in groupby(enumerate(entries), _run_of):
            self._add([entry for _, entry in group])

    def _add(self, entries: Sequence[Entry]) -> None:
        pieces = [self._held[entry.family, entry.piece].piece for entry in entries]
        works = [Work(p.steps, entry.places) for p, entry in zip(pieces, entries, strict=True)]
        issued, first = issue(works, self._target), len(self.parts)
        # Instructions that were written by hand were checked, more leniently, when compiling.
        is_ours = not any(isinstance(step, Literal) for step in entries[0].kernel.program.steps)
        if is_ours:
            self._verifier_of(entries[0].kernel).check(chain(*issued.parts), self._buffer_sizes)
        for number, (entry, piece) in enumerate(zip(entries, pieces, strict=True)):
            encoded, starts = txn.encode_with_operands(issued.parts[number], self._target)
            self.parts.append(Part(entry.configuration, encoded, encoded if is_ours else None))
            self._starts.append(starts)
            found = (issued.origins.get((number, step)) for step in range(len(piece.steps)))
            origins = [(first + part, index) for part, index in filter(None, found)]
            self._origins[entry.family, entry.piece].append(origins)

    def update(self, pieces: Sequence[Sequence[Filled]]) -> None:
        """Rewrites the words in which these pieces differ from those of the last submission."""
        for key, held in self._held.items():
            if (new := pieces[key[0]][key[1]]).words is not held.words:
                if new.piece is not held.piece:
                    self._prove(key, new.piece)
                self._patch(key, new)

    def _prove(self, key: tuple[int, int], piece: Piece) -> None:
        """The waits between kernels go by whole regions, so only a kernel's own rules can break."""
        if (claim := self._claim(key, piece)) != self._proved[key]:
            entry = self._examples[key]
            (alone,) = issue([Work(piece.steps, entry.places)], self._target).parts
            self._verifier_of(entry.kernel).check(alone, self._buffer_sizes)
            self._proved[key] = claim

    def _claim(self, key: tuple[int, int], piece: Piece) -> Hashable:
        """A proof holds for any reads inside their regions, and for writes that move together."""
        if self._examples[key].kernel.program.fixed_instructions:
            return tuple(piece.steps)
        return piece.writes

    def _patch(self, key: tuple[int, int], new: Filled) -> None:
        change, patched = new.words - self._held[key].words, list(self.parts)
        if key not in self._sites:
            self._sites[key] = self._locate(key)
        for words, positions, parts in self._sites[key]:
            (changed,) = np.nonzero(change[words])
            if not len(changed):
                continue
            # The parts lie end to end while they are patched, so all layers are done at once.
            content = bytearray().join([patched[part].instructions for part in parts])
            stream, at = np.frombuffer(content, np.uint32), positions[:, changed]
            sums = stream[at] + change[words[changed]]
            stream[at] = sums & 0xFFFF_FFFF
            stream[at + 1] += (sums >> 32).astype(np.uint32)  # Only an offset can carry.
            rest = memoryview(content)
            for part in parts:
                configuration, old, original = patched[part]
                patched[part] = Part(configuration, bytes(rest[: len(old)]), original)
                rest = rest[len(old) :]
        self.parts, self._held[key] = patched, new

    def _locate(self, key: tuple[int, int]) -> list[_Site]:
        spans = list(patched_instructions(self._held[key].piece.steps))

        def places(origins: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int]]:
            for (part, first), instructions in zip(origins, spans, strict=True):
                for step, count in instructions:
                    start = self._starts[part][first + step]
                    yield from ((part, word) for word in range(start, start + count))

        found = np.array([list(places(origins)) for origins in self._origins[key]], np.intp)
        parts, positions = found.reshape(len(found), -1, 2).transpose(2, 0, 1)
        # Reads that start early are in other parts than the rest, and seldom change with it.
        groups = np.unique(parts, axis=1, return_inverse=True)[1].reshape(-1)
        sites = []
        for words in (np.flatnonzero(groups == group) for group in set(groups.tolist())):
            own, instances = np.unique(parts[:, words[0]], return_inverse=True)
            sizes = [len(self.parts[part].instructions) // WORD_BYTES for part in own]
            firsts = np.cumsum([0, *sizes])[instances]
            sites.append(_Site(words, positions[:, words] + firsts[:, None], own.tolist()))
        return sites


def _run_of(numbered: tuple[int, Entry]) -> Hashable:
    """Neighbours with one configuration overlap, unless one has instructions of its own."""
    number, entry = numbered
    return number if entry.kernel.program.fixed_instructions else entry.configuration.hash
