"""A kernel of stage `dispatch` that is an `amdaie.rowwise`, with its loops sorted for the array."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod

from xdsl.dialects import func
from xdsl.dialects.builtin import IntegerType, NoneAttr, bf16, f32, i8, i16, i32
from xdsl.ir import BlockArgument, SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr

from amdaie_passes.building import type_of
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.amdaie import RowwiseOp
from amdaie_passes.equivalence import fingerprint
from amdaie_passes.kernels.rowwise.body import Slot, Stage, Step, stages
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.target.epilogue_costs import Cost, epilogue_cost, epilogue_stack_bytes, op_cost
from amdaie_passes.tile import Kernel, Loops, Operand
from amdaie_passes.tile.operand import static_loop_sizes

_ELEMENT_TYPES = (f32, bf16, i32, i16, i8)
_MOST_INTERLEAVED = 4
_LIKELY_ROWS = 48
"""A dynamic loop may be a batch of one. So a longer static one, or a later one, fills the tiles."""
_STACK_BYTES = 2048
_MAIN_BYTES = 600
_RUN_BYTES = 550
"""The loops, locks and copy that move one run of views take this much program."""
_STEP_BYTES = 250
"""A step's call and loop take this much, besides its ops."""


@dataclass(frozen=True)
class View:
    """These elements of an argument travel together."""

    operand: Operand
    """An axis that has a constant index gets a loop of its own, after those of the op."""
    fixed: Mapping[int, int]
    """These of those loops stay at one index, as for a half of a row."""
    row: Loops
    """These loops go along a row: none, the last of the op, or that and the one within a pair."""
    slots: Mapping[Slot, int]
    """Each has its index within a pair."""

    @property
    def interleaved(self) -> int:
        """This many elements lie in each column."""
        return self.operand.type.get_shape()[-1] if len(self.row) > 1 else 1

    @property
    def is_paired_in_words(self) -> bool:
        return (self.interleaved, self.operand.element_bytes) == (2, 2)

    @property
    def column_bytes(self) -> int:
        return self.interleaved * self.operand.element_bytes


@dataclass(frozen=True, eq=False)
class Rowwise(Kernel):
    op: RowwiseOp
    inputs: Sequence[View]
    results: Sequence[View]

    @property
    def operands(self) -> list[Operand]:
        return [view.operand for view in self.views]

    @property
    def views(self) -> list[View]:
        return [*self.inputs, *self.results]

    def guess(self, loop: int) -> int:
        return super().guess(loop) if loop in self.nest[0][-1:] else 1

    @cached_property
    def width(self) -> int:
        return self.size(self.results[0].row[:1])

    @cached_property
    def nest(self) -> list[Loops]:
        """The first group of loops runs down the cores' tiles, and the others follow inside it.

        An input is sent again only when a loop that it has moves on, so rare loops go inside.
        """
        sizes, groups = static_loop_sizes(self.operands), list[Loops]()
        for loop in range(self.results[0].row[0]):
            if sizes.get(loop) == 1:
                continue
            if groups and all(_collapse(each, groups[-1][-1], loop) for each in self.operands):
                groups[-1] += (loop,)
            else:
                groups.append((loop,))

        def likely_size(group: Loops) -> int:
            return prod(sizes.get(loop, _LIKELY_ROWS) for loop in group)

        *others, rows = sorted(groups, key=likely_size) or [()]
        others.sort(key=lambda group: -sum(each.varies_with(group) for each in self.operands))
        return [rows, *others]

    def has_rows(self, view: View) -> bool:
        """Tell whether it differs from one row of a tile to the next."""
        return view in self.results or view.operand.varies_with(self.nest[0])

    def depth_of(self, view: View) -> int:
        """Count the groups of the nest, as far as the last one that moves the view."""
        moves = (n for n, group in enumerate(self.nest, 1) if view.operand.varies_with(group))
        return max(moves, default=0)

    @cached_property
    def runs(self) -> list[list[View]]:
        """Gather the views that travel alike and one after another, so that one loop moves them."""
        runs = defaultdict(list)
        for view in self.views:
            readers = tuple(view in self.read_by(stage) for stage in self.stages)
            form = view.operand.type.element_type, len(view.row), tuple(view.slots.values())
            place = view in self.results, self.depth_of(view), self.has_rows(view), readers
            runs[place, form, view.column_bytes].append(view)
        return list(runs.values())

    # The cores' code.

    @cached_property
    def stages(self) -> list[Stage]:
        return stages(self.op)

    def read_by(self, stage: Stage) -> list[View]:
        slots = {slot for step in stage.steps for slot in step.inputs}
        return [view for view in self.inputs if slots.intersection(view.slots)]

    @cached_property
    def step_costs(self) -> Mapping[Step, Cost]:
        def cost(step: Step) -> Cost:
            names, result = [op.name for op in step.ops], step.element_type
            return epilogue_cost(
                self.target, names, isinstance(result, IntegerType), result == bf16
            )

        return {step: cost(step) for each in self.stages for step in (*each.per_row, *each.steps)}

    @cached_property
    def stack_bytes(self) -> int:
        names = [op.name for op in self.op.body.ops]
        return max(_STACK_BYTES, epilogue_stack_bytes(self.target, names))

    # Sharing a configuration. The streams carry plain bytes, so any row-wise kernels can.

    def family(self, strategy: ReuseStrategy) -> Hashable:
        return ()

    @cached_property
    def program(self) -> Mapping[Hashable, int]:
        runs = tuple((self.depth_of(run[0]), len(run), len(run[0].slots)) for run in self.runs)
        key = fingerprint(self.op.body), self.width, len(self.nest), runs
        # Sharing saves more than short code costs, so this counts on being compiled for size.
        steps = sum(
            _STEP_BYTES + sum(op_cost(op.name, exact=False).program_bytes for op in step.ops)
            for step in self.step_costs
        )
        return {"rows": _MAIN_BYTES, key: _RUN_BYTES * len(runs) + steps}

    @property
    def limiting_sizes(self) -> str:
        return f"{len(self.op.operands)} operands"


