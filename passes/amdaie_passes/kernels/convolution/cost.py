"""These are the modelled cycles of a convolution under many plans at once, in closed form."""

from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np

from amdaie_passes.control.filters import LONGEST_HALO, PIXEL_BYTES, Axis
from amdaie_passes.integers import ceil_div
from amdaie_passes.kernels.convolution.arrangement import Arrangement, arrange
from amdaie_passes.kernels.convolution.kernel import Convolution
from amdaie_passes.kernels.convolution.plan import ConvolutionPlan
from amdaie_passes.kernels.convolution.wiring import chunks, operand_chunks, own_chunks, wiring
from amdaie_passes.kernels.matmul.cost import OBJECT_CYCLES
from amdaie_passes.target.timing import Timing
from amdaie_passes.tile import LANES, Operand, PerPlan, Search, Traffic, Transfers, Wiring
from amdaie_passes.tile.plan import per_distinct

_WINDOW_CYCLES = 4.5
"""Cutting a window takes this long for each pixel of a chunk."""
_CALL_CYCLES = 120
_TAP_CYCLES = 3
"""A depthwise tap takes this long for each vector."""
_COPY_CYCLES = 2
_WAVE_CYCLES = 300
_PARAMETER_WORDS = 8
_LOAD_PENALTY = 0.25
"""The CPU and the GPU share DDR, and it may be slower than modelled, so spare it."""


def cost(
    search: Search[Convolution, ConvolutionPlan], convolution: Convolution, plans: ConvolutionPlan
) -> PerPlan:
    estimate = Estimate(convolution, plans, search.timing)
    return estimate.cycles + _LOAD_PENALTY * estimate.waves * estimate.ddr_cycles


@dataclass(frozen=True)
class Estimate:
    convolution: Convolution
    plan: ConvolutionPlan
    timing: Timing

    @cached_property
    def arrangement(self) -> Arrangement:
        return arrange(self.convolution, self.plan)

    @property
    def waves(self) -> PerPlan:
        return self.arrangement.waves

    @cached_property
    def cycles(self) -> PerPlan:
        """Cores, DDR and the firmware work side by side, so the busiest of them sets the time."""
        plan, transfers, waves = self.plan, self._transfers, self.waves
        tiles, results = len(self.convolution.tile_operands), len(self._results)
        firmware = transfers.firmware_cycles(plan.columns, waves * (self._groups + tiles))
        firmware += transfers.firmware_cycles(plan.columns, waves * results)
        filling = transfers.start_cycles(_PARAMETER_WORDS) + self._stream_cycles(self._patch_bytes)
        filling += (plan.rows + plan.columns) * transfers.task_cycles
        busiest = np.maximum(waves * np.maximum(self._core_cycles, self.ddr_cycles), firmware)
        return filling + busiest + transfers.cycles(*self._results) + transfers.end_cycles

    @cached_property
    def ddr_cycles(self) -> PerPlan:
        """DDR is busy this long in each wave."""
        convolution, plan = self.convolution, self.plan
        objects = self._groups * self._chunks + operand_chunks(convolution, plan)
        # Pixels of one chunk follow each other in memory.
        abuts = convolution.channels == convolution.chunk and convolution.axes[1].stride == 1
        run = PIXEL_BYTES * (plan.patch[1] if abuts and not convolution.folded_pitch else 1)
        patches = Traffic(plan.columns, objects * self._patch_bytes, run)
        filters = Traffic(plan.rows, self._filter_bytes, self._filter_bytes)
        return self._transfers.ddr_cycles(patches, filters, *self._results)

    @cached_property
    def _core_cycles(self) -> PerPlan:
        convolution, plan = self.convolution, self.plan
        patches = self._stream_cycles(self._groups * self._chunks * self._patch_bytes)
        patches = patches + self._work_cycles * (plan.patch_depth == 1)
        filters = self._stream_cycles(self._filter_bytes)
        # While a core multiplies, only two of the next turn's objects can arrive.
        splits, one = self.arrangement.splits, self._stream_cycles(plan.n * PIXEL_BYTES)
        turn = (splits > 1) * (_CALL_CYCLES + plan.n * _COPY_CYCLES) + np.maximum(
            0, splits - 2
        ) * one
        work = self._work_cycles + self.filter_objects * turn
        summing = reduce(np.maximum, (work, patches, filters))
        tiles = self._stream_cycles(operand_chunks(convolution, plan) * self._patch_bytes)
        computing = plan.m * plan.n / LANES * convolution.epilogue_cost.cycles
        size = sum(each.channel_bytes for each in self._results) / plan.rows
        computing += size / self._wiring.output.tile.bytes * OBJECT_CYCLES
        return _WAVE_CYCLES + summing + tiles + np.maximum(computing, self._stream_cycles(size))

    @cached_property
    def _work_cycles(self) -> PerPlan:
        convolution, plan = self.convolution, self.plan
        (y, x), chunk = convolution.axes, convolution.chunk
        window = _CALL_CYCLES + plan.patch[0] * plan.width * _WINDOW_CYCLES
        if convolution.is_depthwise:
            count = own_chunks(convolution.lhs.operand, plan)
            tap = _CALL_CYCLES + plan.m * chunk / LANES * _TAP_CYCLES
        else:
            count = self._chunks
            tap = _CALL_CYCLES + convolution.microkernel_cycles.on(plan.m, chunk, plan.n)
        return count * x.taps * (self._axis_groups[0] * window + y.taps * tap)

    # How much there is to move in a wave.

    @cached_property
    def _axis_groups(self) -> list[PerPlan]:
        halos = zip(self.convolution.axes, (self.plan.halo_y, self.plan.halo_x), strict=True)
        return [per_distinct(partial(_count, axis), LONGEST_HALO, halo) for axis, halo in halos]

    @property
    def _groups(self) -> PerPlan:
        return self._axis_groups[0] * self._axis_groups[1]

    @cached_property
    def _chunks(self) -> PerPlan:
        return chunks(self.convolution, self.plan)

    @property
    def _patch_bytes(self) -> PerPlan:
        return self._wiring.inputs[0].tile.bytes

    @cached_property
    def filter_objects(self) -> PerPlan:
        """Count the objects of a block, with its header."""
        convolution, (y, x) = self.convolution, self.convolution.axes
        objects = self._chunks * y.taps * x.taps
        if convolution.is_depthwise:
            own = own_chunks(convolution.lhs.operand, self.plan)
            objects = len(convolution.filters) * own * self._axis_groups[0] * x.taps
        return ceil_div(self.plan.header_bytes, self.plan.n * PIXEL_BYTES) + objects

    @property
    def _filter_bytes(self) -> PerPlan:
        return self.arrangement.splits * self.filter_objects * self._wiring.inputs[1].tile.bytes

    @cached_property
    def _results(self) -> list[Traffic]:
        output = self._wiring.output
        one = self._transfers.of(output, output.part[1])
        return [one for each in self.convolution.results for _ in range(self._parts(each))]

    def _parts(self, result: Operand) -> int:
        return result.element_bytes // int(np.min(self.plan.result_bytes))

    def _stream_cycles(self, size: PerPlan) -> PerPlan:
        return size / self.timing.stream_bytes_per_cycle

    @cached_property
    def _wiring(self) -> Wiring:
        return wiring(self.convolution, self.plan)

    @cached_property
    def _transfers(self) -> Transfers:
        return Transfers(self.convolution, self._wiring, self.timing)


def _count(axis: Axis, halo: int) -> int:
    return len(axis.groups(halo))
