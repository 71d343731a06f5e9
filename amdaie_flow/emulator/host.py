"""The shims' DMAs reach the host buffers of a run through this module."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from amdaie_flow.emulator.ddr import Ddr
from amdaie_flow.emulator.fault import HardwareFault
from amdaie_flow.emulator.pattern import Pattern, Region, Words
from amdaie_flow.emulator.scheduler import Time
from amdaie_passes.errors import Error
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.timing import Timing

# A shim's 48-bit address is made of a tag of the run, a buffer's index and an offset. So no wrong
# access lands in another buffer, and no address outlives its run.
_OFFSET_BITS = 36
_INDEX_BITS = 3
_RUN_TAGS = 511


class Host:
    def __init__(self, timing: Timing) -> None:
        self.ddr = Ddr(timing, 0j)
        self._timing = timing
        self._run_tag = 0
        self._buffers: list[Words] = []
        self.epoch = 1
        """Writes that end in the same epoch have no fixed order."""
        self._write_epochs: dict[int, Words] = {}

    def attach(self, buffers: Sequence[NDArray[Any]], start: Time) -> None:
        """Starts a run on these buffers."""
        self._buffers = [_as_words(index, buffer) for index, buffer in enumerate(buffers)]
        self._run_tag = self._run_tag % _RUN_TAGS + 1
        self.ddr = Ddr(self._timing, start)

    def detach(self) -> None:
        self._buffers = []
        self._write_epochs = {}

    def order_writes(self) -> None:
        """The firmware has waited, so the writes to come may land on those before."""
        self.epoch += 1

    def address(self, index: int, offset: int, user: str) -> int:
        if index >= len(self._buffers):
            raise HardwareFault(
                f"{user} is patched with buffer {index}, but the run has {len(self._buffers)}"
            )
        if offset % WORD_BYTES:
            raise HardwareFault(
                f"{user} is patched with byte {offset} of buffer {index}; "
                f"a DMA would round that down to a multiple of {WORD_BYTES}"
            )
        if not 0 <= offset < 1 << _OFFSET_BITS:
            raise HardwareFault(f"{user} is patched with byte {offset}, outside buffer {index}")
        return (self._run_tag << _INDEX_BITS | index) << _OFFSET_BITS | offset

    def region(self, address: int, pattern: Pattern, user: object, *, writing: bool) -> Region:
        buffer, offset = divmod(address, 1 << _OFFSET_BITS)
        run_tag, index = divmod(buffer, 1 << _INDEX_BITS)
        if run_tag != self._run_tag or index >= len(self._buffers):
            raise HardwareFault(
                f"{user} has the address {address:#x}, outside every host buffer; "
                "a shim's BD needs an address patch in each run"
            )
        words, start = self._buffers[index], offset // WORD_BYTES
        longest = self._timing.watchdog_cycles * self._timing.stream_bytes_per_cycle
        if pattern.length * WORD_BYTES > longest:
            raise HardwareFault(f"{user} moves {pattern.length} words: it outlasts the watchdog")
        if start + pattern.extent > len(words):
            raise HardwareFault(
                f"{user} {'writes' if writing else 'reads'} bytes {offset} to "
                f"{offset + pattern.extent * WORD_BYTES - 1}, outside host buffer {index}, "
                f"whose whole words end at byte {words.nbytes - 1}"
            )
        region = pattern.region(words, start, writing=writing)
        if not writing:
            return region
        if not words.flags.writeable:
            raise HardwareFault(f"{user} writes to host buffer {index}, which is read-only")
        if index not in self._write_epochs:
            self._write_epochs[index] = np.zeros(len(words), np.uint32)
        epochs = pattern.region(self._write_epochs[index], start, writing=True)
        return _OrderedWrite(self, region, epochs, pattern.may_overlap, user, index)


class _OrderedWrite:
    """This region refuses a write whose result would depend on the order of writes."""

    def __init__(
        self, host: Host, data: Region, epochs: Region, may_overlap: bool, user: object, index: int
    ) -> None:
        self._host = host
        self._data = data
        self._epochs = epochs
        self._may_overlap = may_overlap
        self._user = user
        self._index = index

    def read(self) -> Words:
        return self._data.read()

    def write(self, words: Words) -> None:
        unordered = self._epochs.read() == self._host.epoch
        clashes = unordered.any() and (self.read() != words)[unordered].any()
        self._data.write(words)
        if clashes or (self._may_overlap and (self.read() != words).any()):
            raise HardwareFault(
                f"{self._user} makes an overlapping write to host buffer {self._index}: "
                "a word gets two values with no wait between, and either may stay"
            )
        self._epochs.write(np.full(len(words), self._host.epoch, np.uint32))


def _as_words(index: int, buffer: NDArray[Any]) -> Words:
    if not isinstance(buffer, np.ndarray) or buffer.dtype.hasobject:
        raise Error(f"buffer {index} is not a NumPy array of numbers")
    if not buffer.flags.c_contiguous:
        raise Error(f"buffer {index} is not contiguous; pass it through numpy.ascontiguousarray")
    whole_words = buffer.nbytes - buffer.nbytes % WORD_BYTES
    return buffer.reshape(-1).view(np.uint8)[:whole_words].view(np.uint32)
