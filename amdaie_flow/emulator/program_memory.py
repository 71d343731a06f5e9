"""Cores run IR, so the machine code that a stream loads serves only to say which IR."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from amdaie_flow.binary.core_program import CoreProgram
from amdaie_flow.emulator.fault import HardwareFault
from amdaie_passes.target import Target, Tile
from amdaie_passes.target.description import WORD_BYTES

ProgramFinder = Callable[[Tile, bytes, bytes], CoreProgram | None]
"""It gives the IR that belongs to what a core's program memory and data memory hold."""


class ProgramMemory:
    def __init__(self, target: Target, tile: Tile, find: ProgramFinder | None) -> None:
        self.is_new = False
        """It has been written since the core last started."""
        self._tile = tile
        self._find = find
        self._words = np.zeros(target.program_bytes // WORD_BYTES, np.uint32)

    def write(self, index: int, words: Sequence[int], *, configuring: bool) -> None:
        self._words[index : index + len(words)] = words
        # Without a finder, a PDI's IR is that which was given with it.
        self.is_new = self._find is not None or not configuring

    def take_program(self, data: NDArray[np.uint8]) -> CoreProgram:
        self.is_new = False
        program = self._find and self._find(self._tile, self._words.tobytes(), data.tobytes())
        if program is None:
            raise HardwareFault(
                f"the core of tile {self._tile} is started on machine code whose IR is unknown"
            )
        return program
