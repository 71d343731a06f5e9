"""A tile's BD table keeps each BD's words, what they decode to, and its iteration counter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from amdaie_flow.emulator.pattern import Pattern, pattern_of
from amdaie_passes.target import Target, TileKind, registers
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.descriptor import BufferDescriptor

_decode = lru_cache(maxsize=4096)(BufferDescriptor.decode)


@dataclass(slots=True)
class Bd:
    index: int
    fields: BufferDescriptor
    pattern: Pattern
    iteration: int
    is_current: bool = True
    """No write has changed the BD's words since they were decoded to this."""

    def next_address(self) -> int:
        """Gives the address for this use of the BD. Each use counts as an iteration."""
        fields, iteration = self.fields, self.iteration
        self.iteration = (iteration + 1) % fields.iterations
        return fields.address + iteration * fields.iteration_stride * WORD_BYTES


class BdTable:
    def __init__(self, target: Target, kind: TileKind) -> None:
        self._kind = kind
        # A shim's BDs hold new addresses in each run, so a cache of them would only grow.
        self._decode = BufferDescriptor.decode if kind is TileKind.SHIM else _decode
        self._words = [[0] * registers.BD_WORDS[kind] for _ in range(target.tiles[kind].dma.bds)]
        self._decoded: dict[int, Bd] = {}

    def __getitem__(self, index: int) -> Bd:
        bd = self._decoded.get(index)
        if bd is None:
            fields = self._decode(tuple(self._words[index]), self._kind)
            bd = Bd(index, fields, pattern_of(fields), fields.iteration_current)
            self._decoded[index] = bd
        return bd

    def chain(self, first: int) -> Iterator[Bd]:
        """Yields each BD that a task starting at `first` would load, once."""
        seen = set()
        index: int | None = first
        while index is not None and index not in seen and index < len(self._words):
            seen.add(index)
            yield self[index]
            index = self[index].fields.next_bd

    def read(self, index: int, word: int) -> int:
        self._store_iteration(index)
        return self._words[index][word]

    def write(self, index: int, first_word: int, words: Sequence[int]) -> None:
        self._store_iteration(index)
        if (outdated := self._decoded.pop(index, None)) is not None:
            outdated.is_current = False
        self._words[index][first_word : first_word + len(words)] = words

    def _store_iteration(self, index: int) -> None:
        """The counter lives in the BD, so it survives a write to another word."""
        bd = self._decoded.get(index)
        if bd is not None and bd.iteration != bd.fields.iteration_current:
            bd.fields = replace(bd.fields, iteration_current=bd.iteration)
            self._words[index] = list(bd.fields.encode(self._kind))
