"""The modelled cycles of a kernel under many plans at once, in closed form."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from math import prod

import numpy as np

from amdaie_passes.integers import ceil_div, round_up
from amdaie_passes.kernels.language import steps
from amdaie_passes.kernels.language.kernel import TileKernel
from amdaie_passes.kernels.language.plan import KernelPlan, Tiles
from amdaie_passes.kernels.language.steps import Load, Loop, Step, Store, item_bytes
from amdaie_passes.kernels.language.wiring import array_axes, tiling, wiring
from amdaie_passes.target.timing import Timing
from amdaie_passes.tile import LANES, PerPlan, Search, Traffic, Transfers

_CALL_CYCLES = 120
"""A call takes this, with the filling and draining of its loop."""
_LOCK_CYCLES = 20
_ROW_CYCLES = 40
"""The lanes of a row are combined, or a row is added to the columns' sums, in this time."""
_ELEMENT_CYCLES = 8
"""A scalar loop takes this for each element."""
_PARAMETER_WORDS = 8
_LOAD_PENALTY = 0.1
"""Whichever of the cores and DDR is not the limit in the model may be on silicon, so spare it."""


def cost(search: Search[TileKernel, KernelPlan], kernel: TileKernel, plans: KernelPlan) -> PerPlan:
    estimate = Estimate(Tiles(kernel, plans), search.timing)
    return estimate.cycles + _LOAD_PENALTY * estimate.load_cycles + estimate.staging_cycles


