"""The modelled cycles of a product under a plan, in closed form. Works on many plans at once.

Cores, streams, DDR and the firmware work side by side, so the busiest of them sets a pass's time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from math import prod

import numpy as np

from amdaie_passes.distribute.matmul.footprint import (
    LANES,
    PerPlan,
    extra_bytes,
    inner_passes,
    k_runs,
    laps,
    pass_counts,
    round_up,
    segments,
)
from amdaie_passes.distribute.matmul.packets import Packets, packets_of
from amdaie_passes.distribute.matmul.plan import Plan, Resident
from amdaie_passes.distribute.matmul.product import Extent, Factor, Product
from amdaie_passes.distribute.operand import Loops, Operand
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.target.matmul_costs import KernelCycles
from amdaie_passes.target.timing import Timing

_LOCK_CYCLES = 35
"""What a core spends between two calls of the kernel."""
_OBJECT_CYCLES = 70
"""Locks, the call, and filling and draining the pipeline, for each object of a result."""
_MERGE_CYCLES = 8
"""To send a vector of sums down the cascade, receive it and add it."""
_HOST_BYTES_PER_SECOND = 4e9
_STAGING_SECONDS = 20e-6
"""For each operand that the host stages, however small."""


@dataclass(frozen=True)
class _Traffic:
    """What one operand moves in one pass."""

    streams: PerPlan
    """Shim channels."""
    stream_bytes: PerPlan
    """On each of them."""
    run_bytes: PerPlan
    staged_bytes: PerPlan = 0

    def ddr_cycles(self, timing: Timing) -> PerPlan:
        return self.streams * self.stream_bytes * timing.ddr_cycles_per_byte(self.run_bytes)


@dataclass(frozen=True)
class Estimate:
    product: Product
    plan: Plan
    timing: Timing
    way: ReuseStrategy = ReuseStrategy.COMBINE

    @property
    def kernel(self) -> KernelCycles:
        return self.product.kernel

    @cached_property
    def k_runs(self) -> PerPlan:
        return k_runs(self.product, self.plan)

    @cached_property
    def passes(self) -> PerPlan:
        return prod(pass_counts(self.product, self.plan))

    @cached_property
    def cycles(self) -> PerPlan:
        """On the array, from the first instruction to the last."""
        first_objects = self._time_to_move(self._factors) / self.k_runs
        last_results = self._time_to_move(self._results)
        last_objects = self._core_cycles / self.k_runs / 2 + self._tail_cycles
        paces = [np.maximum(ddr, self._core_cycles) for ddr in self._ddr_cycles]
        busiest = np.maximum(
            first_objects + self.passes * self._core_cycles + self._refill_cycles + last_results,
            self._over_passes(paces) + last_objects,
        )
        start = self.plan.rows * self.plan.columns * self._start_cycles
        waiting = start + self._task_cycles + self.passes * self._handover_cycles
        return waiting + np.maximum(busiest, self._task_rounds * self._task_cycles)

    @property
    def load_cycles(self) -> PerPlan:
        """How long DDR is busy, plus how long a derated core multiplies."""
        multiplying = self.passes * self._kernel_cycles * self.timing.core_derating
        return multiplying + self._over_passes(self._ddr_cycles)

    @cached_property
    def staging_cycles(self) -> PerPlan:
        """What the host's copies add, in the array's cycles."""
        product, plan = self.product, self.plan
        batches, rows, columns = plan.block
        tail_operands = (*product.extras, *product.results)
        total = sum(self.passes * t.staged_bytes for t in self._extras) / _HOST_BYTES_PER_SECOND
        for factor, width in ((product.lhs, rows), (product.rhs, columns)):
            matrix = (width, plan.k_stride) if factor.k_contiguous else (plan.k_stride, width)
            groups = product.factor_groups(factor)
            total = total + self._staging_seconds(factor.operand, groups, (batches, *matrix))
        for operand in tail_operands:
            groups = product.tail_groups(operand)
            is_result = operand in product.results
            steps = [s if g or is_result else 1 for g, s in zip(groups, plan.block, strict=True)]
            total = total + self._staging_seconds(operand, groups, tuple(steps))
        return total * self.timing.clock_hz

    def _staging_seconds(
        self, operand: Operand, groups: list[Loops], multiples: tuple[PerPlan, ...]
    ) -> PerPlan:
        sizes = [self.product.size(group) for group in groups]
        elements = prod(round_up(size, step) for size, step in zip(sizes, multiples, strict=True))
        is_direct = operand.is_aligned(groups, self.product.usual_sizes) & (elements == prod(sizes))
        seconds = _STAGING_SECONDS + elements * operand.element_bytes / _HOST_BYTES_PER_SECOND
        return np.where(is_direct, 0, seconds)

    def _over_passes(self, cycles: Sequence[PerPlan]) -> PerPlan:
        """The sum, given the cycles of both kinds of pass."""
        fetching = self.passes // self._laps
        return fetching * cycles[0] + (self.passes - fetching) * cycles[1]

    @property
    def _refill_cycles(self) -> PerPlan:
        """A new panel's first object can arrive only while the old one's others are being read."""
        lhs, rhs = (self._time_to_move([traffic]) for traffic in self._factors)
        panel = np.where(self.plan.resident == Resident.LHS, lhs, rhs)
        wait = np.maximum(0, panel - (self.k_runs - 1) * self._core_cycles) / self.k_runs
        return np.where(self._laps > 1, (self.passes // self._laps - 1) * wait, 0)

    @cached_property
    def _laps(self) -> PerPlan:
        return laps(self.product, self.plan)

    @cached_property
    def _ddr_cycles(self) -> tuple[PerPlan, PerPlan]:
        """Of a pass that fetches both factors, and of one that finds a panel resident."""
        lhs, rhs = (traffic.ddr_cycles(self.timing) for traffic in self._factors)
        others = sum(each.ddr_cycles(self.timing) for each in (*self._extras, *self._results))
        return lhs + rhs + others, np.where(self.plan.resident == Resident.LHS, rhs, lhs) + others

    def _time_to_move(self, traffic: list[_Traffic]) -> PerPlan:
        ddr = sum(each.ddr_cycles(self.timing) for each in traffic)
        stream = reduce(np.maximum, (each.stream_bytes for each in traffic))
        return np.maximum(ddr, stream / self.timing.stream_bytes_per_cycle)

    @cached_property
    def _kernel_cycles(self) -> PerPlan:
        """Of one pass's K loop, if no operand is ever late."""
        plan = self.plan
        steps = self.k_runs * plan.k_run // plan.k
        return steps * (self.kernel.on(plan.m, plan.k, plan.n) + _LOCK_CYCLES)

    @cached_property
    def _core_cycles(self) -> PerPlan:
        """Of one pass: the K loop, at the pace of the MACs or the streams, and then the tail."""
        plan, rate = self.plan, self.timing.stream_bytes_per_cycle
        streams = np.maximum(*(traffic.stream_bytes for traffic in self._factors)) / rate
        extras = sum(traffic.stream_bytes for traffic in self._extras) / rate
        cycles = np.maximum(self._kernel_cycles, streams) + extras + self._tail_cycles
        # With one object in the memory tile, the last tile must have left before the next comes.
        waiting = self._time_to_move(self._results) + self._tail_cycles
        return np.where(plan.result_depth == 1, np.maximum(cycles, waiting), cycles)

    @cached_property
    def _tail_cycles(self) -> PerPlan:
        plan, product = self.plan, self.product
        tile_bytes = plan.m * plan.n * sum(result.element_bytes for result in product.results)
        objects = tile_bytes / (plan.m * plan.result_strips * product.mac.n * plan.result_bytes)
        compute = plan.m * plan.n / LANES * product.tail_cost[1] + objects * _OBJECT_CYCLES
        merging = (plan.cores_along_k - 1) * (
            plan.m * plan.n / LANES * _MERGE_CYCLES + 3 * _OBJECT_CYCLES
        )
        return merging + np.maximum(compute, tile_bytes / self.timing.stream_bytes_per_cycle)

    @cached_property
    def _factors(self) -> list[_Traffic]:
        plan, product = self.plan, self.product
        return [
            self._factor(product.lhs, plan.m, plan.rows_along_m),
            self._factor(product.rhs, plan.n, plan.cores_along_n),
        ]

    def _factor(self, factor: Factor, width: PerPlan, cores: PerPlan) -> _Traffic:
        plan, size = self.plan, factor.operand.element_bytes
        shared = segments(cores, plan)
        run = plan.k_run if factor.k_contiguous else width
        row = self.product.size(self.product.factor_groups(factor)[-1])
        run = np.where(run >= row, width * plan.k_run, run)
        streams = plan.separate_columns * cores // shared
        return _Traffic(streams, shared * width * self.k_runs * plan.k_run * size, run * size)

    @cached_property
    def _results(self) -> list[_Traffic]:
        plan = self.plan
        elements = plan.rows * plan.m * plan.n
        return [
            _Traffic(
                plan.result_columns, elements * result.element_bytes, plan.n * plan.result_bytes
            )
            for result in self.product.results
        ]

    @cached_property
    def _extras(self) -> list[_Traffic]:
        traffic = self._extra if self.way is ReuseStrategy.COMBINE else self._unpadded_extra
        return [traffic(extra) for extra in self.product.extras]

    def _unpadded_extra(self, extra: Operand) -> _Traffic:
        """As `packet` and `reprogram` send it: each different tile of a connection, once."""
        plan, product, (lhs, rhs) = self.plan, self.product, self._factors
        on_rhs, packets = plan.resident != Resident.RHS, self._packets(extra)
        streams = np.where(on_rhs, rhs.streams, lhs.streams)
        parts = segments(np.where(on_rhs, plan.cores_along_n, plan.rows_along_m), plan)
        sent = parts * packets.tiles * extra_bytes(product, plan, extra)
        if product.extent(extra) is not Extent.TILE:
            return _Traffic(streams, sent, sent)
        strip = plan.m * product.strip_width(extra) * extra.element_bytes
        is_direct = (packets.bytes_each % strip == 0) | (self.way is ReuseStrategy.REPROGRAM)
        staged = np.where(is_direct, 0, streams * sent + self._staging_floor)
        run_bytes = np.where(is_direct, plan.n * extra.element_bytes, sent)
        return _Traffic(streams, sent, run_bytes, staged)

    def _packets(self, extra: Operand) -> Packets:
        return packets_of(self.product, self.plan, extra, self.plan.resident != Resident.RHS)

    @cached_property
    def _handover_cycles(self) -> PerPlan:
        """What the cores wait in each pass for the way's own sake."""
        plan, product, timing = self.plan, self.product, self.timing
        if self.way is ReuseStrategy.COMBINE:
            return 0
        packets = {extra: self._packets(extra) for extra in product.extras}
        if self.way is ReuseStrategy.PACKET:
            filler = sum(
                each.count * each.bytes_each - each.tiles * extra_bytes(product, plan, extra)
                for extra, each in packets.items()
            )
            return filler / timing.stream_bytes_per_cycle
        # A core's task takes a token id, a push and a wait; a tile, a shim's task and a new route.
        task = timing.masked_write_cycles + 2 * timing.instruction_cycles
        tile = timing.block_write_cycles(8) + 10 * timing.instruction_cycles
        tiles = plan.columns * plan.rows_along_n * sum(each.tiles for each in packets.values())
        firmware = plan.rows * plan.columns * (1 + len(packets)) * task + tiles * tile
        return firmware + self._task_cycles + self._time_to_move(self._factors) / self.k_runs

    def _extra(self, extra: Operand) -> _Traffic:
        """As whole objects of the factor's connection that the combine pass will choose."""
        plan, product = self.plan, self.product
        extent, size = product.extent(extra), product.lhs.operand.element_bytes
        is_row, (lhs, rhs) = extent is Extent.ROW, self._factors
        on_rhs = (plan.resident == Resident.LHS) | (is_row & (plan.resident != Resident.RHS))
        width, streams = (
            np.where(on_rhs, plan.n, plan.m),
            np.where(on_rhs, rhs.streams, lhs.streams),
        )
        # A connection of the right factor reaches cores along M, and one of the left along N.
        along_m = 1 if is_row else plan.rows_along_m
        tiles = np.where(on_rhs, along_m, 1 if extent is Extent.COLUMN else plan.cores_along_n)
        wanted = extra_bytes(product, plan, extra)
        object_bytes = width * plan.k_run * size
        sent = round_up(tiles * round_up(wanted, width * plan.k * size), object_bytes)
        bytes_per_run = np.where(on_rhs, rhs.stream_bytes, lhs.stream_bytes) // self.k_runs
        stream_bytes = sent // object_bytes * bytes_per_run
        if extent is not Extent.TILE:
            return _Traffic(streams, stream_bytes, object_bytes)
        is_direct = product.lhs.k_contiguous & ~on_rhs & (sent == tiles * wanted)
        run_bytes = np.where(is_direct, plan.k_run * size, object_bytes)
        staged = np.where(is_direct, 0, streams * stream_bytes + self._staging_floor)
        return _Traffic(streams, stream_bytes, run_bytes, staged)

    @property
    def _staging_floor(self) -> PerPlan:
        return _STAGING_SECONDS * _HOST_BYTES_PER_SECOND / self.passes

    @property
    def _start_cycles(self) -> int:
        return self.timing.block_write_cycles(8) + self.timing.instruction_cycles

    @property
    def _task_rounds(self) -> PerPlan:
        """Where passes differ only by an offset, one round of tasks serves a whole inner loop."""
        plan, (lhs, rhs) = self.plan, self._factors
        are_alike = (plan.resident == Resident.NEITHER) & (not self._extras)
        has_spare_dimension = (lhs.streams >= plan.rows_along_m) & (
            rhs.streams >= plan.cores_along_n
        )
        folded = np.where(are_alike & has_spare_dimension, inner_passes(self.product, plan), 1)
        return self.passes / folded

    @cached_property
    def _task_cycles(self) -> PerPlan:
        """The firmware's work for one pass: each task's BD, patch, push and wait."""
        tasks = sum(t.streams for t in (*self._factors, *self._extras, *self._results))
        return tasks * (self.timing.block_write_cycles(8) + 3 * self.timing.instruction_cycles)
