"""The modelled cycles of an attention under many plans at once, in closed form.

Cores, DDR and the firmware work side by side, so the busiest of them sets the time.
"""

from dataclasses import dataclass
from functools import cache, cached_property, reduce
from math import prod

import numpy as np

from amdaie_passes.integers import ceil_div
from amdaie_passes.kernels.attention.kernel import UNBOUNDED, Attention
from amdaie_passes.kernels.attention.plan import AttentionPlan
from amdaie_passes.kernels.attention.wiring import tilings, wave_counts, wiring
from amdaie_passes.target.timing import Timing
from amdaie_passes.tile import LANES, Operand, PerPlan, Search, Stream, Traffic, Transfers, Wiring

_STEP_CYCLES = 60
"""A step's locks and bounds take this long."""
_PARAMETER_WORDS = 12


def cost(
    search: Search[Attention, AttentionPlan], attention: Attention, plans: AttentionPlan
) -> PerPlan:
    estimate = Estimate(attention, plans, search.timing)
    return estimate.cycles + estimate.staging_cycles


@dataclass(frozen=True)
class Estimate:
    attention: Attention
    plan: AttentionPlan
    timing: Timing

    @property
    def cycles(self) -> PerPlan:
        plan, transfers, waves, (most, mean) = self.plan, self._transfers, self._waves, self._steps
        (queries, *masks), (keys, _) = transfers.extra_inputs, self._keys
        cores = waves * self.wave_cycles + most * self.step_cycles
        queries = queries._replace(
            run_bytes=self._run_bytes(self.attention.query, self._wiring.inputs[2])
        )
        ddr = waves * transfers.ddr_cycles(queries, self._result)
        ddr += mean * transfers.ddr_cycles(*self._keys, *self._masks)
        # One task sends all of a wave's K, unless masks come between its tiles.
        fetches = waves + (3 * mean * self._runs_per_step if masks else 2 * waves)
        firmware = transfers.firmware_cycles(keys.channels, fetches)
        firmware += transfers.firmware_cycles(self._result.channels, waves)
        filling = (
            transfers.start_cycles(_PARAMETER_WORDS) + 3 * keys.channels * transfers.task_cycles
        )
        draining = (plan.kv_splits - 1) * self._merge_cycles + plan.rows * self._result_cycles
        draining = np.maximum(draining, transfers.read_token_cycles) + transfers.end_cycles
        return filling + reduce(np.maximum, (cores, ddr, firmware)) + draining

    @property
    def staging_cycles(self) -> PerPlan:
        """The host pads the operands, and packs queries into K's objects."""
        attention, plan = self.attention, self.plan
        others = [each for each in tilings(attention, plan) if each.operand is not attention.mask]
        size = (
            self._waves * plan.grid.size(plan.grid.chain_axes) * self._wiring.inputs[2].part_bytes
        )
        packing = (plan.m < plan.n) * self._transfers.packing_cycles(attention.query, size)
        return self._transfers.padding_cycles(others) + packing

    # How much there is to do.

    @property
    def _waves(self) -> PerPlan:
        return self._wiring.waves

    @cached_property
    def _steps(self) -> tuple[PerPlan, PerPlan]:
        """Count the steps of the busiest group, and of the average one, in all waves together."""
        attention, plan = self.attention, self.plan
        keys, (*heads, waves) = attention.size(attention.keys), wave_counts(attention, plan)
        if attention.band is None:
            return (self._waves * ceil_div(keys, plan.keys_per_step),) * 2
        shift = 0 if attention.op.from_end is None else keys - attention.size(attention.queries)
        band = (bound + shift for bound in attention.band)
        tiling = prod(heads), waves, plan.q_groups, plan.group_queries, plan.keys_per_step
        most, mean = np.vectorize(_steps_in_band, [float, float])(*band, keys, *tiling)
        return most, mean

    @cached_property
    def _runs_per_step(self) -> PerPlan:
        steps = np.maximum(1, self._steps[1] / self._waves)
        return np.ceil(steps / self.plan.mask_steps) / steps

    # A core.

    @cached_property
    def step_cycles(self) -> PerPlan:
        attention, plan, costs = self.attention, self.plan, self.attention.costs
        qk = costs.matmul.on(plan.m, attention.key.width, plan.n)
        pv = costs.matmul.on(plan.m, plan.n, attention.value.width)
        softmax = costs.step.on(plan.m, plan.n)
        softmax += attention.score_mod_cost.cycles * plan.m * plan.n / LANES
        masks = sum(map(self._transfers.stream_cycles, self._masks))
        keys, values = map(self._transfers.stream_cycles, self._keys)
        # A single buffer is refilled only while the core is at work on the others.
        refills = keys + qk * (plan.depth == 1), values + pv * (plan.depth == 1)
        return np.maximum(qk + softmax + pv + masks + _STEP_CYCLES, np.maximum(*refills))

    @cached_property
    def wave_cycles(self) -> PerPlan:
        """Besides a wave's steps, the queries come in, and the results are merged and sent out."""
        attention, plan, costs = self.attention, self.plan, self.attention.costs
        edges = sum(abs(bound) < UNBOUNDED for bound in attention.band or ())
        cuts = edges * ceil_div(plan.group_queries, plan.keys_per_step)
        steps = costs.first_step.on(plan.m, plan.n) + cuts * costs.cut_step.on(plan.m, plan.n)
        merging = np.minimum(plan.kv_splits - 1, 2) * self._merge_cycles
        leaving = np.maximum(costs.ends.on(plan.m, attention.value.width), self._result_cycles)
        arriving = self._transfers.stream_cycles(self._transfers.extra_inputs[0])
        return arriving + steps + merging + leaving

    @property
    def _merge_cycles(self) -> PerPlan:
        return self.attention.costs.merge.on(self.plan.m, self.attention.value.width)

    @property
    def _result_cycles(self) -> PerPlan:
        return self._wiring.output.part_bytes / self.timing.stream_bytes_per_cycle

    # The streams.

    @cached_property
    def _wiring(self) -> Wiring:
        return wiring(self.attention, self.plan)

    @cached_property
    def _transfers(self) -> Transfers:
        return Transfers(self.attention, self._wiring, self.timing)

    @cached_property
    def _keys(self) -> list[Traffic]:
        """K and V move this in one step."""
        operands = self.attention.key.operand, self.attention.value.operand
        return [
            Traffic(self._wiring.channels(stream), stream.part_bytes, self._run_bytes(each, stream))
            for each, stream in zip(operands, self._wiring.carriers, strict=True)
        ]

    @cached_property
    def _masks(self) -> list[Traffic]:
        """A mask moves this in the average step."""
        pairs = zip(self._transfers.extra_inputs[1:], self._wiring.extra_inputs[1:], strict=True)
        return [
            each._replace(channel_bytes=each.channel_bytes / stream.per_wave * self._runs_per_step)
            for each, stream in pairs
        ]

    @cached_property
    def _result(self) -> Traffic:
        output = self._wiring.output
        return self._transfers.of(output, self._run_bytes(self.attention.result, output))

    @staticmethod
    def _run_bytes(operand: Operand, stream: Stream) -> PerPlan:
        """A part is one run if nothing lies between its rows, as far as the type tells."""
        row_bytes = stream.part[-1] * stream.tile.element_bytes
        strides = operand.type.get_strides() or ()
        abuts = np.isin(row_bytes // operand.element_bytes, [s for s in strides if s is not None])
        return np.where(abuts | (None in strides), stream.part_bytes, row_bytes)


@cache
def _steps_in_band(
    lowest: int, highest: int, keys: int, heads: int, waves: int, groups: int, rows: int, step: int
) -> tuple[float, float]:
    starts = np.arange(waves * groups).reshape(waves, -1) * rows
    starts[1::2] = starts[1::2, ::-1]
    first = np.maximum(starts + lowest, 0) // step
    stop = -(-np.minimum(starts + rows + highest, keys) // step)
    steps = np.maximum(stop - first, 0).sum(axis=0)
    # Every other head starts with the groups in reverse order.
    steps = ceil_div(heads, 2) * steps + heads // 2 * steps[::-1]
    return steps.max(), steps.mean()
