"""The NPU reaches memory through XRT's buffers. It does not see the CPU's caches, hence syncs."""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import accumulate
from operator import ne
from types import ModuleType
from typing import Any
from weakref import WeakSet

import numpy as np

from amdaie_flow.binary import txn
from amdaie_flow.runtime.xrt_setup import locked_memory_problem
from amdaie_flow.runtime.xrt_wait import XRT_ERRORS
from amdaie_passes.errors import Error
from amdaie_passes.target import Target

_HOST_GROUP = 0
_KEPT_VIEWS = 256

live_buffers: WeakSet["Buffer"] = WeakSet()


class HeapFull(Error):
    """PDIs and instruction streams share a heap of 64 MiB, or more with recent drivers."""


class Buffer:
    """It is host memory or, given the kernel's `heap_group`, a part of the device's heap."""

    def __init__(
        self, pyxrt: ModuleType, device: Any, size: int, heap_group: int | None = None
    ) -> None:
        try:
            if heap_group is None:
                self.handle = pyxrt.bo(device, size, pyxrt.bo.host_only, _HOST_GROUP)
            else:
                self.handle = pyxrt.bo(device, size, pyxrt.bo.cacheable, heap_group)
        except XRT_ERRORS as error:
            if heap_group is not None:
                raise HeapFull(
                    f"the NPU's instruction heap has no room for a stream of {size} bytes "
                    f"({error}); --launch-each makes shorter streams"
                ) from None
            advice = locked_memory_problem() or "free some memory, or run smaller operands."
            raise Error(f"XRT cannot allocate {size} bytes ({error}): {advice}") from None
        self.size, self.device = size, device
        self.bytes = np.frombuffer(self.handle.map(), np.uint8)
        self._directions = pyxrt.xclBOSyncDirection
        self._view = lru_cache(_KEPT_VIEWS)(partial(pyxrt.bo, self.handle))
        live_buffers.add(self)

    def handle_at(self, offset: int) -> Any:
        """Gives a kernel argument whose address is that far into the buffer."""
        return self._view(self.size - offset, offset) if offset else self.handle

    def flush(self, start: int, length: int) -> None:
        if length:
            self.handle.sync(self._directions.XCL_BO_SYNC_BO_TO_DEVICE, length, start)

    def invalidate(self, start: int, length: int) -> None:
        if length:
            self.handle.sync(self._directions.XCL_BO_SYNC_BO_FROM_DEVICE, length, start)


class StreamBuffer:
    """One buffer takes all of a context's streams, so the heap holds only the longest."""

    def __init__(self, pyxrt: ModuleType, device: Any, group: int, target: Target) -> None:
        self._allocate = partial(Buffer, pyxrt, device, heap_group=group)
        self._target = target
        self._buffer: Buffer | None = None
        self._held: Sequence[bytes] = ()
        self._offsets: list[int] = []
        """The operations of each held stream start at one of these, and the last is their end."""

    def upload(self, streams: Sequence[bytes]) -> tuple[Buffer, int]:
        """Gives the buffer and the size of their join. It writes only what is not there yet."""
        held, self._held = self._held, ()
        changed = [at for at, pair in enumerate(zip(streams, held, strict=False)) if ne(*pair)]
        if len(streams) == len(held) and all(txn.is_alike(streams[at], held[at]) for at in changed):
            for at in changed:
                self._write(self._offsets[at], txn.operations_of(streams[at]))
        else:
            pieces = txn.joined_pieces(streams, self._target)
            self._offsets = list(accumulate(map(len, pieces)))
            if self._buffer is None or self._buffer.size < self._offsets[-1]:
                self._buffer = None
                self._buffer = self._allocate(self._offsets[-1])
            self._write(0, b"".join(pieces))
        assert self._buffer is not None
        self._held = streams
        return self._buffer, self._offsets[-1]

    def _write(self, offset: int, data: bytes | memoryview) -> None:
        assert self._buffer is not None
        self._buffer.bytes[offset : offset + len(data)] = np.frombuffer(data, np.uint8)
        self._buffer.flush(offset, len(data))

    def release(self) -> None:
        self._buffer, self._held = None, ()
