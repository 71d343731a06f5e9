"""Counts the words on their way to each receiver, to prove a circuit empty before it is switched.

A sender's token says only that its words have left. A circuit is empty once the receivers' tokens
account for every word that was queued for it, also beyond the memory tiles that forward them.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

from amdaie_passes.control.verify.hazard import Finding, Rule
from amdaie_passes.control.verify.routes import circuit_input, repeated_by, source_of, trace
from amdaie_passes.control.verify.tasks import QueuedTask
from amdaie_passes.target import Direction, Target, Tile, TileKind, registers, switch
from amdaie_passes.target.channel import Channel
from amdaie_passes.target.switch import Terminal


class Traffic:
    def __init__(
        self, target: Target, words: Mapping[int, int], queues: Mapping[Channel, list[QueuedTask]]
    ) -> None:
        """`words` and `queues` are live views of the registers and the unfinished tasks."""
        self._target, self._words, self._queues = target, words, queues
        self._queued: dict[Channel, int] = defaultdict(int)
        """Each sender has queued this many words since a switch last changed."""
        self._owed: dict[Channel, Fraction] = defaultdict(Fraction)
        for task in (task for queue in queues.values() for task in queue):
            self.start(task)

    def start(self, task: QueuedTask) -> None:
        if task.channel.direction is Direction.MM2S and not task.is_endless:
            self._queued[task.channel] += task.words

    def complete(self, task: QueuedTask) -> None:
        if task.channel.direction is Direction.S2MM:
            self._owed[task.channel] -= task.words

    def check_write(self, tile: Tile, address: int, value: int) -> Iterator[Finding]:
        """Call this before a register of the switch of `tile` is written."""
        for sender, words in self._queued.items():
            for receiver, share in self._receivers(sender):
                self._owed[receiver] += words * share
        self._queued.clear()
        if self._words.get(address, 0) == value:
            return
        for slave in self._inputs_affected(tile, address, value):
            if (source := self._sender_into(slave)) and not self._is_empty(source):
                message = f"the switch of {tile} changes while words of {source} may be under way"
                yield Finding(Rule.REROUTE, message, proved=False)

    def _inputs_affected(self, tile: Tile, address: int, value: int) -> list[Terminal | None]:
        for port in switch.SLAVES[tile.kind]:
            if address == switch.slave_address(tile, port):
                return [Terminal(tile, port)]
        if all(address != switch.master_address(tile, port) for port in switch.MASTERS[tile.kind]):
            return []
        return [circuit_input(tile, word) for word in (self._words.get(address, 0), value)]

    def _is_empty(self, sender: Channel) -> bool:
        places = [sender, *(receiver for receiver, _ in self._receivers(sender))]
        return self._is_counted(sender) and not any(self._owed[place] for place in places)

    def _is_counted(self, sender: Channel, seen: Sequence[Channel] = ()) -> bool:
        """Tells whether all that it sends starts with a finite task."""
        if (ring := self._ring(sender)) is None:
            return True
        for receiver in _channels(self._target, sender.tile, Direction.S2MM):
            if sender not in seen and any(s == sender for s, _ in self._forwarders(receiver)):
                locks = (_own_lock(sender.tile, lock) for lock in _acquired(ring))
                if any(self._words.get(lock, 0) for lock in locks):
                    return False
                feeder = self._sender_into(repeated_by(self._words, receiver.terminal))
                return feeder is None or self._is_counted(feeder, (*seen, sender))
        return False

    def _receivers(
        self, sender: Channel, seen: Sequence[Channel] = ()
    ) -> Iterator[tuple[Channel, Fraction]]:
        """Tells where its words come to rest, and how many. Without a route they stay."""
        ends = trace(self._target, self._words, sender.terminal, None).ends
        receivers = [each for end in ends if (each := self._channel_at(end, Direction.S2MM))]
        if not receivers or sender in seen:
            yield sender, Fraction(1)
            return
        for receiver in receivers:
            if not (forwarders := list(self._forwarders(receiver))):
                yield receiver, Fraction(1)
            for forwarder, ratio in forwarders:
                for beyond, share in self._receivers(forwarder, (*seen, sender)):
                    yield beyond, ratio * share

    def _forwarders(self, receiver: Channel) -> Iterator[tuple[Channel, Fraction]]:
        """The endless senders that a memory tile's endless receiver alone sets going."""
        if receiver.tile.kind is not TileKind.MEMORY or (arriving := self._ring(receiver)) is None:
            return
        released = [bd.release.lock for bd in arriving.bds.values() if bd.release]
        for sender in _channels(self._target, receiver.tile, Direction.MM2S):
            leaving = self._ring(sender)
            if leaving and (locks := _acquired(leaving)) and set(locks) <= set(released):
                rounds = Fraction(sum(lock in locks for lock in released), len(locks))
                yield sender, rounds * leaving.words / arriving.words

    def _ring(self, channel: Channel) -> QueuedTask | None:
        tasks = self._queues.get(channel, ())
        return next((task for task in tasks if task.is_endless and task.words), None)

    def _sender_into(self, slave: Terminal | None) -> Channel | None:
        source = slave and source_of(self._target, self._words, slave)
        return source and self._channel_at(source, Direction.MM2S)

    def _channel_at(self, end: Terminal, direction: Direction) -> Channel | None:
        channels = _channels(self._target, end.tile, direction)
        return next((channel for channel in channels if channel.terminal == end), None)


def _channels(target: Target, tile: Tile, direction: Direction) -> list[Channel]:
    return [Channel(tile, direction, number) for number in range(target.spec(tile).dma.channels)]


def _acquired(task: QueuedTask) -> list[int]:
    return [bd.acquire.lock for bd in task.bds.values() if bd.acquire]


def _own_lock(tile: Tile, lock: int) -> int:
    window = registers.dma_window(tile, tile)
    assert window is not None
    return registers.lock_address(tile, lock - window.lock_base)
