"""A completion token is a packet from a tile's control port to the firmware."""

from collections import defaultdict, deque
from functools import cached_property

import numpy as np

from amdaie_flow.emulator.fault import HardwareFault
from amdaie_flow.emulator.hang import Wait
from amdaie_flow.emulator.scheduler import Action, Scheduler, Time
from amdaie_flow.emulator.stream import UNLIMITED, Chunk, Feeder, Fifo, Inlet, Route
from amdaie_flow.emulator.switches import Switches
from amdaie_passes.target import Direction, Tile, switch
from amdaie_passes.target.channel import Channel

# The word after a token's header says which channel sent it. Its layout is the emulator's own.
_TOKEN_MARK = 0x7C7C7C


class TokenSource(Feeder):
    def __init__(self, switches: Switches, tile: Tile) -> None:
        self._switches = switches
        self._tile = tile
        self._unsent = Fifo()

    def __str__(self) -> str:
        return f"the control port of tile {self._tile}"

    @cached_property
    def _route(self) -> Route:
        return self._switches.route(self, self._tile, switch.TOKEN_SOURCE)

    @property
    def is_sending(self) -> bool:
        return self._unsent.words > 0

    def issue(self, sender: Channel, controller_id: int, time: Time) -> None:
        header = switch.PacketHeader(controller_id % switch.PACKET_IDS, 0, self._tile)
        words = [header.encode(), _TOKEN_MARK << 8 | sender.direction << 4 | sender.number]
        self._unsent.put(Chunk(np.array(words, np.uint32), True, time))
        self.resume()

    def resume(self) -> None:
        while self._unsent.words and (room := self._route.body.demand()[1]):
            self._route.body.send(self._unsent.take(room))

    def wait(self) -> Wait:
        if self.is_sending:
            return self._route.body.blocked("waits to send a token")
        return Wait("has no token to send")


class TokenQueue:
    """These tokens have reached the firmware. Those that it does not take stay."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._arrivals: defaultdict[Channel, deque[Time]] = defaultdict(deque)
        self._waiting: dict[Channel, Action] = {}

    def put(self, sender: Channel, time: Time) -> None:
        self._arrivals[sender].append(time)
        if retry := self._waiting.pop(sender, None):
            self._scheduler.at(time, retry)

    def take(self, sender: Channel, retry: Action) -> Time | None:
        """Says when the token arrived. If it gives None, `retry` runs once it has."""
        if self._arrivals[sender]:
            return self._arrivals[sender].popleft()
        self._waiting[sender] = retry
        return None


class TokenSink(Inlet):
    """The tokens of a column leave the array at this port of its shim."""

    def __init__(self, token_queue: TokenQueue, tile: Tile) -> None:
        self.fifo = Fifo()
        self._token_queue = token_queue
        self._tile = tile
        self._packet: list[int] = []

    def __str__(self) -> str:
        return f"the token port of tile {self._tile}"

    def demand(self) -> tuple[int, int]:
        return 0, UNLIMITED // 2

    def ready(self) -> Time:
        return 0j

    def accept(self, chunk: Chunk) -> Time:
        self._packet += chunk.words[:3].tolist()
        if chunk.ends_packet:
            self._token_queue.put(self._sender(), chunk.arrival)
            self._packet = []
        return chunk.arrival

    def _sender(self) -> Channel:
        if len(self._packet) != 2 or self._packet[1] >> 8 != _TOKEN_MARK:
            raise HardwareFault(f"{self} receives data, or a token whose header was dropped")
        header, word = self._packet
        tile = switch.PacketHeader.decode(header).source
        sender = Channel(tile, Direction(word >> 4 & 1), word & 0xF)
        if tile.column != self._tile.column:
            raise HardwareFault(f"the token of {sender} is routed to {self}, in another column")
        return sender

    def wait(self) -> Wait:
        return self.fifo.starved("waits for a token")
