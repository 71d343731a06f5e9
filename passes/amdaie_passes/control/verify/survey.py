"""Finds what instructions ask of the DMAs, by the verifier's walk over their BDs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from amdaie_passes.control.instructions import Instruction
from amdaie_passes.control.verify.array_state import ArrayState
from amdaie_passes.control.verify.host_memory import Access
from amdaie_passes.target import Target, Tile, TileKind
from amdaie_passes.target.channel import Channel
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.descriptor import BufferDescriptor


class Survey:
    """It starts from a blank array, and ignores hazards."""

    def __init__(self, target: Target) -> None:
        self.descriptors: dict[Channel, set[BufferDescriptor]] = defaultdict(set)
        """Each channel was given these to run."""
        self.bds: dict[Tile, set[int]] = defaultdict(set)
        """The BDs that held them have these addresses."""
        self.ddr_bytes = 0
        self._state = ArrayState(target)

    @property
    def words(self) -> Mapping[int, int]:
        """These are the registers by address, except those of BDs."""
        return self._state.words

    @property
    def accesses(self) -> list[Access]:
        return self._state.accesses

    def execute(self, instructions: Iterable[Instruction]) -> "Survey":
        known = len(self._state.started)
        for instruction in instructions:
            self._state.execute(instruction, None)
        for task in self._state.started[known:]:
            self.descriptors[task.channel].update(task.bds.values())
            self.bds[task.channel.tile].update(task.bds)
            if task.channel.tile.kind is TileKind.SHIM:
                self.ddr_bytes += task.words * WORD_BYTES
        return self
