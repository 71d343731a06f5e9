"""A core as a coroutine over the tile memories."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from amdaie_flow.binary.core_program import CoreProgram
from amdaie_flow.emulator.core.request import Request
from amdaie_passes.target import Target, Tile


class Core:
    """One core from reset. `memories` holds at least its own and its neighbouring cores'."""

    def __init__(
        self,
        target: Target,
        tile: Tile,
        program: CoreProgram,
        memories: Mapping[Tile, NDArray[np.uint8]],
        *,
        hardware_floats: bool = False,
    ) -> None:
        raise NotImplementedError

    @property
    def macs(self) -> int:
        """Multiply-accumulates executed since reset."""
        raise NotImplementedError

    def resume(self, data: bytes = b"") -> Request:
        """Runs to the next request. `data` answers a cascade get."""
        raise NotImplementedError

    def close(self) -> None:
        """Stops the core wherever it is. Dropping the last reference does the same."""
        raise NotImplementedError
