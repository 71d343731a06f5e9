"""The modelled cycles of a paged attention under many plans at once, in closed form."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
from xdsl.dialects.builtin import DYNAMIC_INDEX

from amdaie_passes.building import type_of
from amdaie_passes.control.bd_shares import share_size
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.integers import ceil_div
from amdaie_passes.kernels.paged.kernel import PagedAttention
from amdaie_passes.kernels.paged.plan import PagedPlan, packed_tile, run_slots, turn_steps, wiring
from amdaie_passes.paged_geometry import SCALE_BYTES
from amdaie_passes.target.attention_costs import unpack_cycles
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.timing import Timing
from amdaie_passes.tile import PerPlan, Search, Transfers, all_gather_cycles

_USUAL_CHUNK = 32
_USUAL_PREFIX = 4096
"""Plans assume these numbers of tokens where only the run knows them."""
_STEP_CYCLES = 150
"""A step's locks and bounds take this long."""
_OBJECT_CYCLES = 80
"""A core takes this long over an object of the dense stream, besides moving its bytes."""
_REREADING_SHARE = 1 / 8
"""Reading the cache again takes DDR from the CPU, which should decide between plans that tie."""
_HEADER_TASKS = 5
_TASKS_OF_A_TILE = 2
"""A tile of bf16 takes a task for its rows, and one for the zeros that fill it up."""
_CHAINS_OF_A_TOKEN = 2.5
"""One token frees about this many chains, if other streams gave them the time to finish."""


def cost(
    search: Search[PagedAttention, PagedPlan], kernel: PagedAttention, plans: PagedPlan
) -> PerPlan:
    (tokens, *_), (sequences, pages) = kernel.shape("q"), kernel.shape("block_table")
    if tokens == DYNAMIC_INDEX:
        tokens = search.overrides.get("chunk", _USUAL_CHUNK)
    elif sequences != DYNAMIC_INDEX:
        tokens = ceil_div(tokens, max(sequences, 1))
    prefix = _USUAL_PREFIX if pages == DYNAMIC_INDEX else pages * kernel.geometry.page_size
    return Estimate(kernel, plans, search.timing).cycles(max(tokens, 1), min(prefix, _USUAL_PREFIX))


@dataclass(frozen=True)
class Estimate:
    kernel: PagedAttention
    plan: PagedPlan
    timing: Timing

    def cycles(self, tokens: int, prefix: int) -> PerPlan:
        """One sequence takes this long, with so many tokens in its chunk and in its prefix."""
        plan, geometry, task = self.plan, self.kernel.geometry, self._transfers.task_cycles
        steps = ceil_div(prefix, plan.keys_per_step)
        cached = steps * self.step_cycles
        seen = (tokens + np.minimum(tokens, plan.group_queries)) / 2
        # Key heads take the chunk's tiles in turn, since a core has room for only one.
        own_step = plan.key_heads * (self._attend_cycles + 2 * self._dense_cycles(plan.n))
        own_step = np.maximum(own_step, plan.key_heads * plan.streams * 2 * _TASKS_OF_A_TILE * task)
        own = np.maximum(seen / plan.keys_per_step, 1) * own_step

        tasks = plan.key_heads * plan.query_heads * _TASKS_OF_A_TILE * plan.streams
        queries = np.maximum(tasks * task, plan.chains * self._dense_cycles(plan.m))
        merges = (plan.kv_splits - 1) * self.kernel.attention.costs.merge.on(plan.m, geometry.width)
        results = np.minimum(plan.chains, plan.rows) * self._dense_cycles(plan.m)

        waves = geometry.key_heads // plan.wave_key_heads * (geometry.group // plan.wave_heads)
        rounds = ceil_div(tokens, plan.group_queries)
        header = _HEADER_TASKS * plan.streams * task
        rereading = _REREADING_SHARE * (rounds - 1) * steps * self._ddr_cycles
        return waves * (header + rounds * (queries + cached + own + merges + results) + rereading)

    @cached_property
    def step_cycles(self) -> PerPlan:
        """Each stream takes a tile of the cache in this time."""
        plan, width, packed = self.plan, self.kernel.geometry.width, self._packed_bytes
        gather = all_gather_cycles(self.kernel.target, plan.n * width * SCALE_BYTES, plan.team)
        core = self._attend_cycles + 2 * gather
        for cached in (self.kernel.geometry.keys, self.kernel.geometry.values):
            blocks = ceil_div(cached.blocks, plan.team)
            core = core + unpack_cycles(cached.bits, plan.n, width // plan.team, blocks)
        # A single buffer is refilled only once V is unpacked.
        stream = packed / self.timing.stream_bytes_per_cycle
        meanwhile = np.where(plan.packed_depth > 1, core, gather + self._value_cycles)
        busiest = np.maximum(self._ddr_cycles, plan.streams * self._firmware_cycles)
        return np.maximum(core + np.maximum(0, stream - meanwhile), busiest)

    @property
    def _ddr_cycles(self) -> PerPlan:
        """DDR gives each stream a tile in this time."""
        plan, packed = self.plan, self._packed_bytes
        return plan.streams * packed * self.timing.ddr_cycles_per_byte(packed / plan.n)

    @property
    def _firmware_cycles(self) -> PerPlan:
        """The firmware spends this on one tile."""
        kernel, plan, timing = self.kernel, self.plan, self.timing
        runs, steps = plan.n // run_slots(kernel, plan), turn_steps(kernel, plan)
        bds = sum(
            ceil_div(runs, 2) if self._is_in_reach(x) else runs for x in kernel.geometry.arrays
        )
        pushes = ceil_div(bds * steps, share_size(kernel.shim)) / steps
        tokens = pushes / np.where(plan.streams > 2, _CHAINS_OF_A_TOKEN, 1)
        writing = bds * self._transfers.task_cycles - (bds - pushes) * timing.instruction_cycles
        return writing + tokens * timing.token_wait_cycles

    def _is_in_reach(self, array: str) -> bool:
        """Tell whether a BD's stride leads from any page of the array to any other."""
        pages, page_size, *rest = self.kernel.shape(array)
        slots = 2 * _USUAL_PREFIX if pages == DYNAMIC_INDEX else pages * page_size
        size = slots * prod(rest) * element_bytes(type_of(self.kernel.memories[array]))
        # A size at the very limit is likely a guess, and to count on pairs in vain costs more.
        return size < self.kernel.shim.max_stride * WORD_BYTES

    @cached_property
    def _attend_cycles(self) -> PerPlan:
        plan, costs = self.plan, self.kernel.attention.costs
        scores = costs.matmul.on(plan.m, self.kernel.geometry.width, plan.n)
        return scores + costs.step.on(plan.m, plan.n) + self._value_cycles + _STEP_CYCLES

    @cached_property
    def _value_cycles(self) -> PerPlan:
        matmul = self.kernel.attention.costs.matmul
        return matmul.on(self.plan.m, self.plan.n, self.kernel.geometry.width)

    def _dense_cycles(self, rows: PerPlan) -> PerPlan:
        """The dense stream brings so many rows in this time."""
        stream = self._transfers.wiring.stream("dense")
        moving = stream.tile.bytes / self.timing.stream_bytes_per_cycle
        placing = _OBJECT_CYCLES + stream.tile.bytes / self.kernel.target.vector_alignment
        return rows / stream.tile.rows * np.maximum(moving, placing)

    @property
    def _packed_bytes(self) -> PerPlan:
        return packed_tile(self.kernel, self.plan).bytes

    @cached_property
    def _transfers(self) -> Transfers:
        return Transfers(self.kernel, wiring(self.kernel, self.plan), self.timing)
