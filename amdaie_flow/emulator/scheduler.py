"""The scheduler keeps modelled time, and decides the order in which things happen.

One run yields two figures, so a time is a pair of cycle counts: with ideally scheduled cores, and
with derated ones. It is held as a complex number, which adds both at machine speed.

Every word, lock credit and task carries the time at which it became available, and those times
alone make the cycle counts. The event queue only decides who goes first.
"""

import heapq
import random
from collections import deque
from collections.abc import Callable

Time = complex
"""The real part holds ideal cycles, and the imaginary part derated ones."""

CYCLE: Time = 1 + 1j

Action = Callable[[], None]

_LONGEST_DELAY_BITS = 15


def later(a: Time, b: Time) -> Time:
    """Gives the later of two times, on each clock."""
    if a.real >= b.real:
        return a if a.imag >= b.imag else complex(a.real, b.imag)
    return b if b.imag >= a.imag else complex(b.real, a.imag)


class Scheduler:
    """Actions run in the order of their ideal times or, given a seed, after random delays."""

    def __init__(self, seed: int) -> None:
        # The cores work in step, so many actions share a turn, and a heap of the turns is small.
        self._turns: list[float] = []
        self._due: dict[float, deque[tuple[Time, Action]]] = {}
        self._stopped = False
        self._seed = seed
        self.is_random = bool(seed)
        self.reseed()

    def reseed(self) -> None:
        """Forgets earlier delays, so that a run does not depend on how many came before it."""
        self._now = 0.0
        self._random = random.Random(self._seed) if self._seed else None
        self._delay_bits: dict[Action, float] = {}

    def clear(self) -> None:
        self._turns.clear()
        self._due.clear()

    @property
    def idle(self) -> bool:
        return not any(self._due.values())

    def at(self, time: Time, action: Action, *, punctual: bool = False) -> None:
        """No seed delays a punctual action: it belongs to something that is already under way."""
        turn = time.real
        if turn < self._now:
            turn = self._now
        if self._random and not punctual:
            turn += self._delay(self._random, action)
        if (due := self._due.get(turn)) is None:
            due = self._open(turn)
        due.append((time, action))

    def _open(self, turn: float) -> deque[tuple[Time, Action]]:
        heapq.heappush(self._turns, turn)
        due = self._due[turn] = deque()
        return due

    def _delay(self, generator: random.Random, action: Action) -> float:
        # Each action keeps its own scale, so that some agents are slow throughout and others fast.
        bits = self._delay_bits.get(action)
        if bits is None:
            bits = self._delay_bits[action] = generator.uniform(1, _LONGEST_DELAY_BITS)
        return float(2 ** (bits * generator.random()))

    def cancel(self, *actions: Action) -> None:
        for due in self._due.values():
            for event in [event for event in due if event[1] in actions]:
                due.remove(event)

    def stop(self) -> None:
        """Makes `run` return after the current action."""
        self._stopped = True

    def run(self, deadline: Time) -> None:
        """Runs until stopped, or until only what is due after the derated deadline is left."""
        turns, latest = self._turns, deadline.imag
        postponed = []
        self._stopped = False
        while turns and not self._stopped:
            turn = turns[0]
            due = self._due[turn]
            while due and not self._stopped:
                time, action = event = due.popleft()
                if time.imag > latest:
                    postponed.append((turn, event))
                else:
                    self._now = turn
                    action()
            if not due:
                del self._due[heapq.heappop(turns)]
        for turn, event in reversed(postponed):
            (self._due[turn] if turn in self._due else self._open(turn)).appendleft(event)
