"""The scheduler keeps modelled time, and decides the order in which things happen.

One run yields two figures, so a time is a pair of cycle counts: with ideally scheduled cores, and
with derated ones. It is held as a complex number, which adds both at machine speed.

Every word, lock credit and task carries the time at which it became available, and those times
alone make the cycle counts. The event queue only decides who goes first.
"""

import heapq
import itertools
import random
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
        self._events: list[tuple[float, int, Time, Action]] = []
        self._serials = itertools.count()
        self._stopped = False
        self._seed = seed
        self.reseed()

    def reseed(self) -> None:
        """Forgets earlier delays, so that a run does not depend on how many came before it."""
        self._now = 0.0
        self._random = random.Random(self._seed) if self._seed else None
        self._delay_bits: dict[Action, float] = {}

    def clear(self) -> None:
        self._events.clear()

    @property
    def idle(self) -> bool:
        return not self._events

    def at(self, time: Time, action: Action, *, punctual: bool = False) -> None:
        """No seed delays a punctual action: it belongs to something that is already under way."""
        turn = time.real
        if turn < self._now:
            turn = self._now
        if self._random and not punctual:
            turn += self._delay(self._random, action)
        heapq.heappush(self._events, (turn, next(self._serials), time, action))

    def _delay(self, generator: random.Random, action: Action) -> float:
        # Each action keeps its own scale, so that some agents are slow throughout and others fast.
        bits = self._delay_bits.get(action)
        if bits is None:
            bits = self._delay_bits[action] = generator.uniform(1, _LONGEST_DELAY_BITS)
        return float(2 ** (bits * generator.random()))

    def cancel(self, *actions: Action) -> None:
        self._events[:] = [event for event in self._events if event[-1] not in actions]
        heapq.heapify(self._events)

    def stop(self) -> None:
        """Makes `run` return after the current action."""
        self._stopped = True

    def run(self, deadline: Time) -> None:
        """Runs until stopped, or until only what is due after the derated deadline is left."""
        events = self._events
        postponed = []
        self._stopped = False
        while events and not self._stopped:
            event = heapq.heappop(events)
            turn, _, time, action = event
            if time.imag > deadline.imag:
                postponed.append(event)
            else:
                self._now = turn
                action()
        for event in postponed:
            heapq.heappush(events, event)
