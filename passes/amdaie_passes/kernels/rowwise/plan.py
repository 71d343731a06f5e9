"""How row-wise kernels are laid over the array, and what each core holds of one."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from xdsl.ir import SSAValue

from amdaie_passes.integers import ceil_div, round_up
from amdaie_passes.kernels.rowwise.body import Slot
from amdaie_passes.kernels.rowwise.kernel import Rowwise, View
from amdaie_passes.target.description import BUFFER_ALIGNMENT
from amdaie_passes.tile import LANES, Buffer, PerPlan, Plan, Tiling

REPEATED = -1
"""The host repeats a number along this loop, to give each row of a tile its own."""


@dataclass(frozen=True)
class RowwisePlan(Plan):
    """Each column has one stream in and one out. All operands take turns on them, as bytes."""

    object_bytes: PerPlan
    """A core takes or gives this much at a time."""
    rows: int
    columns: int
    """The plan uses this many rows and columns of cores."""


@dataclass(frozen=True)
class RowTile:
    """A core holds `span` columns of `rows` rows of each operand, row-major.

    An object has as many columns of those rows as fill it. If a row takes several spans, each stage
    of the body fetches its inputs again.
    """

    kernel: Rowwise
    object_bytes: PerPlan
    rows: PerPlan
    span: PerPlan

    @property
    def spans(self) -> PerPlan:
        return ceil_div(self.kernel.width, self.span)

    def object_columns(self, view: View) -> PerPlan:
        return self.object_bytes // self.rows // view.column_bytes

    def objects(self, view: View) -> PerPlan:
        """Count the objects of one span."""
        return self.span // self.object_columns(view) if view.row else 1

    def held_rows(self, view: View) -> PerPlan:
        """An input that is the same for all of a tile's rows arrives for each, but is held once."""
        return self.rows if self.kernel.has_rows(view) else 1

    @cached_property
    def pitch(self) -> PerPlan:
        """Every row of every operand starts a whole vector."""
        narrowest = min(view.operand.element_bytes for view in self.kernel.views if view.row)
        return round_up(self.span, BUFFER_ALIGNMENT // narrowest)

    @cached_property
    def buffers(self) -> dict[Slot, Buffer]:
        vector = (round_up(self.rows, LANES),)
        buffers = {
            slot: Buffer(
                "tile",
                view.operand.type.element_type,
                (self.held_rows(view), self.pitch) if view.row else vector,
            )
            for run in self.kernel.runs
            for view in run
            for slot in view.slots
        }
        for step in self.kernel.step_costs:
            if isinstance(step.result, SSAValue):
                buffers[step.result] = Buffer("per_row", step.element_type, vector)
        return buffers

    def offsets(self) -> Iterator[PerPlan]:
        """Give each buffer's place in the core's scratch memory, and then the end."""
        offset: PerPlan = 0
        for buffer in self.buffers.values():
            yield offset
            offset = offset + round_up(buffer.bytes, BUFFER_ALIGNMENT)
        yield offset

    @property
    def scratch_bytes(self) -> PerPlan:
        *_, end = self.offsets()
        return end

    def tiling(self, view: View) -> Tiling:
        """The fixed loops come first, then the nest's inner groups, the rows, and the columns."""
        operand, (rows, *others) = view.operand, self.kernel.nest
        groups = [*((loop,) for loop in view.fixed), *others, rows]
        groups = [group if operand.varies_with(group) else () for group in groups]
        if view.row:
            multiples = [*[1] * len(groups), self.span * view.interleaved]
            return Tiling(operand, [*groups, view.row], multiples)
        multiples = [*[1] * (len(groups) - 1), self.rows]
        return Tiling(operand, [*groups[:-1], groups[-1] or (REPEATED,)], multiples)
