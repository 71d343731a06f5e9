"""A hang is explained by following who waits for whom."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from amdaie_flow.emulator.lock import Lock

_MOST_LINES = 40


class Wait(NamedTuple):
    """A wait says why an agent does not move."""

    reason: str
    agents: Sequence["Agent"] = ()
    """These could end the wait."""
    lock: Lock | None = None
    """Whoever may release this could end it too."""


class Agent(ABC):
    """An agent is a part of the array that may get stuck. Its `str` opens a sentence about it."""

    @property
    def name(self) -> str:
        """This form suits the end of a sentence."""
        return str(self)

    @abstractmethod
    def wait(self) -> Wait: ...

    def may_release(self, lock: Lock) -> bool:
        return False


def explain_hang(first: Agent, agents: Sequence[Agent]) -> str:
    """Gives a line for `first`, then for each agent that it depends on, the nearest first."""
    involved = [first]
    lines = []
    for agent in involved:
        reason, awaited, lock = agent.wait()
        if lock is not None:
            awaited = [other for other in agents if other.may_release(lock)]
            if not awaited:
                reason += ", and nothing that runs releases it"
        lines.append(f"  {agent} {reason}")
        involved.extend(other for other in dict.fromkeys(awaited) if other not in involved)
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"  and {len(lines) - _MOST_LINES} more wait"]
    return "\n".join(["the run hangs:", *lines])
