"""An allocation stays on the device between calls. An array's address shows if it lies in one."""

from collections.abc import Iterator
from threading import Lock
from typing import Any, NamedTuple, Protocol
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

ALIGNMENT = 64
"""IREE takes memory without a copy only at multiples of this."""
_PAGE_BYTES = 4096


def aligned_zeros(size: int) -> NDArray[np.uint8]:
    memory = np.zeros(size + ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :][:size]


class Synced(Protocol):
    """The NPU does not see the CPU's caches."""

    def flush(self, start: int, length: int) -> None: ...

    def invalidate(self, start: int, length: int) -> None: ...


class Allocation:
    """Lives as long as any array that views it."""

    def __init__(self, memory: NDArray[np.uint8], on_npu: Synced | None) -> None:
        self.__array_interface__ = memory.__array_interface__
        self.on_npu = on_npu
        """The NPU's buffer that `memory` maps, if there is an NPU."""
        self._memory = memory
        self._is_stale = np.ones(-(-len(memory) // _PAGE_BYTES), np.bool_)
        with _registering:
            _allocations.add(self)

    @staticmethod
    def on_host(size: int) -> "Allocation":
        return Allocation(aligned_zeros(size), None)

    @property
    def bytes(self) -> NDArray[np.uint8]:
        return np.asarray(self)

    def offset_of(self, address: int) -> int:
        return address - self._memory.ctypes.data

    def note_run(self, start: int, stop: int) -> None:
        """The host has written these bytes."""
        self._is_stale[start // _PAGE_BYTES : -(-stop // _PAGE_BYTES)] = True

    def note_elements(self, offsets: NDArray[np.intp]) -> None:
        self._is_stale[offsets // _PAGE_BYTES] = True

    def take_stale(self) -> Iterator[tuple[int, int]]:
        """The start and the length of each run that the NPU has yet to see."""
        edges = np.flatnonzero(np.diff(self._is_stale, prepend=False, append=False))
        for first, last in edges.reshape(-1, 2).tolist():
            start = first * _PAGE_BYTES
            yield start, min(last * _PAGE_BYTES, len(self._memory)) - start
            self._is_stale[first:last] = False


class Place(NamedTuple):
    allocation: Allocation
    offset: int


_allocations: WeakSet[Allocation] = WeakSet()
_registering = Lock()


def place_of(array: NDArray[Any]) -> Place | None:
    """Gives None unless the array lies on the device, contiguous and aligned."""
    if not array.size or not array.flags.c_contiguous or array.ctypes.data % ALIGNMENT:
        return None
    with _registering:
        places = [Place(each, each.offset_of(array.ctypes.data)) for each in _allocations]
    return next((p for p in places if 0 <= p.offset < len(p.allocation._memory)), None)
