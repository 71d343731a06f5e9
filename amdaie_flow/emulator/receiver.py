"""An S2MM channel moves words from a stream to memory."""

import numpy as np

from amdaie_flow.emulator.bds import Bd
from amdaie_flow.emulator.channel import Dma, DmaChannel
from amdaie_flow.emulator.hang import Wait
from amdaie_flow.emulator.pattern import Region, Words
from amdaie_flow.emulator.scheduler import Time, later
from amdaie_flow.emulator.stream import Chunk, Fifo, Inlet
from amdaie_passes.target.channel import Channel


class Receiver(DmaChannel, Inlet):
    def __init__(self, dma: Dma, identity: Channel) -> None:
        super().__init__(dma, identity)
        self.fifo = Fifo()
        self._region: Region | None = None
        self._received: list[Words] = []
        self._wanted = 0

    def _is_moving(self) -> bool:
        # Hardware takes words as they come, where a sender here may be holding them back.
        sender = self.fifo.feeder
        return bool(self._received or (self._wanted and sender is not None and sender.is_sending))

    def _reset(self) -> None:
        super()._reset()
        self._wanted = 0

    def _transfer(self, bd: Bd, region: Region | None) -> None:
        if region is None:
            self._scheduler.at(self._clock, self._finish)
            return
        self._region, self._wanted = region, bd.fields.length
        if self.fifo.words:
            self._drain()
        self.fifo.refill()

    def demand(self) -> tuple[int, int]:
        return self._wanted, self._wanted + self.fifo.depth - self.fifo.words

    def ready(self) -> Time:
        return self._clock

    def accept(self, chunk: Chunk) -> Time:
        if len(chunk.words) <= self._wanted:
            self._receive(chunk)
            return self._clock
        self.fifo.put(chunk)
        self._drain()
        return chunk.arrival

    def _drain(self) -> None:
        while self._wanted and self.fifo.words:
            self._receive(self.fifo.take(self._wanted))

    def _receive(self, chunk: Chunk) -> None:
        count = len(chunk.words)
        duration = count * self._word_time
        end = later(self._clock + duration, chunk.arrival)
        if self._first_word is None:
            self._first_word = end - duration
        if self._host is not None:
            assert self._bd is not None
            run_words = self._bd.pattern.run_words
            end = self._host.ddr.move(count, run_words, end - duration, writing=True)
        self._clock = end
        self._received.append(chunk.words)
        self._wanted -= count
        if not self._wanted:
            self._scheduler.at(end, self._store)

    def _store(self) -> None:
        assert self._region is not None
        pieces, self._received = self._received, []
        self._region.write(pieces[0] if len(pieces) == 1 else np.concatenate(pieces))
        self._region = None
        self._finish()

    def _stream_wait(self) -> Wait:
        return self.fifo.starved(f"waits for {self._wanted} words")
