"""Makes one matmul of those that multiply one input by constant weights, as Q, K and V do.

    %q = f(%x @ %wq, %bq)           %all = f(%x @ concat(%wq, %wk), concat(%bq, %bk))
    %k = f(%x @ %wk, %bk)           %q, %k = slices of %all

`f` is as much of their epilogues as they have in common. Readers take the slices as views.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, islice

from iree.compiler import ir

from amdaie_flow.frontend.partition import building, functions
from amdaie_flow.frontend.partition.hoisting import hoisted
from amdaie_flow.frontend.partition.kernel import Refusal
from amdaie_flow.frontend.partition.placement import Placement
from amdaie_flow.frontend.reading.constants import is_constant
from amdaie_flow.frontend.reading.contraction import Sum
from amdaie_flow.frontend.reading.extent import (
    ONE,
    Extent,
    constant,
    loop_sizes,
    product,
    sizes_of,
)
from amdaie_flow.frontend.reading.formula import Computed, Formula, Read
from amdaie_flow.frontend.reading.nest import loop_nest, moves_along
from amdaie_flow.frontend.reading.structured import (
    Structured,
    element_type,
    followers,
    ops_in,
    shape_of,
)
from amdaie_flow.frontend.reading.trace import Tracer, operand_view
from amdaie_flow.frontend.reading.view import Run, View
from amdaie_flow.frontend.recognize.matmul.normal_form import ROUNDED, is_matmul, normalize
from amdaie_flow.frontend.recognize.quantized.weights import Matrix, format_of

_MAX_EPILOGUE_OPS = 16
_ALIGNMENT = 4
"""A slice that starts at a multiple of this many elements starts at a whole word."""


@dataclass(frozen=True)
class _Stop:
    """The merged kernel could compute as far as this value of one matmul's epilogue."""

    value: ir.Value
    formula: Formula

    @property
    def ops(self) -> tuple[object, ...]:
        """Two epilogues that agree in this differ only in their constant vectors."""
        return tuple(
            (type(step), step.type) if isinstance(step, Read | Computed) else step
            for step in self.formula.steps
        )


@dataclass(frozen=True)
class _Projection:
    """Describes a matmul of rows by a whole constant matrix. Its result ends with the columns."""

    op: Structured
    rows: int
    """The result has this many dimensions before the columns."""
    weights: ir.Value
    is_transposed: bool
    """The weights lie as columns x terms."""
    columns: int
    terms: int

    @staticmethod
    def of(op: Structured) -> _Projection | None:
        order = [loop for loop in op.loops_of_operand(-1) if loop is not None]
        if len(order) != op.op.result.type.rank:
            return None
        rhs, summed = operand_view(op, 1), op.reduction_loops
        rows = next((n for n, loop in enumerate(order) if moves_along(rhs, [loop])), len(order))
        if set(order[rows:]).intersection(op.loops_of_operand(0)) or rhs.offset:
            return None
        match rhs.collapse([order[rows:], summed]).dimensions:
            case ((Run(columns, across),), (Run(terms, along),)) if columns.static and terms.static:
                is_whole = product(sizes_of(rhs.root)) == columns * terms
                is_dense = (across, along) in ((terms, ONE), (ONE, columns))
                if is_whole and is_dense and columns.static % _ALIGNMENT == 0:
                    return _Projection(
                        op, rows, rhs.root, along == ONE, columns.static, terms.static
                    )
        return None

    @property
    def row_loops(self) -> list[int]:
        return [loop for loop in self.op.loops_of_operand(-1)[: self.rows] if loop is not None]

    @property
    def shared(self) -> Hashable:
        """Matmuls can merge if they agree in this."""
        op = self.op
        rows = operand_view(op, 0).select([*self.row_loops, *op.reduction_loops])
        body = tuple(each.name for each in ops_in(op.body)), ROUNDED in op.op.attributes
        strides = (self.terms, 1) if self.is_transposed else (1, self.columns)
        packing = format_of(Matrix(self.weights, (self.columns, self.terms), strides))
        return op.op.block, rows, self.is_transposed, element_type(self.weights), packing, body

    def stops(self) -> list[_Stop]:
        """Follows the epilogue while it keeps the order, and reads only constants by column."""
        result = self.op.op.result
        whole, sizes = View.whole(result), sizes_of(result)
        columns = whole.select(range(self.rows, len(sizes)))
        by_column = columns.over_loops(tuple(range(self.rows, len(sizes))), sizes)
        values = list(islice(followers(result), _MAX_EPILOGUE_OPS))
        tracer = Tracer(lambda op: op.op.results[0] in values or _only_widens(op))
        tracer.known[result] = Formula((Computed(element_type(result), (whole, by_column)),))
        stops = [_Stop(result, tracer.known[result])]
        for value in values:
            formula = tracer.trace(value)
            computed = [step for step in formula.steps if isinstance(step, Computed)]
            if len(computed) != 1 or not self._is_columnwise(value, computed[0], formula.reads):
                break
            stops.append(_Stop(value, formula))
        return stops

    def _is_columnwise(self, value: ir.Value, computed: Computed, reads: Sequence[Read]) -> bool:
        views = [View.whole(value), *computed.views, *(read.view for read in reads)]
        nest = loop_nest(views)
        if nest is None or not shape_of(value) or any(view.offset for view in views):
            return False
        return all(
            loop[0].stride == loop[1].stride and all(x.stride == loop[2].stride for x in loop[3:])
            for loop in nest
        ) and all(
            read.type != "i1"
            and is_constant(read.view.root)
            and product(sizes_of(read.view.root)) == constant(self.columns)
            for read in reads
        )


