"""A projection whose weights are packed. They lie as prefill reads them, so the two share a copy.

A reader's run of rows need not fill whole objects. Each object starts with a block, and whatever
follows its last whole block, or the run's last row, is read and not used.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from xdsl.dialects.builtin import f32, i8
from xdsl.ir import SSAValue

from amdaie_passes.building import Number
from amdaie_passes.dialects.amdaie import Bfp16GemvOp, CodesDotOp, CodesGemvOp
from amdaie_passes.integers import ceil_div
from amdaie_passes.kernels.decode.cascade import VECTOR_BYTES, Link, steps_in
from amdaie_passes.kernels.decode.projection import Blocks, Parameters, Projection
from amdaie_passes.kernels.decode.wiring import DEPTH, DecodePlan
from amdaie_passes.kernels.matmul.kernel import Matmul
from amdaie_passes.kernels.matmul.packed import PackedWeights
from amdaie_passes.patterns.polynomial import Index, Polynomial
from amdaie_passes.target.weight_costs import DOT_BYTES, gemv_cost
from amdaie_passes.tile import LANES, Builder, HostArray
from amdaie_passes.tile.builder import Axis
from amdaie_passes.weight_formats import CodeFormat

_LEAST_BLOCKS = 4
"""`amdaie.codes.dot` needs this many slabs in an object."""
_LOOP_BYTES = 1300
"""A reader's branch takes this much besides the op that multiplies."""


@dataclass(frozen=True, eq=False)
class PackedProjection(Projection):
    packed: PackedWeights

    @staticmethod
    def of(matmul: Matmul) -> "PackedProjection | None":
        plain, packed = Projection.of(matmul), matmul.packed
        if plain is None or packed is None or plain.weights is not matmul.rhs:
            return None
        return PackedProjection(matmul.function, matmul, plain.x, plain.weights, packed)

    @property
    def misfit(self) -> str | None:
        return None if self.matmul.accumulator_type == f32 else "it does not sum in f32"

    @property
    def reader_program(self) -> Mapping[Hashable, int]:
        format = self.packed.format
        shared: dict[Hashable, int] = {CodesDotOp: DOT_BYTES * isinstance(format, CodeFormat)}
        return shared | {format: _LOOP_BYTES + gemv_cost(format).program_bytes}

    def fits(self, plan: DecodePlan) -> bool:
        """The last of a reader's sums takes what lies past its run."""
        if self._per_object(plan) < _LEAST_BLOCKS or not super().fits(plan):
            return False
        return (self._longest_run(plan) + 1) * VECTOR_BYTES <= plan.output_bytes

    def cycles(self, plan: DecodePlan) -> float:
        format, waves, streams = self.packed.format, self._waves(plan), plan.chains * plan.readers
        per_run = ceil_div(self._longest_run(plan) * self._period_of_vector, self._per_object(plan))
        objects = min(waves * streams, self._blocks(plan).number) * per_run
        weights = self._per_object(plan) * format.columns * format.depth
        computing = waves * per_run * gemv_cost(format).on(weights)
        streaming = self.streaming_cycles(plan, objects, waves * per_run)
        return max(streaming, computing) + self._start_cycles(plan, min(objects, streams * DEPTH))

    def _blocks(self, plan: DecodePlan) -> Blocks:
        period = self.packed.blocks[1]
        depth, number = period * self.packed.format.depth, ceil_div(self.outputs, LANES)
        return Blocks(depth, LANES, objects=0, number=number, period=period)

    @property
    def _period_of_vector(self) -> int:
        """Count the format's blocks that make 16 outputs."""
        return LANES // self.packed.format.columns * self.packed.blocks[1]

    def _per_object(self, plan: DecodePlan) -> int:
        return plan.object_bytes // self.packed.format.block_bytes

    def _longest_run(self, plan: DecodePlan) -> int:
        return ceil_div(self._blocks(plan).number, self._waves(plan) * plan.chains * plan.readers)

    def _sum(self, link: Link, given: Parameters, x: SSAValue, blocks: Polynomial) -> None:
        core, format, count = link.core, self.packed.format, self._per_object(link.plan)
        rows = link.plan.output_bytes // (format.columns * f32.size)
        sums = link.view(link.outputs, f32, rows, format.columns)
        in_run = blocks * given.period * (LANES // format.columns)
        with core.loop(0, steps_in(core, in_run, count), "object") as number:
            position = [*map(core.index, (Polynomial.of(number) * count, given.period))]
            data = core.read("stream")
            blocks_read = link.view(data, i8, count, format.block_bytes)
            if isinstance(format, CodeFormat):
                numbers = count * format.slabs, format.block_bytes, format.slabs, format.planes
                core.run(CodesDotOp, data, x, link.partials, *position, *map(core.index, numbers))
                properties = CodesGemvOp.properties_of(format)
                core.run(CodesGemvOp, blocks_read, link.partials, sums, *position, **properties)
            else:
                core.run(Bfp16GemvOp, blocks_read, x, sums, *position)

    def stage_weights(
        self, array: Builder, plan: DecodePlan, sizes: Mapping[int, Index]
    ) -> HostArray:
        """Rows of padding follow the last, for the last object to read."""
        rows, period = self.packed.blocks
        spare = ceil_div(plan.object_bytes, period * self.packed.format.block_bytes)
        return self.packed.stage(array, sizes, [rows + 1 + spare, 1])

    def run_of(
        self, array: Builder, plan: DecodePlan, weights: HostArray, first: Number, blocks: Number
    ) -> list[Axis]:
        size, count = self.packed.format.block_bytes, self._per_object(plan)
        start = Polynomial.of(first) * (self._period_of_vector * size)
        objects = steps_in(array, Polynomial.of(blocks) * self._period_of_vector, count)
        return [(0, objects, count * size), (start, plan.object_bytes, 1)]
