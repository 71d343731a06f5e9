"""A switch's input in packet mode reads headers, and holds an arbiter until a packet ends."""

from collections.abc import Callable

from amdaie_flow.emulator.hang import Wait
from amdaie_flow.emulator.lock import Lock
from amdaie_flow.emulator.scheduler import CYCLE, Time, later
from amdaie_flow.emulator.simulation import Simulation
from amdaie_flow.emulator.stream import Chunk, Fanout, Feeder, Fifo, Inlet, Route
from amdaie_passes.target.switch import PacketHeader


class PacketPort(Inlet, Feeder):
    """`steer` gives the arbiter that a packet needs, and the route that lies behind it."""

    def __init__(
        self,
        simulation: Simulation,
        name: str,
        steer: Callable[[PacketHeader], tuple[Lock, Route]],
    ) -> None:
        self.fifo = Fifo()
        self._name = name
        self._steer = steer
        self._scheduler = simulation.scheduler
        self._word_time = simulation.word_cycles * CYCLE
        self._clock: Time = 0j
        self._path: tuple[Lock, Route] | None = None
        self._packet_id = 0
        self._granted = False
        self._at_header = True
        self._closing = False

    def __str__(self) -> str:
        return self._name

    @property
    def is_sending(self) -> bool:
        return self._granted

    def _outputs(self) -> Fanout | None:
        """Says where the next word goes, if it may go."""
        if self._path is None or not self._granted or self._closing:
            return None
        route = self._path[1]
        return route.header if self._at_header else route.body

    def demand(self) -> tuple[int, int]:
        room = self.fifo.depth - self.fifo.words
        outputs = self._outputs()
        if self.fifo.words or self._closing:
            return 0, room
        if outputs is None:
            return 1, room  # A header.
        wanted, capacity = outputs.demand()
        return wanted, room + capacity

    def ready(self) -> Time:
        outputs = self._outputs()
        return self._clock if outputs is None or self.fifo.words else outputs.ready(self._clock)

    def accept(self, chunk: Chunk) -> Time:
        self.fifo.put(chunk)
        self._forward()
        return later(chunk.arrival, self._clock)

    def resume(self) -> None:
        self._forward()
        self.fifo.refill()

    def _forward(self) -> None:
        if self._path is None and self.fifo.words and not self._closing:
            header = PacketHeader.decode(self.fifo.first_word())
            self._packet_id = header.id
            self._path = self._steer(header)
            self._request_arbiter()
        while self.fifo.words and (outputs := self._outputs()):
            room = outputs.demand()[1]
            if not room:
                return
            chunk = self.fifo.take(1 if self._at_header else room)
            passed = outputs.ready(self._clock) + len(chunk.words) * self._word_time
            self._clock = outputs.send(
                Chunk(chunk.words, chunk.ends_packet, later(chunk.arrival, passed))
            )
            self._at_header = False
            if chunk.ends_packet:
                self._closing = True
                self._scheduler.at(self._clock, self._release_arbiter, punctual=True)

    def _request_arbiter(self) -> None:
        assert self._path is not None
        arbiter, route = self._path
        granted = arbiter.acquire(-1, self._request_again)
        if granted is not None:
            self._clock = later(self._clock, granted)
            self._granted = self._at_header = True
            route.claim()

    def _request_again(self) -> None:
        self._request_arbiter()
        self.resume()

    def _release_arbiter(self) -> None:
        assert self._path is not None
        self._path[0].release(1, self._clock, self)
        self._path = None
        self._granted = False
        # The next packet goes behind those that already wait for the arbiter.
        self._scheduler.at(self._clock, self._reopen)

    def _reopen(self) -> None:
        self._closing = False
        self.resume()

    def may_release(self, lock: Lock) -> bool:
        return self._granted and self._path is not None and self._path[0] is lock

    def wait(self) -> Wait:
        if self._path is None:
            return self.fifo.starved("waits for a packet")
        arbiter, outputs = self._path[0], self._outputs()
        if outputs is None:
            return Wait(f"waits with packet {self._packet_id} for {arbiter.name}", lock=arbiter)
        holding = f"holds {arbiter.name} for packet {self._packet_id}, and waits"
        sender = self.fifo.feeder
        if self.fifo.words or (sender is not None and sender.is_sending):
            return outputs.blocked(f"{holding} to send")
        return self.fifo.starved(f"{holding} for the rest of it")
