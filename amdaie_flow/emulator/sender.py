"""An MM2S channel moves words from memory to a stream."""

from functools import cached_property

import numpy as np

from amdaie_flow.emulator.bds import Bd
from amdaie_flow.emulator.channel import Dma, DmaChannel
from amdaie_flow.emulator.hang import Wait
from amdaie_flow.emulator.pattern import Region, Words
from amdaie_flow.emulator.scheduler import Time
from amdaie_flow.emulator.stream import Chunk, Feeder, Route
from amdaie_passes.target import switch
from amdaie_passes.target.channel import Channel


class Sender(DmaChannel, Feeder):
    def __init__(self, dma: Dma, identity: Channel) -> None:
        super().__init__(dma, identity)
        self._header: Words | None = None
        self._region: Region | None = None
        self._words: Words | None = None
        self._unsent = 0
        self._sending = False
        self._stalled = False

    @cached_property
    def route(self) -> Route:
        tile, direction, channel = self.id
        return self._dma.switches.route(self, tile, switch.dma_port(tile.kind, direction, channel))

    @property
    def is_sending(self) -> bool:
        return self._sending

    def _is_moving(self) -> bool:
        return self._sending

    def _transfer(self, bd: Bd, region: Region | None) -> None:
        if packet := bd.fields.packet:
            header = switch.PacketHeader(packet.id, packet.type, self.id.tile)
            self._header = np.array([header.encode()], np.uint32)
        self._region, self._words, self._unsent = region, None, bd.fields.length
        if region is None and packet is None:
            self._scheduler.at(self._clock, self._finish)
        else:
            self._sending = True
            self._send()

    def resume(self) -> None:
        if self._stalled:
            self._send()

    def _send(self) -> None:
        bd, inlets = self._bd, self.route.body
        assert bd is not None
        wanted, room = inlets.demand()
        count = min(wanted, self._unsent) if self._header is None else 1
        self._stalled = count > room
        if self._stalled:
            return
        start = inlets.ready(self._clock)
        if self._first_word is None:
            self._first_word = start
        if self._header is None:
            words, arrival = self._fetch(bd, count, start)
        else:
            words, arrival, self._header = self._header, start + self._word_time, None
        ends_packet = not self._unsent and not bd.fields.suppress_tlast
        self._clock = inlets.send(Chunk(words, ends_packet, arrival))
        if self._unsent:
            self._scheduler.at(self._clock, self._send)
        else:
            # No receiver may be seen to finish while its sender has not.
            self._scheduler.at(self._clock, self._sent, punctual=True)

    def _fetch(self, bd: Bd, count: int, start: Time) -> tuple[Words, Time]:
        """Gives the BD's next words, and when the last has been read."""
        if self._words is None:
            assert self._region is not None
            self._words = self._region.read()
        first = bd.fields.length - self._unsent
        self._unsent -= count
        words = self._words[first : first + count]
        if self._host is None:
            return words, start + count * self._word_time
        return words, self._host.ddr.move(count, bd.pattern.run_words, start)

    def _sent(self) -> None:
        self._region = self._words = None
        self._sending = False
        self._finish()

    def _stream_wait(self) -> Wait:
        return self.route.body.blocked(f"waits to send {self._unsent} words")
