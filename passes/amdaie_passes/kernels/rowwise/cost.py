"""The modelled cycles of a row-wise kernel under many plans at once, in closed form."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
from xdsl.dialects.builtin import NoneAttr

from amdaie_passes.integers import ceil_div
from amdaie_passes.kernels.rowwise.kernel import View, consecutive
from amdaie_passes.kernels.rowwise.plan import RowTile, RowwisePlan
from amdaie_passes.target.timing import Timing
from amdaie_passes.tile import LANES, PerPlan

_CALL_CYCLES = 100
"""A call, with the filling and draining of its loop, or an object's locks and copy take this."""
_REDUCTION_CYCLES = 60
"""The lanes of one row are combined in this time."""
_LATENCY_FACTOR = 2
"""A step on a vector or two has no loop to pipeline, and so takes this many times as long."""
_PIECE_BYTES = (32, 16, 4)
_TASK_INSTRUCTIONS = 4
_PARAMETER_WORDS = 5


@dataclass(frozen=True)
class Estimate:
    """Cores, streams, DDR and the firmware work side by side, so the busiest sets the time."""

    tile: RowTile
    plan: RowwisePlan
    timing: Timing

    @cached_property
    def cycles(self) -> PerPlan:
        kernel, plan, timing = self.tile.kernel, self.plan, self.timing
        per_object = plan.rows * plan.object_bytes / timing.stream_bytes_per_cycle
        inputs, results = (sum(map(self._objects, x)) for x in (kernel.inputs, kernel.results))
        ddr = sum(self._objects(view) * self._ddr_cycles(view) for view in kernel.views)
        computing = self._items * self._item_cycles + sum(map(self._copy_cycles, kernel.views))
        paces = computing, inputs * per_object, results * per_object, ddr, self._firmware_cycles
        busiest = np.maximum.reduce(np.broadcast_arrays(*paces))
        # The first tile has to arrive, and the last to leave, while nothing else goes on.
        ends = (sum(paces) - busiest) / self._items / self._streamed_spans
        start = timing.block_write_cycles(_PARAMETER_WORDS) + timing.instruction_cycles
        fixed = plan.rows * plan.columns * start + plan.columns * timing.token_wait_cycles
        return fixed + busiest + ends + 2 * per_object

    @property
    def staging_cycles(self) -> PerPlan:
        """To pad an operand costs a copy. That holds in a chain too for a result that is a view."""
        kernel, timing, cycles = self.tile.kernel, self.timing, 0
        for view in kernel.views:
            is_part = view in kernel.results and not isinstance(view.operand.type.layout, NoneAttr)
            if view.operand.is_constant or (kernel.is_chained and not is_part):
                continue
            padded = kernel.width % self.tile.span if view.row else self._rows % self.tile.rows
            size = kernel.size(view.operand.loops) * view.operand.element_bytes
            seconds = timing.launch_seconds + size / timing.host_bytes_per_second
            cycles = cycles + (padded != 0) * seconds * timing.clock_hz
        return cycles

    @cached_property
    def _rows(self) -> int:
        return max(1, self.tile.kernel.size(self.tile.kernel.nest[0]))

    @cached_property
    def _trips(self) -> list[PerPlan]:
        kernel, plan = self.tile.kernel, self.plan
        blocks = ceil_div(self._rows, self.tile.rows * plan.rows * plan.columns)
        return [blocks, *(max(1, kernel.size(group)) for group in kernel.nest[1:])]

    @cached_property
    def _items(self) -> PerPlan:
        """A core goes through the body this often."""
        return prod(self._trips)

    @property
    def _streamed_spans(self) -> PerPlan:
        return self.tile.spans * np.where(self.tile.spans > 1, len(self.tile.kernel.stages), 1)

    def _loads(self, view: View) -> PerPlan:
        """Count the spans of the view that a core takes or gives."""
        kernel, spans = self.tile.kernel, self.tile.spans
        once = prod(self._trips[: kernel.depth_of(view)])
        if view in kernel.results:
            return self._items * spans
        readers = sum(view in kernel.read_by(stage) for stage in kernel.stages)
        return np.where((spans > 1) & bool(view.row), self._items * spans * readers, once)

    def _objects(self, view: View) -> PerPlan:
        return self._loads(view) * self.tile.objects(view)

    def _ddr_cycles(self, view: View) -> PerPlan:
        plan, run = self.plan, self.plan.object_bytes // self.tile.rows
        return plan.rows * plan.columns * plan.object_bytes * self.timing.ddr_cycles_per_byte(run)

    def _copy_cycles(self, view: View) -> PerPlan:
        """A copy goes in the largest aligned pieces that its rows are made of."""
        tile, element = self.tile, view.operand.element_bytes
        row = tile.object_columns(view) * element
        piece = np.select([row % size == 0 for size in _PIECE_BYTES], _PIECE_BYTES, element)
        if view.interleaved > 1:
            is_vector = view.is_paired_in_words & (piece == _PIECE_BYTES[0])
            piece = np.where(is_vector, piece, element) / 2
        steps = tile.held_rows(view) * (1 + row / piece) * len(view.slots) if view.row else 0
        return self._objects(view) * (_CALL_CYCLES + steps * self.timing.core_derating)

    @cached_property
    def _item_cycles(self) -> PerPlan:
        return sum(self._step_cycles())

    def _step_cycles(self) -> Iterator[PerPlan]:
        tile, costs = self.tile, self.tile.kernel.step_costs
        for stage in tile.kernel.stages:
            for step in stage.per_row:
                yield (
                    _CALL_CYCLES + ceil_div(tile.rows, LANES) * costs[step].cycles * _LATENCY_FACTOR
                )
            for step in stage.steps:
                row = tile.pitch / LANES * costs[step].cycles
                row = row + _REDUCTION_CYCLES * (step.start is not None)
                yield tile.spans * (_CALL_CYCLES + tile.rows * row)

    @property
    def _firmware_cycles(self) -> PerPlan:
        """In whole blocks, an operand that has a stream to itself folds into one task."""
        kernel, tile, plan, timing = self.tile.kernel, self.tile, self.plan, self.timing
        blocks, tasks = self._trips[0], 0
        is_ragged = self._rows % (tile.rows * plan.rows * plan.columns) != 0
        transfers = [pair for run in kernel.runs for pair in consecutive(run)]
        for view, count in transfers:
            side = kernel.results if view in kernel.results else kernel.inputs
            depth, loads = kernel.depth_of(view), self._loads(view)
            rivals = sum(each in side and kernel.depth_of(each) >= depth for each, _ in transfers)
            folds = (rivals == 1) & (tile.spans == 1)
            folded: PerPlan = np.where(folds, np.minimum(loads, blocks), loads)
            # A ragged block has a filler after each object.
            filled = is_ragged * (depth > 0) * 2 * count * self._objects(view) / blocks
            pieces = 1 if view.row else 2 * plan.rows * count
            tasks = tasks + pieces * folded * plan.columns + filled * (plan.columns + 1) / 2
        each = _TASK_INSTRUCTIONS * timing.instruction_cycles + timing.token_wait_cycles / 2
        return tasks * each