def merge_matmuls(placement: Placement) -> None:
    for siblings in _sharing_an_input(placement.ops()):
        for total in siblings:
            with suppress(Refusal):
                normalize(total, placement.options)
    if not any(map(is_matmul, placement.ops())):
        return
    placement.drop_unused()
    groups: dict[Hashable, list[tuple[_Projection, list[_Stop]]]] = defaultdict(list)
    for op in filter(None, map(Structured.of, filter(is_matmul, placement.ops()))):
        if (projection := _Projection.of(op)) is not None:
            stops = projection.stops()
            # Each has its own zero points and scales to apply, which its epilogue does best.
            if element_type(last := stops[-1].value) == "i32" and any(followers(last)):
                continue
            groups[projection.shared, _least(stops).ops].append((projection, stops))
    for group in groups.values():
        if len(group) > 1:
            _merge([projection for projection, _ in group], _last_common([x for _, x in group]))
    placement.drop_unused()


def _sharing_an_input(ops: Sequence[ir.Operation]) -> list[list[Sum]]:
    found: dict[ir.Value, list[Sum]] = defaultdict(list)
    for total in filter(None, map(Sum.of, ops)):
        op = total.op
        if op.input_count == 2 and op.is_projected and total.multiplication is not None:
            lhs, rhs = (Tracer(_only_widens).trace(each).reads for each in op.operands[:2])
            match lhs, rhs:
                case [Read(view=rows)], [Read(view=weights)] if is_constant(weights.root):
                    found[rows.root].append(total)
    return [each for rows, each in found.items() if len(each) > 1 and not is_constant(rows)]


def _only_widens(op: Structured) -> bool:
    return all(each.name in ("arith.extf", "linalg.yield") for each in ops_in(op.body))


def _least(stops: Sequence[_Stop]) -> _Stop:
    """A merged kernel that stopped short of a bias or of the rounding would not pay."""
    biased = [stop for stop in stops if len(stop.formula.reads) == len(stops[-1].formula.reads)]
    return next((stop for stop in biased if element_type(stop.value) == "bf16"), stops[-1])


