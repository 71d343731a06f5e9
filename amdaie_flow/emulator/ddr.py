"""All shim channels share the bandwidth of host memory."""

from functools import cache

from amdaie_flow.emulator.scheduler import Time
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.timing import Timing

_SLOT_CYCLES = 1024


class Ddr:
    def __init__(self, timing: Timing, start: Time) -> None:
        self._origin = start
        self.bytes_moved = 0
        self._stream_rate = timing.stream_bytes_per_cycle
        self._cycles_per_byte = cache(timing.ddr_cycles_per_byte)
        self._ideal = _Bookings()
        self._derated = _Bookings()

    def move(self, words: int, run_words: int, start: Time, *, writing: bool = False) -> Time:
        """Says when one channel, starting then, has moved that many words."""
        size = words * WORD_BYTES
        self.bytes_moved += size
        cost = size * self._cycles_per_byte(run_words * WORD_BYTES, writing=writing)
        share = min(1, cost * self._stream_rate / size)
        start -= self._origin
        return self._origin + complex(
            self._ideal.book(start.real, cost, share), self._derated.book(start.imag, cost, share)
        )


class _Bookings:
    """Each slot of time has its busy cycles, so that requests may come out of order."""

    def __init__(self) -> None:
        self._busy: dict[int, float] = {}

    def book(self, start: float, cost: float, share: float) -> float:
        """Books `cost` cycles, at most `share` of each cycle, and says when the last one ends."""
        slots = self._busy
        slot = int(start // _SLOT_CYCLES)
        slot_end = (slot + 1) * _SLOT_CYCLES
        while True:
            busy = slots.get(slot, 0.0)
            free, allowed = _SLOT_CYCLES - busy, (slot_end - start) * share
            available = free if free < allowed else allowed
            if available >= cost:
                slots[slot] = busy + cost
                return max(start + cost / share, slot_end - _SLOT_CYCLES + busy + cost)
            slots[slot] = busy + available
            cost -= available
            start = slot_end
            slot_end += _SLOT_CYCLES
            slot += 1
