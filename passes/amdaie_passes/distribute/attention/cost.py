"""The modelled cycles of an attention under a plan, in closed form.

Cores, DDR and the firmware work side by side, so the busiest of them sets the time.
"""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, prod

import numpy as np
from numpy.typing import NDArray

from amdaie_passes.control.layout import padded
from amdaie_passes.distribute.attention.kernel import UNBOUNDED, Attention
from amdaie_passes.distribute.attention.plan import Plan
from amdaie_passes.distribute.attention.tiles import LANES, Strips, Tiles
from amdaie_passes.distribute.operand import Operand
from amdaie_passes.integers import ceil_div
from amdaie_passes.target.attention_costs import AttentionCosts, attention_costs
from amdaie_passes.target.epilogue_costs import tail_cost
from amdaie_passes.target.timing import Timing

_STEP_CYCLES = 60
"""For the locks and the bounds."""
_TASK_INSTRUCTIONS = 3
"""Besides its BD: the address patch, the push and the wait."""
_BD_WORDS = 8
_PARAMETER_WORDS = 12
_HOST_BYTES_PER_SECOND = 4e9


@dataclass(frozen=True)
class Estimate:
    attention: Attention
    plan: Plan
    timing: Timing

    @property
    def cycles(self) -> float:
        plan, timing, passes = self.plan, self.timing, prod(self._counts)
        most, mean = float(self._steps.max()), float(self._steps.mean())
        cores = passes * self.wave_cycles + most * self.step_cycles
        ddr = passes * self._pass_ddr_cycles + mean * self._step_ddr_cycles
        firmware = (passes * self._tasks_per_pass + mean * self._tasks_per_step) * self._task_cycles
        start = timing.block_write_cycles(_PARAMETER_WORDS) + timing.instruction_cycles
        filling = plan.cores * start + 3 * plan.streams * self._task_cycles
        draining = (plan.stages - 1) * self._merge_cycles + plan.rows * self._result_cycles
        return filling + max(cores, ddr, firmware) + draining

    @property
    def staging_cycles(self) -> float:
        """What the host spends on padding, and on packing queries into K's objects."""
        attention, plan = self.attention, self.plan
        sizes = [attention.size(group) for group in attention.row_groups]
        rows = [*map(padded, sizes, plan.block)]
        keys = padded(attention.size(attention.keys), plan.keys_per_step)
        copied = 0
        if rows != sizes or plan.m < plan.n:
            copied += prod(rows)
        if (rows[1], keys) != (sizes[1], attention.size(attention.keys)):
            copied += rows[0] * rows[1] * keys
        row_bytes = (attention.key.width + attention.value.width) * attention.query.element_bytes
        return copied * row_bytes / _HOST_BYTES_PER_SECOND * self.timing.clock_hz

    # How much there is to do.

    @cached_property
    def _counts(self) -> list[int]:
        pairs = zip(self.attention.row_groups, self.plan.block, strict=True)
        return [padded(self.attention.size(group), step) // step for group, step in pairs]

    @cached_property
    def _steps(self) -> NDArray[np.int64]:
        """Of each team, in all passes together."""
        attention, plan, (*heads, passes) = self.attention, self.plan, self._counts
        keys, length = attention.size(attention.keys), plan.keys_per_step
        if attention.band is None:
            return np.array([prod(self._counts) * ceil_div(keys, length)])
        lowest, highest = attention.band
        starts = np.arange(passes * plan.teams).reshape(passes, -1) * plan.team_queries
        starts[1::2] = starts[1::2, ::-1]
        if attention.op.from_end is not None:
            starts += keys - attention.size(attention.queries)
        first = np.maximum(starts + lowest, 0) // length
        stop = -(-np.minimum(starts + plan.team_queries + highest, keys) // length)
        steps: NDArray[np.int64] = np.maximum(stop - first, 0).sum(axis=0)
        # Every other head starts with the teams in reverse order.
        return ceil_div(prod(heads), 2) * steps + prod(heads) // 2 * steps[::-1]

    # A core.

    @cached_property
    def _tiles(self) -> Tiles:
        return Tiles(self.attention, self.plan)

    @cached_property
    def _costs(self) -> AttentionCosts:
        return attention_costs(self.attention.target, fast=self.attention.is_fast)

    @cached_property
    def step_cycles(self) -> float:
        attention, plan, costs = self.attention, self.plan, self._costs
        score = costs.product.on(plan.m, attention.key.width, plan.n)
        weigh = costs.product.on(plan.m, plan.n, attention.value.width)
        softmax = costs.step.on(plan.m, plan.n) + self._change_cycles
        busy = score + softmax + weigh + self._on_stream(self._mask_bytes) + _STEP_CYCLES
        keys, values = (self._on_stream(tile.bytes) for tile in self._key_tiles)
        # A single buffer is refilled only while the core is at work on the others.
        return max(busy, keys + score * (plan.depth == 1), values + weigh * (plan.depth == 1))

    @cached_property
    def wave_cycles(self) -> float:
        """Besides its steps: the queries come in, and the sums are merged and sent out."""
        attention, plan, costs = self.attention, self.plan, self._costs
        edges = sum(abs(bound) < UNBOUNDED for bound in attention.band or ())
        cuts = edges * ceil_div(plan.team_queries, plan.keys_per_step)
        steps = costs.first_step.on(plan.m, plan.n) + cuts * costs.cut_step.on(plan.m, plan.n)
        merging = min(plan.stages - 1, 2) * self._merge_cycles
        leaving = max(costs.ends.on(plan.m, attention.value.width), self._result_cycles)
        return self._on_stream(self._query_bytes) + steps + merging + leaving

    @property
    def _merge_cycles(self) -> float:
        return self._costs.merge.on(self.plan.m, self.attention.value.width)

    @property
    def _change_cycles(self) -> float:
        if (change := self.attention.op.score_mod) is None:
            return 0
        names = [op.name for op in list(change.ops)[:-1]]
        names += [] if self.attention.softmax_scales else ["arith.mulf"]
        cost = tail_cost(self.attention.target, names, exact=False, narrow=False)
        return cost.cycles * self.plan.m * self.plan.n / LANES

    # The streams. Queries and masks come in whole objects of K or V.

    @cached_property
    def _key_tiles(self) -> tuple[Strips, Strips]:
        return self._tiles.of(self.attention.key), self._tiles.of(self.attention.value)

    @property
    def _query_bytes(self) -> int:
        return self.plan.sharers * ceil_div(self.plan.m, self.plan.n) * self._key_tiles[0].bytes

    @cached_property
    def _mask_bytes(self) -> float:
        """For each step."""
        attention = self.attention
        if attention.mask is None:
            return 0
        run = self._tiles.mask.bytes * self.plan.mask_steps
        along = attention.query_heads if self.plan.query_heads > 1 else attention.queries
        different = self.plan.sharers if attention.mask.varies_with(along) else 1
        return different * min(padded(run, t.bytes) for t in self._key_tiles) * self._runs_per_step

    @cached_property
    def _runs_per_step(self) -> float:
        steps = max(1, float(self._steps.mean()) / prod(self._counts))
        return ceil(steps / self.plan.mask_steps) / steps

    @property
    def _result_bytes(self) -> int:
        """Of one core."""
        return self.plan.m * self.attention.value.width * self.attention.result.element_bytes

    @property
    def _result_cycles(self) -> float:
        return self._on_stream(self._result_bytes)

    def _on_stream(self, size: float) -> float:
        return size / self.timing.stream_bytes_per_cycle

    # DDR and the firmware.

    def _ddr_cycles_per_byte(self, operand: Operand, rows: int, columns: int) -> float:
        """A tile is one run if nothing lies between its rows, as far as the type tells."""
        is_one_run = not {columns, None}.isdisjoint(operand.type.get_strides() or ())
        run = columns * operand.element_bytes * (rows if is_one_run else 1)
        return self.timing.ddr_cycles_per_byte(run)

    @property
    def _step_ddr_cycles(self) -> float:
        cycles = self._mask_bytes * self.timing.ddr_cycles_per_byte(self._key_tiles[0].bytes)
        operands = (self.attention.key.operand, self.attention.value.operand)
        for operand, tile in zip(operands, self._key_tiles, strict=True):
            cycles += tile.bytes * self._ddr_cycles_per_byte(operand, tile.rows, tile.columns)
        return self.plan.streams * cycles

    @property
    def _pass_ddr_cycles(self) -> float:
        attention, plan = self.attention, self.plan
        reading = self._ddr_cycles_per_byte(attention.query, plan.m, attention.key.width)
        writing = self._ddr_cycles_per_byte(attention.result, plan.m, attention.value.width)
        queries, results = plan.streams * self._query_bytes, plan.chains * self._result_bytes
        return queries * reading + results * writing

    @property
    def _task_cycles(self) -> int:
        timing = self.timing
        return timing.block_write_cycles(_BD_WORDS) + _TASK_INSTRUCTIONS * timing.instruction_cycles

    @property
    def _tasks_per_pass(self) -> int:
        """One task sends all of a pass's K, unless masks come between its tiles."""
        plan = self.plan
        results = max(plan.chains // plan.rows, min(plan.cores // plan.rows, plan.rows))
        return plan.streams * (1 if self.attention.mask else 3) + results

    @property
    def _tasks_per_step(self) -> float:
        return 3 * self.plan.streams * self._runs_per_step if self.attention.mask else 0