@dataclass(frozen=True)
class Estimate:
    """Cores, streams, DDR and the firmware work side by side, so the busiest sets the time."""

    tiles: Tiles
    timing: Timing

    @cached_property
    def cycles(self) -> PerPlan:
        transfers, wired = self._transfers, self._transfers.wiring
        objects = zip(self._carriers, wired.carriers, strict=True)
        first = transfers.cycles(
            *(x._replace(channel_bytes=x.channel_bytes / s.per_wave) for x, s in objects)
        )
        last = transfers.cycles(*self._results) / self._most_stores
        # The cores start after the first objects have come, and end after the last have.
        busiest = np.maximum(
            first * self._fetches + wired.waves * self._core_cycles + last,
            wired.waves * self._moving_cycles + self._core_cycles / wired.carriers[0].per_wave,
        )
        fixed = transfers.start_cycles(_PARAMETER_WORDS) + transfers.end_cycles
        return fixed + np.maximum(busiest, self._firmware_cycles)

    @property
    def _fetches(self) -> PerPlan:
        """The cores also wait for the first object of each new panel."""
        wired = self._transfers.wiring
        repeats = reduce(np.maximum, (each.repeat_count for each in wired.carriers))
        return np.where(repeats > 1, wired.waves / repeats, 1)

    @property
    def load_cycles(self) -> PerPlan:
        return self._transfers.wiring.waves * (self._core_cycles + self._moving_cycles)

    @property
    def staging_cycles(self) -> PerPlan:
        """The host pads what is not whole tiles."""
        kernel, timing, cycles = self.tiles.kernel, self.timing, 0.0
        for transfer in kernel.transfers:
            sizes = [kernel.usual_sizes[x] for x in kernel.op.dimensions[transfer.memory]]
            shape = [1 if axis is None else sizes[axis] for axis in array_axes(transfer)]
            pairs = zip(shape, tiling(self.tiles, transfer).multiples, strict=True)
            padded = prod(round_up(size, multiple) for size, multiple in pairs)
            seconds = (
                timing.host_copy_seconds
                + padded * item_bytes(transfer) / timing.host_bytes_per_second
            )
            cycles = cycles + (padded != prod(shape)) * seconds * timing.clock_hz
        return cycles

    # A core, in one wave.

    @cached_property
    def _core_cycles(self) -> PerPlan:
        """It waits for its extra inputs, and with one buffer also for the others."""
        transfers, plan = self._transfers, self.tiles.plan
        cycles = self._cycles_of(self.tiles.kernel.steps)
        cycles = cycles + sum(map(transfers.stream_cycles, transfers.extra_inputs))
        cycles = cycles + (plan.depth == 1) * transfers.stream_cycles(*self._carriers)
        waiting = transfers.cycles(*self._results) * (plan.result_depth == 1)
        return np.maximum(cycles, waiting) + waiting * (
            self._transfers.wiring.carriers[0].per_wave == 1
        )

    def _cycles_of(self, body: Sequence[Step]) -> PerPlan:
        return sum(map(self._step_cycles, body))

    def _step_cycles(self, step: Step) -> PerPlan:
        tiles, costs = self.tiles, self.tiles.kernel.formula_costs
        match step:
            case Loop():
                return tiles.trips(step.name) * self._cycles_of(step.steps)
            case Load():
                return _LOCK_CYCLES
            case Store():
                elements = tiles.result_rows * tiles.columns(step)
                objects = tiles.columns(step) * item_bytes(step) / tiles.object_bytes
                computing = elements / LANES * costs[step.formula].cycles + objects * _CALL_CYCLES
                leaving = (objects - 2) * tiles.result_rows * tiles.object_bytes
                return np.maximum(computing, leaving / self.timing.stream_bytes_per_cycle)
            case steps.Matmul():
                (m, n), k = step.target.axes, step.lhs.axes[step.form.k_contiguous[0]]
                return step.cycles.on(*map(tiles.extent, (m, k, n)))
            case steps.Map():
                frame = [tiles.extent(span.axis) for span in step.formula.frame]
                vectors = ceil_div(prod(frame), LANES) * costs[step.formula].cycles
                return _CALL_CYCLES + vectors + step.is_reduction * prod(frame[:1]) * _ROW_CYCLES
            case steps.ReduceColumns():
                rows, columns = map(tiles.extent, step.source.axes)
                return rows * (_ROW_CYCLES + columns / LANES * _ELEMENT_CYCLES)
        elements = prod(map(tiles.extent, step.target.axes))
        each = _ELEMENT_CYCLES if isinstance(step, steps.Transpose) else 2 / LANES
        return _CALL_CYCLES / 2 + elements * each

    # The streams and DDR, in one wave.

    @cached_property
    def _transfers(self) -> Transfers:
        kernel = self.tiles.kernel
        return Transfers(kernel, wiring(kernel, self.tiles.plan), self.timing)

    @cached_property
    def _moving_cycles(self) -> PerPlan:
        transfers = self._transfers
        pairs = zip(self._carriers, transfers.wiring.carriers, strict=True)
        fetched = (x._replace(channel_bytes=x.channel_bytes / s.repeat_count) for x, s in pairs)
        inputs = *fetched, *transfers.extra_inputs
        streams = transfers.stream_cycles(*self._carriers) + sum(
            map(transfers.stream_cycles, transfers.extra_inputs)
        )
        streams = np.maximum(streams, sum(map(transfers.stream_cycles, self._results)))
        return np.maximum(streams, transfers.ddr_cycles(*inputs, *self._results))

    def _run_bytes(self, transfer: Load | Store, rows: PerPlan, row_bytes: PerPlan) -> PerPlan:
        """A part that takes whole rows of its array is one run."""
        kernel, axis = self.tiles.kernel, array_axes(transfer)[-1]
        size = (
            1 if axis is None else kernel.usual_sizes[kernel.op.dimensions[transfer.memory][axis]]
        )
        return row_bytes * np.where(row_bytes >= size * item_bytes(transfer), rows, 1)

    @cached_property
    def _carriers(self) -> list[Traffic]:
        pairs = zip(self.tiles.kernel.carriers, self._transfers.wiring.carriers, strict=True)
        return [
            self._transfers.of(
                stream, self._run_bytes(load, stream.part[0], stream.part[1] * item_bytes(load))
            )
            for load, stream in pairs
        ]

    def _times(self, store: Store) -> PerPlan:
        return prod(map(self.tiles.trips, self.tiles.kernel.around[store]))

    @cached_property
    def _most_stores(self) -> PerPlan:
        return np.maximum.reduce(np.broadcast_arrays(*map(self._times, self.tiles.kernel.stores)))

    @cached_property
    def _results(self) -> list[Traffic]:
        tiles, output, traffic = self.tiles, self._transfers.wiring.output, []
        for store in tiles.kernel.stores:
            one = self._transfers.of(output, self._run_bytes(store, *output.part))
            parts = (
                self._times(store) * tiles.columns(store) * item_bytes(store) // tiles.part_bytes
            )
            traffic.append(one._replace(channel_bytes=one.channel_bytes * parts))
        return traffic

    @property
    def _firmware_cycles(self) -> PerPlan:
        """A loop folds into one task where a transfer has its stream to itself."""
        tiles, kernel, transfers = self.tiles, self.tiles.kernel, self._transfers
        traffic = *self._carriers, *transfers.extra_inputs, *self._results
        cycles = 0
        for transfer, each in zip(kernel.transfers, traffic, strict=True):
            loops, side = (
                kernel.around[transfer],
                kernel.stores if isinstance(transfer, Store) else kernel.loads,
            )
            beside = sum(kernel.around[other] == loops for other in side)
            folds = beside <= (1 if isinstance(transfer, Store) else len(kernel.carriers))
            tasks = transfers.wiring.waves * prod(map(tiles.blocks, loops[: len(loops) - folds]))
            cycles = cycles + transfers.firmware_cycles(each.channels, tasks)
        return cycles
