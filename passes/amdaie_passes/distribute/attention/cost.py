"""The modelled cycles of an attention under a plan, without emulating it."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from amdaie_passes.control.layout import padded
from amdaie_passes.distribute.attention.kernel import UNBOUNDED, Attention, KeyOperand
from amdaie_passes.distribute.attention.plan import Plan
from amdaie_passes.distribute.attention.tiles import Tiles
from amdaie_passes.distribute.operand import Operand
from amdaie_passes.target.tail_costs import tail_cost
from amdaie_passes.target.timing import Timing

_LANES = 16
_MAC_SHARE = 0.85
"""Of the peak, in the products' inner loops."""
_CALL_CYCLES = 250
"""For the locks, calls and loop set-up of one step."""
_SCORE_CYCLES = 0.9
_ROW_CYCLES = 6
_SUM_CYCLES = 0.25
"""To rescale, merge or normalise one of the sums."""
_TASK_INSTRUCTIONS = 3
_BD_WORDS = 8
_PARAMETER_WORDS = 12
_STAGING_BYTES_PER_SECOND = 10e9


@dataclass(frozen=True)
class Estimate:
    attention: Attention
    plan: Plan
    timing: Timing

    @property
    def cycles(self) -> float:
        """Cores, DDR and the firmware work side by side, once the first tiles have arrived."""
        passes, steps, timing = self._passes, self._steps, self.timing
        cores = passes * self.pass_cycles + steps * self.step_cycles
        ddr = passes * self._pass_ddr_cycles + steps * self._step_ddr_cycles
        firmware = (
            passes * self._tasks_per_pass + steps * self._tasks_per_step
        ) * self._task_cycles
        start = timing.block_write_cycles(_PARAMETER_WORDS) + timing.instruction_cycles
        filling = self.plan.cores * start + 3 * self.plan.streams * self._task_cycles
        draining = self.plan.stages * self._sums_cycles + self._result_cycles
        return filling + max(cores, ddr, firmware) + draining

    @property
    def staging_cycles(self) -> float:
        """What the host spends on padding, and on packing queries into K's objects."""
        attention, plan = self.attention, self.plan
        sizes = [attention.size(group) for group in (*attention.row_groups, attention.keys)]
        whole = [*map(padded, sizes, (*plan.block, plan.keys_per_step))]
        widths = attention.key.width + attention.value.width
        rows = prod(whole[:4]) * (whole[:4] != sizes[:4] or plan.m < plan.n)
        keys = whole[0] * whole[1] * whole[4] * (whole[1::3] != sizes[1::3])
        return 2 * (rows + keys) * widths / _STAGING_BYTES_PER_SECOND * self.timing.clock_hz

    # How much there is to do.

    @cached_property
    def _counts(self) -> list[int]:
        pairs = zip(self.attention.row_groups, self.plan.block, strict=True)
        return [-(-max(1, self.attention.size(group)) // step) for group, step in pairs]

    @property
    def _passes(self) -> int:
        return prod(self._counts)

    @cached_property
    def _steps(self) -> int:
        """Of all passes together. Those that lie outside the band are skipped."""
        attention, length, queries = self.attention, self.plan.keys_per_step, self.plan.block[-1]
        keys = attention.size(attention.keys)
        lowest, highest = attention.band or (-UNBOUNDED, UNBOUNDED)
        starts = np.arange(self._counts[-1]) * queries
        if attention.band and attention.op.from_end is not None:
            starts += keys - attention.size(attention.queries)
        first = np.maximum(starts + lowest, 0) // length
        stop = -(-np.minimum(starts + queries + highest, keys) // length)
        return prod(self._counts[:-1]) * int(np.maximum(stop - first, 0).sum())

    # A core.

    @cached_property
    def _tiles(self) -> Tiles:
        return Tiles(self.attention, self.plan)

    @cached_property
    def step_cycles(self) -> float:
        attention, plan = self.attention, self.plan
        scores = plan.m * plan.n
        score, weigh = (
            scores * operand.width / attention.mac.macs_per_cycle / _MAC_SHARE
            for operand in (attention.key, attention.value)
        )
        softmax = scores * (_SCORE_CYCLES + self._change_cycles) + plan.m * _ROW_CYCLES
        keys, values = (self._on_stream(self._bytes(o)) for o in (attention.key, attention.value))
        masks = self._on_stream(self._mask_bytes)
        busy = score + softmax + weigh + _CALL_CYCLES + masks
        # A single buffer is refilled only while the core is at work on the others.
        return max(busy, keys + score * (plan.depth == 1), values + weigh * (plan.depth == 1))

    @property
    def pass_cycles(self) -> float:
        """Besides the steps: the queries come in, and the sums are merged and sent out."""
        merging = 2 * self._sums_cycles * min(self.plan.stages - 1, 2)
        leaving = max(self._sums_cycles, self._result_cycles / self.plan.rows)
        return self._on_stream(self._query_bytes) + merging + leaving

    @cached_property
    def _change_cycles(self) -> float:
        if (change := self.attention.op.change) is None:
            return 0
        names = ["arith.mulf", *(op.name for op in list(change.ops)[:-1])]
        return tail_cost(self.attention.target, names, exact=False, narrow=False).cycles / _LANES

    @property
    def _sums_cycles(self) -> float:
        return self.plan.m * (self.attention.value.width * _SUM_CYCLES + _ROW_CYCLES)

    # The streams. Queries and masks come in whole objects of K or V.

    def _bytes(self, operand: KeyOperand) -> int:
        return self._tiles.of(operand).bytes

    @property
    def _query_bytes(self) -> int:
        return self.plan.sharers * -(-self.plan.m // self.plan.n) * self._bytes(self.attention.key)

    @cached_property
    def _mask_bytes(self) -> int:
        attention, tile = self.attention, self._tiles.mask
        if attention.mask is None or tile is None:
            return 0
        along = attention.query_heads if self.plan.sharers_take_heads else attention.queries
        tiles = self.plan.sharers if attention.mask.varies_with(along) else 1
        return tiles * min(
            padded(tile.bytes, self._bytes(o)) for o in (attention.key, attention.value)
        )

    @property
    def _result_bytes(self) -> int:
        """Of one core."""
        return self.plan.m * self.attention.value.width * self.attention.result.element_bytes

    @property
    def _result_cycles(self) -> float:
        return self._on_stream(self.plan.rows * self._result_bytes)

    def _on_stream(self, size: int) -> float:
        return size / self.timing.stream_bytes_per_cycle

    # DDR and the firmware.

    def _in_ddr(self, size: int, operand: Operand, rows: int, columns: int) -> float:
        """For tiles of `rows` x `columns`, which are one run if nothing lies between the rows."""
        is_one_run = columns in (operand.type.get_strides() or ()) or None in (
            operand.type.get_strides() or ()
        )
        run = columns * operand.element_bytes * (rows if is_one_run else 1)
        return size * self.timing.ddr_cycles_per_byte(run)

    @property
    def _step_ddr_cycles(self) -> float:
        tiles = [(o.operand, self._tiles.of(o)) for o in (self.attention.key, self.attention.value)]
        cycles = sum(self._in_ddr(t.bytes, operand, t.rows, t.columns) for operand, t in tiles)
        masks = self._mask_bytes * self.timing.ddr_cycles_per_byte(tiles[0][1].bytes)
        return self.plan.streams * (cycles + masks)

    @property
    def _pass_ddr_cycles(self) -> float:
        attention, plan = self.attention, self.plan
        queries, results = plan.streams * self._query_bytes, self._result_bytes
        return self._in_ddr(queries, attention.query, plan.m, attention.key.width) + self._in_ddr(
            results * plan.key_heads * plan.sharers, attention.result, plan.m, attention.value.width
        )

    @property
    def _task_cycles(self) -> int:
        timing = self.timing
        return timing.block_write_cycles(_BD_WORDS) + _TASK_INSTRUCTIONS * timing.instruction_cycles

    @property
    def _tasks_per_pass(self) -> int:
        """One task sends all of a pass's K, unless masks come between its tiles."""
        columns = self.plan.cores // self.plan.rows
        results = max(columns // self.plan.stages, min(columns, self.plan.rows))
        return self.plan.streams * (1 if self.attention.mask else 3) + results

    @property
    def _tasks_per_step(self) -> int:
        return 3 * self.plan.streams if self.attention.mask else 0
