"""Streams have back-pressure, and move many words at a time.

A circuit is collapsed into the inlets where it ends, each behind one FIFO that stands for all those
on the way. Words move only when that lets a sender or a receiver finish a BD: no one can tell this
from hardware that fills its FIFOs word by word, and a BD usually moves in one piece.
"""

import sys
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from amdaie_flow.emulator.fault import HardwareFault
from amdaie_flow.emulator.hang import Agent, Wait
from amdaie_flow.emulator.pattern import Words
from amdaie_flow.emulator.scheduler import Time, later

UNLIMITED = sys.maxsize


@dataclass(slots=True)
class Chunk:
    words: Words
    ends_packet: bool
    """Its last word carries TLAST."""
    arrival: Time
    """Its last word arrives at this time."""


class Feeder(Agent):
    """A route starts at a feeder."""

    @property
    @abstractmethod
    def is_sending(self) -> bool: ...

    @abstractmethod
    def resume(self) -> None:
        """There may be room again."""


class Fifo:
    def __init__(self) -> None:
        self.depth = 0
        self.words = 0
        self.feeder: Feeder | None = None
        """This feeder fills it now."""
        self.routes: list[Route] = []
        """These routes are known to end here."""
        self._chunks: deque[Chunk] = deque()

    def put(self, chunk: Chunk) -> None:
        self._chunks.append(chunk)
        self.words += len(chunk.words)

    def first_word(self) -> int:
        return int(self._chunks[0].words[0])

    def take(self, limit: int) -> Chunk:
        """Takes the oldest chunk, or its first `limit` words."""
        chunk = self._chunks.popleft()
        if len(chunk.words) > limit:
            self._chunks.appendleft(Chunk(chunk.words[limit:], chunk.ends_packet, chunk.arrival))
            chunk = Chunk(chunk.words[:limit], False, chunk.arrival)
        self.words -= len(chunk.words)
        return chunk

    def refill(self) -> None:
        if self.feeder is not None:
            self.feeder.resume()

    def starved(self, reason: str) -> Wait:
        feeders = list(dict.fromkeys(route.feeder for route in self.routes))
        if not feeders:
            return Wait(f"{reason}, but no route leads to it")
        return Wait(f"{reason} from {' or '.join(feeder.name for feeder in feeders)}", feeders)


class Inlet(Agent):
    """A route ends at an inlet."""

    fifo: Fifo

    @abstractmethod
    def demand(self) -> tuple[int, int]:
        """Says how many words would let it finish something, if any, and how many it can take."""

    @abstractmethod
    def ready(self) -> Time:
        """Says since when it can take them."""

    @abstractmethod
    def accept(self, chunk: Chunk) -> Time:
        """Takes words that it has room for, and says when it is done with them."""


class DeadEnd(Inlet):
    """A dead end leads nowhere, and stalls the whole route."""

    def __init__(self, place: str, cause: str) -> None:
        self.fifo = Fifo()
        self._place = place
        self._cause = cause

    def __str__(self) -> str:
        return self._place

    def wait(self) -> Wait:
        return Wait(self._cause)

    def demand(self) -> tuple[int, int]:
        return 0, 0

    def ready(self) -> Time:
        return 0j

    def accept(self, chunk: Chunk) -> Time:
        raise AssertionError("a dead end has no room")


class Fanout:
    """These inlets advance together."""

    def __init__(self, inlets: Sequence[Inlet]) -> None:
        self.inlets = inlets

    def demand(self) -> tuple[int, int]:
        """Gives the fewest words that an inlet wants, or `UNLIMITED`, and what all can take."""
        fewest = room = UNLIMITED
        for inlet in self.inlets:
            wanted, capacity = inlet.demand()
            if 0 < wanted < fewest:
                fewest = wanted
            if capacity < room:
                room = capacity
        return fewest, room

    def ready(self, time: Time) -> Time:
        """Gives the later of `time` and when all are ready."""
        for inlet in self.inlets:
            time = later(time, inlet.ready())
        return time

    def send(self, chunk: Chunk) -> Time:
        end = chunk.arrival
        for inlet in self.inlets:
            done = inlet.accept(chunk)
            if done is not end:
                end = later(end, done)
        return end

    def blocked(self, reason: str) -> Wait:
        room = self.demand()[1]
        full = [inlet for inlet in self.inlets if inlet.demand()[1] == room]
        if any(isinstance(inlet, DeadEnd) for inlet in full):
            return Wait(f"{reason}, but has no route", full)
        return Wait(f"{reason} to {' and '.join(inlet.name for inlet in full)}", full)


class Branch(NamedTuple):
    inlet: Inlet
    depth: int
    drops_header: bool = False


class Route:
    """A route is what a feeder reaches through the switches, as they are set now."""

    def __init__(self, feeder: Feeder, trace: Callable[["Route"], list[Branch]]) -> None:
        self.feeder = feeder
        self._trace = trace
        self._adopt(trace(self))

    def _adopt(self, branches: list[Branch]) -> None:
        self._branches = branches
        for branch in branches:
            branch.inlet.fifo.routes.append(self)
        self.body = Fanout([branch.inlet for branch in branches])
        self.header = Fanout([branch.inlet for branch in branches if not branch.drops_header])

    def claim(self) -> None:
        """Makes its feeder the one that the inlets call when they have room."""
        for inlet, depth, _ in self._branches:
            inlet.fifo.feeder = self.feeder
            inlet.fifo.depth = depth

    def retrace(self, switch: str) -> bool:
        """Follows the switches again after a write to one, and says whether anything changed."""
        branches = self._trace(self)
        if branches == self._branches:
            return False
        fed = [inlet for inlet in self.body.inlets if inlet.fifo.feeder is self.feeder]
        was_open = not any(isinstance(inlet, DeadEnd) for inlet in self.body.inlets)
        if any(inlet.fifo.words or (was_open and self.feeder.is_sending) for inlet in fed):
            raise HardwareFault(
                f"{switch} is rewritten while words from {self.feeder.name} are in flight"
            )
        for inlet in fed:
            inlet.fifo.feeder = None
        for inlet in self.body.inlets:
            inlet.fifo.routes.remove(self)
        self._adopt(branches)
        return True