def consecutive(run: Sequence[View]) -> list[tuple[View, int]]:
    """Give each view with the count of those from it on that step along its last fixed loop."""
    found: list[tuple[View, int]] = []
    for view in run:
        first, count = found[-1] if found else (view, 0)
        stepped = {loop: index + count for loop, index in list(first.fixed.items())[-1:]}
        if (
            count
            and stepped
            and (view.operand, view.fixed) == (first.operand, {**first.fixed, **stepped})
        ):
            found[-1] = first, count + 1
        else:
            found.append((view, 1))
    return found


def _collapse(operand: Operand, outer: int, inner: int) -> bool:
    """Tell whether one stride serves the operand for both loops."""
    if not operand.varies_with((outer, inner)):
        return True
    if outer not in operand.loops or inner not in operand.loops:
        return False
    first, second, memory = operand.loops.index(outer), operand.loops.index(inner), operand.type
    if isinstance(memory.layout, NoneAttr):
        return second == first + 1
    strides, size = memory.get_strides() or (), memory.get_shape()[second]
    return size > 0 and (step := strides[second]) is not None and strides[first] == size * step


def match_rowwise(function: func.FuncOp) -> Rowwise | None:
    op = next((op for op in function.walk() if isinstance(op, RowwiseOp)), None)
    if op is None:
        return None
    are_arguments = all(isinstance(operand, BlockArgument) for operand in op.operands)
    if list(function.body.ops)[:-1] != [op] or not are_arguments:
        raise OpError(op, "a row-wise op is alone in its kernel, and works on the arguments")
    for operand in op.operands:
        if (element := type_of(operand).element_type) not in _ELEMENT_TYPES:
            raise OpError(op, f"the cores cannot load or store {element}")
    count, results = len(op.inputs), range(len(op.outputs))
    inputs = list(_views(op, dict(enumerate(op.body.block.args))))
    outputs = list(_views(op, {count + number: number for number in results}))
    for memory in op.outputs:
        _check_coverage(op, memory, [each for each in outputs if each.operand.value is memory])
    kernel = Rowwise(function, op, inputs, outputs)
    if not kernel.width:
        raise OpError(op, "a row has at least one element")
    return kernel


def _views(op: RowwiseOp, slots: Mapping[int, Slot]) -> Iterator[View]:
    """`slots` has some of the op's operands, by position."""
    last = op.maps[0].num_dims - 1
    found: dict[tuple[Operand, tuple[tuple[int, int], ...], Loops], dict[Slot, int]]
    found = defaultdict(dict)
    for position, slot in slots.items():
        memory, loops, fixed = op.operands[position], [], {}
        first = last + 1 + sum(len(each.results) for each in op.maps[: op.operands.index(memory)])
        for axis, index in enumerate(op.maps[position].results):
            loops.append(index.position if isinstance(index, AffineDimExpr) else first + axis)
            if isinstance(index, AffineConstantExpr):
                fixed[first + axis] = index.value
        row: Loops = (last,) if last in loops else ()
        within = 0
        is_pair = loops[-2:-1] == [last] and loops[-1] in fixed
        if is_pair and type_of(memory).get_shape()[-1] <= _MOST_INTERLEAVED:
            row, within = (last, loops[-1]), fixed.pop(loops[-1])
        found[Operand(memory, tuple(loops)), tuple(fixed.items()), row][slot] = within
    for (operand, constants, row), members in found.items():
        yield View(operand, dict(constants), row, members)


def _check_coverage(op: RowwiseOp, memory: SSAValue, views: Sequence[View]) -> None:
    """The DMAs write whole words, and the host whole staged copies, so nothing may be left out."""
    first, sizes = views[0], static_loop_sizes([views[0].operand])
    wanted = product(*(range(sizes[loop]) for loop in first.fixed), range(first.interleaved))
    written = [(*view.fixed.values(), index) for view in views for index in view.slots.values()]
    if any(view.operand != first.operand for view in views) or sorted(written) != list(wanted):
        raise OpError(op, f"the outputs must write each element of {memory.type} once")
