"""A core as a coroutine over the tile memories."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from amdaie_flow.binary.core_program import CoreProgram
from amdaie_flow.emulator.core.coroutine import Coroutine
from amdaie_flow.emulator.core.jit.checks import OWN_MEMORY
from amdaie_flow.emulator.core.linking import DATA_ADDRESS, LinkedProgram
from amdaie_flow.emulator.core.request import Request, RequestKind
from amdaie_flow.emulator.core.state import (
    STALL_PARTS,
    WINDOW_BITS,
    Pause,
    State,
    read_progress,
    trap_message,
)
from amdaie_flow.emulator.fault import HardwareFault
from amdaie_passes.errors import Error
from amdaie_passes.target import Target, Tile, TileKind
from amdaie_passes.target.registers import CORE_WINDOWS

_CHECKPOINT_CYCLES = 1 << 15
_SPIN_CYCLES = 1 << 28
"""A core that asks nothing of the array for this long is taken to spin for ever."""

# Plain names are much faster to read than an enum's members.
_KINDS = tuple(RequestKind)
_LAST_LOCK_KIND = int(RequestKind.RELEASE)
_FIRST_PAUSE = int(min(Pause))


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
        self._tile = tile
        try:
            self._program = LinkedProgram(program, target, hardware_floats)
        except HardwareFault as fault:
            raise HardwareFault(f"core {tile} {fault}") from None
        except Error as error:
            raise Error(f"core {tile}: {error}") from None
        self._state = State(stack_bytes=program.stack_bytes, checkpoint=_CHECKPOINT_CYCLES)
        self._check_room(program, target.spec(tile).memory_bytes)
        windows = {DATA_ADDRESS: np.frombuffer(self._program.data, np.uint8)}
        for window in CORE_WINDOWS:
            owner = window.tile_from(tile)
            if owner.kind is TileKind.CORE and owner in memories:
                windows[window.memory_base] = memories[owner]
        for address, memory in windows.items():
            self._state.window_hosts[address >> WINDOW_BITS] = memory.ctypes.data
            self._state.window_bytes[address >> WINDOW_BITS] = memory.nbytes
        self._coroutine = Coroutine(
            self._state, self._program.entry_links, keep_alive=(self._program, windows)
        )
        self._reported_cycles = self._reported_derated = 0
        self._is_over = False

    @property
    def macs(self) -> int:
        """Multiply-accumulates executed since reset."""
        macs: int = self._state.macs
        return macs

    def resume(self, data: bytes = b"") -> Request:
        """Runs to the next request. `data` answers a cascade get."""
        if self._is_over:
            return Request(RequestKind.FINISHED, 0)
        state = self._state
        if data:
            state.cascade[:] = data
        while True:
            self._coroutine.resume()
            total, derated, stall_parts, reason, lock, value = read_progress(state)
            if reason < _FIRST_PAUSE:
                break
            self._serve_pause()
        derated += stall_parts // STALL_PARTS
        cycles, self._reported_cycles = total - self._reported_cycles, total
        derated, self._reported_derated = derated - self._reported_derated, derated
        kind = _KINDS[reason]
        if reason <= _LAST_LOCK_KIND:
            return tuple.__new__(Request, (kind, cycles, lock, value, b"", derated))
        if kind is RequestKind.CASCADE_PUT:
            return Request(kind, cycles, data=bytes(state.cascade), derated_cycles=derated)
        self._is_over = kind is RequestKind.FINISHED
        return Request(kind, cycles, derated_cycles=derated)

    def close(self) -> None:
        """Stops the core wherever it is. Dropping the last reference does the same."""
        self._is_over = True
        self._coroutine.stop()

    def _serve_pause(self) -> None:
        state = self._state
        if state.reason == Pause.TRAP:
            raise self._fault(trap_message(state))
        if state.cycles - self._reported_cycles > _SPIN_CYCLES:
            raise self._fault(f"spins: it has used no lock for {_SPIN_CYCLES} modelled cycles")
        self._program.optimise_hot_functions()
        state.checkpoint = state.cycles + _CHECKPOINT_CYCLES

    def _fault(self, cause: str) -> HardwareFault:
        self.close()
        return HardwareFault(f"core {self._tile} {cause}")

    def _check_room(self, program: CoreProgram, memory_bytes: int) -> None:
        if not 0 <= program.stack_bytes <= memory_bytes - len(self._program.data):
            raise HardwareFault(f"core {self._tile} has no room for its stack and its globals")
        for name, address in program.symbols.items():
            if 0 <= address - OWN_MEMORY < program.stack_bytes:
                raise HardwareFault(
                    f"core {self._tile} has @{name} at {address:#x}, "
                    f"inside its stack of {program.stack_bytes} bytes"
                )
