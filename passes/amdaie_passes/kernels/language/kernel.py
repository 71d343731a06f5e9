"""A kernel of stage `dispatch` that is a `tl.kernel`, with all that no plan changes."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from xdsl.dialects import func
from xdsl.dialects.builtin import FileLineColLoc, IntAttr, IntegerType, bf16
from xdsl.ir import Block

from amdaie_passes.building import type_of
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects import tl
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.equivalence import fingerprint
from amdaie_passes.kernels.language.axes import Axes
from amdaie_passes.kernels.language.lowering import Lowering
from amdaie_passes.kernels.language.steps import (
    Formula,
    Load,
    Loop,
    Map,
    Matmul,
    Role,
    Step,
    Store,
    nested,
    share_buffers,
    slots_of,
)
from amdaie_passes.kernels.language.terms import Slot
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.epilogue_costs import Cost, epilogue_cost, epilogue_stack_bytes
from amdaie_passes.target.matmul_costs import BRANCH_BYTES, MAIN_BYTES
from amdaie_passes.tile import LANES, Kernel, Operand
from amdaie_passes.tile.operand import static_loop_sizes

_CHANNELS = 2
_STACK_BYTES = 2048
_STEP_BYTES = 150


@dataclass(frozen=True, eq=False)
class TileKernel(Kernel):
    op: tl.KernelOp

    @cached_property
    def operands(self) -> list[Operand]:
        return [Operand(value, tuple(numbers)) for value, numbers in self.op.dimensions.items()]

    def guess(self, loop: int) -> int:
        return max(
            1, dict(enumerate(self.op.numbers("usual_sizes"))).get(loop, super().guess(loop))
        )

    @cached_property
    def loops(self) -> Mapping[str, tl.Loop]:
        return self.op.loops

    @cached_property
    def grid(self) -> list[str]:
        return [name for name, loop in self.loops.items() if loop.op.is_grid]

    def usual_size(self, loop: str) -> int:
        return max(1, self.op.size(self.loops[loop].size, self.usual_sizes))

    @cached_property
    def axes(self) -> Axes:
        return Axes(self.op)

    # The cores' program.

    @cached_property
    def _lowering(self) -> Lowering:
        return Lowering(self.op, self.axes, self.target, self.is_fast)

    @cached_property
    def steps(self) -> Sequence[Step]:
        """A core takes the extra inputs of a trip first, while their connections are free."""
        steps = self._lowering.writer.steps
        for each in (steps, *(step.steps for step, _ in nested(steps) if isinstance(step, Loop))):
            each.sort(key=lambda step: (not isinstance(step, Load), step in self.carriers))
        return steps

    @cached_property
    def around(self) -> Mapping[Step, Sequence[str]]:
        """Each step has the inner loops around it."""
        steps = nested(self._lowering.writer.steps)
        return {step: [loop.name for loop in loops] for step, loops in steps}

    @cached_property
    def loads(self) -> Sequence[Load]:
        """Those that move the most come first, and get the core's channels."""

        def traffic(load: Load) -> tuple[int, ...]:
            size = element_bytes(type_of(load.memory))
            return (
                len(self.around[load]),
                len(load.target.axes),
                load.target.width is not None,
                size,
            )

        loads = [step for step in self.around if isinstance(step, Load)]
        if not loads:
            raise OpError(self.op, "a kernel reads at least one tile")
        return sorted(loads, key=traffic, reverse=True)

    @cached_property
    def carriers(self) -> Sequence[Load]:
        return self.loads[:_CHANNELS]

    @cached_property
    def stores(self) -> Sequence[Store]:
        return [step for step in self.around if isinstance(step, Store)]

    @property
    def transfers(self) -> Sequence[Load | Store]:
        return [*self.loads, *self.stores]

    @cached_property
    def matmuls(self) -> Sequence[Matmul]:
        return [step for step in self.around if isinstance(step, Matmul)]

    @cached_property
    def buffers(self) -> Mapping[Slot, Slot]:
        return share_buffers(self.steps)

    def needs_zeros(self, transfer: Load | Store, axis: tl.Axis) -> bool:
        padded = self._lowering.matmuls.zero_padded
        return isinstance(transfer, Load) and (transfer.target, axis) in padded

    @cached_property
    def streaming_loops(self) -> Sequence[str]:
        """Only carriers move in these, so one object in a memory tile can serve several trips."""

        def is_streamed(step: Step, name: str) -> bool:
            if isinstance(step, Load):
                return step in self.carriers and step.shape.count(name) == 1
            return not isinstance(step, Loop | Store)

        loops = (step for step in self.around if isinstance(step, Loop))
        return [
            loop.name
            for loop in loops
            if loop.name not in self.axes.batches
            and all(is_streamed(step, loop.name) for step in loop.steps)
        ]

    @cached_property
    def panels(self) -> Mapping[Load, str]:
        """Each of these may stay in the memory tiles, while that loop of the grid moves on.

        It stays with all the trips of the one inner loop, so their number has to be static.
        """
        if len(self.grid) != 2 or list(self.loops)[2:] != self.streaming_loops[:1]:
            return {}
        static = dict.fromkeys(self.usual_sizes, 0) | static_loop_sizes(self.operands)
        return {
            load: other
            for load in self.carriers
            for inner in self.around[load]
            for other in self.grid
            if self.op.size(self.loops[inner].size, static) and other not in load.shape
        }

    @cached_property
    def multiples(self) -> Mapping[tl.Axis, int]:
        """A tile's size along each axis is a multiple of this, so that rows are whole vectors."""
        found: dict[tl.Axis, int] = {}
        for load in (each for each in self.loads if len(each.target.axes) == 1):
            (axis,), size = load.target.axes, element_bytes(type_of(load.memory))
            found[axis] = max(found.get(axis, 1), WORD_BYTES // size)
        spans = (store.frame[1] for store in self.stores)
        columns = (span.axis for span in spans if span.axis is not None)
        found |= dict.fromkeys(self._vector_axes(), LANES)
        return found | dict.fromkeys(columns, self.axes.column_multiple)

    def _vector_axes(self) -> Iterator[tl.Axis]:
        for step in self.around:
            slots = [each for each in slots_of(step) if len(each.axes) == 2]
            yield from (slot.axes[1] for slot in slots)
            yield from (slot.axes[0] for slot in slots if slot.width not in (None, LANES))
            if isinstance(step, Map | Store):
                inputs, frame = step.formula.inputs, step.formula.frame
                yield from (slot.axes[0] for slot, role in inputs if slot and role is Role.ROW)
                yield from (span.axis for span in frame[1:] if span.axis is not None)

    @cached_property
    def result_width(self) -> int:
        """Results leave in strips as wide as the accumulators, where they have the same rows."""
        alike = (each for each in self.matmuls if each.target.axes[0] in self.axes.result_rows)
        return next((each.form.mac.n for each in alike), LANES)

    # What the code takes.

    @cached_property
    def formula_costs(self) -> Mapping[Formula, Cost]:
        def cost(body: Block) -> Cost:
            result = body.args[-1].type
            is_exact = isinstance(result, IntegerType)
            return epilogue_cost(self.target, _op_names(body), is_exact, result == bf16)

        formulas = (step.formula for step in self.around if isinstance(step, Map | Store))
        return {formula: cost(formula.scalar) for formula in formulas}

    @cached_property
    def stack_bytes(self) -> int:
        names = [name for formula in self.formula_costs for name in _op_names(formula.scalar)]
        matmuls = (each.cycles.stack_bytes for each in self.matmuls)
        return max(_STACK_BYTES, epilogue_stack_bytes(self.target, names), *matmuls)

    @cached_property
    def _identity(self) -> Hashable:
        op = self.op
        numbers = {value: number for number, value in enumerate(op.operands)}
        settings = op.dimensions_attribute, op.array, op.depth
        return fingerprint(op.body, numbers), settings

    def family(self, strategy: ReuseStrategy) -> Hashable:
        return self._identity

    @cached_property
    def program(self) -> Mapping[Hashable, int]:
        matmuls = {
            (each.form, each.target.axes): each.cycles.program_bytes for each in self.matmuls
        }
        code = sum(matmuls.values()) + sum(x.program_bytes for x in self.formula_costs.values())
        return {
            "main": MAIN_BYTES,
            self._identity: BRANCH_BYTES + _STEP_BYTES * len(self.around) + code,
        }

    @property
    def has_extra_inputs(self) -> bool:
        return len(self.loads) > _CHANNELS

    def obstacle(self, strategy: ReuseStrategy) -> str | None:
        return (
            f"{strategy.value} needs the same transfers in every wave, which only matmuls promise"
        )


def _op_names(body: Block) -> list[str]:
    return [op.name for op in body.ops][:-1]


def match_kernel(function: func.FuncOp) -> TileKernel | None:
    op = next((op for op in function.walk() if isinstance(op, tl.KernelOp)), None)
    if op is None:
        return None
    if list(function.body.ops)[:-1] != [op]:
        raise OpError(op, "a tl.kernel is alone in its function")
    if op.file is not None:
        for each in (function, *op.walk()):
            line = op.line_of(each) or op.line_of(op)
            each.location = FileLineColLoc(op.file, IntAttr(line), IntAttr(1))
    return TileKernel(function, op)
