"""The modelled cycles of a matmul under many plans at once, in closed form.

Cores, streams, DDR and the firmware work side by side, so the busiest of them sets a wave's time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from amdaie_passes.kernels.matmul.kernel import Matmul
from amdaie_passes.kernels.matmul.plan import MatmulPlan, Resident
from amdaie_passes.kernels.matmul.wiring import inner_waves, tilings, wiring
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.target.matmul_costs import KernelCycles
from amdaie_passes.target.timing import Timing
from amdaie_passes.tile import LANES, PerPlan, Search, Traffic, Transfers, Wiring

_LOCK_CYCLES = 35
"""A core spends this between two calls of the microkernel."""
OBJECT_CYCLES = 70
"""Each object of a result takes locks, a call, and the filling and draining of the pipeline."""
_CASCADE_CYCLES = 8
"""A vector is sent down the cascade, received and added in this time."""
_PARAMETER_WORDS = 8

_IDLE_PENALTY = 0.25
"""Real cores may be slower than modelled ones, so leaving some idle has to gain this much."""
_LOAD_PENALTY = 0.1
"""Whichever of the cores and DDR is not the limit in the model may be on silicon, so spare it."""
_COPY_PENALTY = 0.05
"""Packed weights whose rows are padded are a second copy, if a decode step reads them too."""


def cost(search: Search[Matmul, MatmulPlan], matmul: Matmul, plans: MatmulPlan) -> PerPlan:
    estimate = Estimate(matmul, plans, search.timing, search.strategy)
    idle = 1 - plans.rows * plans.columns / (search.rows * search.columns)
    cycles = estimate.cycles + _LOAD_PENALTY * estimate.load_cycles
    if matmul.packed:
        depth = matmul.packed.blocks[1] * matmul.packed.format.depth
        cycles = cycles * (1 + _COPY_PENALTY * (depth % plans.k_stride > 0))
    return cycles * (1 + _IDLE_PENALTY * np.sqrt(idle)) + estimate.staging_cycles


@dataclass(frozen=True)
class Estimate:
    matmul: Matmul
    plan: MatmulPlan
    timing: Timing
    strategy: ReuseStrategy = ReuseStrategy.COMBINE

    @property
    def microkernel(self) -> KernelCycles:
        return self.matmul.microkernel_cycles

    @property
    def waves(self) -> PerPlan:
        return self._wiring.waves

    @property
    def k_runs(self) -> PerPlan:
        return self._wiring.inputs[0].per_wave

    @cached_property
    def cycles(self) -> PerPlan:
        """The array takes this long, from the first instruction to the last."""
        transfers = self._transfers
        first_objects = transfers.cycles(*self._operands) / self.k_runs
        last_results = transfers.cycles(*self._results)
        last_objects = self._core_cycles / self.k_runs / 2 + self._epilogue_cycles
        paces = [np.maximum(ddr, self._core_cycles) for ddr in self._ddr_cycles]
        busiest = np.maximum(
            first_objects + self.waves * self._core_cycles + self._refill_cycles + last_results,
            self._over_waves(paces) + np.maximum(last_objects, transfers.read_token_cycles),
        )
        handover = transfers.handover_cycles(self._task_cycles + first_objects)
        waiting = transfers.start_cycles(_PARAMETER_WORDS) + self._task_cycles
        firmware = transfers.firmware_cycles(self._channels, self._task_rounds)
        working = self.waves * handover + np.maximum(busiest, firmware)
        return waiting + working + transfers.end_cycles

    @property
    def load_cycles(self) -> PerPlan:
        """Add the time that DDR is busy to the time that a core multiplies."""
        return self.waves * self._k_loop_cycles + self._over_waves(self._ddr_cycles)

    @property
    def staging_cycles(self) -> PerPlan:
        lhs, rhs, *others = tilings(self.matmul, self.plan)
        staged = [lhs, *[rhs] * (not self.matmul.packed), *others]
        return self._transfers.staging_cycles(staged, self.matmul.epilogue_operands)

    # A core, in one wave.

    @cached_property
    def _core_cycles(self) -> PerPlan:
        """The K loop goes at the pace of the MACs or of the streams. The epilogue follows."""
        transfers, epilogue = self._transfers, self._epilogue_cycles
        k_loop = np.maximum(self._k_loop_cycles, transfers.stream_cycles(*self._operands))
        cycles = k_loop + sum(map(transfers.stream_cycles, transfers.extra_inputs)) + epilogue
        # With one object in the memory tile, the last tile must have left before the next comes.
        waiting = transfers.cycles(*self._results) + epilogue
        return np.where(self.plan.result_depth == 1, np.maximum(cycles, waiting), cycles)

    @cached_property
    def _k_loop_cycles(self) -> PerPlan:
        plan = self.plan
        steps = self.k_runs * plan.k_run // plan.k
        unpacking = self.matmul.unpack_cost.on(plan.k * plan.n)
        return steps * (unpacking + self.microkernel.on(plan.m, plan.k, plan.n) + _LOCK_CYCLES)

    @cached_property
    def _epilogue_cycles(self) -> PerPlan:
        matmul, elements = self.matmul, self.plan.m * self.plan.n
        tile_bytes = elements * sum(result.element_bytes for result in matmul.results)
        objects = tile_bytes / self._wiring.output.tile.bytes
        computing = elements / LANES * matmul.epilogue_cost.cycles + objects * OBJECT_CYCLES
        link = elements / LANES * _CASCADE_CYCLES + 3 * OBJECT_CYCLES
        leaving = np.maximum(computing, tile_bytes / self.timing.stream_bytes_per_cycle)
        return (self._wiring.grid.chain_length - 1) * link + leaving

    # The streams and DDR, in one wave.

    @cached_property
    def _wiring(self) -> Wiring:
        return wiring(self.matmul, self.plan)

    @cached_property
    def _transfers(self) -> Transfers:
        return Transfers(self.matmul, self._wiring, self.timing, self.strategy)

    @cached_property
    def _operands(self) -> list[Traffic]:
        matmul, traffic = self.matmul, []
        for operand, stream in zip((matmul.lhs, matmul.rhs), self._wiring.carriers, strict=True):
            # A part that takes whole rows is one run, and so is any part of a constant.
            row, run = matmul.size(operand.oriented(operand.width, matmul.depth)[1]), stream.part[1]
            if matmul.packed and operand is matmul.rhs:
                row = matmul.packed.in_bytes(*matmul.packed.sizes)[1]
            is_one_run = (run >= row) | operand.operand.is_constant
            run_bytes = np.where(is_one_run, stream.part_bytes, run * stream.tile.element_bytes)
            traffic.append(self._transfers.of(stream, run_bytes))
        return traffic

    @cached_property
    def _results(self) -> list[Traffic]:
        output = self._wiring.output
        one = self._transfers.of(output, output.part[1])
        objects = (each.element_bytes // self.plan.result_bytes for each in self.matmul.results)
        return [one._replace(channel_bytes=one.channel_bytes * count) for count in objects]

    @cached_property
    def _ddr_cycles(self) -> tuple[PerPlan, PerPlan]:
        """One kind of wave fetches both operands, and the other finds a panel resident."""
        transfers = self._transfers
        lhs, rhs = map(transfers.ddr_cycles, self._operands)
        others = transfers.ddr_cycles(*transfers.extra_inputs, *self._results)
        return lhs + rhs + others, np.where(self.plan.resident == Resident.LHS, rhs, lhs) + others

    @cached_property
    def _fetching_waves(self) -> PerPlan:
        return self.waves // np.maximum(*(each.repeat_count for each in self._wiring.carriers))

    def _over_waves(self, cycles: Sequence[PerPlan]) -> PerPlan:
        """Add up all waves, given the cycles of both kinds."""
        return self._fetching_waves * cycles[0] + (self.waves - self._fetching_waves) * cycles[1]

    @property
    def _refill_cycles(self) -> PerPlan:
        """A new panel's first object can arrive only while the old one's others are being read."""
        lhs, rhs = map(self._transfers.cycles, self._operands)
        panel = np.where(self.plan.resident == Resident.LHS, lhs, rhs)
        wait = np.maximum(0, panel - (self.k_runs - 1) * self._core_cycles) / self.k_runs
        return np.where(self._fetching_waves < self.waves, (self._fetching_waves - 1) * wait, 0)

    # The firmware.

    @cached_property
    def _channels(self) -> PerPlan:
        traffic = *self._operands, *self._transfers.extra_inputs, *self._results
        return sum(each.channels for each in traffic)

    @property
    def _task_cycles(self) -> PerPlan:
        return self._channels * self._transfers.task_cycles

    @property
    def _task_rounds(self) -> PerPlan:
        """Where waves differ only by an offset, one round of tasks serves a whole inner loop."""
        plan, (lhs, rhs) = self.plan, self._operands
        are_alike = (plan.resident == Resident.NEITHER) & (not self.matmul.epilogue_operands)
        has_spare_dimension = (lhs.channels >= plan.rows_along_m) & (
            rhs.channels >= plan.block[2] // plan.n
        )
        folded = np.where(are_alike & has_spare_dimension, inner_waves(self.matmul, plan), 1)
        return self.waves / folded
