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
from amdaie_passes.control.issue import Place, Work, issue
from amdaie_passes.control.piece import Piece, patched_instructions
from amdaie_passes.control.program import Literal
from amdaie_passes.control.schedule import Unrolled
from amdaie_passes.control.verify import Verifier
from amdaie_passes.target import Target

_Positions = NDArray[np.intp]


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
        families: Sequence[Unrolled],
        buffer_sizes: Sequence[int],
        target: Target,
        verifier_of: Callable[[Kernel], Verifier],
    ) -> None:
        self.parts: list[Part] = []
        self._target, self._verifier_of, self._buffer_sizes = target, verifier_of, buffer_sizes
        self._examples = {(entry.family, entry.piece): entry for entry in entries}
        self._held = {key: families[key[0]].pieces[key[1]] for key in self._examples}
        self._proved = {self._claim(key, piece) for key, piece in self._held.items()}
        self._origins: defaultdict[tuple[int, int], list[list[tuple[int, int]]]] = defaultdict(list)
        self._starts: list[Sequence[int]] = []
        self._positions: dict[tuple[int, int], tuple[_Positions, _Positions]] = {}
        for _, group in groupby(enumerate(entries), _run_of):
            self._add([entry for _, entry in group])

    def _add(self, entries: Sequence[Entry]) -> None:
        pieces = [self._held[entry.family, entry.piece] for entry in entries]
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

    def update(self, families: Sequence[Unrolled]) -> None:
        """Rewrites the words in which these kernels differ from those of the last submission."""
        changes = [
            (key, piece)
            for key, held in self._held.items()
            if (piece := families[key[0]].pieces[key[1]]) is not held
        ]
        for key, piece in changes:
            self._prove(key, piece)
        for key, piece in changes:
            self._patch(key, piece)

    def _prove(self, key: tuple[int, int], piece: Piece) -> None:
        """The waits between kernels go by whole regions, so only a kernel's own rules can break."""
        if (claim := self._claim(key, piece)) not in self._proved:
            entry = self._examples[key]
            (alone,) = issue([Work(piece.steps, entry.places)], self._target).parts
            self._verifier_of(entry.kernel).check(alone, self._buffer_sizes)
            self._proved = {claim, *(self._claim(*each) for each in self._held.items())}

    def _claim(self, key: tuple[int, int], piece: Piece) -> Hashable:
        """A proof holds for any reads inside their regions, and for writes that move together."""
        if self._examples[key].kernel.program.fixed_instructions:
            return key, tuple(piece.steps)
        return key, piece.writes

    def _patch(self, key: tuple[int, int], piece: Piece) -> None:
        change = piece.words - self._held[key].words
        (changed,) = np.nonzero(change)
        if key not in self._positions:
            self._positions[key] = self._locate(key)
        parts, positions = (each[:, changed] for each in self._positions[key])
        change, patched = change[changed], list(self.parts)
        for own, at in zip(parts, positions, strict=True):
            for part in set(own.tolist()):
                configuration, instructions, original = patched[part]
                words, is_here = np.frombuffer(instructions, np.uint32).copy(), own == part
                words[at[is_here]] += change[is_here]
                patched[part] = Part(configuration, words.tobytes(), original)
        self.parts, self._held[key] = patched, piece

    def _locate(self, key: tuple[int, int]) -> tuple[_Positions, _Positions]:
        """Gives the part and the word of each of a piece's `words`, in each of its instances."""
        spans = list(patched_instructions(self._held[key].steps))

        def words(origins: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int]]:
            for (part, first), instructions in zip(origins, spans, strict=True):
                for step, count in instructions:
                    start = self._starts[part][first + step]
                    yield from ((part, word) for word in range(start, start + count))

        found = np.array([list(words(origins)) for origins in self._origins[key]], np.intp)
        found = found.reshape(len(found), -1, 2)
        return found[..., 0], found[..., 1]


def _run_of(numbered: tuple[int, Entry]) -> Hashable:
    """Neighbours with one configuration overlap, unless one has instructions of its own."""
    number, entry = numbered
    return number if entry.kernel.program.fixed_instructions else entry.configuration.hash
