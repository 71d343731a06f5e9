"""The tiles' locks are counting semaphores, as is whatever else agents must take turns on."""

from collections import deque

from amdaie_flow.emulator.fault import HardwareFault
from amdaie_flow.emulator.scheduler import Action, Time
from amdaie_flow.emulator.simulation import Simulation


class Lock:
    __slots__ = ("_changed", "_credits", "_limit", "_scheduler", "_waiting", "name")

    def __init__(self, simulation: Simulation, name: str, value: int = 0) -> None:
        self.name = name
        self._scheduler = simulation.scheduler
        self._limit = simulation.target.max_lock_value
        self._changed: Time = 0j
        # Each unit remembers when it was released, so an acquire waits for just those it takes.
        self._credits: deque[Time] = deque([0j] * value)
        self._waiting: list[Action] = []

    @property
    def value(self) -> int:
        return len(self._credits)

    def acquire(self, operand: int, retry: Action) -> Time | None:
        """Says since when the lock could be had. If it gives None, `retry` runs after a change.

        `-n` takes `n`. An operand that is not negative waits for that value and takes nothing.
        """
        credits = self._credits
        if operand < 0:
            if len(credits) >= -operand:
                while operand:
                    self._changed = credits.popleft()
                    operand += 1
                if self._waiting:
                    self._wake(self._changed)
                return self._changed
        elif len(credits) == operand:
            return self._changed
        self._waiting.append(retry)
        return None

    def release(self, amount: int, time: Time, agent: object) -> None:
        credits = self._credits
        if not 0 <= len(credits) + amount <= self._limit:
            raise HardwareFault(
                f"{agent} releases {self.name} by {amount} while it holds {len(credits)}: "
                f"it {'overflows' if amount > 0 else 'underflows'} the range 0 to {self._limit}"
            )
        if amount == 1:
            credits.append(time)
        elif amount > 0:
            credits += (time,) * amount
        else:
            for _ in range(-amount):
                credits.pop()
        self._changed = time
        if self._waiting:
            self._wake(time)

    def forget(self, retry: Action) -> None:
        self._waiting = [action for action in self._waiting if action != retry]

    def describe_wait(self, operand: int) -> str:
        needed = f"at least {-operand}" if operand < 0 else f"exactly {operand}"
        return f"waits for {self.name} to hold {needed}; it holds {self.value}"

    def _wake(self, time: Time) -> None:
        for retry in self._waiting:
            self._scheduler.at(time, retry)
        self._waiting.clear()
