"""What a wiring's streams cost in DDR, on the streams, in the firmware and on the host.

A kind's cost is built from these. They take the wiring of many candidate plans at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from math import prod
from typing import NamedTuple

import numpy as np

from amdaie_passes.integers import round_up
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.target import TileKind
from amdaie_passes.target.timing import Timing
from amdaie_passes.tile import reuse
from amdaie_passes.tile.buffers import Stream
from amdaie_passes.tile.kernel import Kernel
from amdaie_passes.tile.operand import Operand, Tiling
from amdaie_passes.tile.plan import PerPlan
from amdaie_passes.tile.wiring import Wiring

_BD_WORDS = 8
_CUT_PENALTY = 4
"""To cut a chain costs this many times the copy and the launch: buffers are synced and refilled."""


class Traffic(NamedTuple):
    """One operand moves this in one wave."""

    channels: PerPlan
    channel_bytes: PerPlan
    run_bytes: PerPlan
    """DDR is read or written in contiguous runs of this length."""
    is_packed: PerPlan = False
    """The host first has to copy it into the objects of a carrier."""
    is_written: PerPlan = False


@dataclass(frozen=True)
class Transfers:
    kernel: Kernel
    wiring: Wiring
    timing: Timing
    strategy: ReuseStrategy = ReuseStrategy.COMBINE

    def of(self, stream: Stream, run_bytes: PerPlan) -> Traffic:
        """Return the traffic of a stream that has channels of its own."""
        size = self.wiring.parts_per_channel(stream) * stream.per_wave * stream.part_bytes
        is_written = stream is self.wiring.output
        return Traffic(self.wiring.channels(stream), size, run_bytes, is_written=is_written)

    @cached_property
    def extra_inputs(self) -> list[Traffic]:
        traffic = self._combined if self.strategy is ReuseStrategy.COMBINE else self._unpadded
        return [traffic(extra) for extra in self.wiring.extra_inputs]

    def ddr_cycles(self, *traffic: Traffic) -> PerPlan:
        return sum(
            each.channels
            * each.channel_bytes
            * self.timing.ddr_cycles_per_byte(each.run_bytes, writing=bool(np.any(each.is_written)))
            for each in traffic
        )

    def stream_cycles(self, *traffic: Traffic) -> PerPlan:
        """The streams work side by side, so the busiest sets the time."""
        size = reduce(np.maximum, (each.channel_bytes for each in traffic))
        return size / self.timing.stream_bytes_per_cycle

    def cycles(self, *traffic: Traffic) -> PerPlan:
        return np.maximum(self.ddr_cycles(*traffic), self.stream_cycles(*traffic))

    @property
    def task_cycles(self) -> int:
        """The firmware writes a BD, patches its address and pushes it."""
        return self.timing.block_write_cycles(_BD_WORDS) + 2 * self.timing.instruction_cycles

    def firmware_cycles(self, channels: PerPlan, tasks: PerPlan) -> PerPlan:
        """Each channel has that many tasks. Once its queue is full, a token frees two BDs."""
        depth = self.kernel.target.tiles[TileKind.SHIM].dma.queue_depth
        tokens = np.maximum(0, tasks - depth) / 2
        return channels * (tasks * self.task_cycles + tokens * self.timing.token_wait_cycles)

    @property
    def read_token_cycles(self) -> PerPlan:
        """The firmware takes a token from each reading channel, while the cores finish."""
        return sum(map(self.wiring.channels, self.wiring.carriers)) * self.timing.token_wait_cycles

    @property
    def end_cycles(self) -> PerPlan:
        """A kernel ends when the firmware has taken a token from each channel of its results."""
        tokens = self.wiring.channels(self.wiring.output)
        return self.timing.token_latency_cycles + tokens * self.timing.token_wait_cycles

    def start_cycles(self, words: int) -> PerPlan:
        """The firmware writes each core's parameters, and sets its lock."""
        grid, timing = self.wiring.grid, self.timing
        each = timing.block_write_cycles(words) + timing.instruction_cycles
        return grid.size(grid.axes) * each

    def staging_cycles(self, tilings: Sequence[Tiling], extras: Sequence[Operand]) -> PerPlan:
        """Count the host's copies, in the array's cycles. `extras` are the later inputs."""
        cycles, wiring = self.padding_cycles(tilings), self.wiring
        for operand, stream, each in zip(
            extras, wiring.extra_inputs, self.extra_inputs, strict=True
        ):
            size = wiring.waves * each.channels * each.channel_bytes
            is_made = each.is_packed & np.logical_not(stream.is_repeated)
            cycles = cycles + is_made * self.packing_cycles(operand, size)
        return cycles

    def padding_cycles(self, tilings: Sequence[Tiling]) -> PerPlan:
        """A constant is laid out once, and in a chain an operand is padded where it lies."""
        kernel, cycles = self.kernel, 0
        for operand, groups, multiples in tilings:
            sizes = [kernel.size(group) for group in groups]
            padded = prod(round_up(*pair) for pair in zip(sizes, multiples, strict=True))
            is_whole = kernel.is_chained | (padded == prod(sizes))
            is_free = operand.is_constant | (
                operand.is_aligned(groups, kernel.usual_sizes) & is_whole
            )
            cycles = cycles + np.logical_not(is_free) * self._copy_cycles(
                padded * operand.element_bytes
            )
        return cycles

    def packing_cycles(self, operand: Operand, size: PerPlan) -> PerPlan:
        """In a chain the operand is likely another kernel's result, which the host must await."""
        if operand.is_constant:
            return 0
        if not self.kernel.is_chained:
            return self._copy_cycles(size)
        return _CUT_PENALTY * (self._copy_cycles(size) + self.timing.launch_cycles)

    def _copy_cycles(self, size: PerPlan) -> PerPlan:
        timing = self.timing
        return (timing.host_copy_seconds + size / timing.host_bytes_per_second) * timing.clock_hz

    def handover_cycles(self, refill_cycles: PerPlan) -> PerPlan:
        """Count what the cores wait in each wave for the strategy's own sake."""
        wiring, timing, extras = self.wiring, self.timing, self.wiring.extra_inputs
        if self.strategy is ReuseStrategy.COMBINE:
            return 0
        if self.strategy is ReuseStrategy.PACKET:
            filler = (
                sum(self._filler(each, extra) for extra in extras) for each in wiring.carriers
            )
            first, second = filler
            return np.where(self._on_second, second, first) / timing.stream_bytes_per_cycle
        # A core's task takes a token id, a push and a wait; a tile, a shim's task and a new route.
        grid, carrier = wiring.grid, wiring.carriers[-1]
        task = timing.masked_write_cycles + timing.instruction_cycles + timing.token_wait_cycles
        tile = self.task_cycles + timing.token_wait_cycles + 7 * timing.instruction_cycles
        tiles = grid.size(carrier.split) * sum(wiring.tiles_on(carrier, each) for each in extras)
        return grid.size(grid.axes) * (1 + len(extras)) * task + tiles * tile + refill_cycles

    def _combined(self, extra: Stream) -> Traffic:
        """As the pass does, prefer a carrier that needs no packing, and then the quicker one."""
        first, second = (self._combined_on(each, extra) for each in self.wiring.carriers)
        first_cycles, second_cycles = (
            self.ddr_cycles(each) + self.stream_cycles(each) for each in (first, second)
        )
        keys = (first.is_packed, second.is_packed), (first_cycles, second_cycles)
        return reuse.either(reuse.prefers_second(self.wiring, *keys), first, second)

    def _combined_on(self, carrier: Stream, extra: Stream) -> Traffic:
        wiring, ours, theirs = self.wiring, extra.tile, carrier.tile
        sent = reuse.combined_bytes(wiring, carrier, extra)
        is_direct = (
            (sent == wiring.tiles_on(carrier, extra) * extra.part_bytes)
            & (ours.rows == theirs.rows)
            & (ours.strip_width * ours.element_bytes == theirs.strip_width * theirs.element_bytes)
        )
        run = np.where(is_direct, carrier.part[-1] * theirs.element_bytes, carrier.part_bytes)
        size = wiring.parts_per_channel(carrier) * extra.per_wave * sent
        return Traffic(wiring.channels(carrier), size, run, np.logical_not(is_direct))

    @cached_property
    def _on_second(self) -> PerPlan:
        if self.strategy is ReuseStrategy.REPROGRAM:
            return True
        return reuse.packets_take_second(self.wiring, self.kernel.target.tiles[TileKind.MEMORY].dma)

    def _unpadded(self, extra: Stream) -> Traffic:
        """Under `packet` and `reprogram`, each different tile of a broadcast is sent once."""
        first, second = (self._unpadded_on(each, extra) for each in self.wiring.carriers)
        return reuse.either(self._on_second, first, second)

    def _unpadded_on(self, carrier: Stream, extra: Stream) -> Traffic:
        wiring, tile = self.wiring, extra.tile
        sent = wiring.parts_per_channel(carrier) * wiring.tiles_on(carrier, extra) * tile.bytes
        strip = tile.rows * tile.strip_width * tile.element_bytes
        is_ragged = round_up(tile.bytes, carrier.tile.bytes) % strip != 0
        is_packed = extra.is_repeated | (is_ragged & (self.strategy is ReuseStrategy.PACKET))
        run = np.where(is_packed, sent, extra.part[-1] * tile.element_bytes)
        return Traffic(wiring.channels(carrier), extra.per_wave * sent, run, is_packed)

    def _filler(self, carrier: Stream, extra: Stream) -> PerPlan:
        """A core takes only whole objects, so a packet runs on past its tiles."""
        each = round_up(extra.tile.bytes, carrier.tile.bytes)
        sent = reuse.packet_count(self.wiring, carrier, extra) * each
        return extra.per_wave * (sent - self.wiring.tiles_on(carrier, extra) * extra.tile.bytes)