def _last_common(epilogues: Sequence[Sequence[_Stop]]) -> list[_Stop]:
    """Takes each at the first value that has the longest formula which all of them have."""
    by_ops = [{stop.ops: stop for stop in reversed(stops)} for stops in epilogues]
    common = [stop for stop in epilogues[0] if all(stop.ops in each for each in by_ops)]
    narrow = [stop for stop in common if element_type(stop.value) == "bf16"]
    return [each[(narrow or common)[-1].ops] for each in by_ops]


def _merge(projections: Sequence[_Projection], stops: Sequence[_Stop]) -> None:
    first = projections[0]
    anchor = first.op.op
    *starts, total = accumulate((each.columns for each in projections), initial=0)
    rows = sizes_of(anchor.result)[: first.rows]
    with building.before(anchor):
        merged = _matmul(projections, [*rows, constant(total)])
        if len(stops[0].formula.steps) > 1:
            merged = _epilogue(merged, stops)
        for projection, stop, start in zip(projections, stops, starts, strict=True):
            offsets = [building.number(at) for at in (*[0] * len(rows), start)]
            part = building.sliced(merged, offsets, [*rows, constant(projection.columns)])
            with building.before(stop.value.owner):
                part = building.reshaped(part, sizes_of(stop.value))
                stop.value.replace_all_uses_with(
                    building.make("tensor.cast", stop.value.type, part)
                )


def _matmul(projections: Sequence[_Projection], sizes: Sequence[Extent]) -> ir.Value:
    first = projections[0]
    op, summed = first.op, first.op.reduction_loops
    terms = [loop_sizes(op)[loop] for loop in summed]
    column, count = first.rows, first.rows + 1 + len(summed)
    inner = list(range(column + 1, count))
    matrices = []
    for each in projections:
        columns = constant(each.columns)
        shape = [columns, *terms] if first.is_transposed else [*terms, columns]
        matrices.append(building.reshaped(hoisted(each.weights), shape))
    weights = _concatenated(matrices, 0 if first.is_transposed else len(terms))
    renumbered = dict(zip([*first.row_loops, *summed], [*range(column), *inner], strict=True))
    loops = [
        tuple(None if loop is None else renumbered[loop] for loop in op.loops_of_operand(0)),
        (column, *inner) if first.is_transposed else (*inner, column),
        tuple(range(column + 1)),
    ]
    type_name = element_type(op.op.result)
    zeros = building.filled(building.empty(sizes, type_name), building.number(0, type_name))
    result = building.generic(
        [op.operands[0], weights, zeros],
        [building.indexing_map(count, each) for each in loops],
        lambda *elements: building.recompute(op, op.yielded[0], range(3), elements),
        inner,
    )
    for name in op.op.attributes:
        if name.startswith("amdaie."):
            result.owner.attributes[name] = op.op.attributes[name]
    return result


def _epilogue(accumulator: ir.Value, stops: Sequence[_Stop]) -> ir.Value:
    steps, rank = stops[0].formula.steps, accumulator.type.rank
    vectors = [
        _concatenated([building.flattened(hoisted(read.view.root)) for read in reads], 0)
        for reads in zip(*(stop.formula.reads for stop in stops), strict=True)
    ]
    each, by_column = ir.AffineMap.get_identity(rank), building.indexing_map(rank, (rank - 1,))
    return building.generic(
        [accumulator, *vectors, building.empty_like(accumulator, steps[-1].type)],
        [each, *[by_column] * len(vectors), each],
        lambda total, *elements: functions.scalars(steps, total, elements)[-1],
    )


def _concatenated(tensors: Sequence[ir.Value], axis: int) -> ir.Value:
    shape = list(tensors[0].type.shape)
    shape[axis] = sum(each.type.shape[axis] for each in tensors)
    result = building.tensor_type(shape, element_type(tensors[0]))
    return building.make("tensor.concat", result, *tensors, dim=building.integer(axis))
