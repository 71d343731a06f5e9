"""The meter divides what a run costs among the streams that were joined to make it."""

from collections import deque
from collections.abc import Sequence
from itertools import accumulate

from amdaie_flow.binary import txn
from amdaie_flow.counters import Counters
from amdaie_flow.emulator.array import Array
from amdaie_flow.emulator.scheduler import Time


class Meter:
    """A part ends with its last instruction. Work that it leaves running counts for the next."""

    def __init__(self, array: Array, parts: Sequence[bytes], start: Time) -> None:
        self._array = array
        self._sizes = deque(map(len, parts))
        self._ends = deque(accumulate(map(txn.operation_count, parts[:-1])))
        self._start = start
        self._ddr_bytes = 0
        self._counters: list[Counters] = []
        self.note(0, start)

    def note(self, instructions: int, time: Time) -> None:
        """The firmware has finished this many instructions."""
        while self._ends and self._ends[0] == instructions:
            self._ends.popleft()
            self._end_part(time)

    def finish(self, time: Time) -> list[Counters]:
        self._end_part(time)
        return self._counters

    def _end_part(self, time: Time) -> None:
        work = {tile: core.take_counts() for tile, core in self._array.processors.items()}
        multiplied = frozenset(tile for tile, (macs, _) in work.items() if macs)
        elapsed, moved = time - self._start, self._array.host.ddr.bytes_moved
        counters = Counters(
            cycles=round(elapsed.real),
            # Slower cores can happen to share DDR better, which is no gain to report.
            derated_cycles=round(max(elapsed.real, elapsed.imag)),
            executed_macs=sum(macs for macs, _ in work.values()),
            cores=multiplied or frozenset(tile for tile, (_, ran) in work.items() if ran),
            ddr_bytes=moved - self._ddr_bytes,
            instruction_bytes=self._sizes.popleft(),
        )
        self._counters.append(counters)
        self._start, self._ddr_bytes = time, moved
